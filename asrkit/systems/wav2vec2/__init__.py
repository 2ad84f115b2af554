"""A pretrained encoder of the wav2vec 2.0 family with CTC: fine-tuned, or as it is."""

from pathlib import Path

from msgspec.structs import replace

from asrkit.core.config import to_yaml
from asrkit.core.files import write_files
from asrkit.core.stamps import digest_folder
from asrkit.data.directory import FEATURES
from asrkit.features.config import public_name
from asrkit.systems.base import Model, Training
from asrkit.systems.neural.steps import NeuralSteps
from asrkit.systems.store import StoredModel
from asrkit.systems.wav2vec2.config import Wav2Vec2Config

Config = Wav2Vec2Config


def train(config: Wav2Vec2Config, training: Training) -> None:
    name = config.model.encoder
    steps = NeuralSteps(config, training, (config.model, digest_folder(Path(name))))

    def fit(output: Path) -> None:
        from asrkit.systems.neural.fitting import fit
        from asrkit.systems.wav2vec2.task import FineTuning

        fit(FineTuning, steps, output)

    def take(output: Path) -> None:
        from asrkit.systems.wav2vec2.importing import convert_pretrained

        stored = convert_pretrained(name)
        write_files(output / "model", stored.files)
        (output / FEATURES).write_text(to_yaml(stored.config.features))

    def tune(stored: StoredModel, output: Path) -> None:
        from asrkit.systems.neural.ctc_tuning import tune

        tune(stored, training, output)

    steps.fit(fit if config.model.fine_tune else take)
    steps.tune(tune, config.tune, config.decode.lexicon)
    description = public_name(name) + (", fine-tuned" if config.model.fine_tune else "")
    steps.export(description, model=replace(config.model, encoder=public_name(name)))


def load(stored: StoredModel, lang: Path | None) -> Model:
    from asrkit.systems.wav2vec2.recognition import load_model

    return load_model(stored, lang)
