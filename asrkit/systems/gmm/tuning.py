"""Choosing each rung's LM weight and word penalty on dev."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from asrkit.core import config as yaml_config
from asrkit.core.arrays import load_arrays, save_arrays
from asrkit.data.directory import DataDir
from asrkit.data.selection import at_most
from asrkit.features.config import FeatureConfig
from asrkit.features.reader import FeatureReader
from asrkit.lang.arpa import read_arpa
from asrkit.lang.lexicon import Lexicon
from asrkit.scoring.scorer import Counts
from asrkit.scoring.tuning import Grid, Point
from asrkit.systems.base import Training
from asrkit.systems.gmm.acoustic import AcousticModel
from asrkit.systems.gmm.config import USUAL_LM_WEIGHT, DecodeConfig, GmmConfig, Rung
from asrkit.systems.gmm.lattice_tuning import LatticeTuning, Weights
from asrkit.systems.gmm.recognition import GmmModel
from asrkit.systems.tuning import dev_errors
from asrkit.wfst.graph import Graph
from asrkit.wfst.phones import PhoneCompiler

log = logging.getLogger(__name__)


def tune_ladder(config: GmmConfig, training: Training, ladder: Path, output: Path) -> None:
    """Write each rung's decoding graph, its errors at every pair of weights, and the chosen pair."""
    tune = config.tune
    dev = at_most(DataDir.load(training.dev), tune.utterances or None)
    reader = FeatureReader(dev, yaml_config.load(ladder / "features.yaml", FeatureConfig))
    compiler = PhoneCompiler(Lexicon.load(ladder / "dict"))
    phones = compiler.for_language_model(read_arpa(training.lang / "lm.arpa"))
    grid, decode = Grid(lm_weight=tune.lm_weights, penalty=tune.penalties), DecodeConfig(**tune.beams())
    config = replace(config, features=reader.config, decode=decode)

    def measure(rung: Rung, weights: Weights, points: Sequence[Point]) -> list[Counts]:
        acoustic = AcousticModel.load((ladder / f"{rung}.safetensors").read_bytes())
        if not (graph := output / f"{rung}.safetensors").exists():
            save_arrays(graph, acoustic.decoding_graph(phones)._asdict())
        model = GmmModel(config, acoustic, compiler, Graph(**load_arrays(graph.read_bytes())))
        return dev_errors(
            lambda batch: [model.sweep(own, weights, points) for own in model.scored(batch)], reader, training
        )

    tunings = {rung: LatticeTuning(grid, Weights(USUAL_LM_WEIGHT), partial(measure, rung)) for rung in config.rungs}
    while not (chosen := tunings[config.best_rung({rung: own.errors for rung, own in tunings.items()})]).is_checked:
        chosen.check()
    for rung, own in tunings.items():
        log.info("%s on dev: %s", rung, grid.save(own.counts, own.best, training.scorer.config.metric, output / rung))
