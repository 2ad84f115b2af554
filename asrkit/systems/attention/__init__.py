"""An encoder with CTC and a decoder: hybrid CTC/attention, and Mask-CTC."""

from pathlib import Path

from msgspec.structs import replace

from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import digest_files
from asrkit.lang.config import LM_TEXT
from asrkit.lang.tokens import TOKEN_FILES
from asrkit.systems.attention.config import AttentionConfig, NeuralLmConfig
from asrkit.systems.base import Model, Training
from asrkit.systems.neural.steps import NeuralSteps, checkpointed
from asrkit.systems.store import StoredModel

Config = AttentionConfig


def train(config: AttentionConfig, training: Training) -> None:
    steps, lm = NeuralSteps(config, training, config.model), config.neural_lm
    if lm and (config.search not in ("joint", "rescore") or lm.train.init):
        raise AsrkitError(
            "neural_lm: only the joint and rescore searches use one, and it cannot start from train.init."
        )

    def fit(output: Path) -> None:
        from asrkit.systems.attention.task import JointTask
        from asrkit.systems.neural.fitting import fit

        fit(JointTask, steps, output)

    def tune(stored: StoredModel, output: Path) -> None:
        from asrkit.systems.attention.tuning import tune

        tune(stored, training, output)

    steps.fit(fit)
    if lm:
        _train_lm(lm, steps)
    steps.tune(tune, config.tune, config.search, config.decode.lexicon, config.decode.maskctc_n_iterations)
    steps.export(describe(config), neural_lm=lm and replace(lm, train=lm.train.without_housekeeping()))


def describe(config: AttentionConfig) -> str:
    model = config.model
    parts = [f"{model.encoder.type} encoder", "CTC", f"{model.decoder.type} decoder"]
    return ", ".join(
        part for part, present in zip(parts, (True, model.ctc_weight > 0, model.ctc_weight < 1)) if present
    )


def load(stored: StoredModel, lang: Path | None) -> Model:
    from asrkit.systems.attention.recognition import AttentionModel

    return AttentionModel(stored, lang)


def _train_lm(config: NeuralLmConfig, steps: NeuralSteps) -> None:
    training, kind = steps.training, steps.config.tokens.type
    files = [training.train / "text", training.dev / "text", *(training.lang / n for n in (*TOKEN_FILES, LM_TEXT))]
    step, checkpoints = checkpointed(training.model / "work/lm", config.train, [digest_files(files)], (config.model,))

    def fit(output: Path) -> None:
        from asrkit.systems.attention.lm import fit_lm

        fit_lm(config, kind, training, checkpoints, output)

    steps.add(step, fit)
