"""A lesion model: a U-Net with all that was tuned for it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mr_lesion_common.errors import InputError
from mr_lesion_common.network.architecture import Network
from mr_lesion_common.network.model_file import damaged_model, load_network, save_network

from ..settings import Decision

TASK = "ms-lesions"
FORMAT_1: dict[str, Any] = {"task": TASK, "decision": asdict(Decision(0.97, 0.8, 0.6, 0.4))}
"""What held for every file of format 1, and so was not written in it."""


@dataclass(frozen=True)
class Model:
    network: Network
    preprocessing: str
    decision: Decision
    training: list[dict[str, Any]]
    """One record a training run, oldest first: its recipe, and how much data it saw."""
    sha256: str = ""

    def basis(self) -> str:
        """How much data it rests on."""
        last = self.training[-1]
        guessed = last["model_labelled_scans"]
        return f"last trained on {last['scans']} scans ({guessed} model-labelled) of {last['people']} people"


def save_model(model: Model, path: str | Path) -> None:
    record = {
        "task": TASK,
        "preprocessing": model.preprocessing,
        "decision": asdict(model.decision),
        "training": model.training,
    }
    save_network(model.network, record, path, half=True)


def load_model(path: str | Path) -> Model:
    saved = load_network(path)
    record = (FORMAT_1 if saved.record["version"] == 1 else {}) | saved.record
    if record.get("task") != TASK:
        raise InputError(f"{path} is not a model for this job. Choose one made by 'lesion-uda train'.")
    try:
        return Model(
            saved.network,
            record["preprocessing"],
            Decision(**record["decision"]),
            record["training"],
            saved.sha256,
        )
    except (KeyError, TypeError) as error:
        raise damaged_model(path) from error
