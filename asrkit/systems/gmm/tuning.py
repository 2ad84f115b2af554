"""Choosing each rung's LM weight and word penalty on dev."""

import logging
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from asrkit.core import config as yaml_config
from asrkit.core.jobs import Jobs
from asrkit.core.text import write_lines
from asrkit.data.directory import DataDir
from asrkit.features.config import FeatureConfig
from asrkit.features.reader import Chunk, FeatureReader
from asrkit.lang.lexicon import Lexicon
from asrkit.lang.ngram import read_arpa
from asrkit.systems.base import Training
from asrkit.systems.gmm.acoustic import AcousticModel, save_arrays
from asrkit.systems.gmm.config import DecodeConfig, GmmConfig, Tuning
from asrkit.systems.gmm.recognition import GmmModel
from asrkit.wfst import lattice
from asrkit.wfst.phones import PhoneCompiler

log = logging.getLogger(__name__)


def tune_ladder(config: GmmConfig, training: Training, ladder: Path, output: Path) -> None:
    """Write each rung's decoding graph, its errors at every pair of weights, and the chosen pair."""
    tune, metric = config.tune, training.scorer.config.metric
    reader = FeatureReader(DataDir.load(training.dev), yaml_config.load(ladder / "features.yaml", FeatureConfig))
    references = reader.data.transcripts()
    compiler = PhoneCompiler(Lexicon.load(ladder / "dict"))
    phones = compiler.for_language_model(read_arpa(training.lang / "lm.arpa"))
    lm_weights, penalties = sorted(tune.lm_weights), sorted(tune.penalties)
    grid = list(product(lm_weights, penalties))
    middle = lm_weights[len(lm_weights) // 2]
    decode = DecodeConfig(middle, 0.0, tune.beam, max_active=tune.max_active, lattice_beam=tune.lattice_beam)
    config = replace(config, features=reader.config, decode=decode)
    for rung in config.rungs:
        acoustic = AcousticModel.load((ladder / f"{rung}.safetensors").read_bytes())
        model = GmmModel(config, acoustic, compiler, acoustic.decoding_graph(phones))
        counts = training.scorer.count_each(references, sweep(model, reader, grid, training.jobs))
        best = steadiest(np.reshape([count.errors for count in counts], (len(lm_weights), len(penalties))))
        tuning = Tuning(*grid[best], counts[best].errors, counts[best].line(metric))
        log.info("%s on dev: %s with LM weight %g, penalty %g", rung, tuning.result, *grid[best])
        save_arrays(output / f"{rung}.safetensors", model.graph._asdict())
        (output / f"{rung}.yaml").write_text(yaml_config.to_yaml(tuning))
        rows = (f"{count.line(metric)} lm_weight={w:g} penalty={p:g}" for count, (w, p) in zip(counts, grid))
        write_lines(output / f"{rung}.sweep", rows)


def sweep(
    model: GmmModel, reader: FeatureReader, grid: list[tuple[float, float]], jobs: Jobs
) -> list[dict[str, list[str]]]:
    """The hypotheses for each pair of LM weight and penalty in `grid`, from one decoding."""
    lm_weights, penalties = np.array(grid).T
    factors, penalties = model.config.decode.lm_weight / lm_weights, penalties - model.config.decode.penalty

    def sweep_chunk(chunk: Chunk) -> dict[str, list[lattice.Words]]:
        lattices = model.lattices([reader.read(speaker) for speaker in chunk])
        utterances = (utterance for speaker in chunk for utterance in speaker)
        return {u: lattice.rescore(links, factors, penalties) for u, links in zip(utterances, lattices)}

    found = {u: paths for part in jobs.map(sweep_chunk, reader.chunks()) for u, paths in part.items()}
    return [{u: model.words(paths[index]) for u, paths in found.items()} for index in range(len(grid))]


def steadiest(errors: np.ndarray) -> int:
    """The flat index of the least of a grid of `errors` after smoothing: on a small dev set, a lone dip is luck."""
    padded = np.pad(errors, 1, mode="edge")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    smoothed = rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]
    off_centre = sum(np.abs(axis - size // 2) for axis, size in zip(np.indices(errors.shape), errors.shape))
    return int(np.lexsort((np.ravel(off_centre), smoothed.ravel()))[0])
