"""Named arrays in safetensors files, which hold no code."""

from pathlib import Path

import numpy as np
import safetensors.numpy


def save_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    path.write_bytes(safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def load_arrays(content: bytes) -> dict[str, np.ndarray]:
    # Writable, since numba would compile its kernels again for read-only arrays.
    return {name: np.require(array, None, "W") for name, array in safetensors.numpy.load(content).items()}


def shapes_of(content: bytes) -> dict[str, tuple[int, ...]]:
    return {name: tuple(array["shape"]) for name, array in sorted(safetensors.deserialize(content))}
