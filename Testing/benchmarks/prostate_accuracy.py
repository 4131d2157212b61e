"""Prostate figures on the real scans that `evaluate` does not give.

The first argument is a zone network that saw none of `volumes` and `cropped`; any others name the parts to run.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from mr_lesion_common.geometry import on_grid, resample, resample_array
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.measures.metrics import auc, dice, sensitivity
from prostate_localization.classifier.features import MIN_PIXELS
from prostate_localization.pipeline import Analysis
from prostate_localization.preprocessing.prepare import prepare
from prostate_localization.settings import PRESETS, Settings
from prostate_localization.study import Study
from prostate_localization.training.cases import read_labelled_cases
from prostate_localization.training.fitting import set_gland_level, train
from prostate_localization.training.t2_prior import add_t2, with_computed_high_b
from prostate_localization.training.zones import reference_zones
from prostate_localization.zones.segmentation import find_zones
from support import DATA, array, overlap, shifted, show

COHORTS = {"pz": "slices", "tz": "anterior"}
RECIPES = {zone: replace(PRESETS["default"], zone=zone) for zone in COHORTS}
SHIFTS = ((0, 0, 0), (2, 3, 0), (-3, -2, 0))


def volumes():
    return [*read_cohort(DATA / "prostate/volumes"), *read_cohort(DATA / "prostate/cropped")]


@cache
def labelled(cohort, channels, zone):
    return read_labelled_cases(read_cohort(DATA / "prostate" / cohort), channels, [RECIPES[zone]])[0]


@cache
def trained(cases, zone):
    return train(cases, RECIPES[zone])


def models_without(person, channels, whole_volumes=False):
    """A model for each zone that has seen nothing of this man."""
    models = {}
    for zone, cohort in COHORTS.items():
        plain = ("adc", "hbv") if whole_volumes else channels
        model = trained(tuple(case for case in labelled(cohort, plain, zone) if case.person != person), zone)
        if whole_volumes:
            others = [case for case in labelled("volumes", ("t2", *plain), zone) if case.person != person]
            model = add_t2(model, others)
            model = set_gland_level(model if "hbv" in channels else with_computed_high_b(model), others)
        models[zone] = model
    return models


def analysed(channels, zones, models):
    masks = {
        zone: zones == label
        for label, zone in enumerate(COHORTS, 1)
        if (array(zones) == label).sum() >= MIN_PIXELS
    }
    prepared, models = prepare(Study(channels, masks, zones > 0)), {zone: models[zone] for zone in masks}
    return Analysis(prepared.study, models, prepared.grid, {"timings_s": {}, "channels": list(channels)})


def zones(network):
    rows = []
    for case in volumes():
        found, truth = find_zones(case.read("t2"), network), reference_zones(case)
        rows.append(
            {
                "Gland": overlap(found, truth),
                "PZ": overlap(found == 1, truth == 1),
                "TZ": overlap(found == 2, truth == 2),
            }
        )
        show(case.name, rows[-1])
    show("Mean", {name: np.mean([row[name] for row in rows]) for name in rows[0]})


def slices(_network):
    """Both cohorts of slices with the whole gland assessed, each man left out of both models."""
    channels = ("adc", "hbv", "ktrans")
    for cohort in reversed(COHORTS.values()):
        rows = []
        for case in read_cohort(DATA / "prostate" / cohort):
            truth = reference_zones(case)
            analysis = analysed(
                {name: case.read(name) for name in channels}, truth, models_without(case.person, channels)
            )
            result, plain = (analysis.result(Settings(crf=crf)) for crf in (True, False))
            cancer, marked = (array(case.read("lesion")) > 0) & (array(truth) > 0), array(result.lesions) > 0
            rows.append(
                [
                    cancer.any(),
                    result.case_score,
                    marked.any(),
                    (marked & cancer).any(),
                    dice(marked, cancer),
                    dice(array(plain.lesions) > 0, cancer),
                    sensitivity(marked, cancer),
                ]
            )
        ill, score, flagged, *figures = np.array(rows).T
        ill = ill > 0
        means = dict(
            zip(
                ("Cancers found", "Dice", "Dice without CRF", "Sensitivity"),
                np.mean(np.array(figures)[:, ill], 1),
                strict=True,
            )
        )
        show(
            cohort, means | {"Case AUC": auc(score[ill], score[~ill]), "Benign flagged": flagged[~ill].mean()}
        )


def glands(network):
    """Whole volumes with no mask; and the findings when the outline is moved by a few millimetres."""
    found = {case.name: find_zones(case.read("t2"), network) for case in volumes()}
    for channels in (("t2", "adc", "hbv"), ("t2", "adc")):
        for case in volumes():
            images, outline = {name: case.read(name) for name in channels}, found[case.name]
            models = models_without(case.person, channels, whole_volumes=True)
            result, *moved = (
                analysed(images, resample(shifted(outline, by), outline, nearest=True), models).result(
                    Settings()
                )
                for by in SHIFTS
            )
            cancer = resample_array(case.read("lesion"), outline, nearest=True) > 0
            row = {
                "Findings": len(result.voxels),
                "outline moved": [len(one.voxels) for one in moved],
                "Score": result.case_score,
            }
            if cancer.any():
                hits = [number for number, voxels in result.voxels.items() if cancer[tuple(voxels.T)].any()]
                row |= {"On the cancer": hits, "Dice": overlap(result.lesions, on_grid(cancer, outline))}
            show(f"{'+'.join(channels)} {case.name}", row)


if __name__ == "__main__":
    for part in (zones, slices, glands):
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            part(Path(sys.argv[1]))
