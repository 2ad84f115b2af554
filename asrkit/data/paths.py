"""Paths inside scp tables, kept so that a copied or moved recipe reads its own files."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.data.tables import Table

_WORTH_LISTING = 16  # entries in one folder
_RANGE = r" *(?:[0-9]{1,9}(?::[0-9]{1,9})?|:)? *"
_ARCHIVE_ENTRY = re.compile(rf"(.*):([0-9]{{1,15}})(?:\[({_RANGE}(?:,{_RANGE})?)\])?")


def is_command(entry: str) -> bool:
    return entry.endswith("|")


def entry_for(file: Path) -> str:
    """A file's name as an scp entry. One that would be taken for a command or cut short is refused."""
    entry = str(file)
    if is_command(entry) or split_entry(entry)[1] is not None or re.search("[\0\r\n\ud800-\udfff]|\\s$", entry):
        raise AsrkitError(f"{entry!r}: wav.scp would misread this file name.", "Rename the file.")
    return entry


def split_entry(entry: str) -> tuple[str, int | None, str | None]:
    """`feats.ark:12[0:9]` as file, offset and range."""
    if entry[-1:] in "0123456789]" and (match := _ARCHIVE_ENTRY.fullmatch(entry)):
        return match[1], int(match[2]), match[3]
    return entry, None, None


def files_read_by(entry: str) -> list[str]:
    """The files behind an scp entry; for a command, every word that might be one."""
    if not is_command(entry):
        return [split_entry(entry)[0]]
    import shlex

    try:
        return shlex.split(entry[:-1])
    except ValueError:
        return []


def not_listed(entries: Iterable[str]) -> set[str]:
    """All but those that their folder lists as plain files. Listing is four times as fast as asking for each."""
    doubtful: set[str] = set()
    folders: dict[str, list[str]] = {}
    for entry in entries:
        folders.setdefault(entry.rpartition("/")[0], []).append(entry)
    for folder, members in folders.items():
        listed: list[str] = []
        if len(members) >= _WORTH_LISTING:
            with suppress(OSError), os.scandir(folder) as listing:
                listed = [own.path for own in listing if not own.is_symlink()]
        doubtful |= set(members).difference(listed)
    return doubtful


def resolve(rows: Table, directory: Path) -> Table:
    """Make relative paths absolute.

    Kaldi takes them from the working directory, which it assumes to be the recipe. We look for the recipe
    among the table's own parents first, so that the table means the same from anywhere.
    """
    relative = [key for key, entry in rows.items() if entry[:1] != "/" and not is_command(entry)]
    if not relative:
        return rows
    directory = Path(os.path.abspath(directory))
    probes = [split_entry(rows[key])[0] for key in relative[:: -(-len(relative) // 16)]]
    bases = (*directory.parents, Path.cwd(), directory)
    base = max(bases, key=lambda base: sum(os.path.exists(f"{base}/{probe}") for probe in probes))
    return rows | {key: f"{base}/{rows[key]}" for key in relative}


def portable(rows: Table, directory: Path) -> Table:
    """Make paths relative where both they and `directory` are under the working directory."""
    recipe = f"{os.getcwd()}/"
    if not f"{os.path.abspath(directory)}/".startswith(recipe):
        return rows
    inside = {key: entry[len(recipe) :] for key, entry in rows.items() if entry.startswith(recipe)}
    return rows | {key: entry for key, entry in inside.items() if not (is_command(entry) or entry[:1].isspace())}
