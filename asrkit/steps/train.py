"""Stage 4: training."""

import logging
import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import msgspec

from asrkit.core.config import read_yaml
from asrkit.core.errors import AsrkitError, some
from asrkit.core.files import locked
from asrkit.core.stamps import Step, require_finished
from asrkit.data.directory import SYNTHETIC
from asrkit.data.tables import TableFile
from asrkit.steps.align import align
from asrkit.steps.features import at_rate_of, has_features, make_features
from asrkit.systems.base import SystemConfig, Training
from asrkit.systems.registry import load_config, system_named
from asrkit.systems.store import MANIFEST, StoredModel

log = logging.getLogger(__name__)


def train_on_all_ranks(config: SystemConfig, training: Training) -> None:
    """Under torchrun the first rank does every step, and the others join it to train each network."""
    has_ranks = "RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"
    # Each step has a lock too, but between two of them a second run would get in.
    with nullcontext() if has_ranks and os.environ["RANK"] != "0" else locked(training.model / "work"):
        if has_ranks:
            from asrkit.training.ranks import run_together

            run_together(lambda: train(config, training))
        else:
            train(config, training)


def train(config: SystemConfig, training: Training, sources: tuple[Path, ...] = ()) -> None:
    """Plain data directories get their features computed under the model's `work/`.

    `sources` are the configs that have been named as `alignments` on the way here.
    """
    if not (training.lang / "lm.arpa").is_file():
        raise AsrkitError(
            f"{training.lang}: not a lang directory: it has no lm.arpa.", "In a recipe, stage 3 makes it."
        )
    require_finished(training.lang)
    for data in (training.train, training.dev):
        if not (data / "text").is_file():
            raise AsrkitError(f"{data}: not a data directory with text.", "In a recipe, stages 1 and 2 make them.")
    Step(training.model, "model").owned_files()
    _spare_real_model(training)
    _warn_of_overlap(training)
    work = training.model / "work"
    if not has_features(training.train):
        make_features(config.features, training.train, work / "train", training.jobs, training=True)
        training = replace(training, train=work / "train")
    if not has_features(training.dev):
        make_features(at_rate_of(config.features, training.train), training.dev, work / "dev", training.jobs)
        training = replace(training, dev=work / "dev")
    if config.alignments:
        aligner = _train_aligner(config, training, sources)
        training = replace(training, aligner=aligner)
        if config.uses_word_times:
            stored = StoredModel.open(aligner / "model")
            align(stored, aligner / "train", aligner / "alignment", training.jobs, for_people=False)
            training = replace(training, word_times=aligner / "alignment/word_times")
    system_named(config.system).train(config, training)


def _train_aligner(learner: SystemConfig, training: Training, sources: tuple[Path, ...]) -> Path:
    """Train the model that `learner` names as its `alignments` under `work/`, or reuse it."""
    config_path, work = Path(learner.alignments or ""), training.model / "work/aligner"
    if not (training.train / "wav.scp").is_file():
        raise AsrkitError(
            f"{training.train}: has no wav.scp, and '{config_path.name}' aligns from the audio.",
            "Use augment.speed in place of features.speeds, or a model without alignments, such as gmm.",
        )
    features = at_rate_of(learner.features, training.train)
    config = msgspec.structs.replace(learner, features=features).for_aligner(load_config(config_path))
    if config_path.resolve() in sources:
        raise AsrkitError(f"{config_path}: its alignments come from itself.", "End the chain with a gmm config.")
    make_features(config.features, training.train, work / "train", training.jobs)
    make_features(at_rate_of(config.features, work / "train"), training.dev, work / "dev", training.jobs)
    train(
        config,
        replace(training, train=work / "train", dev=work / "dev", model=work / "model"),
        (*sources, config_path.resolve()),
    )
    return work


def _spare_real_model(training: Training) -> None:
    manifest = training.model / MANIFEST
    if (
        (training.train / SYNTHETIC).is_file()
        and manifest.is_file()
        and read_yaml(manifest).get("synthetic") == "false"
    ):
        raise AsrkitError(
            f"{training.model}: was trained on real speech, and {training.train} is synthetic.",
            "Train in another directory; in a recipe, give --corpus sample or --tag.",
        )


def _warn_of_overlap(training: Training) -> None:
    train, dev = (TableFile(data / "text").rows for data in (training.train, training.dev))
    if shared := sorted(train.keys() & dev.keys()):
        log.warning("Dev will flatter the model: these ids are in the training set too: %s", some(shared))
