"""Installing what Slicer does not bundle: on first use, and only with consent."""

import importlib
import importlib.metadata
import importlib.util
import subprocess
from collections.abc import Mapping
from contextlib import suppress

import slicer

from ..errors import InputError

DICOM_SEG = {
    "highdicom": "highdicom>=0.23"
    if int(importlib.metadata.version("pydicom")[0]) > 2
    else "highdicom==0.22.*"
}
"""Later ones would replace the pydicom of Slicer 5.10."""
EVALUATION = {"sklearn": "scikit-learn>=1.6", "matplotlib": "matplotlib>=3.8"}


def offer(requirements: Mapping[str, str]) -> bool:
    """Ask to install what is missing; True if all is there afterwards. `requirements` are pip's, by import name."""
    missing = [requirement for module, requirement in requirements.items() if not _present(module)]
    with suppress(
        RuntimeError, subprocess.CalledProcessError
    ):  # The user declined, or the computer is offline.
        if missing and importlib.util.find_spec("slicer.packaging"):
            importlib.import_module("slicer.packaging").pip_ensure(missing, requester="MRLesionTools")
        elif missing and slicer.util.confirmOkCancelDisplay(
            f"MRLesionTools needs {', '.join(missing)}. Install now?"
        ):
            slicer.util.pip_install(missing)
    return all(map(_present, requirements))


def ensure(requirements: Mapping[str, str]) -> None:
    if not offer(requirements):
        raise InputError(
            f"This needs {', '.join(requirements.values())}. Try again while online, and agree to install it."
        )


def has_torch() -> bool:
    return _present("torch")


def ensure_torch() -> None:
    """torch comes through the PyTorch extension, which picks the build for this computer."""
    if not _present("torch"):
        if not _present("PyTorchUtils"):
            raise InputError(
                "Adaptation and training need PyTorch. Install the PyTorch extension "
                "in the Extensions Manager, and restart Slicer."
            )
        utilities = importlib.import_module("PyTorchUtils").PyTorchUtilsLogic()
        numpy = importlib.metadata.version("numpy")
        with suppress(RuntimeError, subprocess.CalledProcessError):
            utilities.installTorch(askConfirmation=True, torchVersionRequirement=">=2.2")
        if importlib.metadata.version("numpy") != numpy:
            # On Intel Macs it downgrades numpy under the running Slicer. We pass arrays to torch by DLPack instead.
            slicer.util.pip_install([f"numpy=={numpy}"])
        if not _present("torch"):
            raise InputError(
                "PyTorch was not installed. Try again and agree, or use the PyTorch Util module."
            )


def _present(module: str) -> bool:
    importlib.invalidate_caches()
    return importlib.util.find_spec(module) is not None
