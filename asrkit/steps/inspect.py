"""A picture of what a model hears in a clip."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from asrkit.core.errors import AsrkitError
from asrkit.core.files import replacing
from asrkit.data import audio
from asrkit.features.config import FeatureConfig
from asrkit.features.extractor import Extractor
from asrkit.recognizer import Recognizer
from asrkit.systems.base import Posteriors, Timed

MOST_SECONDS = 120
_MOST_TOKENS = 40
_MOST_LAYERS = 3  # of the decoder
_FORMATS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}  # and where each names its maker
_MAKER = "asrkit inspect"


def plot(recognizer: Recognizer, clip: Path, output: Path) -> str:
    """Draw the waveform with its words, the spectrogram, the posteriors or else the tokens, and attention."""
    if output.suffix.lower() not in _FORMATS:
        raise AsrkitError(f"--plot {output}: the name must end in {' or '.join(_FORMATS)}.")
    if output.exists() and _MAKER.encode() not in output.read_bytes():
        raise AsrkitError(f"{output}: exists, and is not a picture that asrkit drew.", "Choose another name.")
    sound = audio.read_file(str(clip))
    if not 0.1 <= sound.seconds <= MOST_SECONDS:
        raise AsrkitError(f"{clip}: is {sound.seconds:.2f} s long; a picture needs 0.1 to {MOST_SECONDS} s.")
    samples = sound.mono()
    result, posteriors = recognizer(samples, sound.rate, details=True), recognizer.posteriors(samples, sound.rate)
    listening = {name: weights for name, weights in result.attention.items() if name.endswith("source_attention")}
    among_frames = {name: weights for name, weights in result.attention.items() if name.startswith("encoder")}
    shown = [*list(among_frames.items())[-1:], *list(listening.items())[-_MOST_LAYERS:]]

    heights = (2, 3, 4 if posteriors else 1, *[4] * len(shown))
    figure = Figure((min(max(10, 2 * sound.seconds), 60), max(sum(heights), 9)), layout="constrained")
    waveform, spectrogram, tokens, *layers = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    figure.suptitle(f"{clip.name}: {result.text}"[:200], parse_math=False)
    waveform.plot(np.arange(len(samples)) / sound.rate, samples, linewidth=0.4)
    waveform.set(ylabel="amplitude", xlim=(0, sound.seconds))
    _mark(waveform, result.word_times)
    extractor = Extractor(FeatureConfig("spectrogram", sound.rate, frame_length_ms=20, frame_shift_ms=5, window="hann"))
    decibels = 20 * np.log10(np.expm1(extractor(samples, sound.rate)) + 1e-6)
    extent = (0, sound.seconds, 0, sound.rate / 2000)
    spectrogram.imshow(decibels.T, origin="lower", aspect="auto", extent=extent, cmap="magma", vmin=decibels.max() - 80)
    spectrogram.set(ylabel="kHz")
    if posteriors:
        _draw_posteriors(tokens, posteriors)
    else:
        _mark(tokens, result.token_times)
        tokens.set(ylabel="phones" if recognizer.config.tokens.type == "phone" else "tokens", yticks=[])
    for axes, (name, weights) in zip(layers, shown):
        _draw_attention(axes, name, weights, sound.seconds, result.tokens if name in listening else None)
    figure.axes[-1].set(xlabel="seconds")
    with replacing(output) as path:
        figure.savefig(path, format=output.suffix[1:].lower(), metadata={_FORMATS[output.suffix.lower()]: _MAKER})
    return result.text


def _mark(axes: Any, items: list[Timed]) -> None:
    for index, item in enumerate(items):
        axes.axvspan(item.start, item.end, color=f"C{1 + index % 2}", alpha=0.15, linewidth=0)
        place = ((item.start + item.end) / 2, 0.95 - 0.12 * (index % 2))
        axes.text(*place, item.text, transform=axes.get_xaxis_transform(), ha="center", va="top", parse_math=False)


def _draw_posteriors(axes: Any, posteriors: Posteriors) -> None:
    probabilities = np.exp(posteriors.matrices[0])
    rows = np.sort(np.argsort(-probabilities.max(axis=0, initial=0))[:_MOST_TOKENS])
    extent = (0, len(probabilities) * posteriors.frame_seconds, len(rows) - 0.5, -0.5)
    axes.imshow(
        probabilities[:, rows].T, aspect="auto", extent=extent, cmap="Blues", vmin=0, vmax=1, interpolation="none"
    )
    axes.set_yticks(range(len(rows)), [posteriors.tokens[row] for row in rows], fontsize=7, parse_math=False)
    axes.set(ylabel="posteriors")


def _draw_attention(axes: Any, name: str, weights: np.ndarray, seconds: float, tokens: list[str] | None) -> None:
    """The mean over heads. Rows are the decoder's `tokens`, or else the encoder's frames."""
    rows = weights.shape[1]
    extent = (0, seconds, seconds, 0) if tokens is None else (0, seconds, rows - 0.5, -0.5)
    axes.imshow(weights.mean(axis=0), aspect="auto", extent=extent, cmap="Purples", interpolation="none")
    if tokens is not None and rows <= _MOST_TOKENS:
        axes.set_yticks(range(rows), [*tokens, "<eos>"][:rows], fontsize=7, parse_math=False)
    axes.set_ylabel(name, fontsize=8)
