"""Forced alignment: when each word was said, and which transcripts look wrong."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from asrkit.core.errors import AsrkitError, some
from asrkit.core.jobs import Jobs, Lazy
from asrkit.core.stamps import Step
from asrkit.core.text import write_lines
from asrkit.data import paths
from asrkit.data.directory import DataDir, digest_data
from asrkit.data.tables import group_by_value, write_table
from asrkit.steps.features import reading_features
from asrkit.steps.times import ctm_lines, textgrid_lines
from asrkit.systems.base import Aligned, Hypothesis, Speakers, Timed
from asrkit.systems.store import StoredModel

log = logging.getLogger(__name__)

_STRETCH_SECONDS = 0.4  # about a word


class _Judged(NamedTuple):
    hypothesis: Hypothesis
    misfit: float  # the mean shortfall of the worst stretch
    worst: Timed  # that stretch, and the words in it


def align(stored: StoredModel, data: Path, output: Path, jobs: Jobs, for_people: bool = True) -> None:
    """Training, which is not `for_people`, needs the word times alone."""
    step = Step(output, "alignment", stored.digest(), digest_data(data), version=2 if for_people else 1)
    if step.is_current():
        log.info("%s is up to date", output)
        return
    with step.writing() as staging, reading_features(stored, data, staging, jobs) as reader:
        model, transcripts = Lazy(stored.load), reader.data.transcripts()

        def work(batch: Speakers, utterances: list[str]) -> list[_Judged | None]:
            found = model().align(batch, [transcripts[utterance] for utterance in utterances])
            return [own and _judged(own, model().frame_seconds) for own in found]

        judged = {utterance: result for utterance, result in reader.map(work, jobs) if result}
        if not judged:
            raise AsrkitError(f"{data}: no transcript fits its audio.", "Check that they belong together.")
        aligned, failed = {u: own.hypothesis for u, own in judged.items()}, sorted(transcripts.keys() - judged.keys())
        times = {u: " ".join(f"{word.start} {word.end}" for word in own.word_times) for u, own in aligned.items()}
        write_table(staging / "word_times", times)
        write_lines(staging / "failed", failed)
        if for_people:
            write_lines(staging / "ctm", ctm_lines(reader.data, {u: own.word_times for u, own in aligned.items()}))
            write_lines(staging / "phones.ctm", ctm_lines(reader.data, {u: h.token_times for u, h in aligned.items()}))
            write_lines(staging / "suspects", _suspects(failed, judged))
            unit = "phones" if stored.config.tokens.type == "phone" else "tokens"
            _write_textgrids(staging / "textgrids", reader.data, aligned, unit)
    hint = f"; {output / 'suspects'} begins with those whose text fits worst" if for_people else ""
    log.info("%s: aligned %d utterances%s", output, len(aligned), hint)
    if failed:
        log.warning("%d utterances are too short for their text or do not fit it: %s", len(failed), some(failed))


def _judged(aligned: Aligned, frame_seconds: float) -> _Judged:
    """By its worst stretch, so that one wrong word shows in a long utterance too."""
    import numpy as np

    width = max(round(_STRETCH_SECONDS / frame_seconds), 1)
    padded = np.pad(aligned.shortfall, (0, max(width - len(aligned.shortfall), 0)))
    means = np.convolve(padded, np.full(width, 1 / width), "valid")
    start, end = (float(frame * frame_seconds) for frame in (means.argmax(), means.argmax() + width))
    words = [word.text for word in aligned.hypothesis.word_times if word.start < end and word.end > start]
    return _Judged(aligned.hypothesis, float(means.max()), Timed(" ".join(words), start, end))


def _suspects(failed: list[str], judged: Mapping[str, _Judged]) -> Iterator[str]:
    yield from (f"{utterance} inf" for utterance in failed)
    for utterance, (_, misfit, worst) in sorted(judged.items(), key=lambda item: (-item[1].misfit, item[0])):
        yield f"{utterance} {misfit:.2f} {worst.start:.2f} {worst.end:.2f} {worst.text}".rstrip()


def _write_textgrids(directory: Path, data: DataDir, aligned: Mapping[str, Hypothesis], unit: str) -> None:
    """One for each audio file, with two tiers for each of its speakers."""
    spans = {utterance: data.span(utterance) for utterance in aligned}
    for file, utterances in group_by_value({u: data.file_and_channel(spans[u].recording)[0] for u in spans}).items():
        tiers: dict[str, list[Timed]] = {}
        # Without utt2spk every utterance is a speaker, and would get tiers of its own.
        speakers = {u: spans[u].recording if data.speakers[u] == u else data.speakers[u] for u in utterances}
        several = len(set(speakers.values())) > 1
        for utterance in utterances:
            prefix, hypothesis = f"{speakers[utterance]} - " * several, aligned[utterance]
            for name, items in (("words", hypothesis.word_times), (unit, hypothesis.token_times)):
                tiers.setdefault(prefix + name, []).extend(item.shifted(spans[utterance].start) for item in items)
        name = re.sub(r"^\.|[/\\%\0]", lambda match: f"%{ord(match[0]):02X}", file)  # an id may be any text
        write_lines(directory / f"{name}.TextGrid", textgrid_lines(tiers, _seconds(data, utterances)))


def _seconds(data: DataDir, utterances: list[str]) -> float:
    """The recording's length where its header tells it, or else the end of its last utterance."""
    from asrkit.data.audio import duration

    entry = data.tables.get("wav.scp", {}).get(data.span(utterances[0]).recording)
    if entry and not paths.is_command(entry):
        with suppress(AsrkitError):
            return round(duration(entry), 4)
    lengths = data.tables.get("utt2dur", {})
    return round(max(data.span(utterance).start + float(lengths.get(utterance, 0)) for utterance in utterances), 4)
