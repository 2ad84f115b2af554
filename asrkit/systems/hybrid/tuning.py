"""Choosing the GMM's share, the LM weight and the word penalty on dev."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import cast

from asrkit.core.jobs import Lazy
from asrkit.data.directory import DataDir
from asrkit.features.reader import FeatureReader
from asrkit.scoring.scorer import Counts
from asrkit.scoring.tuning import Grid, Point
from asrkit.systems.base import Speakers, Training
from asrkit.systems.gmm.lattice_tuning import LatticeTuning, Weights
from asrkit.systems.hybrid.config import GMM, DecodeConfig, HybridConfig
from asrkit.systems.hybrid.recognition import HybridModel
from asrkit.systems.store import StoredModel
from asrkit.systems.tuning import dev_errors

log = logging.getLogger(__name__)


def tune(stored: StoredModel, gmm: StoredModel, training: Training, output: Path) -> None:
    config = cast(HybridConfig, stored.config)
    tune, reader = config.tune, FeatureReader(DataDir.load(training.dev), config.features)
    decode = DecodeConfig(device=config.train.device, **tune.beams())
    model = Lazy(partial(HybridModel, stored.with_config(decode=decode), gmm, None))
    gmm.save(output / "model" / GMM)
    grid = Grid(gmm_weight=tune.gmm_weights, lm_weight=tune.lm_weights, penalty=tune.penalties)

    def measure(weights: Weights, points: Sequence[Point]) -> list[Counts]:
        groups = {share: list(own) for share, own in groupby(points, itemgetter("gmm_weight"))}

        def sweep(batch: Speakers) -> list[list[list[str]]]:
            return [
                [
                    words
                    for scored, own in zip(by_share, groups.values())
                    for words in model().sweep(scored, weights, own)
                ]
                for by_share in model().mixed(batch, None, list(groups))
            ]

        return dev_errors(sweep, reader, training)

    tuning = LatticeTuning(grid, Weights(HybridModel.usual_lm_weight), measure)
    tuning.check()
    log.info("On dev: %s", grid.save(tuning.counts, tuning.best, training.scorer.config.metric, output / "tuning"))
