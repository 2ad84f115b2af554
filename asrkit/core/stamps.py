"""Steps that skip finished work, write all of their output or none, and touch only their own files."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import msgspec

from asrkit.core.errors import AsrkitError, some
from asrkit.core.files import files_under, locked, replacing

STAMP = ".stamp.json"
_STAGING = ".staging"


class Stamp(msgspec.Struct):
    kind: str
    key: str  # empty while files are being replaced
    files: list[str]
    seconds: float = 0.0  # that it took; 0 if not known


def digest(*values: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()


def digest_files(paths: Iterable[Traversable]) -> str:
    """A hash of the names and contents of those of `paths` that exist."""
    return digest([(p.name, hashlib.sha256(p.read_bytes()).hexdigest()) for p in paths if p.is_file()])


def digest_metadata(paths: Iterable[str]) -> str:
    """A hash of sizes and modification times, for files too large to read on every run."""

    def metadata(path: str) -> tuple[int, int] | None:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return None
        return status.st_size, status.st_mtime_ns

    return digest([metadata(path) for path in paths])


def digest_folder(path: Path) -> str:
    """By the metadata of the files directly in `path`, if it is a folder."""
    return digest_metadata(sorted(map(str, path.glob("*"))))


def read_stamp(directory: Path) -> Stamp | None:
    try:
        stamp = msgspec.json.decode((directory / STAMP).read_bytes(), type=Stamp)
    except (OSError, msgspec.DecodeError):
        return None
    # A stamp licenses deletion, and may have come with someone else's directory.
    stamp.files = [name for name in stamp.files if not os.path.isabs(name) and ".." not in Path(name).parts]
    return stamp


def require_finished(directory: Path) -> None:
    if (stamp := read_stamp(directory)) and not stamp.key:
        raise AsrkitError(f"{directory}: writing it was interrupted.", "Run the command that made it again.")


class Step:
    """The making of one `kind` of directory. `inputs` are all that its content depends on."""

    def __init__(self, directory: Path, kind: str, *inputs: Any, version: int = 1) -> None:
        self.directory = directory
        self.kind = kind
        self.key = digest(kind, version, inputs)

    def is_current(self) -> bool:
        stamp = read_stamp(self.directory)
        if stamp is None or stamp.key != self.key:
            return False
        return all(os.path.exists(f"{self.directory}/{name}") for name in stamp.files)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """An empty directory whose files replace the step's earlier ones if the block succeeds."""
        staging = self.directory / _STAGING
        with locked(self.directory):
            owned = self.owned_files()
            shutil.rmtree(staging, ignore_errors=True)
            try:
                staging.mkdir()
                started = time.perf_counter()
                yield staging
                self._commit(staging, owned, time.perf_counter() - started)
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    def owned_files(self) -> set[str]:
        """What an earlier run wrote here. A directory of another kind is refused."""
        stamp = read_stamp(self.directory)
        if stamp and stamp.kind != self.kind:
            raise AsrkitError(
                f"{self.directory}: this is a {stamp.kind} directory, not a {self.kind} directory.",
                "Choose another output directory.",
            )
        return set(stamp.files) if stamp else set()

    def _commit(self, staging: Path, owned: set[str], seconds: float) -> None:
        names = files_under(staging)
        if foreign := [n for n in names if n not in owned and os.path.lexists(self.directory / n)]:
            raise AsrkitError(
                f"{self.directory}: holds files that asrkit did not make: {some(foreign)}.",
                "Choose another output directory, or move them away.",
            )
        # Claimed first, so that after a kill the next run knows these files for its own.
        self._stamp("", sorted(owned.union(names)))
        _delete(self.directory, owned.difference(names))
        for name in names:
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(self.directory / name)
        self._stamp(self.key, names, round(seconds, 6))

    def _stamp(self, key: str, files: list[str], seconds: float = 0.0) -> None:
        with replacing(self.directory / STAMP) as path:
            path.write_bytes(msgspec.json.encode(Stamp(self.kind, key, files, seconds)))


def discard(directory: Path) -> None:
    """Delete what a step wrote to `directory`, and nothing else."""
    if stamp := read_stamp(directory):
        _delete(directory, stamp.files)
        (directory / STAMP).unlink()
        with suppress(OSError):
            directory.rmdir()


def _delete(directory: Path, names: Iterable[str]) -> None:
    for name in names:
        (directory / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (directory / parent).rmdir()
