"""Running the trained keyword network."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.features import normalisation
from asrkit.features.frontend import make_frontend
from asrkit.features.normalisation import Normaliser
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.classifiers import ClipClassifier
from asrkit.systems.base import Aligned, Hypothesis, Internals, Posteriors, Timed
from asrkit.systems.kws import Config
from asrkit.systems.neural.config import WEIGHTS
from asrkit.systems.neural.running import Runner, with_weights
from asrkit.systems.store import StoredModel


class KeywordModel:
    """A word's time is the whole clip, and a clip has one row of posteriors."""

    def __init__(self, stored: StoredModel, lang: Path | None) -> None:
        if lang:
            raise AsrkitError(f"{stored.path}: a keyword network knows its own words alone, and takes no --lang.")
        config = self.config = cast(Config, stored.config)
        self._extractor, self._tokenizer = make_frontend(config.features), Tokenizer.stored(stored.files, "word")
        self.frame_seconds = self._extractor.frame_seconds
        make = partial(ClipClassifier, config.model, self._extractor.dim, len(self._tokenizer.tokens))
        self.normalise = Normaliser.load(config.model.normalisation, stored.read(normalisation.FILE))
        self._runner = Runner(with_weights(make, stored.read(WEIGHTS), stored.path), self.normalise, config.decode)

    def posteriors(self, batch: Sequence[Sequence[np.ndarray]]) -> Posteriors:
        raws, tokens = [raw for speaker in batch for raw in speaker], self._tokenizer.tokens
        rows = self._runner.map(
            lambda network, inputs, _: list(network(inputs.features, inputs.lengths)[:, None].cpu().numpy()),
            raws,
            self.config.decode.batch_size,
        )
        matrices = [rows.get(index, np.zeros((0, len(tokens)), np.float32)) for index in range(len(raws))]
        return Posteriors(matrices, tokens, max(map(len, raws)) * self.frame_seconds)

    def recognise(self, batch: Sequence[Sequence[np.ndarray]], nbest: int) -> list[list[Hypothesis]]:
        raws = [raw for speaker in batch for raw in speaker]
        raws = self._extractor.without_steady(raws, self.config.decode.least_dynamic_range_db)
        return [
            [self._hypothesis(token, matrix[0], len(raw)) for token in np.argsort(-matrix[0, :-1])[:nbest].tolist()]
            if len(matrix)
            else [Hypothesis()]
            for raw, matrix in zip(raws, self.posteriors([raws]).matrices)
        ]

    def align(
        self, batch: Sequence[Sequence[np.ndarray]], transcripts: Sequence[Sequence[str]]
    ) -> list[Aligned | None]:
        raise AsrkitError("A keyword network does not find where in a clip its word is.", "Align with another model.")

    def internals(self, features: np.ndarray, hypothesis: Hypothesis) -> Internals:
        pooled = self._runner.map(
            lambda network, inputs, _: [network.encode(inputs.features, inputs.lengths).float().cpu().numpy()],
            [features],
            1,
        )
        return Internals(pooled.get(0), {})

    def describe_search(self) -> dict[str, Any]:
        return {"type": "classifier", "lm": False, "alpha": None, "beta": None}

    def _hypothesis(self, token: int, log_posteriors: np.ndarray, frames: int) -> Hypothesis:
        score, word = float(log_posteriors[token]), self._tokenizer.tokens[token]
        timed = [Timed(word, 0.0, round(frames * self.frame_seconds, 4), round(math.exp(score), 4))]
        return Hypothesis([word], score, [token], timed, timed, [0]) if token else Hypothesis(score=score)
