"""All that is done to a study before its features are taken, alike for prediction and training."""

from ..study import Study
from .alignment import align_to_t2
from .crop import check_and_crop


def prepare(study: Study, *, register: bool = True) -> tuple[Study, dict[str, float]]:
    """The study checked, cropped and aligned, and how far each channel was moved, in mm."""
    study = check_and_crop(study)
    return align_to_t2(study) if register else (study, {})
