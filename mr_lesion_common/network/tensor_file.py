"""Named arrays in the safetensors format. Slicer does not bundle that library, and a first result needs no install."""

import json
from collections.abc import Mapping

import numpy as np

TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I64": "<i8"}


def encode_tensors(arrays: Mapping[str, np.ndarray], metadata: Mapping[str, str]) -> bytes:
    """The length of a JSON header, that header, and the arrays' bytes."""
    codes = {np.dtype(kind): code for code, kind in TYPES.items()}
    header: dict[str, object] = {"__metadata__": dict(metadata)}
    start = 0
    for name, array in arrays.items():
        header[name] = {
            "dtype": codes[array.dtype],
            "shape": array.shape,
            "data_offsets": [start, start + array.nbytes],
        }
        start += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(8, "little"), text, *(array.tobytes() for array in arrays.values())])


def decode_tensors(content: bytes) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Read-only arrays, and the metadata. Anything but a whole file raises ValueError."""
    end = 8 + int.from_bytes(content[:8], "little")
    body = memoryview(content)[end:]
    try:
        header = json.loads(content[8:end])
        metadata = header.pop("__metadata__", {})
        arrays = {
            name: np.frombuffer(body[slice(*entry["data_offsets"])], TYPES[entry["dtype"]]).reshape(
                entry["shape"]
            )
            for name, entry in header.items()
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("not a safetensors header") from error
    return arrays, metadata
