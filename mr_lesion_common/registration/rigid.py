"""Rigid registration by SimpleITK's mutual information, for channels and for visits."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from ..geometry import affine, array_spacing, crop_to, on_grid, padded, resample, respaced, smoothed

BINS = 20


@dataclass(frozen=True)
class Registration:
    motion: np.ndarray
    """The 4 x 4 matrix from points of the fixed image to those of the moving one."""
    before: float
    after: float
    """The mutual information, in nats, as the images lay and under `motion`."""

    @property
    def degrees(self) -> float:
        return float(np.degrees(Rotation.from_matrix(self.motion[:3, :3]).magnitude()))

    def distance_at(self, point: np.ndarray) -> float:
        """How far it moves an LPS point, in mm."""
        return float(np.linalg.norm(self.motion[:3] @ [*point, 1] - point))


def register(fixed: sitk.Image, moving: sitk.Image, *, step_mm: float, reach_mm: float) -> Registration:
    """Match all of `fixed`, sampled every `step_mm`, to `moving`, which may lie up to `reach_mm` off on each axis.

    The search starts from where the images lie, and from the best of a coarse grid of shifts.
    """
    moving = crop_to(moving, padded(fixed, [reach_mm] * 3))
    fine, coarse = (_pair(fixed, moving, step) for step in (step_mm, 2.5 * step_mm))
    centre = fixed.TransformContinuousIndexToPhysicalPoint(((np.array(fixed.GetSize()) - 1) / 2).tolist())
    radius = float(np.mean(np.multiply(fixed.GetSize(), fixed.GetSpacing()))) / 2
    starts = [(0.0, 0.0, 0.0)]
    if np.linalg.norm(shift := _best_shift(*coarse, 3 * step_mm, reach_mm)) > 3.5 * step_mm:
        starts.append(shift)
    found = [
        _descend(*fine, sitk.Euler3DTransform(centre, 0, 0, 0, start), step_mm, radius) for start in starts
    ]
    scores = [_information(*fine, transform) for transform in found]
    best, motion = found[int(np.argmax(scores))], np.eye(4)
    motion[:3, :3], motion[:3, 3] = np.reshape(best.GetMatrix(), (3, 3)), best.TransformPoint((0, 0, 0))
    return Registration(motion, _information(*fine, sitk.Euler3DTransform()), max(scores))


def move(image: sitk.Image, motion: np.ndarray) -> sitk.Image:
    """The same voxels, placed so as to undo `motion`."""
    matrix = np.linalg.inv(motion) @ affine(image)
    result = sitk.Image(image)
    result.SetOrigin(matrix[:3, 3].tolist())
    result.SetDirection((matrix[:3, :3] / image.GetSpacing()).ravel().tolist())
    return result


def _pair(fixed: sitk.Image, moving: sitk.Image, step_mm: float) -> tuple[sitk.Image, sitk.Image]:
    """Both blurred, with intensities turned into ranks so that no outlier takes up the bins."""

    def reduced(image: sitk.Image, mm: float) -> sitk.Image:
        blurred = smoothed(image, np.sqrt(np.maximum(step_mm**2 - array_spacing(image) ** 2 / 4, 0)) / 2)
        small = resample(blurred, respaced(image, np.maximum(image.GetSpacing(), mm).tolist()), extend=True)
        values = sitk.GetArrayViewFromImage(small)
        levels = np.unique(
            np.quantile(values.ravel()[:: values.size // 20_000 + 1], np.linspace(0, 1, BINS + 1))
        )
        return on_grid(np.interp(values, levels, np.arange(len(levels))).astype(np.float32), small)

    return reduced(fixed, step_mm), reduced(moving, step_mm / 2)


def _method(transform: sitk.Transform) -> sitk.ImageRegistrationMethod:
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(BINS)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetInitialTransform(transform, inPlace=True)
    method.SetSmoothingSigmasPerLevel([0])
    method.SetNumberOfWorkUnits(1)  # Sums in one order, so that a result repeats.
    return method


def _best_shift(
    fixed: sitk.Image, moving: sitk.Image, step_mm: float, reach_mm: float
) -> tuple[float, float, float]:
    count = int(reach_mm / step_mm)
    cube = (np.array(list(np.ndindex((2 * count + 1,) * 3))) - count) * step_mm
    shifts = [(x, y, z) for x, y, z in cube[np.linalg.norm(cube, axis=1) <= reach_mm].tolist()]
    return max(shifts, key=lambda shift: _information(fixed, moving, sitk.TranslationTransform(3, shift)))


def _descend(
    fixed: sitk.Image, moving: sitk.Image, transform: sitk.Euler3DTransform, step_mm: float, radius_mm: float
) -> sitk.Euler3DTransform:
    method = _method(transform)
    method.SetOptimizerAsRegularStepGradientDescent(
        step_mm, step_mm / 40, 60, gradientMagnitudeTolerance=1e-8
    )
    method.SetOptimizerScales([radius_mm**2] * 3 + [1] * 3)
    with suppress(RuntimeError):  # The images parted; where the search stood is judged like any other place.
        method.Execute(fixed, moving)
    return transform


def _information(fixed: sitk.Image, moving: sitk.Image, transform: sitk.Transform) -> float:
    """Over all of the fixed image: what the moving one does not cover counts as its nearest voxel."""
    placed = resample(moving, fixed, extend=True, transform=transform)
    a, b = (np.rint(sitk.GetArrayViewFromImage(image).ravel()).astype(int) for image in (fixed, placed))
    joint = np.bincount(a * (BINS + 1) + b, minlength=(BINS + 1) ** 2).reshape(BINS + 1, -1) / len(a) + 1e-12
    return float((joint * np.log(joint / np.outer(joint.sum(1), joint.sum(0)))).sum())
