"""Transcript files with a layout of their own: LibriSpeech's, Sphinx's and NIST's STM."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.core.files import files_under
from asrkit.core.text import read_lines
from asrkit.data.formats import AUDIO_SUFFIXES
from asrkit.data.importing.fields import Finder, check_span, parse_channels, parse_seconds
from asrkit.data.tables import parse_rows
from asrkit.data.utterances import Utterance

_SPHINX_LINE = re.compile(r"(?:<s>)?(?P<text>.*)\((?P<name>[^()\s]+)\)")
_STM_LABEL = re.compile(r"^<(o|[^<>\s]*,[^<>\s]*|)>(\s|$)", re.IGNORECASE)  # as against a first word such as <unk>


def read_librispeech(path: Path) -> Iterator[Utterance]:
    """`SPEAKER-CHAPTER-N WORDS`, with the audio beside it."""
    find = Finder(path)
    for number, line in enumerate(read_lines(path), 1):
        for key, text in parse_rows([line]):
            yield Utterance(key.partition("-")[0], "", find(key), text, where=f"{path}:{number}")


def read_sphinx(path: Path, audio: Mapping[str, Path] | None = None) -> Iterator[Utterance]:
    """`<s> WORDS </s> (NAME)`. By default the audio is anywhere beside its folder, in a folder for each speaker."""
    if audio is None:
        root = Path(os.path.abspath(path)).parents[1]
        audio = {Path(name).stem: root / name for name in files_under(root) if name.lower().endswith(AUDIO_SUFFIXES)}
    for number, line in enumerate(read_lines(path), 1):
        if match := _SPHINX_LINE.fullmatch(line.strip()):
            text, file = match["text"].rstrip().removesuffix("</s>"), audio.get(match["name"])
            if not file:
                raise AsrkitError(f"{path}:{number}: there is no audio for '{match['name']}'.", "Remove the line.")
            yield Utterance(file.parent.name, "", file, text, where=f"{path}:{number}")
        elif line.strip():
            raise AsrkitError(f"{path}:{number}: expected words, then the audio's name in brackets.")


def read_stm(path: Path) -> Iterator[Utterance]:
    """`FILE CHANNEL SPEAKER START END [<LABELS>] WORDS`."""
    lines = ((f"{path}:{number}", line.split(None, 5)) for number, line in enumerate(read_lines(path), 1))
    rows, find = [(where, fields) for where, fields in lines if fields and not fields[0].startswith(";;")], Finder(path)
    if short := [where for where, fields in rows if len(fields) < 5]:
        raise AsrkitError(f"{short[0]}: expected a file, channel, speaker, start, end and words.", "Correct the line.")
    files = {name: find(name) for name in {fields[0] for _, fields in rows}}
    for (where, fields), channel in zip(rows, parse_channels([(fields[1], where) for where, fields in rows])):
        text = _STM_LABEL.sub("", "".join(fields[5:])).strip()
        if text.lower() != "ignore_time_segment_in_scoring" and fields[2] != "inter_segment_gap":
            start, end = (parse_seconds(field, where) for field in fields[3:5])
            check_span(start, end, where)
            yield Utterance(fields[2], "", files[fields[0]], text, start, end, channel, where=where)
