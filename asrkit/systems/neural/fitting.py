"""Training a network on speech."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from asrkit.core.config import to_yaml
from asrkit.core.errors import AsrkitError, some
from asrkit.core.text import write_lines
from asrkit.data.directory import FEATURES, DataDir
from asrkit.features import normalisation
from asrkit.features.config import FeatureConfig
from asrkit.features.normalisation import Normalise, Normaliser
from asrkit.features.reader import FeatureReader
from asrkit.systems.base import Training
from asrkit.systems.neural.steps import REPORTS, NeuralSteps
from asrkit.systems.store import WEIGHTS, StoredModel
from asrkit.training import reporting
from asrkit.training.checkpoints import Weights, save_weights
from asrkit.training.config import AugmentConfig, LoopConfig
from asrkit.training.examples import Examples
from asrkit.training.loop import Task, Trainer

log = logging.getLogger(__name__)
MOST_UNFIT = 0.2  # the share of training utterances whose labels may not fit their audio
_INIT_REMEDY = "Fine-tune with the features and model sections of the model.yaml that asrkit pack gives it."


class SpeechTask(Task):
    unfit_reason = "too short for their labels"
    unfit_remedy = "Use smaller time strides or longer tokens"

    def __init__(self, network: Any, normalise: Normalise) -> None:
        self.network: Any = network
        self.normalise = normalise

    def unfit(self, reader: FeatureReader) -> list[str]:
        """The training utterances whose labels do not fit their audio."""
        return [utterance for utterance, frames in reader.frame_counts().items() if not frames]

    def save(self, directory: Path) -> None:
        """All but the weights."""
        if isinstance(self.normalise, Normaliser):
            self.normalise.save(directory)

    def inherited(self, initial: StoredModel) -> Weights:
        return safetensors.torch.load(initial.read(WEIGHTS))

    def start_from(self, initial: StoredModel) -> None:
        old = self.inherited(initial)
        shapes = [{name: value.shape for name, value in own.items()} for own in (old, self.network.state_dict())]
        if differing := sorted({name for name, _ in shapes[0].items() ^ shapes[1].items()}):
            raise AsrkitError(
                f"train.init: {initial.path} has another network: it differs in {some(differing, 3)}.", _INIT_REMEDY
            )
        self.network.load_state_dict(old)
        if isinstance(self.normalise, Normaliser):
            self.normalise = Normaliser.load(self.normalise.config, initial.read(normalisation.FILE))


MakeTask = Callable[[Any, FeatureReader, Training], SpeechTask]


def make_trainer(make_task: MakeTask, steps: NeuralSteps, reports: Path) -> tuple[Trainer, SpeechTask, FeatureConfig]:
    config, training, initial = steps.config, steps.training, steps.initial
    train = FeatureReader(DataDir.load(training.train), config.features)
    dev = FeatureReader(DataDir.load(training.dev), train.config)
    torch.manual_seed(config.train.seed)
    task = make_task(config, train, training)
    if initial:
        if initial.config.system != config.system or initial.config.features != train.config:
            raise AsrkitError(f"train.init: {initial.path} is of another system or has other features.", _INIT_REMEDY)
        task.start_from(initial)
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


def _usable(reader: FeatureReader, task: SpeechTask, config: LoopConfig, reports: Path) -> dict[str, int]:
    """The lengths of the utterances to train on. The others are counted, and listed in `reports`."""
    frames, unfit = reader.frame_counts(), task.unfit(reader)
    seconds = {utterance: count * reader.frontend.frame_seconds for utterance, count in frames.items()}
    left_out = {
        task.unfit_reason: unfit,
        "shorter than train.min_seconds": [u for u in frames if seconds[u] < config.min_seconds],
        "longer than train.max_seconds": [u for u in frames if seconds[u] > config.max_seconds],
    }
    reasons = {utterance: reason for reason, utterances in left_out.items() for utterance in utterances}
    for reason, utterances in left_out.items():
        if utterances:
            log.warning("%d training utterances are left out, being %s: %s", len(utterances), reason, some(utterances))
    if len(unfit) > MOST_UNFIT * len(frames) or len(reasons) == len(frames):
        raise AsrkitError(
            f"{reader.data.path}: {len(reasons)} of {len(frames)} utterances cannot be trained on.",
            f"{task.unfit_remedy}, or widen train.min_seconds and train.max_seconds.",
        )
    if reasons:
        write_lines(reports / "left_out", (f"{utterance} {reason}" for utterance, reason in sorted(reasons.items())))
    return {utterance: count for utterance, count in frames.items() if utterance not in reasons}
