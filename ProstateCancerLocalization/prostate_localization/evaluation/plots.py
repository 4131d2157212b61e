"""The pictures of the evaluation report."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from sklearn.metrics import roc_curve

from mr_lesion_common.geometry import on_grid
from mr_lesion_common.reporting.figures import new_figure, render
from mr_lesion_common.reporting.overlay import BLUE, GREEN, RED, Layer, Slices, side_by_side

from ..settings import PRESETS
from ..training.cases import LabelledCase, pooled
from ..training.fitting import search_grid, used_by
from ..training.selection import GAMMAS, NUS
from .cross_validation import DEFAULT, PAPER, Outcome

PLOTTED = ("SVM3", "C-SVM3", "Classical CRF", PAPER, DEFAULT)
MAX_OVERLAYS = 40


def plot_curves(outcomes: dict[str, list[Outcome]], plain: Sequence[LabelledCase]) -> Image.Image:
    figure = new_figure(2)
    roc, errors = figure.axes
    rates = np.linspace(0, 1, 201)
    for method in PLOTTED:
        if held := [
            outcome for outcome in outcomes[method] if outcome.case.has_cancer and not outcome.case.y.all()
        ]:
            curves = [np.interp(rates, *roc_curve(outcome.case.y, outcome.ranking)[:2]) for outcome in held]
            roc.plot(rates, np.mean(curves, axis=0), label=method)
    roc.set(xlabel="False-positive rate", ylabel="Sensitivity", title="Mean pixel ROC")
    roc.legend()
    cases = used_by(PRESETS["paper"], plain)
    error = search_grid(cases, PRESETS["paper"]).error.reshape(len(NUS), len(GAMMAS))
    for row in np.sort(np.argsort(-np.isfinite(error).sum(1), kind="stable")[:3]):
        errors.plot(GAMMAS, error[row], "o-", label=f"ν = {NUS[row]:.2f}")
    errors.axhline(pooled(cases)[1].mean(), color="grey", linestyle=":", label="marking nothing")
    errors.set(xlabel="γ", ylabel="Cross-validated error rate", title="Error against γ, where usable")
    errors.legend()
    return render(figure)


def draw_overlays(outcomes: dict[str, list[Outcome]]) -> list[Image.Image]:
    paper = {outcome.case.name: outcome for outcome in outcomes[PAPER]}
    pictures = []
    for default in [outcome for outcome in outcomes[DEFAULT] if outcome.case.has_cancer][:MAX_OVERLAYS]:
        case = default.case
        pz, truth = (
            on_grid(mask, case.pixels.grid) for mask in (case.pixels.mask, case.pixels.spread(case.y))
        )
        slices = Slices(pz, margin_mm=6)
        index = int(np.bincount(case.slices[case.y]).argmax())
        channels = case.study.channels
        background = channels.get("adc", next(iter(channels.values())))
        panels = []
        for caption, outcome in (("Paper", paper.get(case.name)), ("Default", default)):
            if outcome:
                marked = on_grid(case.pixels.spread(outcome.marked), pz)
                layers = [Layer(pz, BLUE), Layer(truth, GREEN), Layer(marked, RED)]
                panels.append(
                    slices.draw(
                        index,
                        background,
                        layers,
                        f"{case.name}  {caption}, Dice {outcome.row()['Dice']:.2f}",
                    )
                )
        pictures.append(side_by_side(panels))
    return pictures
