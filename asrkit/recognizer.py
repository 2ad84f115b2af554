"""The Python interface to a trained model."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, pairwise
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar, overload

import msgspec
import numpy as np

from asrkit.core.arrays import shapes_of
from asrkit.core.config import convert
from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import Jobs, cut, single_threaded_blas
from asrkit.data import audio as sound
from asrkit.features.config import ENCODER_WEIGHTS
from asrkit.features.frontend import Frontend
from asrkit.features.pauses import LONGEST_SECONDS, Piece, cut_at_pauses
from asrkit.systems.base import Hypothesis, Model, Posteriors
from asrkit.systems.joining import TimedList, join_pieces
from asrkit.systems.opening import open_model
from asrkit.systems.store import StoredModel
from asrkit.training.config import AugmentConfig

AudioInput = str | os.PathLike[str] | bytes | np.ndarray | tuple[np.ndarray, int]
Done = TypeVar("Done")
_CLIPS_AT_ONCE, _BATCH_CLIPS = 256, 32
_MOST_WINDOW_THREADS = 4  # each holds a few minutes of a long recording
_NEEDS_LOADING = {"device", "gpus", "precision"}


@dataclass
class Result(Hypothesis):
    """The best hypothesis, and all of them. The rest is filled in if `details` are asked for."""

    nbest: list[Hypothesis] = field(default_factory=list)
    samples: np.ndarray | None = None  # one channel, at the model's rate
    features: np.ndarray | None = None  # (frames, dim), not normalised
    encoder_output: np.ndarray | None = None  # (the model's frames, size)
    ctc_posteriors: np.ndarray | None = None  # (the model's frames, tokens) probabilities
    attention: dict[str, np.ndarray] = field(default_factory=dict)  # (heads, queries, keys) by layer


class Recognizer:
    """One instance may serve many threads.

    Audio is a path, a file's bytes, samples with `sample_rate`, or a pair of samples and rate.
    """

    def __init__(self, stored: StoredModel, lang: Path | None = None, jobs: Jobs | None = None) -> None:
        self._jobs = jobs or Jobs()
        self._stored, self._lang = stored, lang
        self._model, self._frontend = _loaded(stored, lang)
        self.synthetic, self.sample_rate = stored.manifest.synthetic, self._frontend.rate

    @classmethod
    def load(
        cls, model: str | os.PathLike[str], lang: str | os.PathLike[str] | None = None, **decode: Any
    ) -> "Recognizer":
        """Open a model directory or zip, ours or ESPnet's. Keywords such as `lm_weight=12` are `decode` settings."""
        stored = open_model(Path(model)).with_decoding(_settings(decode), "Recognizer.load")
        return cls(stored, Path(lang) if lang else None)

    @overload
    def __call__(
        self, audio: AudioInput, sample_rate: int | None = None, nbest: int = 1, details: bool = False
    ) -> Result: ...

    @overload
    def __call__(
        self, audio: list[Any], sample_rate: int | None = None, nbest: int = 1, details: bool = False
    ) -> list[Result]: ...

    def __call__(self, audio: Any, sample_rate: int | None = None, nbest: int = 1, details: bool = False) -> Any:
        """A result, or for a list of clips a list of results. Each clip counts as a speaker of its own.

        A list of numbers, or of lists, is one clip's samples. A long clip is cut at its pauses, unless `details`
        are asked for.
        """
        if nbest < 1:
            raise AsrkitError(f"nbest must be at least 1, not {nbest}.")
        if not isinstance(audio, list) or (audio and isinstance(audio[0], Real | list)):
            return self._recognise([audio], sample_rate, nbest, details)[0]
        parts = (audio[at : at + _CLIPS_AT_ONCE] for at in range(0, len(audio), _CLIPS_AT_ONCE))
        return [result for part in parts for result in self._recognise(part, sample_rate, nbest, details)]

    @property
    def config(self) -> Any:
        return self._stored.config

    @property
    def meta(self) -> dict[str, Any]:
        stored, search = self._stored, self._model.describe_search()
        return {
            "acoustic_model": {"name": str(stored.path), "description": stored.manifest.description},
            "language_model": {"name": str(self._lang or stored.path) if search["lm"] else None},
            "decoder": search,
        }

    def configure(self, **decode: Any) -> None:
        """Change `decode` settings for later calls."""
        stored = self._stored.with_decoding(_settings(decode), "Recognizer.configure")
        if decode.keys() & _NEEDS_LOADING:
            self._model, self._frontend = _loaded(stored, self._lang)
        self._stored, self._model.config = stored, stored.config

    @property
    def beam_size(self) -> float | None:
        return getattr(self.config.decode, "beam", None)

    @beam_size.setter
    def beam_size(self, size: float) -> None:
        self.configure(beam=size)

    @property
    def ctc_weight(self) -> float | None:
        """None for a family that does not weigh CTC against a decoder."""
        return getattr(self.config, "ctc_weight", None)

    @ctc_weight.setter
    def ctc_weight(self, weight: float) -> None:
        self.configure(ctc_weight=weight)

    def frontend(self, audio: AudioInput, sample_rate: int | None = None, normalize: bool = True) -> np.ndarray:
        """The model's features, (frames, dim)."""
        with single_threaded_blas():
            features = self._frontend(self._samples(audio, sample_rate), self.sample_rate)
        return self._model.normalise(features) if normalize else features

    def specaug(self, features: np.ndarray, seed: int | None = None, **augment: Any) -> np.ndarray:
        """A warped and masked copy of what `frontend` gave. Keywords are `augment` settings.

        They default to those of the model's training, or if that had no masks, to usual ones.
        """
        from asrkit.training.spec_augment import spec_augment

        if np.ndim(features) != 2:
            raise AsrkitError("specaug takes features of shape (frames, dim).", "Get them from frontend(audio).")
        own = getattr(self.config, "augment", AugmentConfig())
        if not (own.frequency_masks or own.time_masks):
            own = AugmentConfig(
                frequency_masks=2, frequency_mask_bins=features.shape[1] // 4, time_masks=2, time_warp=5
            )
        settings = convert(msgspec.to_builtins(own) | augment, AugmentConfig, "specaug")
        return spec_augment(np.array(features, np.float32), settings, np.random.default_rng(seed))

    def posteriors(self, audio: AudioInput, sample_rate: int | None = None) -> Posteriors | None:
        """The network's log-posteriors; None for a model that has none."""
        with single_threaded_blas():
            return self._model.posteriors([[self.frontend(audio, sample_rate, normalize=False)]])

    def layers(self) -> dict[str, dict[str, tuple[int, ...]]]:
        """The names and shapes of the stored arrays, by module."""
        modules: dict[str, dict[str, tuple[int, ...]]] = {}
        for file in self._stored.manifest.files:
            if (stem := file.removesuffix(".safetensors")) != file:
                for name, shape in shapes_of(self._stored.read(file)).items():
                    module, _, rest = (name if stem == "weights" else f"{stem}.{name}").partition(".")
                    modules.setdefault(module, {})[rest] = shape
        return modules

    def _recognise(self, clips: Sequence[Any], rate: int | None, nbest: int, details: bool) -> list[Result]:
        short: dict[int, np.ndarray] = {}
        long: dict[int, list[TimedList]] = {}

        def windows() -> Iterator[tuple[int, list[Piece], int]]:
            """Of the long clips. The short ones are set aside, to be batched."""
            for index, clip in enumerate(clips):
                blocks = _blocks(clip, rate)
                beginning = _beginning(blocks, np.inf if details else LONGEST_SECONDS)
                if details or beginning.seconds <= LONGEST_SECONDS:
                    short[index] = sound.resample(beginning.mono(), beginning.rate, self.sample_rate)
                    continue
                long[index], samples = [], (block.mono() for block in chain([beginning], blocks))
                yield from ((index, own, beginning.rate) for own in cut_at_pauses(samples, beginning.rate) if own)

        threads = min(self._jobs.count, _MOST_WINDOW_THREADS)
        for index, part in _on_threads(
            threads, lambda own: (own[0], self._in_pieces(own[1], own[2], nbest)), windows()
        ):
            long[index] += part
        results = {index: _result(join_pieces(own, nbest, self._model.frame_seconds)) for index, own in long.items()}
        ordered = sorted(short, key=lambda index: len(short[index]))
        batches = cut(ordered, [1] * len(ordered), min(_BATCH_CLIPS, -(-len(ordered) // 2)))
        threads = min(self._jobs.count, len(batches))
        found = _on_threads(threads, lambda own: self._whole([short[index] for index in own], nbest, details), batches)
        results |= zip(ordered, list(chain.from_iterable(found)))
        return [results[index] for index in range(len(clips))]

    def _whole(self, clips: list[np.ndarray], nbest: int, details: bool) -> list[Result]:
        features = self._frontend.many([(samples, self.sample_rate) for samples in clips])
        results = list(map(_result, self._model.recognise([[own] for own in features], nbest)))
        for result, samples, own in zip(results, clips, features) if details else ():
            result.samples, result.features = samples, own
            result.encoder_output, result.attention = self._model.internals(own, result)
            if posteriors := self._model.posteriors([[own]]):
                result.ctc_posteriors = np.exp(posteriors.matrices[0])
        return results

    def _in_pieces(self, pieces: list[Piece], rate: int, nbest: int) -> list[TimedList]:
        """Pieces up to a long pause count as one speaker. Adapting to more would mix the voices of a conversation."""
        features = self._frontend.many([(piece.samples, rate) for piece in pieces])
        turns = [index for index, piece in enumerate(pieces) if not (index and piece.goes_on)]
        speakers = [features[first:end] for first, end in pairwise([*turns, len(pieces)])]
        return list(zip((piece.start for piece in pieces), self._model.recognise(speakers, nbest)))

    def _samples(self, audio: AudioInput, sample_rate: int | None) -> np.ndarray:
        clip = sound.joined(list(_blocks(audio, sample_rate)))
        return sound.resample(clip.mono(), clip.rate, self.sample_rate)


def _on_threads(count: int, work: Callable[[Any], Done], chunks: Iterable[Any]) -> Iterator[Done]:
    """One is the caller's own: for a new thread, torch would start its helpers anew."""
    with single_threaded_blas():
        yield from Jobs(count).map(work, chunks) if count > 1 else map(work, chunks)


def _result(hypotheses: list[Hypothesis]) -> Result:
    return Result(**vars(hypotheses[0]), nbest=hypotheses)


def _loaded(stored: StoredModel, lang: Path | None) -> tuple[Model, Frontend]:
    """A pretrained encoder's weights are read and checked while torch is being imported."""
    with ThreadPoolExecutor(1) as pool:
        held, model = pool.submit(stored.holding, {ENCODER_WEIGHTS}), stored.load(lang)
    return model, held.result().frontend().loaded()


def _settings(decode: dict[str, Any]) -> dict[str, Any]:
    """The beam goes by ESPnet's name too, as on the command line."""
    return {"beam" if key == "beam_size" else key: value for key, value in decode.items()}


def _blocks(audio: AudioInput, sample_rate: int | None) -> Iterator[sound.Audio]:
    if isinstance(audio, str | os.PathLike):
        return sound.stream_file(os.fspath(audio))
    if isinstance(audio, bytes | bytearray):
        return sound.stream(io.BytesIO(audio), "the audio bytes")
    if isinstance(audio, tuple):
        if len(audio) != 2 or np.ndim(audio[1]) or isinstance(audio[1], str | bytes | os.PathLike):
            raise AsrkitError("A tuple must be samples and their rate.", "Give several clips as a list.")
        return iter([sound.from_samples(*audio)])
    if sample_rate is None:
        raise AsrkitError("Samples need their rate.", "Call recognizer(samples, sample_rate).")
    return iter([sound.from_samples(audio, sample_rate)])


def _beginning(blocks: Iterator[sound.Audio], seconds: float) -> sound.Audio:
    """All of them, or else more than `seconds`."""
    taken = []
    for block in blocks:
        taken.append(block)
        if sum(own.seconds for own in taken) > seconds:
            break
    return sound.joined(taken)
