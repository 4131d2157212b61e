"""The `evaluate` command: tables, plots and overlays of the cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.output import Row, atomic_folder, check_new_folder, write_csv
from mr_lesion_common.measures.metrics import auc
from mr_lesion_common.measures.statistics import bootstrap_interval, paired_p, with_intervals
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.reporting import page

from ..channels import label, labels
from ..settings import PRESETS
from ..training.cases import LabelledCase, census, read_labelled_cases, shared_channels
from .cross_validation import PAPER, leave_one_out

PIXEL_METRICS = ("Sensitivity", "Specificity", "Dice", "AUC")


def evaluate(
    cohort: str | Path,
    output: str | Path,
    *,
    channels: Sequence[str] | None = None,
    zone: str = "pz",
    progress: Progress = silent,
) -> list[Row]:
    """Write summary.csv, cases.csv, channels.csv and report.html; returns the summary."""
    from .plots import draw_overlays, plot_curves  # These need libraries that Slicer does not bundle.

    check_new_folder(Path(output))
    listed = read_cohort(cohort, roles=["lesion"])
    channels = shared_channels(listed, channels)
    plain, context = read_labelled_cases(
        listed, channels, [replace(PRESETS[name], zone=zone) for name in ("paper", "default")], progress
    )
    counts = census(plain)
    if counts["cancers"] < 3:
        raise InputError(
            f"Nested cross-validation needs 3 patients with cancer in the {zone.upper()}, "
            f"and has {counts['cancers']}. Add cases."
        )
    outcomes = leave_one_out(plain, context, progress, zone)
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
                    f"{counts['patients']} patients, {counts['cancers']} with cancer in the {zone.upper()}; "
                    f"{labels(channels)}.",
                    "lead",
                ),
                page.paragraph(
                    "Pixel figures are means over the cases with cancer, inside the zone, with 95% bootstrap "
                    "intervals. "
                    f"The p-values are paired Wilcoxon tests against {PAPER}. Methods 1, 2 and 3 select by fewest "
                    "errors, by detection at limited false positives, and by AUC."
                ),
                page.table([with_intervals(row) for row in summary]),
                page.picture(plot_curves(outcomes, plain), "ROC curves, and error against γ"),
                page.heading("Channels, by how well each alone separates cancer"),
                page.table([with_intervals(row) for row in ranking]),
                page.heading("Patients with cancer"),
                page.paragraph("The reference is green, the prediction red and the zone blue.", "note"),
                *(page.picture(picture, "One patient's overlays") for picture in draw_overlays(outcomes)),
            ],
        )
    return summary


def summarise(method: str, rows: Sequence[Row], reference: Sequence[Row], total: int) -> Row:
    def column(name: str, cancer: bool, table: Sequence[Row] = rows) -> np.ndarray:
        return np.array([row[name] for row in table if row["Cancer"] == cancer], float)

    summary: Row = {"Method": method}
    for name in PIXEL_METRICS:
        summary |= bootstrap_interval(name, column(name, True))
    for name in ("Dice", "AUC"):
        paired = len(rows) == len(reference) == total
        summary[f"p ({name})"] = (
            paired_p(column(name, True), column(name, True, reference)) if paired else np.nan
        )
    summary |= bootstrap_interval(
        "Case AUC", column("Case score", True), column("Case score", False), statistic=auc
    )
    summary |= bootstrap_interval("Benign with a finding", column("Findings", False) > 0)
    summary |= bootstrap_interval("Findings per benign case", column("Findings", False))
    return summary | {
        "Note": "" if len(rows) == total else f"no usable grid point for {total - len(rows)} cases"
    }


def rank_channels(cases: Sequence[LabelledCase], channels: Sequence[str]) -> list[Row]:
    """Each channel's own pixel AUC, best first. `cases` have the paper's features, one a channel."""
    rows: list[Row] = []
    for index, name in enumerate(channels):
        areas = np.array(
            [auc(s.pixels.x[s.y, index], s.pixels.x[~s.y, index]) for s in cases if s.has_cancer]
        )
        bright = np.nanmean(areas) >= 0.5
        rows.append(
            {
                "Channel": label(name),
                "Cancer is": "bright" if bright else "dark",
                **bootstrap_interval("AUC", areas if bright else 1 - areas),
            }
        )
    return sorted(rows, key=lambda row: -float(row["AUC"]))
