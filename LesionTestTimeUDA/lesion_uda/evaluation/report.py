"""The `evaluate` command: the paper's table, overlays and t-SNE plot for a labelled cohort."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import array_spacing, on_grid, resample_array, to_points
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.output import Row, atomic_folder, check_new_folder, write_csv
from mr_lesion_common.measures.lesions import paint
from mr_lesion_common.measures.metrics import lesion_metrics
from mr_lesion_common.measures.statistics import bootstrap_interval, significance_rank, with_intervals
from mr_lesion_common.network.devices import run_on
from mr_lesion_common.network.torch_unet import TorchUNet
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.reporting import page
from mr_lesion_common.reporting.overlay import BLUE, GREEN, YELLOW, Layer, Slices, side_by_side

from ..segmentation.decision import lesion_voxels
from ..segmentation.model import load_model
from ..settings import REGIMES, SHIPPED_MODEL, Settings
from ..training.cases import labelled, prepare_case, read_labelled_scans
from .embedding import plot_features
from .regimes import CLASSIC, NONE, SUPERVISED, Target, run_regimes

RANKED = {
    "Dice": 1,
    "Hausdorff (mm)": -1,
    "LFPR": -1,
    "LTPR": 1,
    "PPV": 1,
    "Sensitivity": 1,
    "Volume difference": -1,
}
"""The paper's seven metrics, with 1 where higher is better."""
MAX_OVERLAYS = 20


def evaluate(
    cohort: str | Path,
    output: str | Path,
    settings: Settings,
    *,
    regimes: Sequence[str] = REGIMES,
    use_brain: bool = False,
    progress: Progress = silent,
) -> list[Row]:
    """Write summary.csv, cases.csv and report.html; returns the summary. Scans go in raw unless `use_brain`."""
    check_new_folder(Path(output))
    model, plan = load_model(settings.model or SHIPPED_MODEL), settings.plan
    regimes = [regime for regime in REGIMES if regime in regimes] if plan else [NONE]
    cases = read_cohort(cohort, roles=["flair", "lesion"])
    if len({case.person for case in cases}) < 2 and {CLASSIC, SUPERVISED} & set(regimes):
        raise InputError(
            "The classic and supervised regimes need two people. Add cases, or choose other regimes."
        )
    source_cases = read_cohort(settings.source, roles=["flair", "lesion"]) if settings.source else []
    if {case.files["lesion"].resolve() for case in cases} & {
        case.files["lesion"].resolve() for case in source_cases
    }:
        raise InputError(
            "The source holds cases that are being evaluated, so their labels would leak. Keep the two apart."
        )
    source = read_labelled_scans(source_cases, model.preprocessing, progress=progress) if source_cases else []
    targets = []
    for index, case in enumerate(cases):
        progress(Step("Reading target scans", index, len(cases)))
        flair, scan, lesion = prepare_case(case, model.preprocessing, use_brain=use_brain)
        targets.append(Target(case.name, case.person, flair, scan, lesion))
    rows: dict[tuple[str, Target], Row] = {}
    pictures: dict[Target, dict[str, Image.Image]] = {target: {} for target in targets[:MAX_OVERLAYS]}
    networks: dict[str, TorchUNet] = {}

    def run(device: torch.device) -> None:
        outcomes = run_regimes(
            model,
            targets,
            source,
            plan,
            regimes,
            device=device,
            progress=progress,
        )
        for regime, target, network, probability, problem in outcomes:
            truth = resample_array(target.lesion, target.flair, nearest=True) > 0
            marked = (
                paint(
                    lesion_voxels(
                        target.scan.restore(probability, target.flair),
                        model.decision.min_peak(thin=target.scan.thin),
                    ),
                    truth.shape,
                )
                > 0
            )
            figures = lesion_metrics(marked, truth, array_spacing(target.flair))
            rows[regime, target] = {"Method": regime, "Case": target.name, **figures, "Note": problem or ""}
            if target in pictures:
                pictures[target][regime] = _overlay(
                    target, marked, truth, f"{target.name}  {regime}, Dice {figures['Dice']:.2f}"
                )
            if target is targets[0] and regime not in (CLASSIC, SUPERVISED):
                networks[regime] = network

    run_on(settings.device, run)
    progress(Step("Writing the report"))
    tables = {regime: [rows[regime, target] for target in targets] for regime in regimes}
    summary, listed = summarise(tables), [row for table in tables.values() for row in table]
    domains = {"target": [labelled(targets[0].scan, targets[0].lesion, "")]} | (
        {"source": source} if source else {}
    )
    work = (
        f", {plan.schedule.steps} steps of {plan.schedule.batch} patches, {len(source)} source scans"
        if plan
        else ""
    )
    seen = any(Path(cohort).resolve().name in run["cohorts"] for run in model.training)
    with atomic_folder(output) as scratch:
        write_csv(scratch / "summary.csv", summary, list(summary[0]))
        write_csv(scratch / "cases.csv", listed, list(listed[0]))
        page.write_page(
            scratch / "report.html",
            "MS lesion segmentation: adaptation regimes",
            [
                page.paragraph(
                    f"{len(targets)} scans. Adaptation: {settings.adapt}{work}.",
                    "lead",
                ),
                *[
                    page.paragraph(
                        "The model was trained on a cohort of this name: these may not be unseen scans.",
                        "warning",
                    )
                ]
                * seen,
                page.paragraph("Means over scans, with 95% bootstrap intervals. A lower rank is better."),
                page.table([with_intervals(row) for row in summary]),
                page.heading("Features of single pixels (t-SNE)"),
                *(
                    [page.picture(plot_features(networks, domains), "t-SNE of decoder features")]
                    if networks
                    else []
                ),
                page.heading("Overlays"),
                page.paragraph(
                    "True positives are green, false negatives yellow and false positives blue.", "note"
                ),
                *(
                    page.picture(side_by_side(list(row.values())), "One scan under each regime")
                    for row in pictures.values()
                ),
            ],
        )
    return summary


def summarise(tables: dict[str, list[Row]]) -> list[Row]:
    def column(rows: list[Row], name: str) -> np.ndarray:
        return np.array([row[name] for row in rows], float)

    ranks = significance_rank(
        {
            regime: np.column_stack([sign * column(rows, name) for name, sign in RANKED.items()])
            for regime, rows in tables.items()
        }
    )
    summary = []
    for regime, rows in tables.items():
        row: Row = {"Method": regime, "Rank": ranks[regime]}
        for name in (*RANKED, "Mean distance (mm)"):
            row |= bootstrap_interval(name, column(rows, name))
        summary.append(row | {"Fell back": sum(bool(case["Note"]) for case in rows)})
    return summary


def _overlay(target: Target, marked: np.ndarray, truth: np.ndarray, caption: str) -> Image.Image:
    slices = Slices(target.scan.restore(target.scan.brain, target.flair, nearest=True), margin_mm=4)
    counts = np.bincount(slices.index(to_points(np.argwhere(truth), target.flair)), minlength=1)
    parts = ((marked & truth, GREEN), (truth & ~marked, YELLOW), (marked & ~truth, BLUE))
    layers = [Layer(on_grid(mask, target.flair), colour, filled=True) for mask, colour in parts]
    return slices.draw(int(counts.argmax()) if truth.any() else slices.fullest, target.flair, layers, caption)
