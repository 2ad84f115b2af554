"""Measuring a grid of decode settings on dev, for any family."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from asrkit.features.reader import FeatureReader
from asrkit.scoring.scorer import Counts
from asrkit.scoring.tuning import Grid
from asrkit.systems.base import Speakers, Training

log = logging.getLogger(__name__)
Sweep = Callable[[Speakers], Sequence[Sequence[Sequence[str]]]]  # each utterance's words at each of some points


def dev_errors(sweep: Sweep, dev: FeatureReader, training: Training) -> list[Counts]:
    """At each of the sweep's points."""
    found = dict(dev.map(lambda batch, _: sweep(batch), training.jobs))
    return training.scorer.count_each(dev.data.transcripts(), [dict(zip(found, own)) for own in zip(*found.values())])


def choose(grid: Grid, sweep: Sweep, dev: FeatureReader, training: Training, output: Path) -> None:
    """Where `sweep` really decodes at every point of `grid`."""
    counts = dev_errors(sweep, dev, training)
    log.info("On dev: %s", grid.save(counts, grid.steadiest(counts), training.scorer.config.metric, output / "tuning"))
