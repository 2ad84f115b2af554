"""What the training loop needs of a network that scores HMM states."""

from pathlib import Path

import numpy as np
import torch

from asrkit.core.arrays import load_arrays
from asrkit.features.normalisation import Normaliser
from asrkit.features.reader import FeatureReader
from asrkit.nn.classifiers import FrameClassifier
from asrkit.nn.mmi import Bigram, mmi_loss
from asrkit.nn.padding import frame_mask
from asrkit.systems.gmm.acoustic import AcousticModel
from asrkit.systems.hybrid.config import HybridConfig
from asrkit.systems.hybrid.recognition import frames_an_output
from asrkit.systems.neural.fitting import SpeechTask
from asrkit.systems.store import StoredModel
from asrkit.training.checkpoints import Weights
from asrkit.training.examples import Batch


class StatesTask(SpeechTask):
    network: FrameClassifier
    unfit_reason = "not aligned"
    unfit_remedy = "Check that text, audio and lexicon belong together"

    def __init__(self, config: HybridConfig, train: FeatureReader, gmm: StoredModel, *states: Path) -> None:
        """`states` are the files of the training and the dev set."""
        self.config, pdfs = config.model, AcousticModel.load(gmm.read("acoustic.safetensors")).tree.pdf_count
        network = FrameClassifier(config.model, train.frontend.dim, pdfs)
        super().__init__(network, Normaliser.estimate(config.model.normalisation, train.each()))
        self._repeat = frames_an_output(network.stride * train.frontend.frame_seconds, gmm)
        self._train, self._dev = (load_arrays(path.read_bytes()) for path in states)
        self._bigram = Bigram.of(self._train.values(), pdfs)
        counts = np.bincount(np.concatenate(list(self._train.values())), minlength=pdfs)
        # A pdf that no frame has, such as that of unknown words, would otherwise win wherever the network is unsure.
        counts = np.where(counts > 0, counts, counts.max())
        network.log_priors.copy_(torch.from_numpy(np.log(counts / counts.sum())))

    def unfit(self, reader: FeatureReader) -> list[str]:
        return [key for key, frames in reader.frame_counts().items() if not (frames and len(self._train.get(key, ())))]

    def inherited(self, initial: StoredModel) -> Weights:
        """Its tree is another, so the output layer starts afresh."""
        fresh = {name: own for name, own in self.network.state_dict().items() if not name.startswith("encoder.")}
        return super().inherited(initial) | fresh

    def loss(self, batch: Batch) -> torch.Tensor:
        return self._loss(batch, [self._train[utterance] for utterance in batch.utterances])

    def evaluate(self, batch: Batch) -> tuple[float, None]:
        return self._loss(batch, [self._dev.get(utterance, np.zeros(0)) for utterance in batch.utterances]).item(), None

    def _loss(self, batch: Batch, states: list[np.ndarray]) -> torch.Tensor:
        config, (log_posteriors, lengths) = self.config, self.network(batch.features, batch.lengths)
        lengths = lengths * torch.tensor([len(own) > 0 for own in states], device=lengths.device)
        labels = self._labels(states, batch.lengths.tolist(), log_posteriors.shape[1]).to(lengths.device)
        costs = -(1 - config.label_smoothing) * log_posteriors.gather(2, labels).mean(dim=2)
        if config.label_smoothing:
            costs = costs - config.label_smoothing * log_posteriors.mean(dim=2)
        loss = (1 - config.mmi_weight) * costs[frame_mask(lengths, costs.shape[1])].sum()
        if config.mmi_weight:
            scores = config.mmi_scale * (log_posteriors - self.network.log_priors)
            mmi = mmi_loss(scores, lengths, labels, self._bigram, config.mmi_tolerance)
            loss = loss + config.mmi_weight * mmi / (config.mmi_scale * self._repeat)
        return loss

    def _labels(self, states: list[np.ndarray], lengths: list[int], outputs: int) -> torch.Tensor:
        """(batch, outputs, frames an output). Augmentation stretches time evenly, and so the states too."""
        labels = np.zeros((len(states), outputs * self._repeat), np.int64)
        times = (np.arange(labels.shape[1]) + 0.5) * self.network.stride / self._repeat  # in feature frames
        for row, own, length in zip(labels, states, lengths):
            if len(own) and length:
                row[:] = own.take((times * len(own) / length).astype(int), mode="clip")
        return torch.from_numpy(labels).unflatten(1, (outputs, self._repeat))
