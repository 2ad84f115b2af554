"""Choosing each rung's LM weight and word penalty on dev."""

import logging
from pathlib import Path

from msgspec.structs import replace

from asrkit.core import config as yaml_config
from asrkit.core.arrays import save_arrays
from asrkit.core.jobs import Jobs
from asrkit.data.directory import DataDir
from asrkit.data.selection import at_most
from asrkit.features.config import FeatureConfig
from asrkit.features.reader import FeatureReader
from asrkit.lang.arpa import read_arpa
from asrkit.lang.lexicon import Lexicon
from asrkit.scoring.tuning import Grid
from asrkit.systems.base import Training
from asrkit.systems.gmm.acoustic import AcousticModel
from asrkit.systems.gmm.config import USUAL_LM_WEIGHT, DecodeConfig, GmmConfig
from asrkit.systems.gmm.recognition import GmmModel
from asrkit.wfst.phones import PhoneCompiler

log = logging.getLogger(__name__)


def tune_ladder(config: GmmConfig, training: Training, ladder: Path, output: Path) -> None:
    """Write each rung's decoding graph, its errors at every pair of weights, and the chosen pair."""
    tune = config.tune
    dev = at_most(DataDir.load(training.dev), tune.utterances or None)
    reader = FeatureReader(dev, yaml_config.load(ladder / "features.yaml", FeatureConfig))
    compiler = PhoneCompiler(Lexicon.load(ladder / "dict"))
    phones = compiler.for_language_model(read_arpa(training.lang / "lm.arpa"))
    grid = Grid(lm_weight=tune.lm_weights, penalty=tune.penalties)
    decode = DecodeConfig(USUAL_LM_WEIGHT, 0.0, tune.beam, max_active=tune.max_active, lattice_beam=tune.lattice_beam)
    config = replace(config, features=reader.config, decode=decode)
    for rung in config.rungs:
        acoustic = AcousticModel.load((ladder / f"{rung}.safetensors").read_bytes())
        model = GmmModel(config, acoustic, compiler, acoustic.decoding_graph(phones))
        save_arrays(output / f"{rung}.safetensors", model.graph._asdict())
        hypotheses = _sweep(model, reader, grid, training.jobs)
        log.info(
            "%s on dev: %s", rung, grid.choose(reader.data.transcripts(), hypotheses, training.scorer, output / rung)
        )


def _sweep(model: GmmModel, reader: FeatureReader, grid: Grid, jobs: Jobs) -> dict[str, list[list[str]]]:
    """Each utterance's words at each point of `grid`, from one decoding."""
    return dict(reader.map(lambda batch, _: model.sweep(model.scored(batch), grid.points), jobs))
