"""The prostate job: images in, a result out."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.special import expit

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import as_slices, bounding_box, on_grid, to_indices, to_points
from mr_lesion_common.images import empty_like
from mr_lesion_common.measures.lesions import find_lesions
from mr_lesion_common.progress import Progress, Step, silent
from mr_lesion_common.result import describe_run, timed

from .classifier.decision import CORE_MM2, decision_field, without_weak_lesions
from .classifier.features import extract
from .classifier.model import Model, choose_model
from .preprocessing.alignment import describe_moves
from .preprocessing.prepare import prepare
from .result import ProstateResult
from .settings import Settings
from .study import Study


def predict(
    channels: Mapping[str, sitk.Image],
    pz: sitk.Image,
    settings: Settings | None = None,
    *,
    gland: sitk.Image | None = None,
    progress: Progress = silent,
) -> ProstateResult:
    """Lesions inside `pz`, on its grid. `channels` are named 't2', 'adc', 'hbv', 'ktrans' and so on."""
    settings = settings or Settings()
    return analyse(Study(channels, pz, gland), settings, progress=progress).result(settings)


def analyse(study: Study, settings: Settings, *, progress: Progress = silent) -> "Analysis":
    """All of a prediction that the slice, the sensitivity and the CRF switch do not change."""
    model = choose_model(study.channels, settings.model)
    timings: dict[str, float] = {}
    progress(Step("Checking and aligning the images", 0, 2))
    with timed(timings, "preparation"):
        prepared, moved = prepare(study, register=settings.register)
    record = {
        **describe_run(study.labelled_channels | {"PZ mask": study.pz}, model, settings.model),
        "channels": list(study.channels),
        "calibration": model.calibration,
        "seed": None,
        "moved_mm": moved,
        "timings_s": timings,
        "warnings": describe_moves(moved),
    }
    progress(Step("Classifying", 1, 2))
    with timed(timings, "features"):
        return Analysis(prepared, model, empty_like(study.pz), record)


class Analysis:
    """The features of one study, from which results at any slice and operating point follow at once."""

    def __init__(self, study: Study, model: Model, grid: sitk.Image, record: dict[str, Any]) -> None:
        self.study, self.model, self.grid, self.record = study, model, grid, record
        self.pixels = pixels = extract(study, model.features, model.spacing_mm)
        if set(pixels.names) != set(model.weights):
            raise InputError("The model's features do not match its channels. Copy it again, or train anew.")
        self.mask = sitk.GetArrayFromImage(study.pz) > 0
        inside = np.argwhere(self.mask)
        points = to_points(inside, study.pz)
        # The mask's voxels are in standard order here; these are their indices on the user's own grid.
        self.voxels = np.rint(to_indices(points, grid)).astype(int)
        self.stack = as_slices(grid)
        first = int(np.rint(to_indices(points[:1], self.stack)[0, 0])) - inside[0, 0]
        self.slices = inside[:, 0] + first
        # To interpolate up to the mask's edge, each pixel outside it stands for the nearest one inside.
        box = bounding_box(pixels.mask)
        nearest = ndimage.distance_transform_edt(
            ~pixels.mask[box], (1e3, 1, 1), return_distances=False, return_indices=True
        )
        self._nearest = pixels.spread(np.arange(len(pixels.x)))[box][tuple(nearest)]
        self._at = (to_indices(points, pixels.grid) - [part.start for part in box]).T
        self._probability = expit(self._at_voxels(model.log_odds(pixels.features)))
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
        maps = self.study.images | {"assessed": on_grid(self._spread(scope), self.study.pz)}
        result = ProstateResult(on_grid(probability, self.grid), {}, maps, record)
        record["case_score"] = result.score(self.voxels[scope])
        return replace(result, voxels=dict(enumerate(sorted(lesions, key=result.score, reverse=True), 1)))

    def _scope(self, index: int | None) -> np.ndarray:
        scope = np.ones(len(self.slices), bool) if index is None else self.slices == index
        if not scope.any():
            raise InputError(
                f"The PZ mask has nothing on slice {index}. It lies on slices {self.slices.min()} to "
                f"{self.slices.max()}; choose one that it is drawn on."
            )
        return scope

    def _decide(self, sensitivity: float, crf: bool) -> np.ndarray:
        if (sensitivity, crf) not in self._marked:
            field = decision_field(self.pixels, self.model, sensitivity=sensitivity, crf=crf)
            field = without_weak_lesions(self.pixels, self.model, field, sensitivity)
            self._marked = {(sensitivity, crf): self._at_voxels(field) > 0}
        return self._marked[sensitivity, crf]

    def _lesions(self, marked: np.ndarray) -> list[np.ndarray]:
        """Connected parts on the user's grid, less the crumbs that the finer grid splits off."""
        width, height, _ = self.study.pz.GetSpacing()
        least = 0 if self.model.min_level is None else CORE_MM2 / 2 / (width * height)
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
