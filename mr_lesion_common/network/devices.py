"""Choosing a processor, and its fastest safe precision."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch


def run_on[T](name: str, job: Callable[[torch.device], T], warn: Callable[[str], None] = warnings.warn) -> T:
    """Run `job` on the named device. If a GPU is missing or fails, say so and use the CPU."""
    if name != "cpu" and torch.cuda.is_available():
        try:
            with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True):
                return job(torch.device("cuda"))
        except RuntimeError as error:
            warn(f"The GPU failed ({str(error).partition(chr(10))[0]}), so the CPU was used.")
    elif name == "cuda":
        warn("No usable GPU was found, so the CPU was used.")
    return job(torch.device("cpu"))


@contextmanager
def one_thread() -> Iterator[None]:
    """torch's threads wait for each other at every operation, so one busy core slows them all many times over."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the processor computes in it; emulated, it is far slower than float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device.type))


@cache
def has_bfloat16(kind: str) -> bool:
    if kind == "cuda":
        return torch.cuda.get_device_capability()[0] >= 8
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


def to_tensor(array: np.ndarray, device: torch.device | str) -> torch.Tensor:
    """Through DLPack, as the only torch that Slicer gets on macOS has no bridge to numpy 2."""
    return torch.from_dlpack(array).to(device)


def to_array(tensor: torch.Tensor) -> np.ndarray:
    return np.from_dlpack(tensor.cpu())
