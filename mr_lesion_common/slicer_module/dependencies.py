"""Installing what Slicer does not bundle: on first use, and only with consent."""

import importlib
import importlib.util
from collections.abc import Mapping

import slicer

from ..errors import InputError

EVALUATION = {"sklearn": "scikit-learn>=1.6", "matplotlib": "matplotlib>=3.8"}


def ensure(requirements: Mapping[str, str]) -> None:
    """`requirements` are pip's, by the name that each is imported under."""
    missing = [requirement for module, requirement in requirements.items() if not _present(module)]
    if not missing:
        return
    if importlib.util.find_spec("slicer.packaging"):
        importlib.import_module("slicer.packaging").pip_ensure(missing, requester="MRLesionTools")
    elif slicer.util.confirmOkCancelDisplay(f"MRLesionTools needs {', '.join(missing)}. Install now?"):
        slicer.util.pip_install(missing)
    if not all(map(_present, requirements)):
        raise InputError(
            f"This needs {', '.join(missing)}, which was not installed. Try again, and agree to install it."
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
        utilities.installTorch(askConfirmation=True, torchVersionRequirement=">=2.2")
        if not _present("torch"):
            raise InputError(
                "PyTorch was not installed. Try again and agree, or use the PyTorch Util module."
            )


def _present(module: str) -> bool:
    importlib.invalidate_caches()
    return importlib.util.find_spec(module) is not None
