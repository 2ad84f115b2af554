"""Running the trained network."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import safetensors.torch
import torch

from asrkit.core.errors import AsrkitError
from asrkit.features.extractor import Extractor
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.deepspeech import DeepSpeech
from asrkit.nn.devices import Device
from asrkit.systems.base import Hypothesis, Posteriors
from asrkit.systems.ctc_decoder import CtcDecoder, Language
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.store import StoredModel
from asrkit.training.examples import Batch, normalise


class DeepSpeechModel:
    def __init__(self, config: DeepSpeechConfig, weights: bytes, tokenizer: Tokenizer, language: Language) -> None:
        self.config, self.extractor = config, Extractor(config.features)
        self.device = Device(config.decode.device, config.decode.precision)
        with torch.random.fork_rng(devices=[]):  # building a network draws numbers that are the caller's
            network = DeepSpeech(config.model, self.extractor.dim, len(tokenizer.tokens))
        try:
            network.load_state_dict(safetensors.torch.load(weights))
        except RuntimeError:
            raise AsrkitError("The model's weights do not fit its config and token list.") from None
        self.network = network.to(self.device.torch).eval()
        self.decoder = CtcDecoder(tokenizer, language, network.stride * self.extractor.frame_seconds)
        self._one_at_a_time = threading.Lock()  # the network uses every core by itself

    @classmethod
    def load(cls, stored: StoredModel, lang: Path | None) -> "DeepSpeechModel":
        config = cast(DeepSpeechConfig, stored.config)
        language = Language.from_lang(lang) if lang else Language.load(stored.root)
        return cls(
            config, stored.read("weights.safetensors"), Tokenizer.load(stored.root, config.tokens.type), language
        )

    def posteriors(self, batch: Sequence[Sequence[np.ndarray]]) -> Posteriors:
        raws = [raw for speaker in batch for raw in speaker]
        tokens, size = self.decoder.tokenizer.tokens, self.config.decode.batch_size
        matrices = [np.zeros((0, len(tokens)), np.float32)] * len(raws)
        order = sorted((index for index, raw in enumerate(raws) if len(raw)), key=lambda index: len(raws[index]))
        for indices in (order[at : at + size] for at in range(0, len(order), size)):
            inputs = Batch.of((), [normalise(raws[index], self.config.model.normalisation) for index in indices])
            with self._one_at_a_time, torch.inference_mode(), self.device.autocast():
                outputs, lengths = self.network(*inputs.to(self.device.torch)[1:])
            for index, matrix, length in zip(indices, outputs.transpose(0, 1).cpu().numpy(), lengths.tolist()):
                matrices[index] = matrix[:length].copy()
        return Posteriors(matrices, tokens, self.decoder.frame_seconds)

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

    def describe_search(self) -> dict[str, Any]:
        decode = self.config.decode
        if decode.search == "greedy":
            return {"type": "greedy", "lm": False, "alpha": None, "beta": None}
        return {"type": decode.search, "lm": True, "alpha": decode.lm_weight, "beta": decode.penalty}
