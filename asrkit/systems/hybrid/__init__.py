"""A network that scores the states of an HMM-GMM system: trained on its alignments, and decoded through its graph."""

from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import Step, digest_files
from asrkit.data.directory import digest_data
from asrkit.systems.base import Model, Training
from asrkit.systems.hybrid.config import GMM, HybridConfig
from asrkit.systems.neural.steps import NeuralSteps
from asrkit.systems.store import StoredModel

Config = HybridConfig
SETS = ("train", "dev")


def train(config: HybridConfig, training: Training) -> None:
    aligner = StoredModel.open(training.aligner / "model") if training.aligner else None
    if not (training.aligner and aligner and aligner.config.system in ("gmm", "hybrid")):
        raise AsrkitError(
            "A hybrid needs the alignments of a gmm or hybrid.", "Add a line such as 'alignments: gmm.yaml'."
        )
    gmm = aligner.part(GMM) if aligner.config.system == "hybrid" else aligner
    if config.averages:
        config.require_filterbank_of(gmm.config.features)

    sources = [training.aligner / name for name in SETS]
    states = Step(training.model / "work/states", "alignment", aligner.digest(), [digest_data(own) for own in sources])
    files = [states.directory / f"{name}.safetensors" for name in SETS]
    if not states.is_current():
        from asrkit.systems.hybrid.states import write_states

        with states.writing() as staging:
            write_states(aligner, {staging / file.name: data for file, data in zip(files, sources)}, training.jobs)

    def fit(output: Path) -> None:
        from asrkit.systems.hybrid.task import StatesTask
        from asrkit.systems.neural.fitting import fit

        fit(lambda config, train, _: StatesTask(config, train, gmm, *files), steps, output)

    def tune(stored: StoredModel, output: Path) -> None:
        from asrkit.systems.hybrid.tuning import tune

        tune(stored, gmm, training, output)

    steps = NeuralSteps(config, training, (config.model, digest_files(files)))
    steps.fit(fit)
    steps.tune(tune, config.tune, gmm.digest())
    steps.export(f"hybrid HMM, on {config.features.type} features")


def load(stored: StoredModel, lang: Path | None) -> Model:
    from asrkit.systems.hybrid.recognition import HybridModel

    return HybridModel(stored, stored.part(GMM), lang)
