"""Comparing: two FLAIRs of one person in, what changed out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import crop_around, crop_to, on_grid, resample
from mr_lesion_common.io.provenance import Provenance
from mr_lesion_common.measures.lesions import voxel_ml
from mr_lesion_common.network.model_file import load_network
from mr_lesion_common.network.numpy_unet import NumpyUNet
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.result import timed

from ..anatomy.checks import uncovered_parts
from ..change.alignment import align, check_same_brain
from ..change.matching import Pair, match
from ..change.model import SHIPPED_CHANGE
from ..change.result import ChangeResult
from ..change.tracking import MIN_CHANGE_ML, Evidence, State, carried, find_changes, identify
from ..change.trust import smallest_trusted_change
from ..change.visits import check_visits
from ..preprocessing.scan import Scan, prepare
from ..segmentation.inference import predict
from ..settings import Settings
from .run import Run, as_flair

MIN_UNCOVERED_ML = 15.0


@dataclass(frozen=True)
class Visit:
    name: str
    flair: sitk.Image
    scan: Scan
    to_other: sitk.Transform
    pair: Pair
    unadapted: np.ndarray
    gain: np.ndarray
    """The probabilities of lesion, and of lesion that the other visit lacks, shaped like the scan."""

    @cached_property
    def grid(self) -> sitk.Image:
        """The part of the FLAIR around the brain."""
        return crop_to(self.flair, self.scan.grid)


def compare(
    earlier: sitk.Image, later: sitk.Image, settings: Settings | None = None, *, progress: Progress = silent
) -> ChangeResult:
    """What changed since `earlier`, on the grid of `later`.

    Change is decided from the two images. Adaptation, to both at once, then redraws the lesions around it; before
    that, the unadapted result is passed to `progress` as a step's `preview`.
    """
    progress(Step("Finding the brains"))
    run = Run(settings, {"Earlier FLAIR": earlier, "Later FLAIR": later}, progress)
    if run.model.preprocessing != "standard":
        raise InputError(
            "A model of the paper's preset cannot compare scans. Use the shipped model, or a compact one."
        )
    run.record["since"] = check_visits(Provenance.of(earlier), Provenance.of(later))
    with timed(run.timings, "preparation"):
        flairs = {
            "earlier": as_flair(earlier, "The earlier FLAIR"),
            "later": as_flair(later, "The later FLAIR"),
        }
        scans = [_prepared(flair, name) for name, flair in flairs.items()]
    progress(Step("Aligning"))
    with timed(run.timings, "alignment"):
        alignment = align(*scans)
        check_same_brain(alignment)
    before = run.predict(scans)
    with timed(run.timings, "comparison"):
        saved = load_network(SHIPPED_CHANGE)
        network, visits = NumpyUNet(saved.network), []
        for index, (name, flair) in enumerate(flairs.items()):
            transform = (alignment.forward, alignment.backward)[index]
            pair = match(scans[index], scans[1 - index], transform)
            gain = predict(network, pair.scan, progress, beside=pair.other)
            visits.append(Visit(name, flair, scans[index], transform, pair, before[index], gain))
    run.record["model"]["change_sha256"] = saved.sha256
    run.record |= {"midline": scans[1].anatomy.midline, "similarity": round(alignment.similarity, 3)}
    run.warnings += filter(None, (_uncovered(*visits), _uncovered(*visits[::-1])))
    pictures = _pictures(*visits)
    first = _result(run, visits, before, pictures)
    after = run.adapt(scans, before, first, wanted=2) if first.tracks else None
    return first if after is None else _result(run, visits, after, pictures)


def _prepared(flair: sitk.Image, name: str) -> Scan:
    try:
        return prepare(flair)
    except InputError as error:
        raise InputError(str(error).replace("he FLAIR", f"he {name} FLAIR", 1)) from error


def _uncovered(visit: Visit, other: Visit) -> str:
    """A sentence on the brain that only `visit` shows, if there is much."""
    scanned = resample(other.flair != 0, visit.scan.grid, nearest=True, transform=visit.to_other)
    alone = visit.scan.brain & ~visit.pair.scan.brain & (sitk.GetArrayViewFromImage(scanned) == 0)
    ml, parts = (
        alone.sum() * voxel_ml(visit.scan.grid),
        uncovered_parts(other.flair, other.scan.anatomy.regions),
    )
    if ml < MIN_UNCOVERED_ML or not (parts or ml > 10 * MIN_UNCOVERED_ML):
        return ""
    where = f", at its {' and '.join(parts)}" if parts else ""
    return f"Not compared: {ml:.0f} mL of the brain{where}, which only the {visit.name} scan covers."


def _pictures(earlier: Visit, later: Visit) -> dict[str, sitk.Image]:
    """The maps that do not depend on the lesion network."""
    pair, flair = later.pair, later.flair
    cropped = crop_to(flair, crop_around(later.scan.anatomy.regions, (15, 15, 15)))
    return {
        "brain": later.scan.restore(pair.scan.brain, flair, nearest=True),
        "anatomy": later.scan.anatomy.regions,
        "flair": cropped,
        "earlier": resample(earlier.flair, flair, transform=later.to_other),
        "difference": later.scan.restore(pair.scan.image - pair.other, flair),
    }


def _evidence(visit: Visit, other: Visit, lesions: Sequence[np.ndarray], run: Run) -> Evidence:
    def own(values: np.ndarray) -> np.ndarray:
        return sitk.GetArrayFromImage(visit.scan.restore(values, visit.grid, nearest=values.dtype == bool))

    def others(values: np.ndarray) -> np.ndarray:
        return own(
            sitk.GetArrayFromImage(
                resample(on_grid(values, other.scan.grid), visit.scan.grid, transform=visit.to_other)
            )
        )

    return Evidence(
        visit.grid,
        own(lesions[0]),
        others(lesions[1]),
        own(visit.unadapted),
        own(visit.gain),
        others(other.gain),
        others(other.pair.other - other.pair.scan.image),
        own(visit.pair.scan.brain) > 0,
        run.model.decision.min_peak(thin=visit.scan.thin),
    )


def _result(
    run: Run, visits: Sequence[Visit], lesions: Sequence[np.ndarray], pictures: dict[str, sitk.Image]
) -> ChangeResult:
    earlier, later = visits
    with timed(run.timings, "tracking"):
        was = find_changes(_evidence(earlier, later, lesions, run))
        seen = _evidence(later, earlier, lesions[::-1], run)
        now = find_changes(seen)

        def moved(found: list[np.ndarray]) -> list[np.ndarray]:
            return [
                carried(voxels, earlier.grid, later.grid, earlier.to_other, later.to_other)
                for voxels in found
            ]

        voxels, identity, state = identify(
            {
                State.NEW: now.own,
                State.ENLARGED: now.grown,
                State.SHRUNK: moved(was.grown),
                State.RESOLVED: moved(was.own),
            },
            {State.STABLE: now.shared, State.NOT_COMPARED: now.not_compared},
            later.grid,
        )
        probability = np.maximum(seen.gain, seen.loss)
        regions = resample(pictures["anatomy"], later.grid, nearest=True)
        record = run.record | {
            "smallest_change_ml": MIN_CHANGE_ML,
            "smallest_trusted_ml": smallest_trusted_change(seen, now.shared, regions),
        }
    corner = later.flair.TransformPhysicalPointToIndex(later.grid.GetOrigin())[::-1]

    def whole(values: np.ndarray) -> sitk.Image:
        return resample(on_grid(values, later.grid), later.flair, nearest=True)

    return ChangeResult(
        whole(probability * (probability > 2e-3)),
        {number: part + corner for number, part in voxels.items()},
        pictures | {"identity": whole(identity), "state": whole(state)},
        record,
    )
