"""The state of a training run on disk, so that it can be resumed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ..errors import InputError
from ..io.output import atomic_file, checkpoint_path
from .devices import to_array, to_tensor
from .tensor_file import decode_tensors, encode_tensors


@dataclass(frozen=True)
class Checkpoint:
    """Where a run is saved as it goes, and a digest of its inputs that a resumed run must share."""

    path: Path
    digest: str

    @classmethod
    def beside(cls, output: Path, settings: object, arrays: Sequence[np.ndarray]) -> "Checkpoint":
        """`<output>.checkpoint`, for a run with these settings and data."""
        fingerprint = hashlib.sha256(repr(settings).encode())
        for array in arrays:
            fingerprint.update(np.ascontiguousarray(array).data)
        return cls(checkpoint_path(output), fingerprint.hexdigest())

    def save(self, module: nn.Module, optimizer: torch.optim.Optimizer, done: int) -> None:
        tensors = {f"weights/{name}": value for name, value in module.state_dict().items()}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        arrays = {name: to_array(value) for name, value in tensors.items()}
        with atomic_file(self.path) as scratch:
            scratch.write_bytes(encode_tensors(arrays, {"digest": self.digest, "done": str(done)}))

    def resume(self, module: nn.Module, optimizer: torch.optim.Optimizer) -> int:
        """Load the saved state, if there is one, and return the steps it had taken."""
        if not self.path.exists():
            return 0
        remedy = "Delete it to start again, or choose another output."
        try:
            arrays, record = decode_tensors(self.path.read_bytes())
        except ValueError as error:
            raise InputError(f"The checkpoint {self.path} is damaged. {remedy}") from error
        if record.get("digest") != self.digest:
            raise InputError(f"The checkpoint {self.path} is from other scans or settings. {remedy}")
        groups: dict[str, dict[str, torch.Tensor]] = {}
        for key, value in arrays.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = to_tensor(value.copy(), "cpu")
        module.load_state_dict(groups.pop("weights"))
        optimizer.load_state_dict(
            optimizer.state_dict() | {"state": {int(key): state for key, state in groups.items()}}
        )
        return int(record["done"])
