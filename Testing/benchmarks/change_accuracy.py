"""The figures of `compare` on the real scans. Arguments name the parts to run; by default all."""

import os
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from lesion_uda.change.alignment import SAME_BRAIN, align
from lesion_uda.pipeline import compare, segment
from lesion_uda.preprocessing.scan import prepare
from lesion_uda.settings import Settings
from mr_lesion_common.geometry import resample_array, to_points
from mr_lesion_common.images import as_intensity
from mr_lesion_common.io.cohort import list_case, read_cohort
from mr_lesion_common.measures.lesions import find_lesions, paint, voxel_ml
from mr_lesion_common.measures.metrics import dice, lesions_hit
from support import DATA, array, show
from visit_support import motion, rescanned, white_matter_points, with_balls

MODEL = Path(name) if (name := os.environ.get("MODEL")) else None
NONE, DEFAULT = Settings("none", MODEL), Settings(model=MODEL)
SCORED = [(f"unlabelled/sub-{n}_ses-1", f"unlabelled/sub-{n}_ses-2") for n in ("01", "03", "12")]
REPEATS = [
    ("tabriz/sub-07_ses-1", "tabriz/sub-07_ses-2"),
    ("mslesseg/sub-14_ses-1", "mslesseg/sub-14_ses-2"),
    ("mslesseg/sub-14_ses-2", "mslesseg/sub-14_ses-3"),
]
COPIED = (
    *("unlabelled/sub-04_ses-1", "unlabelled/sub-20_ses-2", "healthy/sub-01", "mslesseg/sub-14_ses-3"),
    *("tabriz/sub-05", "tabriz/sub-06", "tabriz/sub-08", "tabriz/sub-09"),
)
"""People whom the change network never saw."""
LEAST_ML = 0.014


def read(name, role="flair"):
    return list_case(DATA / "ms" / name).read(role)


def against(mask, truth, grid):
    """Parts under 14 mm³ are dropped on both sides, and any overlap is a hit."""
    mask, truth = (
        paint(
            {n: v for n, v in enumerate(find_lesions(one), 1) if len(v) * voxel_ml(grid) >= LEAST_ML},
            one.shape,
        )
        > 0
        for one in (mask, truth)
    )
    found, right = lesions_hit(truth, mask), lesions_hit(mask, truth)
    f1 = 2 * found * right / (found + right) if found else 0.0
    return {"Dice": dice(mask, truth), "F1": f1, "found": found, "right": right}


def experts():
    for settings in (NONE, DEFAULT):
        rows = []
        for earlier, later in SCORED:
            result = compare(read(earlier), read(later), settings)
            truth = resample_array(read(later, "change"), result.probability, nearest=True) > 0
            rows.append(against(array(result.lesions) > 0, truth, result.probability))
            show(f"{later}, {settings.adapt}", rows[-1] | result.counts())
        show(f"Mean, {settings.adapt}", {key: float(np.mean([row[key] for row in rows])) for key in rows[0]})


def copies():
    """Each scan against a second visit made from it: as it is, and with 12 balls of 30 to 120 mm³."""
    for seed, name in enumerate(COPIED):
        flair, rng = read(name), np.random.default_rng(seed)
        moved = motion(flair, rng)
        same = compare(flair, rescanned(flair, moved, rng), NONE).counts()
        points = white_matter_points(segment(flair, NONE), rng, 12)
        ill = with_balls(flair, points, np.geomspace(30, 120, len(points)), rise=1.6)
        result = compare(flair, rescanned(ill, moved, rng), NONE)
        gains = [v for n, v in result.voxels.items() if result.tracks[n].word in ("new", "enlarged")]
        marked = [
            moved.TransformPoint(point) for v in gains for point in to_points(v, result.probability).tolist()
        ]
        near = KDTree(marked or [(1e4,) * 3]).query(points)[0] < 2 + flair.GetSpacing()[2] / 2
        show(
            f"{name}, {flair.GetSpacing()[2]:.1f} mm",
            same | {"balls found": "".join("-x"[int(hit)] for hit in near)},
        )


def swapped():
    for earlier, later in SCORED + REPEATS:
        there, back = (
            compare(read(a), read(b), NONE).counts() for a, b in ((earlier, later), (later, earlier))
        )
        show(later, there | {"mirrored": list(there.values()) == list(back.values())[::-1]})


def repeats():
    """Visits that were outlined each on its own. A new lesion should lie in the later outline."""
    for earlier, later in REPEATS:
        result = compare(read(earlier), read(later), NONE)
        outline, totals = (
            resample_array(read(later, "lesion"), result.probability, nearest=True) > 0,
            result.totals(),
        )
        gains = [v for n, v in result.voxels.items() if result.tracks[n].word in ("new", "enlarged")]
        drawn = [
            np.count_nonzero(array(mask)) * voxel_ml(mask)
            for mask in (read(earlier, "lesion"), read(later, "lesion"))
        ]
        row = {
            "gains in the later outline": sum(bool(outline[tuple(v.T)].any()) for v in gains),
            "change mL": totals["volume_ml"] - totals["earlier_volume_ml"],
            "trusted above": result.record["smallest_trusted_ml"]["all"],
            "change of the outlines": drawn[1] - drawn[0],
        }
        show(later, result.counts() | row)


def people():
    """The likeness of every two scans of a site."""
    likeness = {True: [], False: []}
    for site in ("unlabelled", "tabriz", "mslesseg", "ljubljana"):
        scans = [
            (case.person, prepare(as_intensity(case.read("flair"), "FLAIR")))
            for case in read_cohort(DATA / "ms" / site)
        ]
        for (person, scan), (other, other_scan) in combinations(scans, 2):
            likeness[person == other].append(align(scan, other_scan).similarity)
    for same, values in likeness.items():
        row = {"pairs": len(values), "least": min(values), "most": max(values), "limit": SAME_BRAIN}
        show("One person" if same else "Two people", row)


if __name__ == "__main__":
    for part in (experts, copies, swapped, repeats, people):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
