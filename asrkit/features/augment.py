"""Changes to speech that leave its words alone."""

import numpy as np

from asrkit.core.jit import kernel

_SEGMENT_SECONDS, _OVERLAP_SECONDS, _SEARCH_SECONDS = 0.035, 0.010, 0.014


def change_tempo(samples: np.ndarray, rate: int, factor: float) -> np.ndarray:
    """Speak `factor` times as fast at the same pitch, by waveform-similarity overlap-add."""
    hop, overlap, search = (
        int(rate * s) for s in (_SEGMENT_SECONDS - _OVERLAP_SECONDS, _OVERLAP_SECONDS, _SEARCH_SECONDS)
    )
    padded = np.pad(samples.astype(np.float32), (search // 2, int(2 * (hop + overlap + search) * max(factor, 1))))
    return _overlap_add(padded, round(len(samples) / factor), float(factor), hop, overlap, search)


def shift(samples: np.ndarray, delay: int) -> np.ndarray:
    """As long as before, with silence in the gap."""
    return np.pad(samples, abs(delay))[abs(delay) - delay :][: len(samples)]


def add_noise(samples: np.ndarray, noise: np.ndarray, level: float) -> np.ndarray:
    """`noise`, repeated as need be, at `level` times the root mean square of `samples`."""
    noise = np.resize(noise, len(samples))
    power = float(noise @ noise)
    return samples + np.float32(level * np.sqrt(samples @ samples / power)) * noise if power else samples


def mask_stripes(features: np.ndarray, axis: int, count: int, widest: int, random: np.random.Generator) -> None:
    """SpecAugment, in place: zero `count` stripes of normalised `features` across `axis`."""
    size = features.shape[axis]
    for width in random.integers(min(widest, size) + 1, size=count):
        start = random.integers(size - width + 1)
        features.swapaxes(0, axis)[start : start + width] = 0


def warp_time(features: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """SpecAugment: move one moment by up to `most` frames, stretching one side and squeezing the other."""
    last = len(features) - 1
    if last <= 2 * most + 1:
        return features
    centre = int(random.integers(most + 1, last - most))
    moved = centre + int(random.integers(-most, most + 1))
    return at_times(features, np.interp(np.arange(last + 1), (0, moved, last), (0, centre, last)))


def at_times(features: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Frames at fractional `times`, by linear interpolation."""
    before = times.astype(np.intp)
    share = (times - before).astype(np.float32)[:, None]
    return features[before] * (1 - share) + features[np.minimum(before + 1, len(features) - 1)] * share


@kernel
def _overlap_add(padded: np.ndarray, length: int, factor: float, hop: int, overlap: int, search: int) -> np.ndarray:
    output = np.zeros(length + hop, np.float32)
    natural = search // 2  # where the last segment would have gone on
    for at in range(0, length, hop):
        tail, best, start = padded[natural : natural + overlap], np.float32(np.inf), natural
        for candidate in range(int(at * factor), int(at * factor) + search):
            head, distance = padded[candidate : candidate + overlap], np.float32(0)
            for index in range(overlap):
                distance += (head[index] - tail[index]) * (head[index] - tail[index])
            if distance < best or (distance == best and candidate == natural):
                best, start = distance, candidate
        for index in range(hop):
            fading = max(1 - index / overlap, 0)
            output[at + index] = fading * padded[natural + index] + (1 - fading) * padded[start + index]
        natural = start + hop
    return output[:length]
