"""Running the trained keyword network."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from asrkit.core.errors import AsrkitError
from asrkit.features.frontend import make_frontend
from asrkit.nn.classifiers import ClipClassifier
from asrkit.systems.base import (
    Aligned,
    Hypothesis,
    Internals,
    Posteriors,
    Speakers,
    Timed,
    audible,
    search_description,
    utterances_of,
)
from asrkit.systems.kws import Config
from asrkit.systems.neural.running import Runner, stored_network, stored_normaliser
from asrkit.systems.store import StoredModel


class KeywordModel:
    """A word's time is the whole clip, and a clip has one row of posteriors."""

    def __init__(self, stored: StoredModel, lang: Path | None) -> None:
        if lang:
            raise AsrkitError(f"{stored.path}: a keyword network knows its own words alone, and takes no --lang.")
        config = self.config = cast(Config, stored.config)
        self.frontend, self._tokenizer = make_frontend(config.features), stored.tokenizer()
        self.frame_seconds = self.frontend.frame_seconds
        make = partial(ClipClassifier, config.model, self.frontend.dim, len(self._tokenizer.tokens))
        self.normalise = stored_normaliser(stored)
        self._runner = Runner(stored_network(stored, make), self.normalise, config.decode)

    def posteriors(self, batch: Speakers) -> Posteriors:
        raws, tokens = utterances_of(batch), self._tokenizer.tokens
        matrices = self._runner.matrices(
            lambda network, *inputs: _one_frame(network(*inputs)), raws, self.config.decode.batch_size, len(tokens)
        )
        return Posteriors(matrices, tokens, max(map(len, raws)) * self.frame_seconds)

    def recognise(self, batch: Speakers, nbest: int) -> list[list[Hypothesis]]:
        raws = utterances_of(audible(batch, self.frontend, self.config))
        return [
            [self._hypothesis(token, matrix[0], len(raw)) for token in np.argsort(-matrix[0, :-1])[:nbest].tolist()]
            if len(matrix)
            else [Hypothesis()]
            for raw, matrix in zip(raws, self.posteriors([raws]).matrices)
        ]

    def align(self, batch: Speakers, transcripts: Sequence[Sequence[str]]) -> list[Aligned | None]:
        raise AsrkitError("A keyword network does not find where in a clip its word is.", "Align with another model.")

    def internals(self, features: np.ndarray, hypothesis: Hypothesis) -> Internals:
        return self._runner.encoder_output(lambda network, *inputs: _one_frame(network.encode(*inputs)), features)

    def describe_search(self) -> dict[str, Any]:
        return search_description("classifier")

    def _hypothesis(self, token: int, log_posteriors: np.ndarray, frames: int) -> Hypothesis:
        score, word = float(log_posteriors[token]), self._tokenizer.tokens[token]
        timed = [Timed(word, 0.0, round(frames * self.frame_seconds, 4), round(math.exp(score), 4))]
        return Hypothesis([word], score, [token], timed, timed, [0]) if token else Hypothesis(score=score)


def _one_frame(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return rows[:, None], torch.ones(len(rows), dtype=torch.long)
