"""What both jobs do alike: load the model, run it on their scans, adapt it, and keep the record."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.images import as_intensity
from mr_lesion_common.io.cohort import read_cohort
from mr_lesion_common.io.provenance import Provenance
from mr_lesion_common.network.numpy_unet import NumpyUNet
from mr_lesion_common.progress import Progress, Step
from mr_lesion_common.result import Result, describe_run, timed, versions

from ..preprocessing.scan import Scan
from ..segmentation.inference import predict
from ..segmentation.model import load_model
from ..settings import SHIPPED_MODEL, Settings
from ..training.cases import read_labelled_scans


def as_flair(image: sitk.Image, name: str) -> sitk.Image:
    if (kind := Provenance.of(image).header_says) not in ("", "FLAIR"):
        raise InputError(f"{name} is a {kind} image by its DICOM header. Choose the FLAIR series.")
    return as_intensity(image, name)


class Run:
    def __init__(
        self, settings: Settings | None, inputs: Mapping[str, sitk.Image], progress: Progress
    ) -> None:
        self.settings = settings = settings or Settings()
        self.plan, self.progress = settings.plan, progress
        self.model = model = load_model(settings.model or SHIPPED_MODEL)
        self.source = (
            read_cohort(settings.source, roles=["flair", "lesion"]) if self.plan and settings.source else []
        )
        self.timings: dict[str, float] = {}
        self.warnings: list[str] = []
        name = Path(settings.model or "shipped").name
        self.record: dict[str, Any] = {
            **describe_run(inputs, {"name": name, "sha256": model.sha256, "basis": model.basis()}),
            "settings": {
                "adapt": settings.adapt,
                "source_scans": len(self.source),
                **(asdict(self.plan) if self.plan else {}),
            },
            "seed": settings.seed,
            "device": "cpu",
            "adaptation": {"kept": False, "steps": 0},
            "timings_s": self.timings,
            "warnings": self.warnings,
        }

    def predict(self, scans: Sequence[Scan]) -> list[np.ndarray]:
        """Without adaptation, and without torch."""
        with timed(self.timings, "segmentation"):
            network = NumpyUNet(self.model.network)
            return [predict(network, scan, self.progress) for scan in scans]

    def adapt(
        self,
        scans: Sequence[Scan],
        before: Sequence[np.ndarray],
        preview: Result,
        *,
        wanted: int,
        resume_beside: Path | None = None,
    ) -> list[np.ndarray] | None:
        """The probabilities of the first `wanted` scans after adapting to all, if that is planned and works."""
        if self.plan is None:
            return None
        self.progress(Step("Preparing to adapt", preview=preview))
        with timed(self.timings, "adaptation"):
            from ..adaptation.adapter import adapt_and_predict

            source = read_labelled_scans(self.source, self.model.preprocessing, progress=self.progress)
            outcome = adapt_and_predict(
                self.model,
                scans,
                before,
                source,
                self.plan,
                self.settings.device,
                wanted=wanted,
                resume_beside=resume_beside,
                progress=self.progress,
            )
        self.warnings += outcome.warnings
        if outcome.probabilities is not None:
            kept = {"kept": True, "steps": outcome.steps}
            self.record = self.record | {"versions": versions(), "device": outcome.device, "adaptation": kept}
        return outcome.probabilities
