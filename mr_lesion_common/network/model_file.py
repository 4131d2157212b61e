"""U-Net files: safetensors weights with one JSON record of metadata."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.output import atomic_file
from ..io.records import check_format
from .architecture import Architecture, Network
from .tensor_file import decode_tensors, encode_tensors

FORMAT = "mr-lesion-tools/u-net"
VERSION = 2


@dataclass(frozen=True)
class SavedNetwork:
    network: Network
    record: dict[str, Any] = field(default_factory=dict)
    """What its owner keeps beside the weights, such as its task, thresholds and recipe; and the format's version."""
    sha256: str = ""


def save_network(network: Network, record: dict[str, Any], path: str | Path, *, half: bool = False) -> None:
    """`half` stores the kernels in 16 bits, which halves the file."""
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, "architecture": asdict(network.architecture), **record}
    )
    weights = {
        name: value.astype("f2") if half and value.ndim > 1 else value
        for name, value in network.weights.items()
    }
    with atomic_file(path) as scratch:
        scratch.write_bytes(encode_tensors(weights, {"model": text}))


def load_network(path: str | Path) -> SavedNetwork:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"The model {path} is not a file. Give a .safetensors file made by 'train'.")
    content = path.read_bytes()
    try:
        arrays, metadata = decode_tensors(content)
        record = json.loads(metadata.get("model", "{}"))
        check_format(record, FORMAT, VERSION, path)
        shape: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in record["architecture"].items()
        }
        architecture = Architecture(**shape)
        weights = {name: arrays[name].astype(np.float32) for name in architecture.weight_shapes()}
        for name, expected in architecture.weight_shapes().items():
            if weights[name].shape != expected or not np.isfinite(weights[name]).all():
                raise ValueError(name)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged_model(path) from error
    return SavedNetwork(Network(architecture, weights), record, hashlib.sha256(content).hexdigest())


def damaged_model(path: str | Path) -> InputError:
    return InputError(f"The model {path} is damaged or not a U-Net. Copy it again, or train a new one.")
