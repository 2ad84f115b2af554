"""Fetching and unpacking corpus archives."""

import hashlib
import logging
import shutil
import tarfile
import time
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from asrkit.core.config import Section
from asrkit.core.errors import AsrkitError

log = logging.getLogger(__name__)
ATTEMPTS = 3
_TIMEOUT_SECONDS = 30


class Download(Section):
    archive: str  # the name to save it under
    mirrors: tuple[str, ...]
    checksum: str  # `sha256:...` or `md5:...`


class Source(Download):
    """Where a corpus comes from."""

    landmark: str  # a glob that matches inside its top folder, and nowhere above it; `archive` if that is no archive
    more: tuple[Download, ...] = ()  # unpacked into the same folder
    remedy: str = (
        "Give a copy that you have with --corpus PATH, or try the recipe on synthetic speech with --corpus sample."
    )


def download(source: Download, directory: Path, remedy: str) -> Path:
    """The verified archive, from `directory` or else from the first mirror that has it."""
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.WARNING)
    algorithm, _, expected = source.checksum.lower().rpartition(":")
    if (path := directory / source.archive).exists():
        # Ours gets its name only once it is whole, so this one is the user's, and pooch would replace it.
        if pooch.file_hash(str(path), algorithm or "sha256") != expected:
            raise AsrkitError(f"{path}: its checksum is not the one expected.", "Move it away, or give it as --corpus.")
        return path
    failures = []
    for url in source.mirrors:
        for attempt in range(1, ATTEMPTS + 1):
            log.info("Fetching %s", url)
            try:
                with _ProgressBar(source.archive) as bar:
                    downloader = pooch.HTTPDownloader(bar, chunk_size=1 << 18, timeout=_TIMEOUT_SECONDS)
                    pooch.retrieve(url, source.checksum, source.archive, directory, downloader=downloader)
                return path
            except requests.HTTPError as error:
                status = 500 if error.response is None else error.response.status_code
                reason, lasting = f"HTTP status {status}", status < 500 and status != 429
            except requests.RequestException as error:
                reason, lasting = f"the connection failed ({type(error).__name__})", False
            except ValueError:
                reason, lasting = "the checksum does not match", True
            if lasting or attempt == ATTEMPTS:
                failures.append(f"  {url}: {reason}")
                break
            time.sleep(attempt / 2)
    raise AsrkitError("\n".join([f"Could not download {source.archive}. Tried:", *failures]), remedy)


def extract(archives: Sequence[Path], target: Path) -> None:
    """Unpack tar or zip files as the new directory `target`. No member can land outside it."""
    partial = target.with_name(f".{hashlib.sha256(target.name.encode()).hexdigest()[:8]}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        for archive in archives:
            _extract(archive, partial)
        partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def is_archive(path: Path) -> bool:
    return path.is_file() and (tarfile.is_tarfile(path) or zipfile.is_zipfile(path))


def _extract(archive: Path, target: Path) -> None:
    room = shutil.disk_usage(target).free

    def spend(size: int) -> None:
        nonlocal room
        room -= size
        if room < 0:
            raise AsrkitError(f"{archive}: unpacked, it would not fit on the disk of {target.parent}.")

    def plain_member(member: tarfile.TarInfo, path: str) -> tarfile.TarInfo:
        spend(member.size)
        return tarfile.data_filter(member, path)

    log.info("Unpacking %s", archive)
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                tar.extractall(target, filter=plain_member)
        elif zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as bundle:
                spend(sum(member.file_size for member in bundle.infolist()))
                bundle.extractall(target)
        else:
            raise AsrkitError(
                f"{archive}: not a tar or zip archive.",
                "Unpack it yourself and give the folder. For a manifest, make a recipe with asrkit new DIR.",
            )
    except tarfile.FilterError as error:
        raise AsrkitError(f"{archive}: refusing to unpack it: {error}.") from None
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise AsrkitError(f"{archive}: cut off or corrupt: {error}.", "Fetch it again.") from None


class _ProgressBar:
    """rich's bar, behind the tqdm-like interface that pooch calls."""

    def __init__(self, name: str) -> None:
        from rich import progress
        from rich.console import Console

        columns = (progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn())
        self._progress = progress.Progress(*columns, console=Console(stderr=True), transient=True)
        self._task = self._progress.add_task(name)
        self.total = 0

    def __enter__(self) -> "_ProgressBar":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def update(self, size: int) -> None:
        self._progress.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.stop()
