"""Scoring frames with the trained network."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import cut
from asrkit.features.extractor import liftered_dct
from asrkit.features.frontend import make_frontend
from asrkit.nn.classifiers import FrameClassifier
from asrkit.systems.base import Hypothesis, Internals, Posteriors, Speakers, audible, utterances_of
from asrkit.systems.gmm.recognition import GmmModel
from asrkit.systems.gmm.searching import HmmModel, Scored
from asrkit.systems.hybrid.config import HybridConfig
from asrkit.systems.neural.running import Runner, stored_network, stored_normaliser
from asrkit.systems.store import StoredModel

Transcripts = Sequence[Sequence[str]] | None

_FRAMES_AT_ONCE = 8000  # whose posteriors are held


def frames_an_output(seconds: float, gmm: StoredModel) -> int:
    """How many of the graph's frames one output of the network serves."""
    frames = 1000 * seconds / gmm.config.features.frame_shift_ms
    if round(frames) < 1 or abs(frames - round(frames)) > 0.01 * frames:
        raise AsrkitError(f"The network's frames of {1000 * seconds:g} ms are no multiple of the GMM's frame shift.")
    return round(frames)


class HybridModel(HmmModel):
    usual_lm_weight = 6.0

    def __init__(self, stored: StoredModel, gmm: StoredModel, lang: Path | None) -> None:
        config, self._gmm = cast(HybridConfig, stored.config), GmmModel.load(gmm, lang)
        super().__init__(config, self._gmm.tree, self._gmm.compiler, self._gmm.graph, self._gmm.frame_seconds)
        self.frontend = make_frontend(config.features)
        make = partial(FrameClassifier, config.model, self.frontend.dim, self.tree.pdf_count)
        network = stored_network(stored, make)
        self._stride, self._log_priors = network.stride, network.log_priors.numpy()
        self._repeat = frames_an_output(network.stride * self.frontend.frame_seconds, gmm)
        self.normalise = stored_normaliser(stored)
        self._runner = Runner(network, self.normalise, config.decode)

    def scored(self, batch: Speakers, transcripts: Transcripts = None) -> Iterator[Scored]:
        return (own for [own] in self.mixed(batch, transcripts, [self.config.decode.gmm_weight or 0.0]))

    def mixed(self, batch: Speakers, transcripts: Transcripts, gmm_weights: Sequence[float]) -> Iterator[list[Scored]]:
        """For each utterance, its scores at each weight: the network's posteriors over their priors, and the GMM's."""
        if transcripts is None:
            batch = audible(batch, self.frontend, self.config)
        scores = self._network_scores(utterances_of(batch))
        if not any(gmm_weights):
            yield from ([Scored(own)] * len(gmm_weights) for own in scores)
            return
        self.config.require_filterbank_of(self._gmm.config.features)
        dct = liftered_dct(self._gmm.config.features)
        cepstra = [[self.frontend.fbank_of(raw) @ dct for raw in speaker] for speaker in batch]
        for own, (frames, gmm) in zip(scores, self._gmm.adapted(cepstra, transcripts)):
            other = gmm.log_likelihoods(frames)
            yield [Scored((1 - weight) * own + weight * other) for weight in gmm_weights]

    def _network_scores(self, raws: list[np.ndarray]) -> Iterator[np.ndarray]:
        for part in cut(raws, map(len, raws), _FRAMES_AT_ONCE):
            for raw, matrix in zip(part, self.posteriors([part]).matrices):
                frames = len(raw) * self._repeat // self._stride
                yield (matrix - self._log_priors).repeat(self._repeat, axis=0)[:frames]

    def posteriors(self, batch: Speakers) -> Posteriors:
        pdfs, size = self.tree.pdf_count, self.config.decode.batch_size
        matrices = self._runner.matrices(FrameClassifier.__call__, utterances_of(batch), size, pdfs)
        return Posteriors(matrices, [f"pdf {pdf}" for pdf in range(pdfs)], self._repeat * self.frame_seconds)

    def internals(self, features: np.ndarray, hypothesis: Hypothesis) -> Internals:
        return self._runner.encoder_output(lambda network, *inputs: network.encoder(*inputs), features)
