"""How far error rates can be trusted, from resampling utterances (Bisani and Ney, 2004)."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from asrkit.scoring.scorer import Counts

if TYPE_CHECKING:
    import numpy as np

_RESAMPLINGS = 10_000


class Difference(NamedTuple):
    """The second system's error rate less the first's, in points."""

    points: float
    interval: tuple[float, float]  # 95%
    p_value: float  # two-sided


def bootstrap_interval(utterances: Sequence[Counts]) -> tuple[float, float]:
    """The 95% interval of the error rate in percent."""
    return _interval(_resampled([(counts.errors, counts.length) for counts in utterances]))


def paired_difference(first: Sequence[Counts], second: Sequence[Counts]) -> Difference:
    """Both systems are given the same resampled utterances, so what they share cancels."""
    rates = _resampled([(b.errors - a.errors, a.length) for a, b in zip(first, second, strict=True)])
    p_value = min(1, 2 * (1 + min((rates <= 0).sum(), (rates >= 0).sum())) / (1 + _RESAMPLINGS))
    return Difference(Counts.total(second).percent - Counts.total(first).percent, _interval(rates), float(p_value))


def _resampled(utterances: list[tuple[int, int]]) -> "np.ndarray":
    """Rates in percent, of utterances that are each a count and a length."""
    import numpy as np

    # Drawing how often each kind of utterance recurs costs the same however large the set is.
    kinds = Counter(utterances)
    shares = np.array(list(kinds.values())) / len(utterances)
    totals = np.random.default_rng(0).multinomial(len(utterances), shares, _RESAMPLINGS) @ np.array(list(kinds))
    return 100 * totals[:, 0] / np.maximum(totals[:, 1], 1)


def _interval(rates: "np.ndarray") -> tuple[float, float]:
    import numpy as np

    low, high = np.percentile(rates, [2.5, 97.5])
    return round(float(low), 2), round(float(high), 2)
