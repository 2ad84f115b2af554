"""Computing a data directory's features into ark files."""

import hashlib
import logging
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from asrkit.core.config import to_yaml
from asrkit.core.errors import AsrkitError, some
from asrkit.core.jobs import Jobs, cut
from asrkit.core.stamps import digest
from asrkit.core.text import write_lines
from asrkit.data import ark, audio
from asrkit.data.clips import channel_of
from asrkit.data.directory import FEATURES, DataDir
from asrkit.data.selection import evenly
from asrkit.data.tables import Table, TableFile, group_by_value
from asrkit.data.validation import MOST_SKIPPED, fix_remedy, span_problem
from asrkit.features.cmvn import cmvn_statistics
from asrkit.features.config import FeatureConfig, FeatureRecord
from asrkit.features.frontend import Frontend, make_frontend

log = logging.getLogger(__name__)

_CLIPS_AT_ONCE = 32
Chunk = tuple[int, list[list[str]]]  # its number, and its utterances by recording
_TABLES = ("feats.scp", "utt2spk", "utt2num_frames", "utt2dur")


@dataclass
class _Archive:
    """What one chunk wrote."""

    tables: dict[str, Table] = field(default_factory=lambda: {name: {} for name in _TABLES})
    originals: Table = field(default_factory=dict)  # of each id, before speed perturbation
    statistics: dict[str, np.ndarray] = field(default_factory=dict)  # by speaker
    failures: list[tuple[str, str, str, list[str]]] = field(default_factory=list)  # table, key, problem, ids
    digest: str = ""


def commonest_rate(data: DataDir) -> int:
    """Judged by up to 200 recordings spread over the directory."""
    rates: Counter[int] = Counter()
    for recording in evenly(sorted(data.tables["wav.scp"]), 200):
        with suppress(AsrkitError):  # reported with its line when the features are computed
            rates[audio.read_header(data.tables["wav.scp"][recording]).rate] += 1
    return rates.most_common(1)[0][0] if rates else 16000


def dump_features(
    source: FeatureConfig | Frontend, data: DataDir, staging: Path, destination: Path, jobs: Jobs, may_skip: bool
) -> None:
    """Write to `staging` a data directory with features, one copy of each utterance for each speed."""
    if "wav.scp" not in data.tables:
        raise AsrkitError(f"{data.path / 'wav.scp'}: no such file.", "Features are computed from audio.")
    if isinstance(source, FeatureConfig):
        source = make_frontend(source.at_rate(source.sample_rate or commonest_rate(data)))
    config = source.config
    files = {
        u: data.tables["wav.scp"][data.span(u).recording] if "segments" in data.tables else u for u in data.speakers
    }
    recordings = list(group_by_value(files).values())
    chunks = cut(recordings, map(len, recordings), max(64, len(data.speakers) / 64))
    here = os.path.abspath(destination)
    work = partial(_dump_chunk, source, data, staging, here)
    # An encoder uses every core by itself, takes minutes, and does not survive a fork.
    numbered = list(enumerate(chunks, 1))
    in_turn = config.encoder and jobs.here() is jobs
    archives = list(map(work, _logging_progress(numbered)) if in_turn else jobs.map_in_processes(work, numbered))
    _report_failures(data, archives, staging, may_skip)

    originals = {key: original for archive in archives for key, original in archive.originals.items()}
    tables: dict[str, Table] = {}
    if config.speeds == (1.0,):
        tables = data.subset(originals).tables
    elif "text" in data.tables:  # no audio is listed, since none exists at the other speeds
        tables["text"] = {key: data.tables["text"][original] for key, original in originals.items()}
    for name in _TABLES:
        tables[name] = {key: value for archive in archives for key, value in archive.tables[name].items()}
    tables["cmvn.scp"] = _write_cmvn(archives, staging, here)
    record = FeatureRecord(features=config.unperturbed(), archives=digest([a.digest for a in archives]))
    notes = data.notes | {FEATURES: to_yaml(record).encode()}
    DataDir(destination, tables, notes).write(staging, destination)


def _logging_progress(chunks: list[Chunk]) -> Iterator[Chunk]:
    started = logged = time.monotonic()
    for done, chunk in enumerate(chunks):
        if done and (now := time.monotonic()) - logged > 30:
            log.info(
                "%d%% done; %.1f min left", 100 * done // len(chunks), (now - started) * (len(chunks) / done - 1) / 60
            )
            logged = now
        yield chunk


