"""From probabilities to changed lesions, each with one identity at both visits."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree

from mr_lesion_common.geometry import array_spacing, resample, thinned, to_indices, to_points
from mr_lesion_common.measures.lesions import NEIGHBOURS, find_lesions, label_voxels, paint, voxel_ml

from ..segmentation.decision import MIN_ML

MIN_CHANGE_ML = 0.012
MIN_GROWTH_ML = 0.02
"""A thin rim on a known lesion is more often the slices' doing than a spot on its own is."""
MIN_RISE = 0.05
MIN_PEAK, SURE_PEAK = 0.9, 0.995
MIN_LESION_PROBABILITY = 0.03
"""What the lesion network must see in a change of which the change network is less than sure."""


class State(IntEnum):
    """What became of a voxel of lesion. The first four are the values of change.nii.gz."""

    NEW = 1
    ENLARGED = 2
    SHRUNK = 3
    RESOLVED = 4
    STABLE = 5
    NOT_COMPARED = 6


CHANGES = tuple(State)[:4]


@dataclass(frozen=True)
class Evidence:
    """Probabilities on a `grid` of one visit's own voxels."""

    grid: sitk.Image
    lesion: np.ndarray
    other_lesion: np.ndarray
    unadapted: np.ndarray
    """`lesion` before any adaptation, which so redraws lesions but neither adds nor drops a change."""
    gain: np.ndarray
    loss: np.ndarray
    """Of lesion that only this visit has, and that only the other has."""
    rise_there: np.ndarray
    """By how much this visit is the brighter, as the two compare on the other's grid."""
    compared: np.ndarray
    min_peak: float
    """What the lesion network must reach."""


@dataclass(frozen=True)
class Findings:
    """Lists of voxels (n, 3) on one visit's grid."""

    own: list[np.ndarray]
    """Whole lesions that the other visit lacks."""
    grown: list[np.ndarray]
    """For each lesion that is larger here, the part that the other visit lacks."""
    shared: list[np.ndarray]
    not_compared: list[np.ndarray]


def find_changes(seen: Evidence) -> Findings:
    """Both visits go through this, each on its own grid, so that swapping them mirrors the answer."""
    ml, shape = voxel_ml(seen.grid), seen.lesion.shape
    gains = [voxels for voxels in find_lesions(seen.gain > 0.5) if _is_change(voxels, seen)]
    both = (seen.lesion + seen.other_lesion > 1) & seen.compared
    changed = paint(dict(enumerate(gains, 1)), shape) > 0
    cores = [
        voxels
        for voxels in find_lesions(both & ~changed & (seen.loss <= 0.5))
        if len(voxels) * ml >= MIN_ML and _peak(seen.other_lesion, voxels) > 0.5
    ]
    numbers = paint(dict(enumerate(cores, 1)), shape)
    own = []
    growth: dict[int, list[np.ndarray]] = {}
    for voxels in gains:
        if not (touched := [cores[number - 1] for number in labels_beside(voxels, numbers)]):
            own.append(voxels)
            continue
        # Growth that joins two lesions is divided between them, and so each keeps its identity.
        for core, part in zip(touched, _divided(voxels, touched, seen.grid), strict=True):
            growth.setdefault(numbers[tuple(core[0])], []).append(part)
    grown = {number: np.concatenate(parts) for number, parts in growth.items()}
    own = [voxels for voxels in own if len(voxels) * ml >= MIN_CHANGE_ML]
    grown = {number: voxels for number, voxels in grown.items() if len(voxels) * ml >= MIN_GROWTH_ML}
    taken = paint(dict(enumerate([*own, *grown.values()], 1)), shape) > 0
    sure = np.maximum(seen.lesion, seen.other_lesion) >= seen.min_peak
    shared = [
        voxels
        for voxels in find_lesions(both & ~taken & (seen.loss <= 0.5))
        if (len(voxels) * ml >= MIN_ML and sure[tuple(voxels.T)].any())
        or set(numbers[tuple(voxels.T)]) & set(grown)
    ]
    alone = [
        voxels
        for voxels in find_lesions((seen.lesion > 0.5) & ~seen.compared)
        if len(voxels) * ml >= MIN_ML and _peak(seen.lesion, voxels) >= seen.min_peak
    ]
    return Findings(own, list(grown.values()), shared, alone)


