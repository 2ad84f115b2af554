"""What every kind of listing gives: a file's name, times and a channel."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.data.formats import AUDIO_SUFFIXES, CHANNEL_NAMES

_SECONDS = re.compile(
    r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?((?:\d{1,9}[.,]?\d*|[.,]\d+)(?:e-\d\d?|e\+?0?\d)?) ?s?", re.ASCII | re.I
)
_AUDIO_FOLDERS = ("", "clips", "wav", "wavs", "audio", "sph")


class Finder:
    """Finds the files that a listing names: beside it, in the usual folders there or above, or from here."""

    def __init__(self, listing: Path) -> None:
        self._home = Path(os.path.abspath(listing)).parent
        near = [base / name for base in (self._home, self._home.parent) for name in _AUDIO_FOLDERS]
        self._folders = [str(folder) for folder in (*near, Path.cwd()) if folder.is_dir()]

    def __call__(self, name: str) -> Path:
        """The suffix may be left out. A file that is nowhere is taken to be beside the listing."""
        spellings = dict.fromkeys([os.path.expanduser(name) if name[:2] == "~/" else name, name.replace("\\", "/")])
        for suffix in ("", *AUDIO_SUFFIXES, *map(str.upper, AUDIO_SUFFIXES)):
            for path in (os.path.join(folder, own + suffix) for own in spellings for folder in self._folders):
                if os.path.isfile(path):
                    return Path(os.path.abspath(path))
        return self._home / name


def parse_seconds(text: str, where: str) -> float:
    """`62.5`, `62,5` or `1:02.5`."""
    if not (match := _SECONDS.fullmatch(text)):
        raise AsrkitError(f"{where}: expected a time in seconds, not '{text}'.", "Correct the line.")
    return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + float(match[3].replace(",", "."))


def check_span(start: float, end: float | None, where: str) -> None:
    if end is not None and end <= start:
        raise AsrkitError(
            f"{where}: ends at {end:g} s, which is not after its start at {start:g} s.", "Correct the line."
        )


def parse_channels(names: Sequence[tuple[str, str]]) -> list[int | None]:
    """Of pairs of a name and its place. Numbers count from 0 if any is 0, and otherwise from 1."""
    numbers = {name: int(float(name)) for name, _ in names if re.fullmatch(r"[0-9]{1,2}(\.0)?", name)}
    first = 0 if 0 in numbers.values() else 1
    known: dict[str, int | None] = {
        "": None,
        **CHANNEL_NAMES,
        **{name: number - first for name, number in numbers.items()},
    }
    for name, where in names:
        if name.lower() not in known:
            raise AsrkitError(f"{where}: '{name}' is not a channel.", "Write A or B, or its number.")
    return [known[name.lower()] for name, _ in names]
