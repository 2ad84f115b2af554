"""Choosing and joining utterances."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import digest
from asrkit.data.directory import FEATURES, DataDir
from asrkit.data.tables import Table, group_by_value

T = TypeVar("T")


def evenly(items: Sequence[T], count: int) -> list[T]:
    """`count` items spread over the whole list, or all of them."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def at_most(data: DataDir, count: int | None) -> DataDir:
    return data.subset(evenly(data.utterances, count)) if count and count < len(data.speakers) else data


def shuffled(keys: Sequence[str]) -> list[str]:
    """An order that looks random and is the same on every machine."""
    return sorted(keys, key=digest)


def whole_groups(groups: dict[str, list[str]], count: float) -> list[str]:
    """The members of groups picked at random until there are `count`."""
    chosen: list[str] = []
    for name in shuffled(list(groups)):
        if len(chosen) >= count:
            break
        chosen += groups[name]
    return chosen


def durations(data: DataDir) -> dict[str, float]:
    """Seconds an utterance, or frames where that is all there is to go by."""
    for name in ("utt2dur", "utt2num_frames"):
        with suppress(KeyError, ValueError):  # they can be worked out again
            known = {utterance: float(data.tables[name][utterance]) for utterance in data.speakers}
            if math.isfinite(sum(known.values())):
                return known
    if "wav.scp" not in data.tables:
        raise AsrkitError(f"{data.path}: there is no wav.scp or utt2dur to tell durations from.")
    from asrkit.data.audio import duration

    spans = {utterance: data.span(utterance) for utterance in data.speakers}
    return {u: (s.end or duration(data.tables["wav.scp"][s.recording])) - s.start for u, s in spans.items()}


def hold_out(data: DataDir, share: float) -> tuple[list[str], str]:
    """About `share` of the utterances, and the unit by which they were kept apart from the rest."""
    recordings = {utterance: data.span(utterance).recording for utterance in data.speakers}
    utterances = {utterance: utterance for utterance in data.speakers}
    for unit, owners in (("speaker", data.speakers), ("recording", recordings), ("utterance", utterances)):
        if unit == "speaker" and owners == utterances:
            continue
        held = whole_groups(group_by_value(owners), share * len(owners))
        if len(held) <= len(owners) / 2:
            return held, unit
    raise AsrkitError(f"{data.path}: too few utterances to hold any out.")


def split(data: DataDir, parts: int, by_speaker: bool) -> list[list[str]]:
    """`parts` runs of about equally many utterances, none empty."""
    groups = list(data.by_speaker().values()) if by_speaker else [[utterance] for utterance in data.utterances]
    if len(groups) < parts:
        unit, remedy = ("speakers", "Use fewer parts, or --per-utt.") if by_speaker else ("utterances", "")
        raise AsrkitError(f"{data.path}: cannot split {len(groups)} {unit} into {parts} parts.", remedy)
    pieces: list[list[str]] = [[]]
    done = 0
    for index, group in enumerate(groups):
        full = done + len(group) / 2 > len(pieces) * len(data.speakers) / parts
        groups_run_out = len(groups) - index == parts - len(pieces)
        if pieces[-1] and len(pieces) < parts and (full or groups_run_out):
            pieces.append([])
        pieces[-1] += group
        done += len(group)
    return pieces


def combine(sources: Sequence[DataDir]) -> DataDir:
    """All utterances of `sources`, with the tables that every source has."""
    tables = [dict(source.tables) for source in sources]
    if any("segments" in table for table in tables):
        for source, table in zip(sources, tables):
            if "segments" not in table:
                table["segments"] = {u: f"{u} 0 {seconds:.4f}" for u, seconds in durations(source).items()}
    names = set(tables[0]).intersection(*tables)
    if not same_features(sources):
        names -= {"feats.scp", "cmvn.scp", "utt2num_frames"}
    if sum(len(table.get("cmvn.scp", ())) for table in tables) != len(_union(tables, "cmvn.scp")):
        names.discard("cmvn.scp")  # a speaker in two sources has two partial sums

    combined = {name: _union(tables, name) for name in names}
    for name in sorted(names):
        for source, table in zip(sources, tables):
            if clash := next((key for key, value in table[name].items() if combined[name][key] != value), None):
                raise AsrkitError(
                    f"{source.path / name}: '{clash}' stands for something else in another of the directories.",
                    "Give the directories different ids.",
                )
    notes = {name: content for source in sources for name, content in source.notes.items()}
    if "feats.scp" not in names:
        notes.pop(FEATURES, None)
    elif FEATURES in notes:
        archives = digest([source.notes[FEATURES].decode() for source in sources])
        notes[FEATURES] = _settings(sources[0]) + f"archives: {archives}\n".encode()
    return DataDir(sources[0].path, combined, notes)


def same_features(sources: Sequence[DataDir]) -> bool:
    return len({_settings(source) for source in sources}) == 1


def _settings(data: DataDir) -> bytes:
    return data.notes.get(FEATURES, b"").partition(b"archives:")[0]


def _union(tables: Sequence[dict[str, Table]], name: str) -> Table:
    return {key: value for table in tables for key, value in table.get(name, {}).items()}
