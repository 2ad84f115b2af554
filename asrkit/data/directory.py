"""Kaldi's data directory."""

import os
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import digest, digest_files, digest_metadata, read_stamp, require_finished
from asrkit.core.text import words_of
from asrkit.data import paths
from asrkit.data.tables import Table, TableFile, group_by_value, invert, write_table

UTTERANCE_TABLES = ("utt2spk", "text", "segments", "feats.scp")
OPTIONAL_UTTERANCE_TABLES = ("utt2dur", "utt2num_frames", "utt2lang", "utt2uniq")
SPEAKER_TABLES = ("cmvn.scp", "spk2gender")
RECORDING_TABLES = ("wav.scp", "reco2file_and_channel", "reco2dur")
TABLES = UTTERANCE_TABLES + OPTIONAL_UTTERANCE_TABLES + SPEAKER_TABLES + RECORDING_TABLES

FEATURES = "features.yaml"  # how the features were made
SYNTHETIC = "synthetic"  # marks speech that no person spoke, in every result made from it
NOTES = (FEATURES, SYNTHETIC)


class Span(NamedTuple):
    """Where an utterance is. `end` is None at the end of the recording."""

    recording: str
    start: float = 0.0
    end: float | None = None

    @classmethod
    def parse(cls, row: str) -> "Span":
        recording, start, end = row.split()
        span = cls(recording, float(start), None if float(end) == -1 else float(end))
        if not 0 <= span.start < (span.end if span.end is not None else 1e9) <= 1e9:
            raise ValueError(row)
        return span


@dataclass
class DataDir:
    path: Path
    tables: dict[str, Table]
    notes: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path, extra: Iterable[str] = ()) -> "DataDir":
        """Read `path`, refusing tables that disagree with one another. `extra` names more, by utterance."""
        from asrkit.data.validation import raise_faults, table_faults

        files = read_tables(path, extra)
        raise_faults(path, table_faults(files))
        return cls.from_files(path, files).resolved()

    @classmethod
    def from_files(cls, path: Path, files: dict[str, TableFile]) -> "DataDir":
        tables = {name: file.rows for name, file in files.items() if name != "spk2utt"}
        if "utt2spk" not in tables:
            tables["utt2spk"] = {utterance: utterance for utterance in tables[utterance_source(tables)]}
        notes = {name: (path / name).read_bytes() for name in NOTES if (path / name).is_file()}
        return cls(path, tables, notes)

    def resolved(self) -> "DataDir":
        """With absolute paths in its scp tables."""
        stamp = read_stamp(self.path)
        tables = dict(self.tables)
        for name in tables.keys() & {"wav.scp", "feats.scp", "cmvn.scp"}:
            rows = tables[name]
            if name != "wav.scp" and stamp and stamp.kind == "feature":
                # Our archives lie beside the table, wherever the directory has been moved to.
                here, own = os.path.abspath(self.path), set(stamp.files)
                entries = {key: entry.rpartition("/")[2] for key, entry in rows.items()}
                rows = rows | {k: f"{here}/{e}" for k, e in entries.items() if e.partition(":")[0] in own}
            tables[name] = paths.resolve(rows, self.path)
        return DataDir(self.path, tables, self.notes)

    def write(self, staging: Path, destination: Path) -> None:
        """Write to `staging` the files that will end up in `destination`."""
        for name, rows in self.tables.items():
            write_table(staging / name, paths.portable(rows, destination) if name.endswith(".scp") else rows)
        write_table(staging / "spk2utt", invert(self.speakers))
        for name, content in self.notes.items():
            (staging / name).write_bytes(content)

    @property
    def speakers(self) -> Table:
        return self.tables["utt2spk"]

    @property
    def utterances(self) -> list[str]:
        return sorted(self.speakers)

    def by_speaker(self) -> dict[str, list[str]]:
        return group_by_value(self.speakers)

    def transcripts(self) -> dict[str, list[str]]:
        if "text" not in self.tables:
            raise AsrkitError(f"{self.path / 'text'}: no such file.", "This command needs transcripts.")
        return {utterance: words_of(text) for utterance, text in self.tables["text"].items()}

    def span(self, utterance: str) -> Span:
        segments = self.tables.get("segments")
        return Span.parse(segments[utterance]) if segments else Span(utterance)

    def file_and_channel(self, recording: str) -> tuple[str, str]:
        """What a CTM file calls it."""
        file, channel, *_ = f"{self.tables.get('reco2file_and_channel', {}).get(recording) or recording} 1".split()
        return file, channel

    def subset(self, utterances: Iterable[str], but: Collection[str] = ()) -> "DataDir":
        """Of every table `but` those named."""
        kept = utterances if isinstance(utterances, Set) else set(utterances)
        segments = self.tables.get("segments")
        recordings = {segments[utterance].split()[0] for utterance in kept} if segments else kept
        speakers = {self.speakers[utterance] for utterance in kept} if self.tables.keys() & SPEAKER_TABLES else kept
        keys = dict.fromkeys(RECORDING_TABLES, recordings) | dict.fromkeys(SPEAKER_TABLES, speakers)
        tables = {name: _only(rows, keys.get(name, kept)) for name, rows in self.tables.items() if name not in but}
        return DataDir(self.path, tables, self.notes)


def _only(rows: Table, wanted: Set[str]) -> Table:
    if 2 * len(wanted) < len(rows):
        return {key: value for key, value in rows.items() if key in wanted}
    kept = rows.copy()  # far quicker than filling a new one
    for key in filterfalse(wanted.__contains__, rows):
        del kept[key]
    return kept


def utterance_source(names: Collection[str]) -> str:
    """The table whose ids say which utterances there are."""
    return next(name for name in ("utt2spk", "segments", "wav.scp", "feats.scp", "text") if name in names)


def matched_tables(names: Collection[str]) -> list[str]:
    """Those of `names` that must list the same utterances."""
    return [name for name in (*UTTERANCE_TABLES, *(() if "segments" in names else ("wav.scp",))) if name in names]


def read_tables(path: Path, extra: Iterable[str] = ()) -> dict[str, TableFile]:
    if not path.is_dir():
        raise AsrkitError(f"{path}: no such data directory.", "In a recipe, stages 1 and 2 make them.")
    require_finished(path)
    files = {name: TableFile(path / name) for name in (*TABLES, "spk2utt", *extra) if (path / name).is_file()}
    if not files.keys() & {"wav.scp", "feats.scp", "text"}:
        raise AsrkitError(f"{path}: not a data directory: it has no wav.scp, feats.scp or text.")
    return files


def digest_data(path: Path) -> str:
    """A hash that changes with the tables in `path` and with the audio or features behind them."""
    tables = digest_files(path / name for name in (*TABLES, *NOTES))
    if (path / FEATURES).is_file():  # which holds a hash of the archives
        return tables
    entries: list[str] = []
    for scp in (path / "wav.scp", path / "feats.scp"):
        if scp.is_file():
            entries += paths.resolve(TableFile(scp).rows, path).values()
    files = dict.fromkeys(file for entry in entries for file in paths.files_read_by(entry))
    return digest(tables, digest_metadata(files))
