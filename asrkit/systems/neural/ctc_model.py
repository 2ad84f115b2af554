"""Running a trained network that ends in CTC."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from asrkit.features.frontend import make_frontend
from asrkit.features.normalisation import Normalise
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.padding import unpadded
from asrkit.systems.base import Aligned, Hypothesis, Internals, Posteriors
from asrkit.systems.neural.ctc_decoder import CtcDecoder
from asrkit.systems.neural.language import Language
from asrkit.systems.neural.running import Runner
from asrkit.training.examples import Batch


class CtcModel:
    def __init__(
        self, config: Any, network: Any, normalise: Normalise, tokenizer: Tokenizer, language: Language
    ) -> None:
        """`network` has a `stride`. It and its `encode` give (frames, batch, size), and the lengths."""
        self.config, self.normalise, self.extractor = config, normalise, make_frontend(config.features)
        self._runner = Runner(network, normalise, config.decode)
        self.frame_seconds = network.stride * self.extractor.frame_seconds
        self.decoder = CtcDecoder(tokenizer, language, self.frame_seconds)

    def posteriors(self, batch: Sequence[Sequence[np.ndarray]]) -> Posteriors:
        def run(network: Any, inputs: Batch, _: list[int]) -> list[np.ndarray]:
            outputs, lengths = network(inputs.features, inputs.lengths)
            return unpadded(outputs.transpose(0, 1), lengths)

        raws = [raw for speaker in batch for raw in speaker]
        return self.decoder.posteriors(self._runner.map(run, raws, self.config.decode.batch_size), len(raws))

    def audible_posteriors(self, batch: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
        """With no frames for a clip of steady noise or silence, which normalisation would blow up."""
        least = self.config.decode.least_dynamic_range_db
        return self.posteriors([self.extractor.without_steady(speaker, least) for speaker in batch]).matrices

    def recognise(self, batch: Sequence[Sequence[np.ndarray]], nbest: int) -> list[list[Hypothesis]]:
        return [self.decoder.recognise(matrix, self.config.decode, nbest) for matrix in self.audible_posteriors(batch)]

    def align(
        self, batch: Sequence[Sequence[np.ndarray]], transcripts: Sequence[Sequence[str]]
    ) -> list[Aligned | None]:
        return [self.decoder.align(*pair) for pair in zip(self.posteriors(batch).matrices, transcripts)]

    def internals(self, features: np.ndarray, hypothesis: Hypothesis) -> Internals:
        def run(network: Any, inputs: Batch, _: list[int]) -> list[Internals]:
            frames, lengths = network.encode(inputs.features, inputs.lengths)
            return [Internals(unpadded(frames.transpose(0, 1), lengths)[0], {})]

        return self._runner.map(run, [features], 1).get(0, Internals(None, {}))

    def describe_search(self) -> dict[str, Any]:
        decode = self.config.decode
        if decode.search == "greedy":
            return {"type": "greedy", "lm": False, "alpha": None, "beta": None}
        return {
            "type": decode.search,
            "lm": self.decoder.language.has_words,
            "alpha": decode.lm_weight,
            "beta": decode.penalty,
        }
