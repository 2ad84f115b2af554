"""The stamped steps of training a network: weights, tuning and export.

Checkpoints lie apart, in a folder named for all that they depend on but the number of epochs, so more epochs go on
from them and other settings do not. A step's `model/` folder holds its part of the finished model.
"""

import logging
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from asrkit.core import config as yaml_config
from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import Step, digest, digest_files, digest_metadata
from asrkit.data.directory import FEATURES, SYNTHETIC, digest_data
from asrkit.features.config import FeatureConfig
from asrkit.lang.tokens import TOKEN_FILES
from asrkit.scoring.tuning import Tuning
from asrkit.systems.base import Training
from asrkit.systems.neural.config import NeuralConfig
from asrkit.systems.opening import open_model
from asrkit.systems.store import StoredModel, write_manifest
from asrkit.training.config import LoopConfig

log = logging.getLogger(__name__)
REPORTS = "reports"  # in a step's folder: what a person looks at, and recognition does not need


def checkpointed(directory: Path, loop: LoopConfig, inputs: list[Any], settings: tuple[Any, ...]) -> tuple[Step, Path]:
    """The step of running `loop`, and the folder of its checkpoints."""
    loop = loop.without_housekeeping()
    run = digest(*inputs, (*settings, replace(loop, epochs=1, patience=None)))
    return Step(directory, "weights", run, loop), directory.parent / f"checkpoints_{run[:8]}"


class NeuralSteps:
    def __init__(self, config: NeuralConfig, training: Training, network: Any) -> None:
        """`network` is the section that describes it."""
        if config.augment.splice_probability and not training.word_times:
            raise AsrkitError(
                "augment.splice_probability needs word times.", "Add a line such as 'alignments: gmm.yaml'."
            )
        self.config, self.training = config, training
        self.initial = open_model(Path(config.train.init)) if config.train.init else None
        self._augment = replace(config.augment, noise_dir=None)
        inputs = [
            [digest_data(data) for data in (training.train, training.dev)],
            digest_files(training.lang / name for name in TOKEN_FILES),
            digest_metadata(config.augment.noise_files()),
            digest_files([training.word_times] if training.word_times else []),
            self.initial and self.initial.manifest.files,
            training.scorer.digest(),
        ]
        settings = (config.features, config.tokens.type, network, self._augment)
        self._weights, self.checkpoints = checkpointed(training.model / "work/weights", config.train, inputs, settings)
        self._parts = [self._weights]

    def fit(self, work: Callable[[Path], None]) -> None:
        """`work` writes model/, reports/ and the features' resolved config to the folder that it is given."""

        def fit(output: Path) -> None:
            work(output)
            if self.config.features.encoder:
                from asrkit.features.frontend import save_encoder

                save_encoder(self.config.features, yaml_config.load(output / FEATURES, FeatureConfig), output / "model")

        _run(self._weights, fit)

    def add(self, step: Step, work: Callable[[Path], None]) -> None:
        """One more part of the model, which tuning depends on."""
        _run(step, work)
        self._parts.append(step)

    def tune(self, work: Callable[[StoredModel, Path], None], *settings: Any) -> None:
        """`work` is given the model so far, and writes tuning.yaml."""
        lang, keys = self.training.lang, [part.key for part in self._parts]
        language = digest_files([lang / "lm.arpa", lang / "words.txt"])
        step = Step(self.training.model / "work/tuning", "tuning", *keys, language, *settings)

        def tune(output: Path) -> None:
            files = {path.name: path for part in self._parts for path in (part.directory / "model").iterdir()}
            config = replace(self.config, features=self._features())
            work(StoredModel.held(self.training.model, config, {n: p.read_bytes() for n, p in files.items()}), output)

        self.add(step, tune)

    def export(self, description: str, **changes: Any) -> None:
        """`changes` replace sections of the config that is stored."""
        config, training, tuning = self.config, self.training, self._parts[-1].directory / "tuning.yaml"
        export = Step(training.model, "model", self._parts[-1].key, config.decode, config.tokens, config.lm)
        if export.is_current():
            log.info("%s is up to date", training.model)
            return
        with export.writing() as staging:
            self._gather("model", staging)
            resolved = replace(
                config,
                features=self._features(),
                alignments=None,
                augment=self._augment,
                train=config.train.without_housekeeping(),
                decode=yaml_config.load(tuning, Tuning).applied_to(config.decode) if tuning.exists() else config.decode,
                **changes,
            )
            synthetic = (training.train / SYNTHETIC).is_file() or bool(self.initial and self.initial.manifest.synthetic)
            write_manifest(staging, resolved, description, synthetic)
            self._gather(REPORTS, staging)

    def _gather(self, name: str, target: Path) -> None:
        for part in self._parts:
            if (part.directory / name).is_dir():
                shutil.copytree(part.directory / name, target, dirs_exist_ok=True)

    def _features(self) -> FeatureConfig:
        return yaml_config.load(self._weights.directory / FEATURES, FeatureConfig)


def _run(step: Step, work: Callable[[Path], None]) -> None:
    if step.is_current():
        return
    from asrkit.training.ranks import Ranks

    # Another rank gets this far only while the first is in this very step, and has the lock.
    with step.writing() if Ranks.present().leads else tempfile.TemporaryDirectory() as staging:
        work(Path(staging))
