"""The change network: of two aligned scans, it marks the lesion that the first has and the second lacks."""

from pathlib import Path

from mr_lesion_common.network.architecture import Architecture

TASK = "ms-change"
SHIPPED_CHANGE = Path(__file__).parents[1] / "models" / "change.safetensors"
SLICES = 3
ARCHITECTURE = Architecture((32, 48, 64, 96), inputs=2 * SLICES, classes=2, cell=(2, 2), upsampling="nearest")
"""Its second output, all lesions of the first scan, only helps it to learn."""
