"""Stage 4: training."""

import logging
from dataclasses import replace

from asrkit.core.errors import AsrkitError, some
from asrkit.core.stamps import Step, require_finished
from asrkit.data.tables import TableFile
from asrkit.steps.features import at_rate_of, has_features, make_features
from asrkit.systems.base import SystemConfig, Training
from asrkit.systems.registry import system_named

log = logging.getLogger(__name__)


def train(config: SystemConfig, training: Training) -> None:
    """Plain data directories get their features computed under the model's `work/`."""
    if not (training.lang / "lm.arpa").is_file():
        raise AsrkitError(
            f"{training.lang}: not a lang directory: it has no lm.arpa.", "In a recipe, stage 3 makes it."
        )
    require_finished(training.lang)
    for data in (training.train, training.dev):
        if not (data / "text").is_file():
            raise AsrkitError(f"{data}: not a data directory with text.", "In a recipe, stages 1 and 2 make them.")
    Step(training.model, "model").owned_files()
    _warn_of_overlap(training)

    work = training.model / "work"
    if not has_features(training.train):
        make_features(config.features, training.train, work / "train", training.jobs, training=True)
        training = replace(training, train=work / "train")
    if not has_features(training.dev):
        make_features(at_rate_of(config.features, training.train), training.dev, work / "dev", training.jobs)
        training = replace(training, dev=work / "dev")
    system_named(config.system).train(config, training)


def _warn_of_overlap(training: Training) -> None:
    train, dev = (TableFile(data / "text").rows for data in (training.train, training.dev))
    if shared := sorted(train.keys() & dev.keys()):
        log.warning("Dev will flatter the model: these ids are in the training set too: %s", some(shared))
