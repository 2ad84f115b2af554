"""Running a trained or imported encoder with CTC and a decoder."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import torch

from asrkit.features.batching import check_length
from asrkit.features.frontend import make_frontend
from asrkit.nn.attention import recording_attention
from asrkit.nn.decoders import make_lm
from asrkit.nn.joint import Encoded, JointNetwork
from asrkit.nn.padding import unpadded
from asrkit.search.joint import Ranked
from asrkit.systems.attention.config import LM_WEIGHTS, AttentionConfig
from asrkit.systems.attention.searches import Networks, Search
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
from asrkit.systems.neural.ctc_decoder import CtcDecoder, respelled
from asrkit.systems.neural.language import Language
from asrkit.systems.neural.running import Runner, stored_network, stored_normaliser
from asrkit.systems.store import StoredModel
from asrkit.training.examples import Batch

log = logging.getLogger(__name__)
Result = TypeVar("Result")


class AttentionModel:
    def __init__(self, stored: StoredModel, lang: Path | None) -> None:
        """With `lang`, its word n-gram model takes the place of a neural one too."""
        config = self.config = cast(AttentionConfig, stored.config)
        self.frontend, tokenizer = make_frontend(config.features), stored.tokenizer()
        make = partial(JointNetwork, config.model, self.frontend.dim, len(tokenizer.tokens))
        joint, lm = stored_network(stored, make), None
        if config.neural_lm and not lang:
            make_own_lm = partial(make_lm, config.neural_lm.model, len(tokenizer.tokens))
            lm = stored_network(stored, make_own_lm, LM_WEIGHTS)
        self._has_neural_lm, self._output_lengths = lm is not None, joint.output_lengths
        self.normalise = stored_normaliser(stored)
        self._runner = Runner(Networks(joint, lm), self.normalise, config.decode)
        self.frame_seconds = joint.stride * self.frontend.frame_seconds
        self.ctc = CtcDecoder(tokenizer, Language.of(stored, lang), self.frame_seconds)
        if config.decode.ctc_weight not in (None, config.ctc_weight):
            log.warning("This model lacks CTC or a decoder, so its CTC weight is %g", config.ctc_weight)

    def recognise(self, batch: Speakers, nbest: int) -> list[list[Hypothesis]]:
        config = self.config

        def run(networks: Networks, encoded: Encoded, _: list[int]) -> list[list[Hypothesis]]:
            found = Search(config, networks, self.ctc, nbest)(encoded)
            return [self._timed(networks.joint, encoded.select([row]), ranked) for row, ranked in enumerate(found)]

        found = self.map_encoded(run, audible(batch, self.frontend, config), list[Hypothesis]())
        return [ranked or [Hypothesis()] for ranked in found]

    def sweep(self, batch: Speakers, configs: Sequence[AttentionConfig]) -> list[list[list[str]]]:
        """Each utterance's words under each config, from one run of the encoder."""

        def run(networks: Networks, encoded: Encoded, _: list[int]) -> list[list[list[str]]]:
            found = [Search(config, networks, self.ctc, 1)(encoded) for config in configs]
            return [[self.ctc.tokenizer.decode(ranked[0][0]) for ranked in own] for own in zip(*found)]

        return self.map_encoded(run, audible(batch, self.frontend, self.config), [[]] * len(configs))

    def align(self, batch: Speakers, transcripts: Sequence[Sequence[str]]) -> list[Aligned | None]:
        if posteriors := self.posteriors(batch):
            return [self.ctc.align(*pair) for pair in zip(posteriors.matrices, transcripts)]

        def run(networks: Networks, encoded: Encoded, indices: list[int]) -> list[Hypothesis | None]:
            labels = (self.ctc.tokenizer.encode(transcripts[index]) for index in indices)
            return [self._attended(networks.joint, encoded.select([row]), own, 0.0) for row, own in enumerate(labels)]

        timed = map(respelled, self.map_encoded(run, batch, None), transcripts)
        return [Aligned(hypothesis, _surprise(hypothesis)) if hypothesis else None for hypothesis in timed]

    def posteriors(self, batch: Speakers) -> Posteriors | None:
        if self.config.model.ctc_weight == 0:
            return None
        tokens = self.ctc.tokenizer.tokens
        empty: np.ndarray = np.zeros((0, len(tokens)), np.float32)
        matrices = self.map_encoded(lambda _, encoded, __: encoded.ctc_matrices(), batch, empty)
        return Posteriors(matrices, tokens, self.frame_seconds)

    def internals(self, features: np.ndarray, hypothesis: Hypothesis) -> Internals:
        def run(networks: Networks, inputs: Batch, _: list[int]) -> list[Internals]:
            joint = networks.joint
            with recording_attention(joint) as recorded:
                encoded = joint(inputs.features, inputs.lengths).select([0])
                joint.read_out(encoded, hypothesis.token_ids)
            frames = encoded.memory.shape[1]
            attention = {name: weights[0].float().cpu().numpy() for name, weights in recorded.items()}
            attention |= {name: own[:, :frames, :frames] for name, own in attention.items() if "encoder" in name}
            return [Internals(unpadded(encoded.memory, encoded.lengths)[0], attention)]

        return self._runner.map(run, self._encodable([features]), 1, Internals(None, {}))[0]

    def describe_search(self) -> dict[str, Any]:
        decode, search = self.config.decode, self.config.search
        if search in ("greedy", "maskctc"):
            return search_description(search)
        has_lm = decode.lm_weight != 0 and (self._has_neural_lm or self.ctc.language.has_words)
        described = search_description(search, decode, has_lm)
        return described | {"ctc_weight": self.config.ctc_weight if search in ("joint", "rescore") else 1.0}

    def map_encoded(
        self, work: Callable[[Networks, Encoded, list[int]], Sequence[Result]], batch: Speakers, empty: Result
    ) -> list[Result]:
        def run(networks: Networks, inputs: Batch, indices: list[int]) -> Sequence[Result]:
            return work(networks, networks.joint(inputs.features, inputs.lengths), indices)

        return self._runner.map(run, self._encodable(utterances_of(batch)), self.config.decode.batch_size, empty)

    def _encodable(self, raws: Sequence[np.ndarray]) -> list[np.ndarray]:
        """With no frames for an utterance of which subsampling would leave none."""
        lengths = self._output_lengths(torch.tensor([len(raw) for raw in raws], dtype=torch.long)).tolist()
        check_length(max(lengths, default=0), self.ctc.frame_seconds)
        return [raw if length else raw[:0] for raw, length in zip(raws, lengths)]

    def _timed(self, joint: JointNetwork, encoded: Encoded, ranked: Ranked) -> list[Hypothesis]:
        """Times come from CTC, or where it is absent or cannot fit the tokens, from attention."""
        matrix = encoded.ctc_matrices()[0] if joint.ctc else None
        return [
            (None if matrix is None else self.ctc.timed(matrix, *pair)) or self._attended(joint, encoded, *pair)
            for pair in ranked
        ]

    def _attended(self, joint: JointNetwork, encoded: Encoded, tokens: list[int], score: float) -> Hypothesis:
        """Each token lies where the decoder's last layer looks hardest, but not before the token before it."""
        with recording_attention(joint) as recorded:
            logits = joint.read_out(encoded, tokens)
        if logits is None:  # with no decoder either, they are spread evenly
            peaks, confidences = np.arange(len(tokens)) * encoded.memory.shape[1] // len(tokens), [0.0] * len(tokens)
        else:
            weights = [own for name, own in recorded.items() if name.endswith("source_attention")][-1]
            peaks = weights[0].sum(dim=0).argmax(dim=1).cummax(dim=0).values.cpu().numpy()
            confidences = logits.softmax(dim=1)[range(len(tokens)), tokens].tolist()
        return self.ctc.hypothesis(
            tokens, score, [(peak, peak + 1) for peak in peaks[: len(tokens)].tolist()], confidences
        )


def _surprise(hypothesis: Hypothesis) -> np.ndarray:
    """Without CTC, the decoder's doubt of each token stands for a shortfall at its frame."""
    doubts = [-np.log(max(token.confidence or 0, 1e-4)) for token in hypothesis.token_times]
    return np.bincount(np.array(hypothesis.offsets, int), doubts)
