"""Training a neural language model over tokens."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch

from asrkit.core.text import read_lines, write_lines
from asrkit.data.directory import DataDir
from asrkit.lang.config import LM_TEXT
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.decoders import make_lm
from asrkit.nn.sentences import sentence_losses
from asrkit.nn.state import State
from asrkit.systems.attention.config import LM_WEIGHTS, NeuralLmConfig
from asrkit.systems.base import Training
from asrkit.systems.neural.fitting import run
from asrkit.systems.neural.steps import REPORTS
from asrkit.training.examples import Batch
from asrkit.training.loop import Trainer

log = logging.getLogger(__name__)


class Sentences:
    reads_audio = False

    def __init__(self, sentences: Sequence[list[str]], tokenizer: Tokenizer) -> None:
        self.transcripts = {str(number): words for number, words in enumerate(sentences)}
        self.frames = {key: len(tokenizer.encode(words)) + 1 for key, words in self.transcripts.items()}

    def load(self, utterances: Sequence[str], epoch: int) -> Batch:
        lengths = torch.tensor([self.frames[key] for key in utterances])
        return Batch([self.transcripts[key] for key in utterances], torch.empty(0), lengths)


class LmTask:
    def __init__(self, network: torch.nn.Module, tokenizer: Tokenizer) -> None:
        self.network, self.tokenizer = network, tokenizer

    def loss(self, batch: Batch) -> torch.Tensor:
        labels = [self.tokenizer.encode(words) for words in batch.transcripts]
        return sentence_losses(self.network, labels, len(self.tokenizer.tokens) - 1, State()).sum()

    def evaluate(self, batch: Batch) -> tuple[float, None]:
        return self.loss(batch).item(), None


def fit_lm(config: NeuralLmConfig, token_type: str, training: Training, checkpoints: Path, output: Path) -> None:
    """On the training transcripts, and on any text that the lang directory was given."""
    tokenizer, more_text = Tokenizer.load(training.lang, token_type), training.lang / LM_TEXT
    train_text, dev_text = (list(DataDir.load(data).transcripts().values()) for data in (training.train, training.dev))
    train_text += [line.split() for line in read_lines(more_text)[:-1]] if more_text.is_file() else []
    train, dev = Sentences(train_text, tokenizer), Sentences(dev_text, tokenizer)
    torch.manual_seed(config.train.seed)
    task = LmTask(make_lm(config.model, len(tokenizer.tokens)), tokenizer)
    trainer = Trainer(config.train, task, train, dev, training.scorer, checkpoints, training.jobs)
    run(trainer, output / "model" / LM_WEIGHTS, output / REPORTS / "lm")

    trainer.network.load_state_dict(safetensors.torch.load_file(output / "model" / LM_WEIGHTS))
    loss = trainer.evaluate().loss * len(dev_text)
    counts = (sum(dev.frames.values()), sum(len(words) + 1 for words in dev_text))  # each with the sentences' ends
    line = "perplexity on dev: {:.2f} a token, {:.2f} a word".format(*(math.exp(min(loss / n, 700)) for n in counts))
    write_lines(output / REPORTS / "lm/perplexity", [line])
    log.info("The language model's %s", line)
