"""The files of a scoring directory."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import msgspec

from asrkit.core.text import read_lines, write_lines
from asrkit.data.tables import group_by_value
from asrkit.scoring.scorer import Counts, Pair

SUMMARY = "summary.json"
_ABSENT = "***"


class Summary(msgspec.Struct):
    wer: Counts
    cer: Counts
    metric: str
    wrong_sentences: int
    sentences: int
    missing: int  # references without a hypothesis
    interval: tuple[float, float]  # 95%, of `metric`
    synthetic: bool
    source: str
    data: str = ""  # the way from the decode directory to the folder of its reference

    @classmethod
    def load(cls, directory: Path) -> "Summary":
        return msgspec.json.decode((directory / SUMMARY).read_bytes(), type=cls)

    @property
    def sentence_percent(self) -> float:
        return 100 * self.wrong_sentences / max(self.sentences, 1)

    def lines(self) -> dict[str, str]:
        return {
            "wer": self.wer.line("wer"),
            "cer": self.cer.line("cer"),
            "ser": f"%SER {self.sentence_percent:.2f} [ {self.wrong_sentences} / {self.sentences} ]",
        }


class Scored(NamedTuple):
    said: list[str]
    heard: list[str]
    counts: Counts


def write_details(
    directory: Path, summary: Summary, alignments: Mapping[str, Sequence[Pair]], speakers: Mapping[str, str]
) -> None:
    (directory / SUMMARY).write_bytes(msgspec.json.format(msgspec.json.encode(summary)))
    for name, line in summary.lines().items():
        write_lines(directory / name, [line])
    counts = {key: Counts.of(pairs) for key, pairs in alignments.items()}
    write_lines(directory / "per_utt", _per_utterance(alignments, counts))
    write_lines(directory / "per_spk", _per_speaker(counts, speakers, summary.metric))
    mistakes = Counter(pair for pairs in alignments.values() for pair in pairs if pair[0] != pair[1])
    rows = [f"{count} {said or _ABSENT} -> {heard or _ABSENT}" for (said, heard), count in mistakes.most_common()]
    write_lines(directory / "confusions", rows)


def read_per_utterance(directory: Path) -> dict[str, Scored]:
    rows: dict[str, dict[str, list[str]]] = {}
    for key, row, *cells in (line.split() for line in read_lines(directory / "per_utt") if line):
        rows.setdefault(key, {})[row] = [cell for cell in cells if cell != _ABSENT]

    def counts(correct: int, substitutions: int, insertions: int, deletions: int) -> Counts:
        return Counts(correct + substitutions + deletions, insertions, deletions, substitutions)

    return {key: Scored(own["ref"], own["hyp"], counts(*map(int, own["#csid"]))) for key, own in rows.items()}


def read_speakers(directory: Path) -> dict[str, Counts]:
    rows = re.findall(
        r"(\S+) .* / (\d+), (\d+) ins, (\d+) del, (\d+) sub", "\n".join(read_lines(directory / "per_spk"))
    )
    return {speaker: Counts(*map(int, numbers)) for speaker, *numbers in rows}


def read_confusions(directory: Path) -> Iterator[tuple[int, str | None, str | None]]:
    """Commonest first."""
    for count, *pair in re.findall(r"(\d+) (\S+| ) -> (.+)", "\n".join(read_lines(directory / "confusions"))):
        said, heard = (None if own == _ABSENT else own for own in pair)
        yield int(count), said, heard


def _per_utterance(alignments: Mapping[str, Sequence[Pair]], counts: Mapping[str, Counts]) -> Iterator[str]:
    """In the layout of Kaldi's wer_details/per_utt."""
    column = cache(_column)
    for key, pairs in alignments.items():
        for name, cells in zip_longest(("ref", "hyp", "op "), zip(*map(column, pairs)), fillvalue=()):
            yield f"{key} {name} {'  '.join(cells)}".rstrip()
        length, insertions, deletions, substitutions = counts[key]
        yield f"{key} #csid {length - substitutions - deletions} {substitutions} {insertions} {deletions}"


def _per_speaker(counts: Mapping[str, Counts], speakers: Mapping[str, str], metric: str) -> Iterator[str]:
    for speaker, keys in sorted(group_by_value({key: speakers.get(key, key) for key in counts}).items()):
        yield f"{speaker} {Counts.total([counts[key] for key in keys]).line(metric)}"


def _column(pair: Pair) -> list[str]:
    cells = (pair[0] or _ABSENT, pair[1] or _ABSENT, _operation(*pair))
    widths = list(map(_width, cells))
    return [cell + " " * (max(widths) - width) for cell, width in zip(cells, widths)]


def _operation(said: str | None, heard: str | None) -> str:
    return "I" if said is None else "D" if heard is None else "C" if said == heard else "S"


def _width(text: str) -> int:
    """Columns on a terminal."""
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
