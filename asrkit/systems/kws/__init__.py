"""A keyword network: one word or nothing for each clip."""

from pathlib import Path

from msgspec import field

from asrkit.nn.config import TdnnConfig
from asrkit.systems.base import Model, Training
from asrkit.systems.neural.config import NeuralConfig
from asrkit.systems.neural.steps import NeuralSteps
from asrkit.systems.store import StoredModel


class Config(NeuralConfig, kw_only=True):
    model: TdnnConfig = field(default_factory=TdnnConfig)

    def __post_init__(self) -> None:
        if self.tokens.type != "word" or self.augment.splice_probability:
            raise ValueError("a keyword network needs tokens.type: word, and no splicing")


def train(config: Config, training: Training) -> None:
    steps = NeuralSteps(config, training, config.model)

    def fit(output: Path) -> None:
        from asrkit.systems.kws.task import KeywordTask
        from asrkit.systems.neural.fitting import fit

        fit(KeywordTask, steps, output)

    steps.fit(fit)
    steps.export("keyword network")


def load(stored: StoredModel, lang: Path | None) -> Model:
    from asrkit.systems.kws.recognition import KeywordModel

    return KeywordModel(stored, lang)
