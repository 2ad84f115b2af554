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
    if corpus and not corpus.exists():
        raise AsrkitError(f"--corpus {corpus}: no such directory or archive.")
    if corpus and corpus.is_dir():
        return _top_folder(corpus, source)
    # The name changes with the archive, so an old unpacking is never taken for a new one's.
    identity = digest(corpus.name, digest_metadata([str(corpus)])) if corpus else digest(source.checksum)
    name = (corpus.name if corpus else source.archive).removesuffix(".gz").rpartition(".")[0]
    unpacked = downloads / f"{name}_{identity[:8]}"
    if not unpacked.is_dir():
        if offline and not corpus:
            raise AsrkitError(f"{downloads}: has no corpus.", "Run stage 0 first, or give --corpus.")
        extract(corpus or download(source, downloads), unpacked)
    return _top_folder(unpacked, source)


def _top_folder(directory: Path, source: Source) -> Path:
    for depth in range(_DEEPEST_NESTING):
        for folder in sorted(directory.glob("*/" * depth)) if depth else [directory]:
            if any(folder.glob(source.landmark)):
                return Path(os.path.abspath(folder))
    raise AsrkitError(
        f"{directory}: does not hold this recipe's corpus: nothing there matches '{source.landmark}'.",
        "Give the corpus's folder or archive with --corpus.",
    )
