"""Coded concepts for segments, as (value, scheme, meaning)."""

type Concept = tuple[str, str, str]

CATEGORY = ("49755003", "SCT", "Morphologically Altered Structure")
MASS = ("4147007", "SCT", "Mass")
PROSTATE = ("41216001", "SCT", "Prostate")
WHITE_MATTER = ("68523003", "SCT", "Cerebral white matter")
AI = ("123110", "DCM", "Artificial Intelligence")


def slicer_entry(region: Concept) -> str:
    """The serialised terminology entry that Slicer keeps on a segment."""
    category, kind, place = (
        f"{scheme}^{value}^{meaning}" for value, scheme, meaning in (CATEGORY, MASS, region)
    )
    contexts = ("Segmentation category and type - DICOM master list", "Anatomic codes - DICOM master list")
    return "~".join([contexts[0], category, kind, "^^", contexts[1], place, "^^"])
