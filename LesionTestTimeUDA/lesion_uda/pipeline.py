"""The MS job: a FLAIR in, a result out."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import crop_around, crop_to, on_grid
from mr_lesion_common.images import as_intensity, as_mask
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.provenance import Provenance, check_together
from mr_lesion_common.measures.lesions import paint
from mr_lesion_common.network.numpy_unet import NumpyUNet
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.result import describe_run, timed, versions

from .anatomy.checks import uncovered_parts
from .preprocessing.scan import Scan, prepare
from .result import LesionResult
from .segmentation.decision import calibrated, lesion_voxels, uncertainty
from .segmentation.inference import predict
from .segmentation.model import load_model
from .settings import SHIPPED_MODEL, Decision, Settings
from .training.cases import read_labelled_scans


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
    settings = settings or Settings()
    timings: dict[str, float] = {}
    warnings: list[str] = []
    progress(Step("Finding the brain"))
    with timed(timings, "preparation"):
        inputs = {"FLAIR": flair} | ({} if brain is None else {"Brain mask": brain})
        check_together({f"the {name}": image for name, image in inputs.items()})
        if (kind := Provenance.of(flair).header_says) not in ("", "FLAIR"):
            raise InputError(f"The FLAIR is a {kind} image by its DICOM header. Choose the FLAIR series.")
        flair = as_intensity(flair, "The FLAIR")
        brain = None if brain is None else as_mask(brain, "The brain mask")
        model = load_model(settings.model or SHIPPED_MODEL)
        plan = settings.plan
        cases = read_cohort(settings.source, roles=["flair", "lesion"]) if plan and settings.source else []
        scans = [prepare(flair, brain, preprocessing=model.preprocessing)]
        scans += [
            prepare(as_intensity(image, "A further FLAIR"), preprocessing=model.preprocessing)
            for image in also
            if plan
        ]
    if missing := uncovered_parts(flair, scans[0].anatomy.regions):
        warnings.append(
            f"The scan does not cover the {' and '.join(missing)} of the brain, so lesions there are not counted."
        )
    record = {
        **describe_run(
            inputs,
            {"name": Path(settings.model or "shipped").name, "sha256": model.sha256, "basis": model.basis()},
        ),
        "settings": {
            "adapt": settings.adapt,
            "source_scans": len(cases),
            "further_scans": len(scans) - 1,
            **(asdict(plan) if plan else {}),
        },
        "seed": settings.seed,
        "midline": scans[0].anatomy.midline,
        "timings_s": timings,
        "warnings": warnings,
    }

    with timed(timings, "segmentation"):
        network = NumpyUNet(model.network)
        before = [predict(network, scan, progress) for scan in scans]
        first = _unadapted(flair, scans[0], before[0], model.decision, record | {"device": "cpu"})
    if plan is None:
        return first
    if not first.voxels:
        warnings.append("No lesion was found, so there was nothing to adapt to.")
        return first
    progress(Step("Preparing to adapt", preview=first))
    with timed(timings, "adaptation"):
        from .adaptation.adapter import adapt_and_predict

        source = read_labelled_scans(cases, model.preprocessing, progress=progress) if cases else []
        outcome = adapt_and_predict(
            model, scans, before, source, plan, settings.device, resume_beside, progress
        )
    warnings += outcome.warnings
    if outcome.probability is None:
        return first
    image, voxels, doubt = _restored(scans[0], outcome.probability, flair, model.decision, adapted=True)
    changes = {
        "versions": versions(),
        "device": outcome.device,
        "adaptation": {"kept": True, "steps": outcome.steps},
    }
    return LesionResult(image, voxels, first.maps | {"uncertainty": doubt}, first.record | changes)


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
    return LesionResult(image, voxels, maps, record | {"adaptation": {"kept": False, "steps": 0}})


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
