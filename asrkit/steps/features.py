"""Stage 2: features."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from asrkit.core import config as yaml_config
from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import Jobs
from asrkit.core.stamps import Step, digest_folder
from asrkit.data import paths
from asrkit.data.directory import FEATURES, DataDir, digest_data
from asrkit.features.config import FeatureConfig, FeatureRecord
from asrkit.systems.store import StoredModel

if TYPE_CHECKING:
    from asrkit.features.reader import FeatureReader

log = logging.getLogger(__name__)


def make_features(config: FeatureConfig, data: Path, output: Path, jobs: Jobs, training: bool = False) -> None:
    """Only a `training` set is perturbed in speed, and may lose a few unreadable utterances."""
    if output.resolve() == data.resolve():
        raise AsrkitError(f"{output}: is the input too.", "Features go to a directory of their own.")
    config = config if training else config.unperturbed()
    # Paths in feats.scp start from the recipe, or from the root outside one, and must stay true for Kaldi.
    place = paths.portable({"": os.path.abspath(output)}, output)
    encoder = [digest_folder(Path(config.encoder.name))] if config.encoder else []
    step = Step(output, "feature", config, training, digest_data(data), place, *encoder)
    if step.is_current():
        log.info("%s is up to date", output)
        return
    from asrkit.features.dump import dump_features

    source = DataDir.load(data)
    with step.writing() as staging:
        dump_features(config, source, staging, output, jobs, may_skip=training)
    log.info("%s: %s features of %d utterances", output, config.type, len(source.speakers))


def at_rate_of(config: FeatureConfig, features: Path) -> FeatureConfig:
    """With the sample rate of the directory `features`, unless `config` states one."""
    if config.sample_rate:
        return config
    if not (features / FEATURES).is_file():
        raise AsrkitError(f"{features}: has no {FEATURES} to take the sample rate from.", "State features.sample_rate.")
    return config.at_rate(yaml_config.load(features / FEATURES, FeatureRecord).features.sample_rate or 0)


def has_features(data: Path) -> bool:
    """Features of unknown make are used only where there is no audio to compute our own from."""
    return (data / "feats.scp").is_file() and ((data / FEATURES).is_file() or not (data / "wav.scp").is_file())


@contextmanager
def reading_features(stored: StoredModel, data: Path, scratch: Path, jobs: Jobs) -> Iterator["FeatureReader"]:
    """The features of `data`, computed under `scratch` for the length of the block if it has none."""
    from asrkit.features.dump import dump_features
    from asrkit.features.reader import FeatureReader

    source, config = DataDir.load(data), stored.config.features
    if has_features(data):
        yield FeatureReader(source, config)
        return
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        frontend = stored.with_config(features=config.unperturbed()).frontend()
        dump_features(frontend, source, Path(name), Path(name), jobs, may_skip=False)
        yield FeatureReader(DataDir.load(Path(name)), config)
