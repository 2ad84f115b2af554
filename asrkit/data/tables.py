"""Kaldi's tables: one line an id, followed by its value."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.text import read_lines, write_lines

Table = dict[str, str]


def parse_rows(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        fields = line.split(None, 1)
        if len(fields) == 2:
            yield fields[0], fields[1].rstrip()
        elif fields:
            yield fields[0], ""


class TableFile:
    """A table as it stands on disk, faults and all. Line numbers are worked out only for messages."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = read_lines(path)
        self.rows: Table = dict(parse_rows(lines))
        self._may_repeat = len(self.rows) != len(lines) - lines.count("")

    def where(self, key: str) -> str:
        return f"{self.path}:{self._occurrences[key][-1][0]}"

    def repeats(self) -> dict[str, list[tuple[int, str]]]:
        """Ids that stand more than once, with each line number and value."""
        if not self._may_repeat:
            return {}
        return {key: found for key, found in self._occurrences.items() if len(found) > 1}

    def describe_repeat(self, key: str) -> str:
        return f"{self.where(key)}: '{key}' already stands on line {self._occurrences[key][0][0]}."

    @cached_property
    def _occurrences(self) -> dict[str, list[tuple[int, str]]]:
        found: dict[str, list[tuple[int, str]]] = {}
        for number, line in enumerate(read_lines(self.path), 1):
            for key, value in parse_rows([line]):
                found.setdefault(key, []).append((number, value))
        return found


def read_table(path: Path) -> Table:
    table = TableFile(path)
    if repeats := [table.describe_repeat(key) for key in table.repeats()]:
        raise AsrkitError(some(repeats, separator="\n"), "Keep one line an id.")
    return table.rows


def table_lines(rows: Mapping[str, object]) -> list[str]:
    """Sorted by code point, which for UTF-8 is the byte order that Kaldi wants."""
    return [f"{key} {rows[key]}".rstrip() for key in sorted(rows)]


def write_table(path: Path, rows: Mapping[str, object]) -> None:
    write_lines(path, table_lines(rows))


def group_by_value(rows: Mapping[str, str]) -> dict[str, list[str]]:
    """utt2spk to spk2utt."""
    groups: dict[str, list[str]] = {}
    for key in sorted(rows):
        groups.setdefault(rows[key], []).append(key)
    return groups


def invert(rows: Mapping[str, str]) -> Table:
    return {value: " ".join(keys) for value, keys in group_by_value(rows).items()}
