"""Running the trained network."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from asrkit.features.extractor import Extractor
from asrkit.features.normalisation import Normalise, standardise
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.deepspeech import DeepSpeech
from asrkit.nn.padding import unpadded
from asrkit.systems.base import Hypothesis, Internals, Posteriors
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.neural.config import WEIGHTS
from asrkit.systems.neural.ctc_decoder import CtcDecoder
from asrkit.systems.neural.language import Language
from asrkit.systems.neural.running import Runner, with_weights
from asrkit.systems.store import StoredModel
from asrkit.training.examples import Batch


class DeepSpeechModel:
    def __init__(self, stored: StoredModel, lang: Path | None) -> None:
        config = self.config = cast(DeepSpeechConfig, stored.config)
        self.extractor, tokenizer = Extractor(config.features), Tokenizer.stored(stored.files, config.tokens.type)
        make = partial(DeepSpeech, config.model, self.extractor.dim, len(tokenizer.tokens))
        network = with_weights(make, stored.read(WEIGHTS), stored.path)
        self.normalise: Normalise = partial(standardise, kind=config.model.normalisation)
        self._runner = Runner(network, self.normalise, config.decode)
        language = Language.from_lang(lang) if lang else Language.load(stored)
        self.decoder = CtcDecoder(tokenizer, language, network.stride * self.extractor.frame_seconds)

    def posteriors(self, batch: Sequence[Sequence[np.ndarray]]) -> Posteriors:
        def run(network: DeepSpeech, inputs: Batch, _: list[int]) -> list[np.ndarray]:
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
    ) -> list[Hypothesis | None]:
        return [self.decoder.align(*pair) for pair in zip(self.posteriors(batch).matrices, transcripts)]

    def internals(self, features: np.ndarray, hypothesis: Hypothesis) -> Internals:
        def run(network: DeepSpeech, inputs: Batch, _: list[int]) -> list[Internals]:
            frames, lengths = network.encode(inputs.features, inputs.lengths)
            return [Internals(unpadded(frames.transpose(0, 1), lengths)[0], {})]

        return self._runner.map(run, [features], 1).get(0, Internals(None, {}))

    def describe_search(self) -> dict[str, Any]:
        decode = self.config.decode
        if decode.search == "greedy":
            return {"type": "greedy", "lm": False, "alpha": None, "beta": None}
        return {"type": decode.search, "lm": True, "alpha": decode.lm_weight, "beta": decode.penalty}
