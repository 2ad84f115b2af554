"""The one audio reader. Samples are float32 in [-1, 1]."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.data import paths
from asrkit.data.formats import LEAST_RATE, MOST_RATE
from asrkit.data.riff import HEAD_BYTES, Mended, Wave

_BLOCK_SAMPLES = 1 << 20
_UNKNOWN_LENGTH = 1 << 40  # libsndfile gives the largest number where a stream was written to a pipe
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


class Header(NamedTuple):
    rate: int
    seconds: float
    channels: int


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
    return joined(list(stream(io.BytesIO(content), source)))


def read_file(path: str) -> Audio:
    return joined(list(stream_file(path)))


def joined(blocks: Sequence[Audio]) -> Audio:
    return blocks[0] if len(blocks) == 1 else Audio(np.concatenate([b.samples for b in blocks]), blocks[0].rate)


def stream_file(path: str) -> Iterator[Audio]:
    with _opened(path) as file:
        yield from stream(file if file.seekable() else io.BytesIO(file.read()), path)


def stream(file: BinaryIO, source: object) -> Iterator[Audio]:
    """One block or more, so that a long recording need never be in memory."""
    head = file.read(HEAD_BYTES)
    wave = Wave.parse(head, file.seek(0, io.SEEK_END))
    # Nearly every corpus is plain 16-bit WAV, and on short clips this is five times as fast.
    if wave and wave.is_pcm16:
        _check_rate(wave.rate, source)
        file.seek(wave.offset)
        step = max(_BLOCK_SAMPLES // wave.channels, 1)
        for first in range(0, max(wave.frames, 1), step):
            content = file.read(2 * wave.channels * min(step, wave.frames - first))
            yield Audio(_full_scale(np.frombuffer(content, "<i2").reshape(-1, wave.channels)), wave.rate)
        return
    if head.startswith(b"NIST_1A") and b"shorten" in head[:1024]:
        raise AsrkitError(
            f"{source}: this SPHERE file is compressed with shorten, which needs sph2pipe.",
            "Write the wav.scp entry as 'sph2pipe -f wav FILE |'.",
        )
    import soundfile

    file.seek(0)
    try:
        with soundfile.SoundFile(Mended(file, wave)) as sound:
            # Otherwise soundfile seeks after each block, and an MP3 decoder then drops the frames that it leans on.
            sound.seekable = lambda: False
            _check_rate(sound.samplerate, source)
            step = max(min(_BLOCK_SAMPLES // sound.channels, sound.frames + 1), 1)
            for read in count(0, step):
                samples = sound.read(step, "float32", always_2d=True)
                # Only FLAC's header is exact, and even it may say that the length is not known.
                if (
                    len(samples) < step
                    and sound.format == "FLAC"
                    and read + len(samples) < sound.frames < _UNKNOWN_LENGTH
                ):
                    raise AsrkitError(
                        f"{source}: is cut off after {(read + len(samples)) / sound.samplerate:.2f} s.", _CORRUPT
                    )
                yield _finite(Audio(samples, sound.samplerate), source)
                if len(samples) < step:
                    return
    except soundfile.LibsndfileError as error:
        raise AsrkitError(f"{source}: cannot read this as audio: {error.error_string}", _CORRUPT) from None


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


def read_header(entry: str) -> Header:
    """From the header alone where that can be trusted."""
    if not paths.is_command(entry) and paths.split_entry(entry)[1] is None:
        wave = Wave.parse(*_read(entry, 0, HEAD_BYTES))
        if wave and wave.is_pcm16:
            _check_rate(wave.rate, entry)
            return Header(wave.rate, wave.frames / wave.rate, wave.channels)
        if not wave:
            import soundfile

            try:
                with soundfile.SoundFile(entry) as file:
                    _check_rate(file.samplerate, entry)
                    if file.frames < _UNKNOWN_LENGTH:
                        return Header(file.samplerate, file.frames / file.samplerate, file.channels)
            except (soundfile.LibsndfileError, TypeError):
                pass  # reading it gives the better message
    audio = read_entry(entry)
    return Header(audio.rate, audio.seconds, audio.samples.shape[1])


def duration(entry: str) -> float:
    return read_header(entry).seconds


def resample(samples: np.ndarray, rate: float, target: float) -> np.ndarray:
    if rate == target or not len(samples):
        return samples
    import soxr

    return soxr.resample(samples, rate, target)


def _check_rate(rate: int, source: object) -> None:
    if not LEAST_RATE <= rate <= MOST_RATE:
        raise AsrkitError(f"{source}: its rate of {rate} Hz is not between {LEAST_RATE} and {MOST_RATE}.", _CORRUPT)


def _full_scale(integers: np.ndarray) -> np.ndarray:
    return np.multiply(integers, np.float32(2.0 ** (1 - 8 * integers.itemsize)), dtype=np.float32)


def _finite(audio: Audio, source: object) -> Audio:
    if not np.isfinite(audio.samples).all():
        raise AsrkitError(f"{source}: some samples are NaN or infinite.", _CORRUPT)
    return audio


def _read(path: str, offset: int, size: int) -> tuple[bytes, int]:
    """Part of a file, and the size of all of it."""
    with _opened(path) as file:
        file.seek(offset)
        return file.read(size), file.seek(0, io.SEEK_END)


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            yield file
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
