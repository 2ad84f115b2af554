"""Training a network that spells its words in tokens."""

import logging
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from asrkit.core.config import to_yaml
from asrkit.core.errors import AsrkitError, some
from asrkit.core.text import write_lines
from asrkit.data.directory import FEATURES, DataDir
from asrkit.features.config import FeatureConfig
from asrkit.features.normalisation import Normalise
from asrkit.features.reader import FeatureReader
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.ctc import min_ctc_frames
from asrkit.nn.padding import unpadded
from asrkit.search.ctc import greedy
from asrkit.systems.neural.config import WEIGHTS
from asrkit.systems.neural.steps import REPORTS, NeuralSteps
from asrkit.systems.store import StoredModel
from asrkit.training import reporting
from asrkit.training.checkpoints import save_weights
from asrkit.training.config import AugmentConfig, LoopConfig
from asrkit.training.examples import Batch, Examples
from asrkit.training.loop import Task, Trainer

log = logging.getLogger(__name__)
MOST_TOO_SHORT = 0.2  # the share of training utterances that may be too short for their labels
_INIT_REMEDY = "Fine-tune with the features and model sections of the model.yaml that asrkit pack gives it."


class SpellingTask(Task):
    token_axes: tuple[tuple[str, int], ...]  # the weights that have an entry for each token, and along which axis

    def __init__(self, network: Any, tokenizer: Tokenizer, normalise: Normalise) -> None:
        self.network: Any = network
        self.tokenizer, self.normalise = tokenizer, normalise

    def labels(self, batch: Batch) -> list[list[int]]:
        return [self.tokenizer.encode(words) for words in batch.transcripts]

    def least_outputs(self, words: list[str]) -> int:
        return max(min_ctc_frames(self.tokenizer.encode(words)), 1)

    def greedy_words(self, log_posteriors: torch.Tensor, lengths: torch.Tensor) -> list[list[str]]:
        return [self.tokenizer.decode(greedy(matrix)[0]) for matrix in unpadded(log_posteriors, lengths)]

    def save(self, directory: Path) -> None:
        """All but the weights."""
        self.tokenizer.save(directory)

    def start_from(self, initial: StoredModel) -> None:
        """Take the weights of `initial`. Tokens that it lacks keep their fresh ones."""
        old, new = safetensors.torch.load(initial.read(WEIGHTS)), self.network.state_dict()
        old_ids, new_ids = Tokenizer.stored(initial.files, initial.config.tokens.type).ids, self.tokenizer.ids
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
        shapes = [{name: value.shape for name, value in weights.items()} for weights in (old, new)]
        if differing := sorted({name for name, _ in shapes[0].items() ^ shapes[1].items()}):
            raise AsrkitError(
                f"train.init: {initial.path} has another network: it differs in {some(differing, 3)}.", _INIT_REMEDY
            )
        self.network.load_state_dict(old)
        log.info("Starting from %s, which has %d of the %d tokens", initial.path, len(shared), len(new_ids))


MakeTask = Callable[[Any, FeatureReader, Tokenizer], SpellingTask]


def make_trainer(make_task: MakeTask, steps: NeuralSteps, reports: Path) -> tuple[Trainer, SpellingTask, FeatureConfig]:
    config, training, initial = steps.config, steps.training, steps.initial
    train = FeatureReader(DataDir.load(training.train), config.features)
    dev = FeatureReader(DataDir.load(training.dev), train.config)
    torch.manual_seed(config.train.seed)
    task = make_task(config, train, Tokenizer.load(training.lang, config.tokens.type))
    if initial:
        if initial.config.system != config.system or initial.config.features != train.config:
            raise AsrkitError(f"train.init: {initial.path} is of another system or has other features.", _INIT_REMEDY)
        task.start_from(initial)
    for data in (train.data, dev.data):
        _warn_of_unknown_tokens(data, task.tokenizer)
    usable = _usable(train, task, config.train, reports)
    examples = (
        Examples(train, usable, task.normalise, config.augment, config.train.seed, training.word_times),
        Examples(dev, dev.frame_counts(), task.normalise, AugmentConfig(), 0),
    )
    return Trainer(config.train, task, *examples, training.scorer, steps.checkpoints, training.jobs), task, train.config


def fit(make_task: MakeTask, steps: NeuralSteps, output: Path) -> None:
    trainer, task, features = make_trainer(make_task, steps, output / REPORTS)
    run(trainer, output / "model" / WEIGHTS, output / REPORTS)
    task.save(output / "model")
    (output / FEATURES).write_text(to_yaml(features))


def run(trainer: Trainer, weights: Path, reports: Path) -> None:
    torch.set_num_threads(min(trainer.jobs.count, torch.get_num_threads()))
    size, checkpoints = sum(weight.numel() for weight in trainer.network.parameters()), trainer.checkpoints.directory
    log.info("Training %.2f million parameters on %s; metrics go to %s", size / 1e6, trainer.device.name, checkpoints)
    save_weights(weights, trainer.run())
    reports.mkdir(parents=True, exist_ok=True)
    for name in (reporting.METRICS, reporting.CURVE):
        shutil.copyfile(checkpoints / name, reports / name)


def _warn_of_unknown_tokens(data: DataDir, tokenizer: Tokenizer) -> None:
    unknown = Counter(piece for words in data.transcripts().values() for piece in tokenizer.unknown_pieces(words))
    if unknown:
        listed = some([f"'{piece}' ({count})" for piece, count in unknown.most_common()], 20)
        log.warning(
            "%s: %d tokens are not in the token list, and count as <unk>: %s", data.path, unknown.total(), listed
        )


def _usable(reader: FeatureReader, task: SpellingTask, config: LoopConfig, reports: Path) -> dict[str, int]:
    """The lengths of the utterances to train on. The others are counted, and listed in `reports`."""
    frames, transcripts = reader.frame_counts(), reader.data.transcripts()
    outputs = dict(zip(frames, task.network.output_lengths(torch.tensor(list(frames.values()))).tolist()))
    seconds = {utterance: count * reader.extractor.frame_seconds for utterance, count in frames.items()}
    too_short = [u for u in frames if outputs[u] < task.least_outputs(transcripts[u])]
    left_out = {
        "too short for their labels": too_short,
        "shorter than train.min_seconds": [u for u in frames if seconds[u] < config.min_seconds],
        "longer than train.max_seconds": [u for u in frames if seconds[u] > config.max_seconds],
    }
    reasons = {utterance: reason for reason, utterances in left_out.items() for utterance in utterances}
    for reason, utterances in left_out.items():
        if utterances:
            log.warning("%d training utterances are left out, being %s: %s", len(utterances), reason, some(utterances))
    if len(too_short) > MOST_TOO_SHORT * len(frames) or len(reasons) == len(frames):
        raise AsrkitError(
            f"{reader.data.path}: {len(reasons)} of {len(frames)} utterances cannot be trained on.",
            "Use smaller time strides or longer tokens, or widen train.min_seconds and train.max_seconds.",
        )
    if reasons:
        write_lines(reports / "left_out", (f"{utterance} {reason}" for utterance, reason in sorted(reasons.items())))
    return {utterance: count for utterance, count in frames.items() if utterance not in reasons}
