"""All that is done to a study before its features are taken, alike for prediction and training."""

from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk

from mr_lesion_common.errors import InputError
from mr_lesion_common.geometry import mask_points, resample, smoothed, values_at
from mr_lesion_common.images import as_mask, empty_like
from mr_lesion_common.io.provenance import check_together

from ..channels import labels
from ..study import Study
from ..zones.input import PZ, TZ
from ..zones.masks import check_span, peripheral_zone
from ..zones.segmentation import find_zones, locate_gland
from .alignment import align_to_t2, describe_moves
from .crop import check_and_crop
from .shading import correct_shading
from .swaps import check_diffusion

MIN_SHARE_IN_GLAND = 0.6


@dataclass(frozen=True)
class Prepared:
    study: Study
    grid: sitk.Image
    """That of the user's mask, or else of the T2."""
    moved_mm: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    rough_gland: bool = False
    """Whether the gland was only located, which serves for sides and levels but not for a volume."""
    motions: dict[str, list[list[float]]] = field(default_factory=dict)
    """For each channel that was moved, the 4 x 4 matrix from points of the T2 to its own."""


def prepare(study: Study, *, register: bool = True) -> Prepared:
    """Find or check the zones; then check, crop, align and level the channels."""
    check_together(
        {f"the {name} image": image for name, image in study.labelled_channels.items()}
        | {
            f"the {_title(role)} mask": mask
            for role, mask in study.images.items()
            if role not in study.channels
        }
    )
    given, study = study, _with_zones(study)
    grid, found = empty_like(next(iter(study.zones.values()))), None
    cropped = check_and_crop(study)
    if given.zones and "t2" in study.channels and (found := locate_gland(study.channels["t2"])) is not None:
        _check_inside(cropped.assessed, found, "PZ mask" if len(study.zones) == 1 else "zone map")
    rough = study.gland is None and found is not None
    study, found_moves = align_to_t2(cropped) if register else (cropped, {})
    centre = mask_points(study.assessed).mean(0)
    moved = {name: round(one.distance_at(centre), 1) for name, one in found_moves.items()}
    study, levelled = correct_shading(replace(study, gland=found) if rough else study)
    check_diffusion(study)
    warnings = describe_moves(moved) + [f"Steep coil shading was taken out of {labels(levelled)}."] * bool(
        levelled
    )
    return Prepared(
        study, grid, moved, warnings, rough, {name: one.motion.tolist() for name, one in found_moves.items()}
    )


def _with_zones(study: Study) -> Study:
    """With 0/1 masks of its zones, and of the gland where that is known."""
    gland = None if study.gland is None else as_mask(study.gland, "The gland mask")
    if not study.zones:
        if "t2" not in study.channels:
            raise InputError(
                "The zones are found on the T2, and there is none. Give the T2, or a mask of your own."
            )
        found = find_zones(study.channels["t2"])
        zones = {"pz": found == PZ, "tz": found == TZ}
    elif list(study.zones) == ["pz"]:
        pz, whole = peripheral_zone(study.zones["pz"])
        zones, gland = {"pz": pz}, whole if gland is None else gland
    else:
        zones = {name: as_mask(mask, f"The {_title(name)} mask") for name, mask in study.zones.items()}
        if len(zones) == 2:
            zones["tz"] = resample(zones["tz"], zones["pz"], nearest=True) > zones["pz"]
    study = Study(study.channels, zones, gland)
    if len(zones) == 2:
        study = replace(study, gland=study.assessed)
    if study.gland is not None:
        check_span(study.gland, "gland")
        if not values_at(study.gland, mask_points(study.assessed), nearest=True).any():
            raise InputError("The gland mask does not overlap the PZ mask. Give the masks of one scan.")
    return study


def _check_inside(mask: sitk.Image, gland: sitk.Image, name: str) -> None:
    near = smoothed(sitk.Cast(gland, sitk.sitkFloat32), 3.0)
    share = np.mean(values_at(near, mask_points(mask)[::5]) > 0.1)
    if share < MIN_SHARE_IN_GLAND:
        raise InputError(
            f"Only {share:.0%} of the {name} lies on the prostate in the T2. Give the mask of this study."
        )


def _title(role: str) -> str:
    return role.upper() if len(role) == 2 else role
