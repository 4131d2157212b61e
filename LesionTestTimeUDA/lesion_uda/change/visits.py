"""Whether two scans can be visits of one person, as far as their headers tell."""

import re

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.provenance import Provenance


def check_visits(earlier: Provenance, later: Provenance) -> str:
    """Returns the date of the earlier scan, or ''."""
    if earlier.patient and later.patient and earlier.patient != later.patient:
        raise InputError("The two FLAIRs come from different patients. Choose two scans of one person.")
    first, second = (re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", visit.date) for visit in (earlier, later))
    if first and second and first > second:
        raise InputError("The earlier FLAIR was acquired after the later one. Swap the two.")
    return first