def carried(
    voxels: np.ndarray, source: sitk.Image, target: sitk.Image, there: sitk.Transform, back: sitk.Transform
) -> np.ndarray:
    """A lesion of `source` as the voxels of `target` that it fills most, with its volume kept."""
    low = voxels.min(0) - 1
    mask = paint({1: voxels - low}, voxels.max(0) - low + 2).astype(np.float32)
    image = sitk.GetImageFromArray(mask)
    image.SetSpacing(source.GetSpacing())
    image.SetDirection(source.GetDirection())
    image.SetOrigin(to_points(low[None], source)[0].tolist())
    some = thinned(to_points(voxels, source), 2000)
    placed = np.array([there.TransformPoint(point) for point in some.tolist()])
    indices, reach = to_indices(placed, target), max(source.GetSpacing()) / array_spacing(target) + 1
    last = np.array(target.GetSize()[::-1]) - 1
    first, stop = (
        np.clip(np.rint(end), 0, last).astype(int) for end in (indices.min(0) - reach, indices.max(0) + reach)
    )
    box = target[tuple(map(slice, first.tolist(), (stop + 1).tolist()))[::-1]]
    share = sitk.GetArrayFromImage(resample(image, box, transform=back))
    candidates = np.argwhere(np.ones(share.shape)) + first
    # A small lesion may fall between thick slices, and then goes to the nearest.
    distance = np.linalg.norm(to_points(candidates, target) - placed.mean(0), axis=1)
    wanted = max(1, round(len(voxels) * voxel_ml(source) / voxel_ml(target)))
    return candidates[np.lexsort((distance, -share.ravel()))[:wanted]]


def identify(
    changes: dict[State, list[np.ndarray]], unchanged: dict[State, list[np.ndarray]], grid: sitk.Image
) -> tuple[dict[int, np.ndarray], np.ndarray, np.ndarray]:
    """The changed voxels by number, new lesions first; and arrays of each voxel's number and `State`.

    The stable part of a lesion takes the number of its change. One that grew in one place and shrank in another
    is divided between the two.
    """
    shape = grid.GetSize()[::-1]
    owners, states = np.zeros(shape, np.int32), np.zeros(shape, np.uint8)
    voxels: dict[int, np.ndarray] = {}
    for state in CHANGES:
        for part in sorted(changes[state], key=len, reverse=True):
            free = part[owners[tuple(part.T)] == 0]
            voxels[len(voxels) + 1] = part = free if len(free) else part[:1]
            owners[tuple(part.T)], states[tuple(part.T)] = len(voxels), state
    partial = np.where((states == State.ENLARGED) | (states == State.SHRUNK), owners, 0)
    last = len(voxels)
    for state, lesions in unchanged.items():
        for whole in sorted(lesions, key=len, reverse=True):
            if not len(rest := whole[owners[tuple(whole.T)] == 0]):
                continue
            states[tuple(rest.T)] = state
            if numbers := labels_beside(whole, partial) if state == State.STABLE else []:
                for number, part in zip(
                    numbers, _divided(rest, [voxels[n] for n in numbers], grid), strict=True
                ):
                    owners[tuple(part.T)] = number
            else:
                owners[tuple(rest.T)] = last = last + 1
    return voxels, owners, states


def _is_change(voxels: np.ndarray, seen: Evidence) -> bool:
    lesion = _peak(seen.unadapted, voxels)
    # At the surface of the brain a slice takes in skull, and no two visits take in the same amount.
    if lesion < seen.min_peak and not _reaches_inside(voxels, seen.compared):
        return False
    # What only one of the two grids shows comes from interpolating between thick slices.
    confirmed = np.percentile(seen.rise_there[tuple(voxels.T)], 75) >= MIN_RISE
    return bool(confirmed) and _peak(seen.gain, voxels) >= (
        MIN_PEAK if lesion >= MIN_LESION_PROBABILITY else SURE_PEAK
    )


def _reaches_inside(voxels: np.ndarray, mask: np.ndarray) -> bool:
    """Whether any of the voxels lies beneath the mask's outer layer."""
    near, places = _around(voxels, mask)
    return bool(ndimage.binary_erosion(near)[tuple(places.T)].any())


def _around(voxels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The box of `values` that holds the voxels and their neighbours, and their places in it."""
    low = np.maximum(voxels.min(0) - 1, 0)
    return values[tuple(map(slice, low, voxels.max(0) + 2))], voxels - low


def _peak(values: np.ndarray, voxels: np.ndarray) -> float:
    return float(values[tuple(voxels.T)].max())


def labels_beside(voxels: np.ndarray, labels: np.ndarray) -> list[int]:
    """The labels on or beside a lesion."""
    near, places = _around(voxels, labels)
    beside = ndimage.binary_dilation(paint({1: places}, near.shape), NEIGHBOURS)
    return list(label_voxels(near * beside))


def _divided(voxels: np.ndarray, among: list[np.ndarray], grid: sitk.Image) -> list[np.ndarray]:
    """For each of `among`, the voxels that lie nearest to it."""
    if len(among) == 1:
        return [voxels]
    spacing = array_spacing(grid)
    nearest = np.argmin([KDTree(part * spacing).query(voxels * spacing)[0] for part in among], 0)
    return [voxels[nearest == index] for index in range(len(among))]
