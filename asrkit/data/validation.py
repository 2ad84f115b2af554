"""What can be wrong with a data directory."""

import operator
import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import compress, count, filterfalse
from pathlib import Path
from typing import NamedTuple

from asrkit.core.errors import AsrkitError, some
from asrkit.data import paths
from asrkit.data.directory import (
    OPTIONAL_UTTERANCE_TABLES,
    SPEAKER_TABLES,
    UTTERANCE_TABLES,
    DataDir,
    Span,
    matched_tables,
    utterance_source,
)
from asrkit.data.tables import TableFile, invert

OVERSHOOT_SECONDS = 0.5  # how far a segment may run past its recording, as in Kaldi
MOST_SKIPPED = 0.01  # the share of a training set that may be unreadable
_MOST_FAULTS_SHOWN = 50


class Fault(NamedTuple):
    message: str
    utterances: tuple[str, ...] = ()  # what `fix` sets aside; empty if rewriting the tables is enough


def fix_remedy(directory: Path, flags: str = "") -> str:
    command = f"utils/fix_data_dir.sh {flags}{shlex.quote(str(directory))}"
    return f"Correct the line, or run {command} to set it aside."


def raise_faults(directory: Path, faults: Iterable[Fault]) -> None:
    if messages := [fault.message for fault in faults]:
        raise AsrkitError(some(messages, _MOST_FAULTS_SHOWN, "\n"), fix_remedy(directory))


def table_faults(files: dict[str, TableFile]) -> Iterator[Fault]:
    """Faults that make the directory's meaning unclear. No audio is looked at."""
    segments = files.get("segments")
    for name, file in files.items():
        for key, found in file.repeats().items():
            ambiguous = len({value for _, value in found}) > 1 and name not in (*SPEAKER_TABLES, "spk2utt")
            affected = _utterances_of(key, name, segments) if ambiguous else ()
            yield Fault(file.describe_repeat(key, found), affected)

    main = files[utterance_source(files)]
    if not main.keys:
        raise AsrkitError(f"{main.path}: lists no utterances.")
    for other in (files[name] for name in matched_tables(files)):
        if other.keys != main.keys:
            for has, lacks in ((main, other), (other, main)):
                for key in sorted(filterfalse(lacks.rows.__contains__, has.rows)):
                    yield Fault(f"{has.where(key)}: '{key}' is not in {lacks.path}.", (key,))

    if speakers := files.get("utt2spk"):
        bad = {speaker for speaker in set(speakers.rows.values()) if len(speaker.split()) != 1}
        for key in [key for key, speaker in speakers.rows.items() if speaker in bad] if bad else ():
            yield Fault(f"{speakers.where(key)}: '{key}' must be followed by one speaker.", (key,))
    for name in ("wav.scp", "feats.scp"):
        if (scp := files.get(name)) and "" in scp.rows.values():
            for key in [key for key, entry in scp.rows.items() if not entry]:
                yield Fault(f"{scp.where(key)}: '{key}' has no path.", _utterances_of(key, name, segments))
    if segments:
        yield from _segment_faults(segments, files.get("wav.scp"))


def _utterances_of(key: str, table: str, segments: TableFile | None) -> tuple[str, ...]:
    if segments is None or table in UTTERANCE_TABLES + OPTIONAL_UTTERANCE_TABLES:
        return (key,)
    return tuple(utterance for utterance, row in segments.rows.items() if row.split()[:1] == [key])


def _segment_faults(segments: TableFile, recordings: TableFile | None) -> Iterator[Fault]:
    for key, row in segments.rows.items():
        try:
            recording = Span.parse(row).recording
        except ValueError:
            problem = f"'{key}' needs a recording, a start and a later end in seconds, not '{row}'."
            yield Fault(f"{segments.where(key)}: {problem}", (key,))
            continue
        if recordings and recording not in recordings.rows:
            yield Fault(f"{segments.where(key)}: recording '{recording}' is not in {recordings.path}.", (key,))


def derived_faults(files: dict[str, TableFile], data: DataDir) -> Iterator[Fault]:
    """Faults in tables that we can work out again, but that other tools read."""
    if (spk2utt := files.get("spk2utt")) and spk2utt.rows != (expected := invert(data.speakers)):
        for speaker in sorted(spk2utt.rows.keys() | expected.keys()):
            if sorted(spk2utt.rows.get(speaker, "").split()) != expected.get(speaker, "").split():
                where = spk2utt.where(speaker) if speaker in spk2utt.rows else spk2utt.path
                yield Fault(f"{where}: the utterances of '{speaker}' differ from those in utt2spk.")
    listed = files[utterance_source(files)].keys
    for name in OPTIONAL_UTTERANCE_TABLES:
        if (
            (file := files.get(name))
            and file.keys != listed
            and (differing := sorted(file.rows.keys() ^ data.speakers.keys()))
        ):
            yield Fault(f"{file.path}: its ids differ from those in utt2spk: {some(differing)}.")


def span_problem(utterance: str, span: Span, seconds: float) -> str | None:
    length = f"but recording '{span.recording}' is {seconds:.2f} s long."
    if span.end is not None and span.end > seconds + OVERSHOOT_SECONDS:
        return f"'{utterance}' ends at {span.end:.2f} s {length}"
    if span.start > seconds:
        return f"'{utterance}' starts at {span.start:.2f} s {length}"
    return None


def audio_faults(files: dict[str, TableFile], data: DataDir, read_audio: bool) -> Iterator[Fault]:
    """Missing audio and segments past its end; with `read_audio`, also corrupt files and failing commands."""
    segments = files.get("segments")
    seconds, entries = {}, data.tables.get("wav.scp", {})
    if not (read_audio or segments):
        doubtful = paths.not_listed(entries.values())
        entries = {recording: entry for recording, entry in entries.items() if entry in doubtful} if doubtful else {}
    for recording, entry in entries.items():
        problem = None
        if read_audio or (segments and not paths.is_command(entry)):
            from asrkit.data import audio

            try:
                seconds[recording] = audio.read_entry(entry).seconds if read_audio else audio.duration(entry)
            except AsrkitError as error:
                problem = error.problem
        elif not paths.is_command(entry) and not os.path.exists(paths.split_entry(entry)[0]):
            problem = f"{entry}: no such file."
        if problem:
            where = files["wav.scp"].where(recording)
            yield Fault(f"{where}: {problem}", _utterances_of(recording, "wav.scp", segments))
    if segments:
        for key, row in segments.rows.items():
            with suppress(ValueError, KeyError):  # reported by `table_faults`, or just above
                span = Span.parse(row)
                if problem := span_problem(key, span, seconds[span.recording]):
                    yield Fault(f"{segments.where(key)}: {problem}", (key,))


def kaldi_objections(files: dict[str, TableFile], data: DataDir) -> Iterator[str]:
    """What asrkit accepts and Kaldi's scripts do not."""
    if missing := [name for name in ("utt2spk", "spk2utt") if name not in files]:
        yield f"there is no {' or '.join(missing)}"
    if unsorted := [name for name, file in files.items() if not file.is_sorted]:
        yield f"not sorted: {', '.join(unsorted)}"
    speakers = data.speakers
    utterances = data.utterances if unsorted else list(speakers)
    owners = [speakers[utterance] for utterance in utterances] if unsorted else list(speakers.values())
    if at := next(compress(count(1), map(operator.gt, owners, owners[1:])), None):
        yield f"'{utterances[at - 1]}' and '{utterances[at]}' sort in another order than their speakers"
