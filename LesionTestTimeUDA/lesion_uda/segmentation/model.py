"""Model files: safetensors weights with one JSON record of metadata."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from mr_lesion_common.errors import InputError
from mr_lesion_common.io.output import atomic_file
from mr_lesion_common.io.records import check_format
from mr_lesion_common.network.torch_unet import UNet

from ..settings import Architecture

FORMAT = "mr-lesion-tools/u-net"
VERSION = 1


@dataclass(frozen=True)
class Model:
    network: UNet
    preprocessing: str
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
        "format": FORMAT,
        "version": VERSION,
        "architecture": asdict(model.network.architecture),
        "preprocessing": model.preprocessing,
        "training": model.training,
    }
    weights = {name: value.detach().cpu().contiguous() for name, value in model.network.state_dict().items()}
    with atomic_file(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(weights, {"model": json.dumps(record)}))


def load_model(path: str | Path) -> Model:
    path = Path(path)
    if not path.is_file():
        raise InputError(
            f"The model {path} is not a file. Give a .safetensors file made by 'lesion-uda train'."
        )
    try:
        with safetensors.safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {}).get("model", "{}"))
        check_format(record, FORMAT, VERSION, path)
        shape = record["architecture"]
        network = UNet(Architecture(tuple(shape["widths"]), shape["norm"], shape["first_kernel"]))
        weights = safetensors.torch.load_file(path)
        network.load_state_dict(weights)
        if not all(value.isfinite().all() for value in weights.values()):
            raise KeyError("finite weights")
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        return Model(network.eval(), record["preprocessing"], record["training"], sha256)
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(
            f"The model {path} is damaged or not a U-Net. Copy it again, or train a new one."
        ) from error
