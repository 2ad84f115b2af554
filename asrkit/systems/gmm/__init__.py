"""HMM-GMM: Kaldi's ladder from monophones to speaker-adapted triphones.

Training is three stamped steps, so a new language model redoes only the tuning, and a new beam only the export.
"""

import logging
import shutil
from pathlib import Path

import msgspec

from asrkit.core import config as yaml_config
from asrkit.core.stamps import Step, digest_files
from asrkit.data.directory import SYNTHETIC, digest_data
from asrkit.features.config import FeatureConfig
from asrkit.lang.lexicon import DICT_FILES
from asrkit.scoring.tuning import Tuning
from asrkit.systems.base import Model, Training
from asrkit.systems.gmm.config import RUNGS, GmmConfig, Rung
from asrkit.systems.store import StoredModel, write_manifest

log = logging.getLogger(__name__)
Config = GmmConfig


def train(config: GmmConfig, training: Training) -> None:
    work, lang = training.model / "work", training.lang
    lexicon = digest_files(lang / name for name in DICT_FILES)
    inputs = (digest_data(training.train), lexicon, config.features, config.model, config.train)
    ladder = Step(work / "ladder", "ladder", *inputs)
    if not ladder.is_current():
        from asrkit.systems.gmm.ladder import train_ladder

        with ladder.writing() as staging:
            train_ladder(config, training, staging)

    inputs_too = (digest_data(training.dev), digest_files([lang / "lm.arpa"]), training.scorer.digest())
    tuning = Step(work / "tuning", "tuning", ladder.key, *inputs_too, config.tune, version=2)
    if not tuning.is_current():
        from asrkit.systems.gmm.tuning import tune_ladder

        with tuning.writing() as staging:
            tune_ladder(config, training, ladder.directory, staging)

    export = Step(training.model, "model", tuning.key, config)
    if export.is_current():
        log.info("%s is up to date", training.model)
        return
    with export.writing() as staging:
        tunings = {r: yaml_config.load(tuning.directory / f"{r}.yaml", Tuning) for r in config.rungs}
        best = config.best_rung({rung: own.errors for rung, own in tunings.items()})
        for rung, directory in ((best, staging), *((rung, staging / rung) for rung in config.rungs)):
            _export(config, training, rung, tunings[rung], directory)
    log.info("%s is %s, %s", training.model, best, RUNGS[best])


def _export(config: GmmConfig, training: Training, rung: Rung, tuning: Tuning, directory: Path) -> None:
    ladder, tuned = training.model / "work/ladder", training.model / "work/tuning"
    shutil.copytree(ladder / "dict", directory / "dict")
    shutil.copyfile(ladder / f"{rung}.safetensors", directory / "acoustic.safetensors")
    shutil.copyfile(tuned / f"{rung}.safetensors", directory / "graph.safetensors")
    features = yaml_config.load(ladder / "features.yaml", FeatureConfig)
    resolved = msgspec.structs.replace(config, features=features, decode=tuning.applied_to(config.decode))
    write_manifest(directory, resolved, f"{rung}, {RUNGS[rung]}", (training.train / SYNTHETIC).is_file())


def load(stored: StoredModel, lang: Path | None) -> Model:
    from asrkit.systems.gmm.recognition import GmmModel

    return GmmModel.load(stored, lang)
