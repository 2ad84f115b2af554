"""Choosing the search's weights, or Mask-CTC's threshold, on dev."""

from functools import partial
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from asrkit.core.jobs import Lazy
from asrkit.data.directory import DataDir
from asrkit.data.selection import at_most
from asrkit.features.reader import FeatureReader
from asrkit.scoring.tuning import Grid
from asrkit.systems.attention.config import AttentionConfig, DecodeConfig
from asrkit.systems.attention.recognition import AttentionModel
from asrkit.systems.base import Training
from asrkit.systems.neural.language import Language
from asrkit.systems.store import StoredModel
from asrkit.systems.tuning import choose


def tune(stored: StoredModel, training: Training, output: Path) -> None:
    config = cast(AttentionConfig, stored.config)
    dev = at_most(DataDir.load(training.dev), config.tune.utterances)
    kept = {key: getattr(config.decode, key) for key in ("search", "lexicon", "maskctc_n_iterations")}
    decode = DecodeConfig(beam=config.tune.beam, device=config.train.device, **kept)
    Language.from_lang(training.lang).save(output / "model")
    model = Lazy(
        partial(AttentionModel, stored.with_config(decode=decode), None if config.neural_lm else training.lang)
    )
    grid = _grid(config)
    configs = [replace(config, decode=replace(decode, **point)) for point in grid.points]
    choose(grid, lambda batch: model().sweep(batch, configs), FeatureReader(dev, config.features), training, output)


def _grid(config: AttentionConfig) -> Grid:
    tune, model = config.tune, config.model
    if config.search == "maskctc":
        return Grid(maskctc_threshold_probability=tune.thresholds)
    has_both = 0 < model.ctc_weight < 1 and config.search in ("joint", "rescore")
    weights = {"ctc_weight": tune.ctc_weights} if has_both else {}
    return Grid(lm_weight=tune.lm_weights, penalty=tune.penalties, **weights)
