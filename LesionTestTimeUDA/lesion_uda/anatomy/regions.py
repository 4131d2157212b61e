"""Brain extraction and tissue regions, by the anatomy network."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.special import softmax

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import (
    array_spacing,
    as_slices,
    bounding_box,
    on_grid,
    resample_array,
    respaced,
    smoothed,
    to_points,
)
from mr_lesion_common.network.labelling import largest_part, mirrored_log_odds, most_likely
from mr_lesion_common.network.model_file import load_network
from mr_lesion_common.network.numpy_unet import NumpyUNet

from .classes import (
    LEFT_OUTPUT,
    MAX_INTENSITY,
    SPACING_MM,
    Region,
)

SHIPPED_ANATOMY = Path(__file__).parents[1] / "models" / "anatomy.safetensors"
MIN_BRAIN_ML = 100.0
CORE_MM = 70.0
SURE = 0.7
OUTSIDE_WEIGHT = 0.4
"""A doubtful voxel counts as brain: cutting cortex does more harm than keeping some fluid."""


@dataclass(frozen=True)
class Anatomy:
    regions: sitk.Image
    """A `Region` for each voxel of the scan."""
    levels: dict[Region, float]
    """The typical intensity of each region that the network is sure of, against the white matter's."""
    midline: list[float]
    """The plane between the hemispheres: an LPS point p lies `midline` · (p, 1) mm to its left."""
    certainty: float
    """The mean probability of the region chosen, where brain is more likely than not."""


def find_anatomy(flair: sitk.Image, model: Path = SHIPPED_ANATOMY) -> Anatomy:
    """Of a float scan of the head, with or without skull, in slices of any direction and thickness."""
    image = relative_head(flair)
    plain, mirrored = mirrored_log_odds(_network(model), sitk.GetArrayViewFromImage(image))
    shares = (softmax(plain[:LEFT_OUTPUT], 0) + softmax(mirrored[:LEFT_OUTPUT], 0)) / 2
    inside = 1 - shares[Region.OUTSIDE]
    inside /= inside + OUTSIDE_WEIGHT * shares[Region.OUTSIDE]
    brain = largest_part(inside > 0.5)
    likely = shares[:, brain & (shares[Region.OUTSIDE] < 0.5)]
    if likely.shape[1] * np.prod(SPACING_MM) < MIN_BRAIN_ML * 1000:
        raise InputError(
            "No brain was found in the FLAIR. Check that it is a head FLAIR, and its voxel size."
        )
    box = bounding_box(brain, (1, 2, 2))
    image, brain, inside, shares = image[box[::-1]], brain[box], inside[box], shares[:, *box]
    holes = ndimage.binary_fill_holes(brain) & ~brain
    inside = np.maximum(inside * ndimage.maximum_filter(brain, 3), holes)
    left = (plain[LEFT_OUTPUT] - mirrored[LEFT_OUTPUT])[box]
    return Anatomy(
        most_likely(shares[1:], inside, image, flair),
        _levels(sitk.GetArrayViewFromImage(image), shares * brain),
        _midline(to_points(np.argwhere(brain)[::7], image), left[brain][::7]),
        float(likely.max(0).mean()),
    )


def relative_head(flair: sitk.Image) -> sitk.Image:
    """The head on the network's grid, with the middle of the brain near 1."""
    axial = as_slices(flair, "axial")
    grid = respaced(axial, SPACING_MM[::-1])
    sigma = 0.3 * np.sqrt(np.maximum(np.square(SPACING_MM) - array_spacing(axial) ** 2, 0))
    values = np.maximum(resample_array(smoothed(axial, sigma), grid, extend=True), 0)
    values = np.minimum(values / _central_intensity(values[:, ::2, ::2]), MAX_INTENSITY)
    head = ndimage.uniform_filter(values, 3) > 0.25
    return on_grid(values, grid)[bounding_box(head, (1, 3, 3))[::-1]] if head.any() else on_grid(values, grid)


def _central_intensity(values: np.ndarray) -> float:
    """The median tissue intensity in the part of the head that lies deepest."""
    tissue = values >= 0.6 * values[values >= values.mean()].mean()
    density = ndimage.uniform_filter(
        tissue.astype(np.float32), round(CORE_MM / SPACING_MM[0]), mode="constant"
    )
    return float(np.median(values[tissue & (density >= 0.85 * density[tissue].max())])) or 1.0


def _levels(values: np.ndarray, shares: np.ndarray) -> dict[Region, float]:
    sure = {region: values[shares[region] > SURE] for region in list(Region)[1:]}
    # Thick slices mix a thin cortex with dark fluid, so its brighter voxels are the purer ones.
    levels = {
        region: float(np.percentile(part, 75 if region == Region.CORTEX else 50))
        for region, part in sure.items()
        if len(part) >= 30
    }
    white = levels.get(Region.WHITE_AND_DEEP_GREY) or 1
    return {region: level / white for region, level in levels.items()}


def _midline(points: np.ndarray, left: np.ndarray) -> list[float]:
    """The plane that best follows the network's sides, through the voxels that it finds nearest to both."""
    sides = np.tanh(left / 8)
    normal = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), sides, rcond=None)[0][:3]
    normal /= np.linalg.norm(normal) or 1
    return [*normal.tolist(), -float(np.quantile(points @ normal, np.mean(sides < 0)))]


@cache
def _network(model: Path) -> NumpyUNet:
    return NumpyUNet(load_network(model).network)
