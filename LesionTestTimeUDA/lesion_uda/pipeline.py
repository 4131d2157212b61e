"""The MS job: a FLAIR in, a result out."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import torch

from mr_lesion_common.geometry import crop_around, crop_to, on_grid
from mr_lesion_common.images import as_intensity, as_mask
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.provenance import check_together
from mr_lesion_common.measures.lesions import paint, voxel_ml
from mr_lesion_common.network.devices import run_on
from mr_lesion_common.network.torch_unet import UNet
from mr_lesion_common.network.training import Checkpoint, digest
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.result import describe_run, timed

from .adaptation.adapter import Adaptation
from .anatomy.contrast import check_flair
from .anatomy.places import place_map
from .preprocessing.scan import Scan, prepare
from .result import LesionResult
from .segmentation.decision import calibrated, fault, lesion_voxels, uncertainty, without_inventions
from .segmentation.inference import predict
from .segmentation.model import Model, load_model
from .settings import SHIPPED_MODEL, Plan, Settings
from .training.cases import read_examples
from .training.patches import Example


def segment(
    flair: sitk.Image,
    settings: Settings | None = None,
    *,
    brain: sitk.Image | None = None,
    also: Sequence[sitk.Image] = (),
    checkpoint: Path | None = None,
    progress: Progress = silent,
) -> LesionResult:
    """Lesions on the grid of `flair`. `also` are further scans to adapt on.

    Before adapting, the unadapted result is passed to `progress` as a step's `preview`.
    """
    settings = settings or Settings()
    timings: dict[str, float] = {}
    warnings: list[str] = []
    progress(Step("Finding the brain"))
    with timed(timings, "preparation"):
        inputs = {"FLAIR": flair} | ({} if brain is None else {"Brain mask": brain})
        check_together({f"the {name}": image for name, image in inputs.items()})
        flair = as_intensity(flair, "The FLAIR")
        brain = None if brain is None else as_mask(brain, "The brain mask")
        model = load_model(settings.model or SHIPPED_MODEL)
        plan = settings.plan
        cases = read_cohort(settings.source, roles=["flair", "lesion"]) if plan and settings.source else []
        scans = [_checked(flair, brain, model)]
        scans += [_checked(as_intensity(image, "A further FLAIR"), None, model) for image in also if plan]
    record = {
        **describe_run(inputs, model, settings.model),
        "settings": {
            "adapt": settings.adapt,
            "source_scans": len(cases),
            "further_scans": len(scans) - 1,
            **(asdict(plan) if plan else {}),
        },
        "seed": settings.seed,
        "timings_s": timings,
        "warnings": warnings,
    }

    def run(device: torch.device) -> LesionResult:
        network = model.network.to(device)
        with timed(timings, "segmentation"):
            before = [predict(network, scan, progress) for scan in scans]
            first = _unadapted(flair, scans[0], before[0], record | {"device": device.type})
        if plan is None:
            return first
        if not first.voxels:
            warnings.append("No lesion was found, so there was nothing to adapt to.")
            return first
        progress(Step("Preparing to adapt", preview=first))
        with timed(timings, "adaptation"):
            source = read_examples(cases, model.preprocessing, progress=progress) if cases else []
            arrays = [scan.brain for scan in scans] + [example.label for example in source]
            resume = (
                Checkpoint(checkpoint, digest((plan, settings.seed, model.sha256), arrays))
                if checkpoint
                else None
            )
            adapted, steps = adapt(network, scans, before, source, plan, settings.seed, progress, resume)
            after, problem = guarded(adapted, scans[0], before[0], plan, progress)
        if steps < plan.steps:
            warnings.append(f"Adaptation was stopped after {steps} of {plan.steps} steps.")
        if problem:
            warnings.append(f"{problem}, so the unadapted result is kept.")
            return first
        return _adapted(first, scans[0], after, steps)

    return run_on(settings.device, run, warnings.append)


def adapt(
    network: UNet,
    scans: Sequence[Scan],
    predictions: Sequence[np.ndarray],
    source: Sequence[Example],
    plan: Plan,
    seed: int,
    progress: Progress = silent,
    checkpoint: Checkpoint | None = None,
) -> tuple[UNet, int]:
    """An adapted copy of the network, and the steps it took."""
    adaptation = Adaptation(network, scans, predictions, source, plan, seed)
    return adaptation.network, adaptation.run(progress, checkpoint)


def guarded(
    network: UNet, scan: Scan, before: np.ndarray, plan: Plan, progress: Progress = silent
) -> tuple[np.ndarray, str | None]:
    """The adapted network's probabilities; or `before`, and what went wrong."""
    after = predict(network, scan, progress)
    if problem := fault(before, after, voxel_ml(scan.grid)):
        return before, problem
    return without_inventions(before, after) if plan.self_taught else after, None


def _checked(flair: sitk.Image, brain: sitk.Image | None, model: Model) -> Scan:
    scan = prepare(flair, brain, preprocessing=model.preprocessing)
    check_flair(scan)
    return scan


def _unadapted(
    flair: sitk.Image, scan: Scan, probability: np.ndarray, record: dict[str, Any]
) -> LesionResult:
    image, voxels, doubt = _restored(scan, probability, flair, adapted=False)
    brain = scan.restore(scan.brain, flair, nearest=True)
    maps = {
        "unadapted": on_grid(paint(voxels, flair.GetSize()[::-1]) > 0, flair),
        "uncertainty": doubt,
        "brain": brain,
        "places": scan.restore(place_map(scan), flair, nearest=True),
        "flair": crop_to(flair, crop_around(brain, (15, 15, 15))),
    }
    return LesionResult(image, voxels, maps, record | {"adaptation": {"kept": False, "steps": 0}})


def _adapted(first: LesionResult, scan: Scan, probability: np.ndarray, steps: int) -> LesionResult:
    image, voxels, doubt = _restored(scan, probability, first.probability, adapted=True)
    record = first.record | {"adaptation": {"kept": True, "steps": steps}}
    return LesionResult(image, voxels, first.maps | {"uncertainty": doubt}, record)


def _restored(
    scan: Scan, probability: np.ndarray, grid: sitk.Image, *, adapted: bool
) -> tuple[sitk.Image, dict[int, np.ndarray], sitk.Image]:
    # Zeroing the negligible keeps the files small and quick to write.
    raw = scan.restore(np.where(probability > 2e-4, probability, 0).astype(np.float32), grid)
    values = calibrated(sitk.GetArrayViewFromImage(raw), adapted=adapted)
    return on_grid(values, grid), lesion_voxels(raw, thin=scan.thin), on_grid(uncertainty(values), grid)
