"""Running a trained network that ends in CTC."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from asrkit.features.frontend import make_frontend
from asrkit.features.normalisation import Normalise
from asrkit.lang.tokens import Tokenizer
from asrkit.systems.base import (
    Aligned,
    Hypothesis,
    Internals,
    Posteriors,
    Speakers,
    audible,
    search_description,
    utterances_of,
)
from asrkit.systems.neural.ctc_decoder import CtcDecoder
from asrkit.systems.neural.language import Language
from asrkit.systems.neural.running import Runner


class CtcModel:
    def __init__(
        self, config: Any, network: Any, normalise: Normalise, tokenizer: Tokenizer, language: Language
    ) -> None:
        """`network` has a `stride`. It and its `encode` give (frames, batch, size), and the lengths."""
        self.config, self.normalise, self.frontend = config, normalise, make_frontend(config.features)
        self._runner = Runner(network, normalise, config.decode)
        self.frame_seconds = network.stride * self.frontend.frame_seconds
        self.ctc = CtcDecoder(tokenizer, language, self.frame_seconds)

    def posteriors(self, batch: Speakers) -> Posteriors:
        tokens, size = self.ctc.tokenizer.tokens, self.config.decode.batch_size
        matrices = self._runner.matrices(
            lambda network, *inputs: _batch_first(*network(*inputs)), utterances_of(batch), size, len(tokens)
        )
        return Posteriors(matrices, tokens, self.frame_seconds)

    def audible_posteriors(self, batch: Speakers) -> list[np.ndarray]:
        return self.posteriors(audible(batch, self.frontend, self.config)).matrices

    def recognise(self, batch: Speakers, nbest: int) -> list[list[Hypothesis]]:
        return [self.ctc.recognise(matrix, self.config.decode, nbest) for matrix in self.audible_posteriors(batch)]

    def align(self, batch: Speakers, transcripts: Sequence[Sequence[str]]) -> list[Aligned | None]:
        return [self.ctc.align(*pair) for pair in zip(self.posteriors(batch).matrices, transcripts)]

    def internals(self, features: np.ndarray, hypothesis: Hypothesis) -> Internals:
        return self._runner.encoder_output(lambda network, *inputs: _batch_first(*network.encode(*inputs)), features)

    def describe_search(self) -> dict[str, Any]:
        decode = self.config.decode
        if decode.search == "greedy":
            return search_description("greedy")
        return search_description(decode.search, decode, self.ctc.language.has_words)


def _batch_first(frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    return frames.transpose(0, 1), lengths
