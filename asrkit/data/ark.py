"""Kaldi's binary matrix archives. The only module that uses kaldiio."""

import os
import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import BinaryIO

import numpy as np
from kaldiio import matio

from asrkit.core.errors import AsrkitError
from asrkit.data.paths import split_entry


def write_matrix(archive: BinaryIO, key: str, matrix: np.ndarray) -> int:
    """Append `matrix` and return the offset that an scp entry gives for it."""
    archive.write(f"{key} ".encode())
    offset = archive.tell()
    matio.write_array(archive, matrix if matrix.size else matrix.reshape(0, 0))  # Kaldi refuses 0 x n
    return offset


def read_matrices(entries: Iterable[str]) -> Iterator[np.ndarray]:
    """The matrices at scp `entries` such as `feats.ark:12` or `feats.ark:12[0:99]`."""
    for path, places in groupby(map(split_entry, entries), key=lambda place: place[0]):
        if not os.path.isfile(path):
            raise AsrkitError(f"{path}: no such archive.", "Compute the features again.")
        with open(path, "rb") as archive:
            for _, offset, ranges in places:
                yield _slice(_read_matrix(archive, offset or 0), ranges)


def _read_matrix(archive: BinaryIO, offset: int) -> np.ndarray:
    # kaldiio's own loaders would unpickle an entry marked PKL.
    archive.seek(offset)
    marker = archive.read(4)
    archive.seek(offset)
    try:
        if marker in (b"\0BFM", b"\0BDM", b"\0BCM"):
            return matio.read_matrix_or_vector(archive)
    except (AssertionError, ValueError, struct.error, MemoryError, OverflowError):
        pass
    raise AsrkitError(
        f"{archive.name}:{offset}: no whole binary matrix here; the archive is cut off or of another kind.",
        "Compute the features again.",
    )


def _slice(matrix: np.ndarray, ranges: str | None) -> np.ndarray:
    slices = []
    for part in (ranges or "").split(","):
        first, _, last = part.strip().partition(":")
        slices.append(slice(int(first), int(last or first) + 1) if first else slice(None))
    return matrix[tuple(slices)]
