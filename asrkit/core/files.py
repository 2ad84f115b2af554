"""Listing, replacing and locking files."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from asrkit.core.errors import AsrkitError

_LOCK = ".lock"


def files_under(directory: Path) -> list[str]:
    """Sorted paths relative to `directory`, without hidden files such as `.DS_Store` and `._*`."""
    found: list[str] = []
    for parent, folders, names in os.walk(directory, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = f"{Path(parent).relative_to(directory).as_posix()}/".removeprefix("./")
        found += [prefix + name for name in names if not name.startswith(".")]
    return sorted(found)


def write_files(directory: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.partial")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Makes `directory` and keeps other runs out of it. If it is still empty afterwards, it goes again."""
    import filelock

    created = [path for path in (directory, *directory.parents) if not path.exists()]
    directory.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(directory / _LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise AsrkitError(f"{directory}: another run is writing here.", "Wait for it.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (directory / _LOCK).unlink()
            for path in created:
                path.rmdir()
        lock.release()
