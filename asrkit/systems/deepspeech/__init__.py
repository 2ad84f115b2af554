"""DeepSpeech 2: convolutions, recurrent layers and CTC."""

from pathlib import Path

from asrkit.systems.base import Model, Training
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.neural.steps import NeuralSteps
from asrkit.systems.store import StoredModel

Config = DeepSpeechConfig


def train(config: DeepSpeechConfig, training: Training) -> None:
    steps = NeuralSteps(config, training, config.model)

    def fit(output: Path) -> None:
        from asrkit.systems.deepspeech.task import make_task
        from asrkit.systems.neural.fitting import fit

        fit(make_task, steps, output)

    def tune(stored: StoredModel, output: Path) -> None:
        from asrkit.systems.neural.ctc_tuning import tune

        tune(stored, training, output)

    steps.fit(fit)
    steps.tune(tune, config.tune, config.decode.lexicon)
    steps.export("DeepSpeech 2")


def load(stored: StoredModel, lang: Path | None) -> Model:
    from asrkit.systems.deepspeech.recognition import load_model

    return load_model(stored, lang)
