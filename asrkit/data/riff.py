"""WAV headers. Recorders that die, and pipes, leave the length wrong, and libsndfile would believe it."""

import io
import struct
from typing import Any, BinaryIO, NamedTuple

HEAD_BYTES = 4096


class Wave(NamedTuple):
    """Where a RIFF file's samples really are."""

    is_pcm16: bool
    channels: int
    rate: int
    offset: int
    size: int

    @property
    def frames(self) -> int:
        return self.size // (2 * self.channels)

    @classmethod
    def parse(cls, head: bytes, file_size: int) -> "Wave | None":
        if head[:4] != b"RIFF" or head[8:12] != b"WAVE":
            return None
        riff_end = 8 + int.from_bytes(head[4:8], "little")
        at, encoding, channels, rate, bits = 12, 0, 0, 0, 0
        while at + 8 <= len(head):
            name, size = struct.unpack_from("<4sI", head, at)
            at += 8
            if name == b"fmt " and at + 16 <= len(head):
                encoding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", head, at)
            elif name == b"data" and channels and rate:
                followed_by_chunks = size > 0 and at + size + 8 <= riff_end == file_size
                only_padding_left = 0 <= file_size - at - size <= 1
                if not (followed_by_chunks or only_padding_left):
                    size = file_size - at
                return cls((encoding, bits) == (1, 16), channels, rate, at, size)
            at += size + size % 2
        return None


class Mended(io.RawIOBase):
    """`file`, with the length that `wave` found in its header. It has no name for soundfile to guess a format by."""

    def __init__(self, file: BinaryIO, wave: Wave | None) -> None:
        self._file = file
        self._patch = dict(enumerate(struct.pack("<I", min(wave.size, 2**32 - 1)), wave.offset - 4)) if wave else {}

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):  # a corrupt header points anywhere, and libsndfile cannot take an exception
            return -1

    def readinto(self, buffer: Any) -> int:
        start, content = self._file.tell(), bytearray(self._file.read(len(buffer)))
        for place, byte in self._patch.items():
            if 0 <= place - start < len(content):
                content[place - start] = byte
        buffer[: len(content)] = content
        return len(content)
