"""Reading a corpus in one of the usual layouts, whichever it is."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath

from asrkit.core.errors import AsrkitError
from asrkit.core.files import files_under
from asrkit.data.formats import AUDIO_SUFFIXES
from asrkit.data.importing import folders, listings, manifests
from asrkit.data.utterances import Utterance

log = logging.getLogger(__name__)

Sets = dict[str, list[Utterance]]  # by train, dev and test, or all under POOL
POOL = "all"

_SETS = {"train": "train training", "dev": "dev development val valid validation", "test": "test testing eval"}
_LISTINGS: dict[str, tuple[str, Callable[[Path], Iterable[Utterance]]]] = {
    ".trans.txt": ("LibriSpeech transcripts", listings.read_librispeech),
    ".transcription": ("Sphinx transcriptions", listings.read_sphinx),
    ".stm": ("STM files", listings.read_stm),
}
_REMEDY = "docs/new-corpus.md lists the layouts that can be read."


def read_corpus(source: Path) -> Sets:
    """`source` is a folder, or one file that lists utterances. Sets that its names mark are kept apart."""
    layout, found = _read_folder(source) if source.is_dir() else _read_file(source)
    sets: Sets = {}
    for place, utterances in found:
        sets.setdefault(_set_named_by(place), []).extend(utterances)
    if not any(sets.values()):
        raise AsrkitError(f"{source}: read as {layout}, it has no utterances.", _REMEDY)
    log.info("%s: read as %s", source, layout)
    if sets.get("train") and POOL not in sets:
        return {name: sets[name] for name in _SETS if sets.get(name)}
    return {POOL: [utterance for utterances in sets.values() for utterance in utterances]}


Found = tuple[str, Iterable[tuple[str, Iterable[Utterance]]]]  # a layout; utterances by a path that may name their set


def _read_file(file: Path) -> Found:
    for suffix, (layout, read) in (_LISTINGS | {".textgrid": ("a TextGrid", folders.read_textgrid)}).items():
        if file.name.lower().endswith(suffix):
            return layout, [("", read(file))]
    return "a manifest", [("", manifests.read_manifest(file))]


def _read_folder(root: Path) -> Found:
    if (root / "wav.scp").is_file():
        raise AsrkitError(f"{root}: is a data directory already.", "Use it as it is: run.sh takes it as --train-set.")
    names = [name for name in files_under(root) if not name.startswith("__MACOSX/")]
    for suffix, (layout, read) in _LISTINGS.items():
        if own := [name for name in names if name.lower().endswith(suffix)]:
            in_name = suffix == ".transcription"  # the others are named for their recordings
            return layout, [(name if in_name else str(PurePath(name).parent), read(root / name)) for name in own]
    listed, refusals = dict[str, list[Utterance]](), []
    for name in _likely_manifests(names):
        try:
            listed[name] = manifests.read_manifest(root / name)
        except manifests.NotManifest as refusal:
            refusals.append(refusal)
    if listed:
        return f"the manifest {', '.join(listed)}", listed.items()
    audio = [PurePath(name) for name in names if name.lower().endswith(AUDIO_SUFFIXES)]
    if transcribed := folders.read_transcribed(root, audio, names, _is_set):
        return "audio with a transcript beside each file", transcribed
    if refusals:
        raise refusals[0]
    if not audio:
        raise AsrkitError(f"{root}: holds no audio and no manifest.", _REMEDY)
    if labelled := folders.read_labelled(root, audio):
        return "a folder for each label", labelled
    return "audio with no transcripts", [("", (Utterance("", "", root / name, None) for name in audio))]


def _likely_manifests(names: list[str]) -> Iterator[str]:
    """Common Voice lists its clips again by whether they were validated."""
    candidates = [name for name in names if name.lower().endswith(manifests.SUFFIXES)]
    if any(_set_named_by(name) == "train" for name in candidates):
        return (name for name in candidates if _set_named_by(name) != POOL)
    return iter([name for name in candidates if PurePath(name).stem == "validated"] or candidates)


def _is_set(folder: str) -> bool:
    return _set_named_by(folder) != POOL


def _set_named_by(place: str) -> str:
    """By the last such word, so that `test_corpus/train.csv` is for training."""
    words = re.findall("[a-z]+", place.lower())
    return next((name for word in words[::-1] for name, own in _SETS.items() if word in own.split()), POOL)
