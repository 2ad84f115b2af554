"""The part of training that networks with a token list share."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

import torch

from asrkit.core.errors import some
from asrkit.data.directory import DataDir
from asrkit.features.normalisation import Normalise
from asrkit.features.reader import FeatureReader
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.ctc import ctc_loss, min_ctc_frames
from asrkit.nn.padding import unpadded
from asrkit.search.ctc import greedy
from asrkit.systems.base import SystemConfig, Training
from asrkit.systems.neural.fitting import SpeechTask
from asrkit.systems.store import StoredModel
from asrkit.training.checkpoints import Weights
from asrkit.training.examples import Batch

log = logging.getLogger(__name__)


class TokenTask(SpeechTask):
    """As it stands, for a network that gives CTC log-posteriors (frames, batch, tokens) and their lengths."""

    token_axes: tuple[tuple[str, int], ...] = (("output.weight", 0), ("output.bias", 0))  # with an entry a token

    def __init__(self, network: Any, tokenizer: Tokenizer, normalise: Normalise) -> None:
        super().__init__(network, normalise)
        self.tokenizer = tokenizer

    def loss(self, batch: Batch) -> torch.Tensor:
        log_posteriors, lengths = self.network(batch.features, batch.lengths)
        return ctc_loss(log_posteriors, lengths, self.labels(batch))

    def evaluate(self, batch: Batch) -> tuple[float, list[list[str]]]:
        log_posteriors, lengths = self.network(batch.features, batch.lengths)
        loss = ctc_loss(log_posteriors, lengths, self.labels(batch))
        return loss.item(), self.greedy_words(log_posteriors.transpose(0, 1), lengths)

    def labels(self, batch: Batch) -> list[list[int]]:
        return [self.tokenizer.encode(words) for words in batch.transcripts]

    def greedy_words(self, log_posteriors: torch.Tensor, lengths: torch.Tensor) -> list[list[str]]:
        return [self.tokenizer.decode(greedy(matrix)[0]) for matrix in unpadded(log_posteriors, lengths)]

    def least_outputs(self, words: list[str]) -> int:
        return max(min_ctc_frames(self.tokenizer.encode(words)), 1)

    def unfit(self, reader: FeatureReader) -> list[str]:
        frames, transcripts = reader.frame_counts(), reader.data.transcripts()
        outputs = self.network.output_lengths(torch.tensor(list(frames.values()))).tolist()
        return [key for key, count in zip(frames, outputs) if count < self.least_outputs(transcripts[key])]

    def save(self, directory: Path) -> None:
        super().save(directory)
        self.tokenizer.save(directory)

    def inherited(self, initial: StoredModel) -> Weights:
        """Tokens that `initial` lacks keep their fresh weights."""
        old, new = super().inherited(initial), self.network.state_dict()
        old_ids, new_ids = initial.tokenizer().ids, self.tokenizer.ids
        shared = [token for token in new_ids if token in old_ids]
        # An entry beyond the tokens is the mask.
        old_rows, new_rows = ([*(ids[token] for token in shared), len(ids)] for ids in (old_ids, new_ids))
        for name, axis in self.token_axes:
            if name in old.keys() & new.keys():
                source, merged = old[name].movedim(axis, 0), new[name].clone().movedim(axis, 0)
                if source.shape[1:] == merged.shape[1:]:
                    count = len(shared) + (len(source) > len(old_ids) and len(merged) > len(new_ids))
                    merged[new_rows[:count]] = source[old_rows[:count]].to(merged)
                    old[name] = merged.movedim(0, axis)
        log.info("Starting from %s, which has %d of the %d tokens", initial.path, len(shared), len(new_ids))
        return old


def tokenizer_for(config: SystemConfig, training: Training) -> Tokenizer:
    tokenizer = Tokenizer.load(training.lang, config.tokens.type)
    for data in (training.train, training.dev):
        _warn_of_unknown_tokens(DataDir.load(data), tokenizer)
    return tokenizer


def _warn_of_unknown_tokens(data: DataDir, tokenizer: Tokenizer) -> None:
    unknown = Counter(piece for words in data.transcripts().values() for piece in tokenizer.unknown_pieces(words))
    if unknown:
        listed = some([f"'{piece}' ({count})" for piece, count in unknown.most_common()], 20)
        log.warning(
            "%s: %d tokens are not in the token list, and count as <unk>: %s", data.path, unknown.total(), listed
        )
