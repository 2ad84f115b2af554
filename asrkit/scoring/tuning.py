"""Choosing a language model weight and a word penalty by their errors on dev."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from asrkit.core.config import Section, to_yaml
from asrkit.core.text import write_lines
from asrkit.scoring.scorer import Scorer, Transcripts


class Tuning(Section):
    lm_weight: float
    penalty: float
    errors: int
    result: str

    def __str__(self) -> str:
        return f"{self.result} with LM weight {self.lm_weight:g}, penalty {self.penalty:g}"

    def applied_to(self, decode: Any) -> Any:
        """A decode section with these weights wherever it states none."""
        unset = [name for name in ("lm_weight", "penalty") if getattr(decode, name) is None]
        return msgspec.structs.replace(decode, **{name: getattr(self, name) for name in unset})


class Grid:
    def __init__(self, lm_weights: Sequence[float], penalties: Sequence[float]) -> None:
        self.lm_weights, self.penalties = sorted(lm_weights), sorted(penalties)
        self.points = list(product(self.lm_weights, self.penalties))

    def choose(
        self, references: Transcripts, hypotheses: Mapping[str, Sequence[Sequence[str]]], scorer: Scorer, stem: Path
    ) -> Tuning:
        """`hypotheses` has each utterance's words at each point. Writes `stem`.sweep and `stem`.yaml."""
        candidates = [{key: words[index] for key, words in hypotheses.items()} for index in range(len(self.points))]
        counts = scorer.count_each(references, candidates)
        best = self._steadiest([count.errors for count in counts])
        lines = [count.line(scorer.config.metric) for count in counts]
        rows = (
            f"{line} lm_weight={weight:g} penalty={penalty:g}" for line, (weight, penalty) in zip(lines, self.points)
        )
        write_lines(stem.with_suffix(".sweep"), rows)
        tuning = Tuning(*self.points[best], counts[best].errors, lines[best])
        stem.with_suffix(".yaml").write_text(to_yaml(tuning))
        return tuning

    def _steadiest(self, errors: Sequence[int]) -> int:
        """The point with the fewest errors after smoothing: on a small dev set, a lone dip is luck."""
        import numpy as np

        shape = (len(self.lm_weights), len(self.penalties))
        padded = np.pad(np.reshape(errors, shape), 1, mode="edge")
        rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
        smoothed = rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]
        off_centre = sum(np.abs(axis - size // 2) for axis, size in zip(np.indices(shape), shape))
        return int(np.lexsort((np.ravel(off_centre), smoothed.ravel()))[0])
