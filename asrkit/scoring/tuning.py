"""Choosing decode settings, such as the language model's weight, by their errors on dev."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from asrkit.core.config import Section, to_yaml
from asrkit.core.text import write_lines
from asrkit.scoring.scorer import Counts

Point = dict[str, float]  # decode settings
_NAMES = {
    "lm_weight": "LM weight",
    "penalty": "penalty",
    "ctc_weight": "CTC weight",
    "gmm_weight": "GMM weight",
    "maskctc_threshold_probability": "threshold",
}


class Tuning(Section, kw_only=True):
    lm_weight: float | UnsetType = UNSET
    penalty: float | UnsetType = UNSET
    ctc_weight: float | UnsetType = UNSET
    gmm_weight: float | UnsetType = UNSET
    maskctc_threshold_probability: float | UnsetType = UNSET
    errors: int
    result: str

    def __str__(self) -> str:
        return f"{self.result} with " + ", ".join(f"{_NAMES[key]} {value:g}" for key, value in self._chosen().items())

    def applied_to(self, decode: Any) -> Any:
        """A decode section with these settings wherever it states none."""
        unset = {key: value for key, value in self._chosen().items() if getattr(decode, key) is None}
        return msgspec.structs.replace(decode, **unset)

    def _chosen(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in _NAMES if getattr(self, key) is not UNSET}


class Grid:
    def __init__(self, **axes: Sequence[float]) -> None:
        """Each keyword is a decode setting, with the values to try."""
        ordered = [sorted(set(values)) for values in axes.values()]
        self._shape = tuple(map(len, ordered))
        self.points = [dict(zip(axes, values)) for values in product(*ordered)]

    def save(self, counts: Sequence[Counts], best: int, metric: str, stem: Path) -> Tuning:
        """Write each point's errors to `stem`.sweep, and the point `best` to `stem`.yaml."""
        lines = [count.line(metric) for count in counts]
        settings = (" ".join(f"{key}={value:g}" for key, value in point.items()) for point in self.points)
        write_lines(stem.with_suffix(".sweep"), map("{} {}".format, lines, settings))
        tuning = Tuning(**self.points[best], errors=counts[best].errors, result=lines[best])
        stem.with_suffix(".yaml").write_text(to_yaml(tuning))
        return tuning

    def steadiest(self, counts: Sequence[Counts]) -> int:
        """The point with the fewest errors after smoothing: on a small dev set, a lone dip is luck."""
        import numpy as np

        smoothed = np.reshape([count.errors for count in counts], self._shape)
        for axis, size in enumerate(self._shape):
            before, after = (smoothed.take(np.arange(size) + step, axis, mode="clip") for step in (-1, 1))
            smoothed = before + 2 * smoothed + after
        off_centre = sum(np.abs(axis - size // 2) for axis, size in zip(np.indices(self._shape), self._shape))
        return int(np.lexsort((np.ravel(off_centre), smoothed.ravel()))[0])
