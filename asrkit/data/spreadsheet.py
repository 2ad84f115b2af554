"""CSV and TSV files, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from asrkit.core.errors import AsrkitError

Row = Mapping[str, str | None]  # None where a line ends before the column

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def column_name(text: str) -> str:
    """`Audio File`, `audio-file` and `audio_file (s)` are one name."""
    return re.sub(r"[\W_]+", "", re.sub(r"\(.*\)", "", text)).lower()


def read_rows(lines: Sequence[str], source: object, wanted: Collection[str]) -> list[tuple[int, Row]] | None:
    """Numbered rows, below the first line that names one of the `wanted` columns; None if no line does."""
    delimiters = [max(_DELIMITERS, key=line.count) for line in lines[:_MOST_TITLE_LINES]]
    headers = [[column_name(cell) for cell in line.split(own)] for line, own in zip(lines, delimiters)]
    if not (number := next((at for at, header in enumerate(headers, 1) if not set(header).isdisjoint(wanted)), 0)):
        return None
    header, delimiter = headers[number - 1], delimiters[number - 1]
    rows: list[tuple[int, Row]] = []
    for at, cells in read_cells(lines[number:], source, delimiter, number + 1):
        if any(cells[len(header) :]):
            raise AsrkitError(
                f"{source}:{at}: has {len(cells)} cells, and the header has {len(header)}.",
                f"Put quotes around a cell that holds {delimiter!r}.",
            )
        if column_name(cells[0]) != header[0] or [column_name(cell) for cell in cells] != header:  # files joined by cat
            rows.append((at, dict.fromkeys(header) | dict(zip(header, cells))))
    return rows


def read_cells(lines: Sequence[str], source: object, delimiter: str, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Of each row that is not empty. Tab-separated text often leaves quotes unescaped, so there they join no cells."""
    is_plain, ended, at = delimiter in "\t|", (f"{line.rstrip(' ')}\n" for line in lines), first
    reader = csv.reader(
        ended, delimiter=delimiter, quotechar=None if is_plain else '"', skipinitialspace=True, strict=True
    )
    try:
        for row in reader:
            if any(cells := [_unquoted(cell.strip()) if is_plain else cell.strip() for cell in row]):
                yield at, cells
            at = first + reader.line_num
    except csv.Error as error:
        remedy = "Put a cell that holds quotes inside quotes, and double those in it."
        raise AsrkitError(f"{source}:{at}: cannot be read as CSV: {error}.", remedy) from None


def _unquoted(cell: str) -> str:
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(cell)) else cell
