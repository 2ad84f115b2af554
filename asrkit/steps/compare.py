"""Whether two systems' error rates really differ."""

import logging
from collections.abc import Iterator
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.scoring.bootstrap import paired_difference
from asrkit.scoring.details import SUMMARY, Summary, read_per_utterance
from asrkit.scoring.scorer import Counts

log = logging.getLogger(__name__)
_SIGNIFICANCE = 0.05


def compare(first: Path, second: Path) -> Iterator[str]:
    """Of two decode directories that have been scored against the same text."""
    for decode in (first, second):
        if not (decode / "scoring" / SUMMARY).is_file():
            raise AsrkitError(f"{decode}: is not a scored decode directory.", f"Run asrkit score DATA {decode} first.")
    summaries = [Summary.load(decode / "scoring") for decode in (first, second)]
    rows = [read_per_utterance(decode / "scoring") for decode in (first, second)]
    said, other_said = ({key: "".join(row.said) for key, row in own.items()} for own in rows)
    if summaries[0].metric != summaries[1].metric or said != other_said:
        raise AsrkitError(
            f"{first} and {second} were not scored against the same text with the same metric.",
            "Score both against one data directory.",
        )
    metric, (ours, theirs) = summaries[0].metric, ([own[key].counts for key in said] for own in rows)
    difference, changes = paired_difference(ours, theirs), [b.errors - a.errors for a, b in zip(ours, theirs)]
    yield f"{Counts.total(ours).line(metric)} {first}"
    yield f"{Counts.total(theirs).line(metric)} {second}"
    low, high = difference.interval
    yield f"difference {difference.points:+.2f} [ 95%: {low:+.2f} to {high:+.2f} ] p = {difference.p_value:.4f}"
    better, worse = sum(change < 0 for change in changes), sum(change > 0 for change in changes)
    yield f"The second is better on {better} and worse on {worse} of {len(changes)} utterances."
    winner = second if difference.points < 0 else first
    yield f"{winner} is better." if difference.p_value < _SIGNIFICANCE else "This set cannot tell them apart."
    if any(summary.synthetic for summary in summaries):
        log.warning("SYNTHETIC speech: this says nothing of how they recognise people")
