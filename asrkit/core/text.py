"""The one reader and writer of text files."""

import re
import unicodedata
from collections.abc import Iterable
from importlib.resources.abc import Traversable
from pathlib import Path

from asrkit.core.errors import AsrkitError

_TAG_OR_CHARACTER = re.compile(r"\[[^\]\s]+\]|<[^>\s]+>|.")


def decode_lines(content: bytes | bytearray, source: object) -> list[str]:
    """The lines of UTF-8 `content`, blank ones included so that line numbers hold."""
    return decode_text(content, source).split("\n")


def decode_text(content: bytes | bytearray, source: object) -> str:
    try:
        text, bad = content.decode(), content.find(0)  # NULs are how UTF-16 looks when it has no mark
    except UnicodeDecodeError as error:
        bad = error.start
    if bad >= 0:
        line = content.count(b"\n", 0, bad) + 1
        raise AsrkitError(f"{source}:{line}: this is not UTF-8 text.", "Save the file as UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")  # files that were joined have marks within


def read_lines(path: Traversable) -> list[str]:
    return decode_lines(path.read_bytes(), path)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([*lines, ""]), encoding="utf-8", newline="\n")


def words_of(text: str) -> list[str]:
    """Split at any kind of space, with composed and decomposed accents as one spelling."""
    return unicodedata.normalize("NFC", text).split()


def characters_of(text: str) -> list[str]:
    """The characters of `text`, where a tag such as `[noise]` counts as one."""
    return _TAG_OR_CHARACTER.findall(text)


def is_tag(word: str) -> bool:
    return len(word) > 1 and len(characters_of(word)) == 1