def _dump_chunk(frontend: Frontend, data: DataDir, staging: Path, destination: str, chunk: Chunk) -> _Archive:
    number, recordings = chunk
    name, archive, content = f"feats.{number}.ark", _Archive(), hashlib.sha256()
    clips = (
        clip for utterances in recordings for clip in _read_recording(data, utterances, frontend.most_seconds, archive)
    )
    with open(staging / name, "wb", buffering=1 << 20) as file:
        copies = ((*clip, speed) for clip in clips for speed in frontend.config.speeds)
        while batch := list(islice(copies, _CLIPS_AT_ONCE)):
            matrices = frontend.many([(samples, rate * speed) for _, samples, rate, speed in batch])
            for (utterance, samples, rate, speed), features in zip(batch, matrices):
                prefix = "" if speed == 1 else f"sp{speed}-"
                key, speaker = prefix + utterance, prefix + data.speakers[utterance]
                entry = f"{destination}/{name}:{ark.write_matrix(file, key, features)}"
                row = (entry, speaker, str(len(features)), f"{len(samples) / rate / speed:g}")
                for table, value in zip(archive.tables.values(), row):
                    table[key] = value
                archive.originals[key] = utterance
                archive.statistics[speaker] = archive.statistics.get(speaker, 0) + cmvn_statistics(features)
                content.update(features.data)
    archive.digest = content.hexdigest()
    return archive


def _read_recording(
    data: DataDir, utterances: list[str], most_seconds: float, archive: _Archive
) -> list[tuple[str, np.ndarray, int]]:
    """The utterances of one audio file, which is read once. Those that fail are noted in `archive`."""
    spans, channels = {utterance: data.span(utterance) for utterance in utterances}, {}
    recording = spans[utterances[0]].recording
    try:
        sound = audio.read_entry(data.tables["wav.scp"][recording])
        for recording in {span.recording: None for span in spans.values()}:
            channels[recording] = channel_of(data, recording, sound)
    except AsrkitError as error:
        archive.failures.append(("wav.scp", recording, error.problem, utterances))
        return []
    clips = []
    for utterance, span in spans.items():
        if outside := span_problem(utterance, span, sound.seconds):
            archive.failures.append(("segments", utterance, outside, [utterance]))
        elif (seconds := (span.end or sound.seconds) - span.start) > most_seconds:
            problem = f"'{utterance}' is {seconds:.0f} s long, and the encoder takes up to {most_seconds:.0f} s."
            archive.failures.append(
                ("segments" if "segments" in data.tables else "wav.scp", utterance, problem, [utterance])
            )
        else:
            end = None if span.end is None else round(span.end * sound.rate)
            clip = channels[span.recording][round(span.start * sound.rate) : end]
            clips.append((utterance, clip.copy() if span.end else clip, sound.rate))  # a view would hold the recording
    return clips


def _report_failures(data: DataDir, archives: list[_Archive], staging: Path, may_skip: bool) -> None:
    failures = [failure for archive in archives for failure in archive.failures]
    if not failures:
        return
    files = {table: TableFile(data.path / table) for table in {failure[0] for failure in failures}}
    messages = [f"{files[table].where(key)}: {problem}" for table, key, problem, _ in failures]
    lost = sum(len(utterances) for *_, utterances in failures)
    if not may_skip or lost > MOST_SKIPPED * len(data.speakers):
        flags = "--read-audio " if "wav.scp" in files else ""
        raise AsrkitError(some(messages, 20, "\n"), fix_remedy(data.path, flags))
    write_lines(staging / "skipped", messages)
    log.warning("%d utterances are left out of training:\n%s", lost, some(messages, 20, "\n"))


def _write_cmvn(archives: list[_Archive], staging: Path, destination: str) -> Table:
    totals: dict[str, np.ndarray] = {}
    for archive in archives:
        for speaker, statistics in archive.statistics.items():
            totals[speaker] = totals.get(speaker, 0) + statistics
    with open(staging / "cmvn.ark", "wb") as file:
        return {s: f"{destination}/cmvn.ark:{ark.write_matrix(file, s, totals[s])}" for s in sorted(totals)}
