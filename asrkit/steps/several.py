"""Several systems' decode directories: how they differ, and what they say together."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.stamps import Step, digest_files, read_stamp
from asrkit.core.text import write_lines
from asrkit.data.directory import SYNTHETIC
from asrkit.data.tables import write_table
from asrkit.scoring.bootstrap import paired_difference
from asrkit.scoring.hypotheses import only_source
from asrkit.scoring.report import SUMMARY, Summary, read_per_utterance
from asrkit.scoring.scorer import Counts
from asrkit.steps.score import discard_scores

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


def combine(decodes: Sequence[Path], output: Path) -> None:
    """Write the decode directory `output`. A system that lacks an utterance has no vote on it."""
    from asrkit.scoring.rover import rover

    sources = [only_source(decode) for decode in decodes]
    synthetic = any((decode / SYNTHETIC).is_file() for decode in decodes)
    step = Step(output, "combination", [digest_files(source.files) for source in sources], synthetic)
    if step.is_current():
        log.info("%s is up to date", output)
        return
    if not read_stamp(output) and output.is_dir() and any(output.iterdir()):
        raise AsrkitError(
            f"{output}: holds files that asrkit did not make.", "Name a new directory last, as the output."
        )
    systems = [source.read() for source in sources]
    utterances = set().union(*systems)
    for decode, system in zip(decodes, systems):
        if system.keys().isdisjoint(systems[0]):
            raise AsrkitError(
                f"{decode}: has no utterance in common with {decodes[0]}.", "Combine decodings of one set."
            )
        if missing := sorted(utterances - system.keys()):
            log.warning("%s lacks %d utterances: %s", decode, len(missing), some(missing))
    if len(systems) == 2:
        log.warning("Of two systems the first wins every tie, and so every vote. Give three or more.")
    with step.writing() as staging:
        votes = {key: rover([system[key] for system in systems if key in system]) for key in utterances}
        write_table(staging / "text", {key: " ".join(words) for key, words in votes.items()})
        if synthetic:
            write_lines(staging / SYNTHETIC, ["A model or the data is of synthetic speech."])
        discard_scores(output)
    log.info("%s: %d utterances from %d systems", output, len(utterances), len(systems))
