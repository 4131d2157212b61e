"""Segmenting: a FLAIR in, a result out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.geometry import crop_around, crop_to, on_grid
from mr_lesion_common.images import as_mask
from mr_lesion_common.io.provenance import check_together
from mr_lesion_common.measures.lesions import paint
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.result import timed

from ..anatomy.checks import uncovered_parts
from ..preprocessing.scan import Scan, prepare
from ..result import LesionResult
from ..segmentation.decision import calibrated, lesion_voxels, uncertainty
from ..settings import Decision, Settings
from .run import Run, as_flair


def segment(
    flair: sitk.Image,
    settings: Settings | None = None,
    *,
    brain: sitk.Image | None = None,
    also: Sequence[sitk.Image] = (),
    resume_beside: Path | None = None,
    progress: Progress = silent,
) -> LesionResult:
    """Lesions on the grid of `flair`. `also` are further scans to adapt on.

    Before adapting, the unadapted result is passed to `progress` as a step's `preview`. Up to there, torch is
    not needed. With `resume_beside`, adaptation keeps a checkpoint beside that path.
    """
    progress(Step("Finding the brain"))
    inputs = {"FLAIR": flair} | ({} if brain is None else {"Brain mask": brain})
    check_together({f"the {name}": image for name, image in inputs.items()})
    run = Run(settings, inputs, progress)
    decision, preprocessing = run.model.decision, run.model.preprocessing
    with timed(run.timings, "preparation"):
        flair = as_flair(flair, "The FLAIR")
        brain = None if brain is None else as_mask(brain, "The brain mask")
        scans = [prepare(flair, brain, preprocessing=preprocessing)]
        scans += [
            prepare(as_flair(image, "A further FLAIR"), preprocessing=preprocessing)
            for image in also
            if run.plan
        ]
    if missing := uncovered_parts(flair, scans[0].anatomy.regions):
        run.warnings.append(
            f"The scan does not cover the {' and '.join(missing)} of the brain, so lesions there are not counted."
        )
    run.record["settings"]["further_scans"] = len(scans) - 1
    run.record["midline"] = scans[0].anatomy.midline
    before = run.predict(scans)
    first = _unadapted(flair, scans[0], before[0], decision, run.record)
    if run.plan and not first.voxels:
        run.warnings.append("No lesion was found, so there was nothing to adapt to.")
        return first
    if (after := run.adapt(scans, before, first, wanted=1, resume_beside=resume_beside)) is None:
        return first
    image, voxels, doubt = _restored(scans[0], after[0], flair, decision, adapted=True)
    return LesionResult(image, voxels, first.maps | {"uncertainty": doubt}, run.record)


def _unadapted(
    flair: sitk.Image, scan: Scan, probability: np.ndarray, decision: Decision, record: dict[str, Any]
) -> LesionResult:
    image, voxels, doubt = _restored(scan, probability, flair, decision, adapted=False)
    brain = scan.restore(scan.brain, flair, nearest=True)
    maps = {
        "unadapted": on_grid(paint(voxels, flair.GetSize()[::-1]) > 0, flair),
        "uncertainty": doubt,
        "brain": brain,
        "anatomy": scan.anatomy.regions,
        "flair": crop_to(flair, crop_around(brain, (15, 15, 15))),
    }
    return LesionResult(image, voxels, maps, record)


def _restored(
    scan: Scan, probability: np.ndarray, grid: sitk.Image, decision: Decision, *, adapted: bool
) -> tuple[sitk.Image, dict[int, np.ndarray], sitk.Image]:
    # Zeroing the negligible keeps the files small and quick to write.
    raw = scan.restore(np.where(probability > 2e-4, probability, 0).astype(np.float32), grid)
    values = calibrated(
        sitk.GetArrayViewFromImage(raw), decision.slope_adapted if adapted else decision.slope_unadapted
    )
    return (
        on_grid(values, grid),
        lesion_voxels(raw, decision.min_peak(thin=scan.thin)),
        on_grid(uncertainty(values), grid),
    )
