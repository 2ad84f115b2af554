"""Stage 0: find the corpus, fetching and unpacking it if need be."""

import os
from pathlib import Path

from asrkit.core import config
from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import digest, digest_metadata
from asrkit.data.download import Source, download, extract

_DEEPEST_NESTING = 3


def locate_corpus(description: Path, downloads: Path, corpus: Path | None, offline: bool = False) -> Path:
    """The corpus's top folder. `corpus` is the user's directory or archive, if they have one."""
    source = config.load(description, Source)
    if corpus:
        return _top_folder(corpus if corpus.is_dir() else unpacked(corpus, downloads), source)
    if source.landmark == source.archive:
        return download(source, downloads, source.remedy).parent.absolute()
    folder = _folder(downloads, source.archive, digest(*(own.checksum for own in (source, *source.more))))
    if not folder.is_dir():
        if offline:
            raise AsrkitError(f"{downloads}: has no corpus.", "Run stage 0 first, or give --corpus.")
        extract([download(own, downloads, source.remedy) for own in (source, *source.more)], folder)
    return _top_folder(folder, source)


def unpacked(archive: Path, downloads: Path) -> Path:
    if not archive.exists():
        raise AsrkitError(f"--corpus {archive}: no such directory or archive.")
    folder = _folder(downloads, archive.name, digest(archive.name, digest_metadata([str(archive)])))
    if not folder.is_dir():
        extract([archive], folder)
    return folder


def _folder(downloads: Path, archive: str, identity: str) -> Path:
    """The name changes with the archive, so an old unpacking is never taken for a new one's."""
    return downloads / f"{archive.removesuffix('.gz').rpartition('.')[0]}_{identity[:8]}"


def _top_folder(directory: Path, source: Source) -> Path:
    for depth in range(_DEEPEST_NESTING):
        for folder in sorted(directory.glob("*/" * depth)) if depth else [directory]:
            if any(folder.glob(source.landmark)):
                return Path(os.path.abspath(folder))
    raise AsrkitError(
        f"{directory}: does not hold this recipe's corpus: nothing there matches '{source.landmark}'.",
        "Give that corpus's folder or archive with --corpus. For another corpus, start with asrkit new DIR.",
    )
