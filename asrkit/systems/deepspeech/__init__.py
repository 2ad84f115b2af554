"""DeepSpeech 2: convolutions, recurrent layers and CTC.

Training is three stamped steps: weights, tuning and export. Checkpoints lie apart, in a folder named for all
that they depend on but the number of epochs, so more epochs go on from them and other settings do not.
"""

import logging
import shutil
from pathlib import Path

from msgspec.structs import replace

from asrkit.core import config as yaml_config
from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import Step, digest, digest_files, digest_metadata
from asrkit.data.directory import SYNTHETIC, digest_data
from asrkit.features.config import FeatureConfig
from asrkit.lang.tokens import TOKEN_FILES
from asrkit.scoring.tuning import Tuning
from asrkit.systems.base import Model, Training
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.store import StoredModel, write_manifest

log = logging.getLogger(__name__)
Config = DeepSpeechConfig
_REPORTS = "reports"  # in the weights' folder: what a person looks at, and recognition does not need


def train(config: DeepSpeechConfig, training: Training) -> None:
    work, lang = training.model / "work", training.lang
    if config.augment.splice_probability and not training.word_times:
        raise AsrkitError("augment.splice_probability needs word times.", "Add a line such as 'alignments: gmm.yaml'.")
    initial = StoredModel.open(Path(config.train.init)) if config.train.init else None
    loop, augment = config.train.without_housekeeping(), replace(config.augment, noise_dir=None)
    run = digest(
        [digest_data(data) for data in (training.train, training.dev)],
        digest_files(lang / name for name in TOKEN_FILES),
        digest_metadata(config.augment.noise_files()),
        digest_files([training.word_times] if training.word_times else []),
        initial and initial.manifest.files,
        training.scorer.digest(),
        (config.features, config.tokens.type, config.model, augment, replace(loop, epochs=1, patience=None)),
    )
    weights = Step(work / "weights", "weights", run, loop)
    if not weights.is_current():
        from asrkit.systems.deepspeech.fitting import fit

        with weights.writing() as staging:
            fit(config, training, initial, work / f"checkpoints_{run[:8]}", staging, staging / _REPORTS)

    language = digest_files([lang / "lm.arpa", lang / "words.txt"])
    tuning = Step(work / "tuning", "tuning", weights.key, language, config.tune, config.decode.lexicon)
    if not tuning.is_current():
        from asrkit.systems.deepspeech.tuning import tune

        with tuning.writing() as staging:
            tune(config, training, weights.directory, staging)

    export = Step(training.model, "model", tuning.key, config.decode, config.tokens, config.lm)
    if export.is_current():
        log.info("%s is up to date", training.model)
        return
    with export.writing() as staging:
        for source in (weights.directory, tuning.directory):
            shutil.copytree(source / "model", staging, dirs_exist_ok=True)
        resolved = replace(
            config,
            features=yaml_config.load(weights.directory / "features.yaml", FeatureConfig),
            alignments=None,
            augment=augment,
            train=loop,
            decode=yaml_config.load(tuning.directory / "tuning.yaml", Tuning).applied_to(config.decode),
        )
        synthetic = (training.train / SYNTHETIC).is_file() or bool(initial and initial.manifest.synthetic)
        write_manifest(staging, resolved, "DeepSpeech 2", synthetic)
        shutil.copytree(weights.directory / _REPORTS, staging, dirs_exist_ok=True)


def load(stored: StoredModel, lang: Path | None) -> Model:
    from asrkit.systems.deepspeech.recognition import DeepSpeechModel

    return DeepSpeechModel.load(stored, lang)
