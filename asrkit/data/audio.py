"""The one audio reader. Samples are float32 in [-1, 1]."""

import io
import struct
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.data import paths

_CORRUPT = "Replace the file, or convert it to WAV or FLAC."


class Audio(NamedTuple):
    samples: np.ndarray  # (samples, channels)
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def mono(self, channel: int | None = None) -> np.ndarray:
        """One channel, or the mean of all."""
        if self.samples.shape[1] == 1:
            return self.samples[:, 0]
        return self.samples.mean(axis=1) if channel is None else self.samples[:, channel]


def from_samples(samples: Any, rate: int, source: object = "the samples") -> Audio:
    """Integers are taken at their type's full scale. Of two axes, the shorter is the channels."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.name not in ("int16", "int32", "float32", "float64") or rate < 1:
        raise AsrkitError(
            f"{source}: expected a positive rate and one or two axes of float, int16 or int32, "
            f"not {array.dtype} of shape {array.shape} at {rate} Hz."
        )
    if array.ndim == 1:
        array = array[:, None]
    elif 0 < len(array) < array.shape[1] or array.shape[1] == 0:
        array = array.T
    if array.dtype.kind == "i":
        return Audio(_full_scale(array), rate)
    return _finite(Audio(array.astype(np.float32, copy=False), rate), source)


def decode(content: bytes, source: object) -> Audio:
    """Any format that libsndfile reads."""
    if wave := _Wave.parse(content[:4096], len(content)):
        # Nearly every corpus is plain 16-bit WAV, and on short clips this is five times as fast.
        if wave.is_pcm16:
            samples = np.frombuffer(content, "<i2", wave.frames * wave.channels, wave.offset)
            return Audio(_full_scale(samples.reshape(-1, wave.channels)), wave.rate)
        content = content[: wave.offset - 4] + struct.pack("<I", wave.size) + content[wave.offset :]
    if content.startswith(b"NIST_1A") and b"shorten" in content[:1024]:
        raise AsrkitError(
            f"{source}: this SPHERE file is compressed with shorten, which needs sph2pipe.",
            "Write the wav.scp entry as 'sph2pipe -f wav FILE |'.",
        )
    import soundfile

    try:
        samples, rate = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise AsrkitError(f"{source}: cannot read this as audio: {error.error_string}", _CORRUPT) from None
    return _finite(Audio(samples, rate), source)


def read_file(path: str) -> Audio:
    return decode(_read(path)[0], path)


def read_entry(entry: str) -> Audio:
    """A wav.scp entry: a file, a place in a Kaldi archive, or a shell command that ends in `|`."""
    if paths.is_command(entry):
        return decode(_run(entry[:-1]), f"the output of '{entry}'")
    path, offset, _ = paths.split_entry(entry)
    if offset is None:
        return read_file(path)
    riff_size = int.from_bytes(_read(path, offset + 4, 4)[0], "little")
    return decode(_read(path, offset, 8 + riff_size)[0], entry)


def read_span(entry: str, start: float, end: float | None) -> Audio:
    """Part of a wav.scp entry, in seconds. A plain file is read only there."""
    if (start or end) and not paths.is_command(entry) and paths.split_entry(entry)[1] is None:
        import soundfile

        with suppress(soundfile.LibsndfileError, TypeError), soundfile.SoundFile(entry) as file:
            first, last = round(start * file.samplerate), round((end or 0) * file.samplerate)
            if first < last <= file.frames:  # otherwise the header may be wrong, which reading it all finds out
                file.seek(first)
                return Audio(file.read(last - first, "float32", always_2d=True), file.samplerate)
    samples, rate = read_entry(entry)
    return Audio(samples[round(start * rate) : None if end is None else round(end * rate)], rate)


def rate_and_duration(entry: str) -> tuple[int, float]:
    """From the header alone where that can be trusted."""
    if not paths.is_command(entry) and paths.split_entry(entry)[1] is None:
        wave = _Wave.parse(*_read(entry, 0, 4096))
        if wave and wave.is_pcm16:
            return wave.rate, wave.frames / wave.rate
        if not wave:
            import soundfile

            try:
                with soundfile.SoundFile(entry) as file:
                    return file.samplerate, file.frames / file.samplerate
            except (soundfile.LibsndfileError, TypeError):
                pass  # reading it gives the better message
    audio = read_entry(entry)
    return audio.rate, audio.seconds


def duration(entry: str) -> float:
    return rate_and_duration(entry)[1]


def resample(samples: np.ndarray, rate: float, target: float) -> np.ndarray:
    if rate == target or not len(samples):
        return samples
    import soxr

    return soxr.resample(samples, rate, target)


class _Wave(NamedTuple):
    """Where a RIFF file's samples really are. Recorders that die, and pipes, leave the length wrong."""

    is_pcm16: bool
    channels: int
    rate: int
    offset: int
    size: int

    @property
    def frames(self) -> int:
        return self.size // (2 * self.channels)

    @classmethod
    def parse(cls, head: bytes, file_size: int) -> "_Wave | None":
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


def _full_scale(integers: np.ndarray) -> np.ndarray:
    return np.multiply(integers, np.float32(2.0 ** (1 - 8 * integers.itemsize)), dtype=np.float32)


def _finite(audio: Audio, source: object) -> Audio:
    if not np.isfinite(audio.samples).all():
        raise AsrkitError(f"{source}: some samples are NaN or infinite.", _CORRUPT)
    return audio


def _read(path: str, offset: int = 0, size: int = -1) -> tuple[bytes, int]:
    """The bytes, and the size of the whole file where only a part was asked for."""
    try:
        with open(path, "rb", buffering=0) as file:
            if size < 0:
                return file.readall(), -1
            file.seek(offset)
            return file.read(size), file.seek(0, io.SEEK_END)
    except OSError as error:
        raise AsrkitError(f"{path}: {error.strerror.lower() if error.strerror else error}.") from None


def _run(command: str) -> bytes:
    import subprocess

    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-1000:]
        raise AsrkitError(f"'{command.strip()}' failed with status {done.returncode}: {said}")
    return done.stdout
