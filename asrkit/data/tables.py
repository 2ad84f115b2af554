"""Kaldi's tables: one line an id, followed by its value."""

import operator
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, groupby, islice
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.text import decode_text, write_lines

Table = dict[str, str]


# Each consumes a line. A column at a time is three times as fast as splitting every line.
_KEY, _VALUE = re.compile(r"(\S+).*"), re.compile(r"\S+[^\S\n]*(.*)")


def parse_rows(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    text = "\n".join(lines)
    return zip(_KEY.findall(text), _values(text))


def _values(text: str) -> Iterator[str]:
    return map(str.rstrip, _VALUE.findall(text))


class TableFile:
    """A table as it stands on disk, faults and all. Values and line numbers are worked out only if they are needed."""

    def __init__(self, path: Path) -> None:
        self.path, self._text = path, decode_text(path.read_bytes(), path)
        self.keys: list[str] = _KEY.findall(self._text)

    @cached_property
    def rows(self) -> Table:
        return dict(zip(self.keys, _values(self._text)))

    @cached_property
    def is_sorted(self) -> bool:
        """With no id twice."""
        return all(map(operator.lt, self.keys, islice(self.keys, 1, None)))

    def where(self, key: str) -> str:
        return f"{self.path}:{self._numbers[bisect_left(self.keys, key) if self.is_sorted else self._places[key]]}"

    def repeats(self) -> dict[str, list[tuple[int, str]]]:
        """Ids that stand more than once, with each line number and value."""
        found: dict[str, list[tuple[int, str]]] = {}
        if not self.is_sorted and len(self.rows) < len(self.keys):
            for key, row in zip(self.keys, zip(self._numbers, _values(self._text))):
                found.setdefault(key, []).append(row)
        return {key: rows for key, rows in found.items() if len(rows) > 1}

    def describe_repeat(self, key: str, rows: list[tuple[int, str]]) -> str:
        return f"{self.path}:{rows[-1][0]}: '{key}' already stands on line {rows[0][0]}."

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self.keys, count()))

    @cached_property
    def _numbers(self) -> Sequence[int]:
        """Of each key's line."""
        if self._text.count("\n", 0, -1) + 1 == len(self.keys):
            return range(1, len(self.keys) + 1)
        return [number for number, line in enumerate(self._text.split("\n"), 1) if line.strip()]


def read_table(path: Path) -> Table:
    table = TableFile(path)
    if repeats := [table.describe_repeat(*repeat) for repeat in table.repeats().items()]:
        raise AsrkitError(some(repeats, separator="\n"), "Keep one line an id.")
    return table.rows


def table_lines(rows: Mapping[str, str]) -> list[str]:
    """Sorted by code point, which for UTF-8 is the byte order that Kaldi wants."""
    return sorted(map(str.rstrip, map(" ".join, rows.items())))


def write_table(path: Path, rows: Mapping[str, str]) -> None:
    write_lines(path, table_lines(rows))


def group_by_value(rows: Mapping[str, str]) -> dict[str, list[str]]:
    """utt2spk to spk2utt."""
    groups: dict[str, list[str]] = {}
    for value, run in groupby(rows.items(), operator.itemgetter(1)):
        groups.setdefault(value, []).extend(map(operator.itemgetter(0), run))
    return {value: keys for keys, value in sorted((sorted(keys), value) for value, keys in groups.items())}


def invert(rows: Mapping[str, str]) -> Table:
    return {value: " ".join(keys) for value, keys in group_by_value(rows).items()}
