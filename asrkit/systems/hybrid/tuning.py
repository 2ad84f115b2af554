"""Choosing the GMM's share, the LM weight and the word penalty on dev."""

import logging
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast

from asrkit.core.jobs import Lazy
from asrkit.data.directory import DataDir
from asrkit.features.reader import FeatureReader, Speakers
from asrkit.scoring.tuning import Grid
from asrkit.systems.base import Training
from asrkit.systems.hybrid.config import GMM, DecodeConfig, HybridConfig
from asrkit.systems.hybrid.recognition import HybridModel
from asrkit.systems.store import StoredModel

log = logging.getLogger(__name__)


def tune(stored: StoredModel, gmm: StoredModel, training: Training, output: Path) -> None:
    config = cast(HybridConfig, stored.config)
    tune, reader = config.tune, FeatureReader(DataDir.load(training.dev), config.features)
    decode = DecodeConfig(
        beam=tune.beam, max_active=tune.max_active, lattice_beam=tune.lattice_beam, device=config.train.device
    )
    model = Lazy(partial(HybridModel, stored.with_config(decode=decode), gmm, None))
    gmm.save(output / "model" / GMM)
    grid = Grid(gmm_weight=tune.gmm_weights, lm_weight=tune.lm_weights, penalty=tune.penalties)
    rescored = Grid(lm_weight=tune.lm_weights, penalty=tune.penalties).points

    def sweep(batch: Speakers, _: list[str]) -> list[list[list[str]]]:
        utterances = model().mixed(batch, None, sorted(tune.gmm_weights))
        return [list(chain(*model().sweep(by_weight, rescored))) for by_weight in utterances]

    hypotheses = dict(reader.map(sweep, training.jobs))
    log.info("On dev: %s", grid.choose(reader.data.transcripts(), hypotheses, training.scorer, output / "tuning"))
