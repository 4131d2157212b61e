"""The `evaluate` command: tables, plots and overlays of the nested study."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import roc_curve

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import on_grid
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.output import Row, atomic_folder, check_new_folder, write_csv
from mr_lesion_common.measures.metrics import auc
from mr_lesion_common.measures.statistics import estimate, paired_p, with_intervals
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.reporting import page
from mr_lesion_common.reporting.figures import new_figure, render
from mr_lesion_common.reporting.overlay import BLUE, GREEN, RED, Layer, Slices, side_by_side

from ..channels import label, labels
from ..settings import PRESETS
from ..training.cases import Sample, census, pooled, read_samples, shared_channels
from ..training.fitting import search_grid, used_by
from ..training.selection import GAMMAS, NUS
from .cross_validation import DEFAULT, PAPER, Outcome, leave_one_out

PIXEL_METRICS = ("Sensitivity", "Specificity", "Dice", "AUC")
PLOTTED = ("SVM3", "C-SVM3", "Classical CRF", PAPER, DEFAULT)
MAX_OVERLAYS = 40


def evaluate(
    cohort: str | Path,
    output: str | Path,
    *,
    channels: Sequence[str] | None = None,
    progress: Progress = silent,
) -> list[Row]:
    """Write summary.csv, cases.csv, channels.csv and report.html; returns the summary."""
    check_new_folder(Path(output))
    cases = read_cohort(cohort, roles=["pz", "lesion"])
    channels = shared_channels(cases, channels)
    plain, context = read_samples(cases, channels, [PRESETS["paper"], PRESETS["default"]], progress)
    counts = census(plain)
    if counts["cancers"] < 3:
        raise InputError(
            f"A nested study needs 3 patients with cancer in the PZ, and has {counts['cancers']}. Add cases."
        )
    outcomes = leave_one_out(plain, context, progress)
    progress(Step("Writing the report"))
    rows = {method: [outcome.row() for outcome in held] for method, held in outcomes.items()}
    summary = [summarise(method, own, rows[PAPER], len(plain)) for method, own in rows.items()]
    ranking = rank_channels(plain, channels)
    cases_table: list[Row] = [{"Method": method, **row} for method, own in rows.items() for row in own]
    with atomic_folder(output) as scratch:
        for name, table in (("summary", summary), ("cases", cases_table), ("channels", ranking)):
            write_csv(scratch / f"{name}.csv", table, list(table[0]))
        page.write_page(
            scratch / "report.html",
            "Prostate cancer localization: nested leave-one-patient-out",
            [
                page.paragraph(
                    f"{counts['patients']} patients, {counts['cancers']} with cancer in the PZ; {labels(channels)}.",
                    "lead",
                ),
                page.paragraph(
                    "Pixel figures are means over the cases with cancer, inside the PZ, with 95% bootstrap intervals. "
                    f"The p-values are paired Wilcoxon tests against {PAPER}. Methods 1, 2 and 3 select by fewest "
                    "errors, by detection at limited false positives, and by AUC."
                ),
                page.table([with_intervals(row) for row in summary]),
                page.picture(_plots(outcomes, plain), "ROC curves, and error against γ"),
                page.heading("Channels, by how well each alone separates cancer"),
                page.table([with_intervals(row) for row in ranking]),
                page.heading("Patients with cancer"),
                page.paragraph("The reference is green, the prediction red and the PZ blue.", "note"),
                *(page.picture(picture, "One patient's overlays") for picture in _overlays(outcomes)),
            ],
        )
    return summary


def summarise(method: str, rows: Sequence[Row], reference: Sequence[Row], cases: int) -> Row:
    def column(name: str, cancer: bool, table: Sequence[Row] = rows) -> np.ndarray:
        return np.array([row[name] for row in table if row["Cancer"] == cancer], float)

    summary: Row = {"Method": method}
    for name in PIXEL_METRICS:
        summary |= estimate(name, column(name, True))
    for name in ("Dice", "AUC"):
        paired = len(rows) == len(reference) == cases
        summary[f"p ({name})"] = (
            paired_p(column(name, True), column(name, True, reference)) if paired else np.nan
        )
    summary |= estimate("Case AUC", column("Case score", True), column("Case score", False), statistic=auc)
    summary |= estimate("Benign with a finding", column("Findings", False) > 0)
    summary |= estimate("Findings per benign case", column("Findings", False))
    return summary | {
        "Note": "" if len(rows) == cases else f"no usable grid point for {cases - len(rows)} cases"
    }


def rank_channels(samples: Sequence[Sample], channels: Sequence[str]) -> list[Row]:
    """Each channel's own pixel AUC, best first. `samples` have the paper's features, one a channel."""
    rows: list[Row] = []
    for index, name in enumerate(channels):
        areas = np.array(
            [auc(s.pixels.x[s.y, index], s.pixels.x[~s.y, index]) for s in samples if s.has_cancer]
        )
        bright = np.nanmean(areas) >= 0.5
        rows.append(
            {
                "Channel": label(name),
                "Cancer is": "bright" if bright else "dark",
                **estimate("AUC", areas if bright else 1 - areas),
            }
        )
    return sorted(rows, key=lambda row: -float(row["AUC"]))


def _plots(outcomes: dict[str, list[Outcome]], plain: Sequence[Sample]) -> Image.Image:
    figure = new_figure(2)
    roc, errors = figure.axes
    rates = np.linspace(0, 1, 201)
    for method in PLOTTED:
        if held := [
            outcome
            for outcome in outcomes[method]
            if outcome.sample.has_cancer and not outcome.sample.y.all()
        ]:
            curves = [np.interp(rates, *roc_curve(outcome.sample.y, outcome.ranking)[:2]) for outcome in held]
            roc.plot(rates, np.mean(curves, axis=0), label=method)
    roc.set(xlabel="False-positive rate", ylabel="Sensitivity", title="Mean pixel ROC")
    roc.legend()
    samples = used_by(PRESETS["paper"], plain)
    error = search_grid(samples, PRESETS["paper"]).error.reshape(len(NUS), len(GAMMAS))
    for row in np.sort(np.argsort(-np.isfinite(error).sum(1), kind="stable")[:3]):
        errors.plot(GAMMAS, error[row], "o-", label=f"ν = {NUS[row]:.2f}")
    errors.axhline(pooled(samples)[1].mean(), color="grey", linestyle=":", label="marking nothing")
    errors.set(xlabel="γ", ylabel="Cross-validated error rate", title="Error against γ, where usable")
    errors.legend()
    return render(figure)


def _overlays(outcomes: dict[str, list[Outcome]]) -> list[Image.Image]:
    paper = {outcome.sample.name: outcome for outcome in outcomes[PAPER]}
    pictures = []
    for default in [outcome for outcome in outcomes[DEFAULT] if outcome.sample.has_cancer][:MAX_OVERLAYS]:
        sample = default.sample
        pz, truth = (
            on_grid(mask, sample.pixels.grid) for mask in (sample.pixels.mask, sample.pixels.spread(sample.y))
        )
        slices = Slices(pz, margin_mm=6)
        index = int(np.bincount(sample.slices[sample.y]).argmax())
        background = sample.maps["adc" if "adc" in sample.maps else sample.pixels.names[0].split()[0]]
        panels = []
        for caption, outcome in (("Paper", paper.get(sample.name)), ("Default", default)):
            if outcome:
                marked = on_grid(sample.pixels.spread(outcome.marked), pz)
                layers = [Layer(pz, BLUE), Layer(truth, GREEN), Layer(marked, RED)]
                panels.append(
                    slices.draw(
                        index,
                        background,
                        layers,
                        f"{sample.name}  {caption}, Dice {outcome.row()['Dice']:.2f}",
                    )
                )
        pictures.append(side_by_side(panels))
    return pictures
