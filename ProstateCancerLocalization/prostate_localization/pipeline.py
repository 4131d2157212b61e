"""The prostate job: images in, a result out."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.special import expit

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import as_slices, bounding_box, on_grid, to_indices, to_points
from mr_lesion_common.measures.lesions import find_lesions
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.result import describe_run, timed

from .classifier.decision import CORE_MM2, Classifier
from .classifier.features import WorkingGrid
from .classifier.model import Model, choose_models, load_model
from .preprocessing.prepare import prepare
from .result import ProstateResult
from .settings import ZONES, Settings
from .study import Study
from .zones.masks import given_zones

NO_HIGH_B = "Without a high-b image, more cancers are missed and more findings are false."


def predict(
    channels: Mapping[str, sitk.Image],
    pz: sitk.Image | None = None,
    settings: Settings | None = None,
    *,
    gland: sitk.Image | None = None,
    zones: sitk.Image | None = None,
    progress: Progress = silent,
) -> ProstateResult:
    """Lesions inside `pz`; or in the whole gland, with the label map `zones` or with zones found on the T2.

    `channels` are named 't2', 'adc', 'hbv', 'ktrans' and so on.
    """
    settings = settings or Settings()
    return analyse(Study(channels, given_zones(pz, zones), gland), settings, progress=progress).result(
        settings
    )


def analyse(study: Study, settings: Settings, *, progress: Progress = silent) -> "Analysis":
    """All of a prediction that the slice, the sensitivity, the CRF switch and the PSA do not change."""
    models = choose_models(study.channels, study.zones or ZONES, settings.models)
    timings: dict[str, float] = {}
    progress(Step("Checking and aligning the images" if study.zones else "Finding the zones", 0, 2))
    with timed(timings, "preparation"):
        prepared = prepare(study, register=settings.register)
    masks = {"PZ mask" if len(study.zones) == 1 else "Zones": mask for mask in study.zones.values()}
    described = {zone: describe_model(model, settings.models, zone) for zone, model in models.items()}
    record = {
        **describe_run(
            study.labelled_channels | masks,
            described["pz"] | ({"TZ": described["tz"]} if "tz" in models else {}),
        ),
        "channels": list(study.channels),
        "zones": "given" if study.zones else "found",
        "rough_gland": prepared.rough_gland,
        "seed": None,
        "moved_mm": prepared.moved_mm,
        "motions": prepared.motions,
        "timings_s": timings,
        "warnings": prepared.warnings + [NO_HIGH_B] * ("hbv" not in study.channels and not settings.models),
    }
    progress(Step("Classifying", 1, 2))
    with timed(timings, "features"):
        return Analysis(prepared.study, models, prepared.grid, record)


def describe_model(model: Model, paths: Sequence[Path], zone: str) -> dict[str, Any]:
    name = next((Path(path).name for path in paths if load_model(path).zone == zone), "shipped")
    return {"name": name, "sha256": model.sha256, "basis": model.basis()}


class Analysis:
    """The features of one study, from which results at any slice and operating point follow at once."""

    def __init__(
        self, study: Study, models: Mapping[str, Model], grid: sitk.Image, record: dict[str, Any]
    ) -> None:
        self.study, self.models, self.grid, self.assessed = study, models, grid, study.assessed
        self.record = {key: value for key, value in record.items() if key != "calibration"}
        if len(spacings := {model.spacing_mm for model in models.values()}) > 1:
            raise InputError("The two zones' models work on pixels of different sizes. Train both alike.")
        working = WorkingGrid(study, spacings.pop())
        features = {zone: working.for_model(model) for zone, model in models.items()}
        if any(set(features[zone].names) != set(model.weights) for zone, model in models.items()):
            raise InputError("The model's features do not match its channels. Copy it again, or train anew.")
        self.classifier = Classifier(models, features)
        self.mask, pixels = sitk.GetArrayFromImage(self.assessed) > 0, self.classifier.pixels
        inside = np.argwhere(self.mask)
        points = to_points(inside, self.assessed)
        # The mask's voxels are in standard order here; these are their indices on the user's own grid.
        self.voxels = np.rint(to_indices(points, grid)).astype(int)
        first = int(np.rint(to_indices(points[:1], as_slices(grid))[0, 0])) - inside[0, 0]
        self.slices = inside[:, 0] + first
        # To interpolate up to the mask's edge, each pixel outside it stands for the nearest one inside.
        box = bounding_box(pixels.mask)
        nearest = ndimage.distance_transform_edt(
            ~pixels.mask[box], (1e3, 1, 1), return_distances=False, return_indices=True
        )
        self._nearest = pixels.spread(np.arange(len(pixels.x)))[box][tuple(nearest)]
        self._at = (to_indices(points, pixels.grid) - [part.start for part in box]).T
        self._probability = expit(self._at_voxels(self.classifier.log_odds))
        self._marked: dict[tuple[float, bool], np.ndarray] = {}

    def result(self, settings: Settings) -> ProstateResult:
        timings = dict(self.record["timings_s"])
        with timed(timings, "classification"):
            scope = self._scope(settings.slice)
            probability = np.zeros(self.grid.GetSize()[::-1], np.float32)
            probability[tuple(self.voxels[scope].T)] = self._probability[scope]
            lesions = self._lesions(self._decide(settings.sensitivity, settings.crf) & scope)
        chosen = {key: value for key, value in asdict(settings).items() if key != "model"}
        record = self.record | {"settings": chosen, "timings_s": timings}
        maps = self.study.images | {"assessed": on_grid(self._spread(scope), self.assessed)}
        result = ProstateResult(on_grid(probability, self.grid), {}, maps, record)
        record |= {"case_score": result.score(self.voxels[scope]), **result.gland_figures()}
        return replace(result, voxels=dict(enumerate(sorted(lesions, key=result.score, reverse=True), 1)))

    def _scope(self, index: int | None) -> np.ndarray:
        scope = np.ones(len(self.slices), bool) if index is None else self.slices == index
        if not scope.any():
            raise InputError(
                f"The mask has nothing on slice {index}. It lies on slices {self.slices.min()} to "
                f"{self.slices.max()}; choose one that it is drawn on."
            )
        return scope

    def _decide(self, sensitivity: float, crf: bool) -> np.ndarray:
        if (sensitivity, crf) not in self._marked:
            field = self.classifier.decide(sensitivity=sensitivity, crf=crf)
            self._marked = {(sensitivity, crf): self._at_voxels(field) > 0}
        return self._marked[sensitivity, crf]

    def _lesions(self, marked: np.ndarray) -> list[np.ndarray]:
        """Connected parts on the user's grid, less the crumbs that the finer grid splits off."""
        width, height, _ = self.assessed.GetSpacing()
        least = CORE_MM2 / 2 / (width * height) * self.classifier.filters
        order = self._spread(np.arange(len(marked)))
        return [
            self.voxels[order[tuple(part.T)]]
            for part in find_lesions(self._spread(marked))
            if len(part) >= least
        ]

    def _at_voxels(self, values: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(values[self._nearest], self._at, order=1, mode="nearest")

    def _spread(self, values: np.ndarray) -> np.ndarray:
        array = np.zeros(self.mask.shape, values.dtype)
        array[self.mask] = values
        return array
