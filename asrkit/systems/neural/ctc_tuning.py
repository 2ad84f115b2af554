"""Choosing the LM weight (alpha) and word bonus (beta) on dev."""

from functools import partial
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from asrkit.core.jobs import Lazy
from asrkit.data.directory import DataDir
from asrkit.features.reader import FeatureReader
from asrkit.scoring.tuning import Grid
from asrkit.systems.base import Speakers, Training
from asrkit.systems.neural.config import CtcDecodeConfig
from asrkit.systems.neural.ctc_model import CtcModel
from asrkit.systems.store import StoredModel
from asrkit.systems.tuning import choose


def tune(stored: StoredModel, training: Training, output: Path) -> None:
    config: Any = stored.config
    reader = FeatureReader(DataDir.load(training.dev), config.features)
    decode = CtcDecodeConfig(beam=config.tune.beam, lexicon=config.decode.lexicon, device=config.train.device)
    model = cast(Lazy[CtcModel], Lazy(partial(stored.with_config(decode=decode).load, training.lang)))
    model().ctc.language.save(output / "model")
    grid = Grid(lm_weight=config.tune.lm_weights, penalty=config.tune.penalties)
    settings = [replace(decode, **point) for point in grid.points]

    def sweep(batch: Speakers) -> list[list[list[str]]]:
        search, words = model().ctc.search, model().ctc.tokenizer.decode
        matrices = model().audible_posteriors(batch)
        return [[words(search(matrix, setting, 1)[0][0]) for setting in settings] for matrix in matrices]

    choose(grid, sweep, reader, training, output)
