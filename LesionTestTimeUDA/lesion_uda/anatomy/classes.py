"""What the anatomy network reads and tells apart."""

from enum import IntEnum

from mr_lesion_common.network.architecture import Architecture


class Region(IntEnum):
    """The values of anatomy.nii.gz."""

    OUTSIDE = 0
    CORTEX = 1
    WHITE_AND_DEEP_GREY = 2
    VENTRICLES = 3
    BRAINSTEM_AND_CEREBELLUM = 4
    OTHER_FLUID = 5


LEFT_OUTPUT = len(Region)
"""The network's outputs are the regions, and then whether a voxel is on the patient's left."""

TASK = "brain-anatomy"
SPACING_MM = (3.0, 1.5, 1.5)
"""Of its axial grid, in (k, j, i)."""
MAX_INTENSITY = 3.0
ARCHITECTURE = Architecture((24, 32, 64, 96), classes=LEFT_OUTPUT + 1, cell=(1, 2, 2), upsampling="nearest")
