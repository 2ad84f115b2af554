"""Corpora with no listing: a transcript beside each audio file, or a folder for each label."""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path, PurePath

from asrkit.core.errors import AsrkitError, some
from asrkit.core.text import read_lines
from asrkit.data.importing.fields import Finder
from asrkit.data.utterances import Utterance

log = logging.getLogger(__name__)

Places = list[tuple[str, list[Utterance]]]  # utterances, by a path that may name their set

_TRANSCRIPTS = (".lab", ".txt", ".textgrid")
_TIER = re.compile(
    r"(?:(?P<speaker>.*) - )?(?:(?P<words>words?)|(?P<below>phones?|phonemes?|tokens|syllables?|notes?|comments?)"
    r"|utterances?|sentences?|phrases?|text|transcript(?:ion)?s?|ortho(?:graphy)?|speech)",
    re.IGNORECASE,
)
_PAUSE_SECONDS = 0.3  # between the words of a word tier, where an utterance ends
_SPEAKER_MARK = "_nohash_"  # in TensorFlow's layout for keywords, a file's name begins with its speaker


def read_transcribed(root: Path, audio: list[PurePath], names: list[str], is_set: Callable[[str], bool]) -> Places:
    """A file's speaker is the first folder in which it differs from the others, leaving out those of sets."""
    known = {_comparable(name): name for name in names}
    beside = {file: [known.get(_comparable(file.with_suffix(own))) for own in _TRANSCRIPTS] for file in audio}
    transcripts = {file: root / next(filter(None, own)) for file, own in beside.items() if any(own)}
    if 2 * len(transcripts) < len(audio) and len(transcripts) < 2:  # a stray file
        return []
    if lacking := [str(file) for file in audio if file not in transcripts]:
        log.warning("%d audio files have no transcript beside them, and are left out: %s", len(lacking), some(lacking))
    folders = {file: tuple(part for part in file.parent.parts if not is_set(part)) for file in transcripts}
    shared, found = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders.values())))), []
    for file, transcript in transcripts.items():
        speaker = "".join(folders[file][shared : shared + 1])
        if transcript.suffix.lower() == ".textgrid":
            own = [u._replace(speaker=u.speaker or speaker) for u in read_textgrid(transcript, root / file)]
        else:
            own = [Utterance(speaker, "", root / file, " ".join(read_lines(transcript)))]
        found.append((str(file.parent), own))
    return found


def read_labelled(root: Path, audio: list[PurePath]) -> Places:
    """Nothing, unless there are two labels or more. A folder such as `_background_noise_` is no label."""
    files = [file for file in audio if not file.parent.name.startswith("_")]
    if len({file.parent.name for file in files}) < 2 or len({len(file.parts) for file in files}) > 1:
        return []
    found = []
    for file in files:
        label, (speaker, mark, take) = file.parent.name, file.stem.partition(_SPEAKER_MARK)
        name = f"{label}-{take}" if mark else ""
        found.append((str(file.parents[1]), [Utterance(speaker if mark else "", name, root / file, label)]))
    return found


def read_textgrid(path: Path, audio: Path | None = None) -> Iterator[Utterance]:
    """A tier is named for its speaker, for what it holds, or as `SPEAKER - words`. Words are joined up to a pause."""
    from praatio import textgrid
    from praatio.utilities.errors import PraatioException

    try:
        grid = textgrid.openTextgrid(str(path), False, "silence", duplicateNamesMode="rename")
    except (PraatioException, ValueError, LookupError, TypeError, AttributeError) as error:
        raise AsrkitError(f"{path}: cannot be read as a TextGrid: {error}", "Save it as text in Praat.") from None
    tiers = [(tier, _TIER.fullmatch(tier.name.strip())) for tier in grid.tiers if tier.tierType == "IntervalTier"]
    audio = audio or Finder(path)(path.stem)
    has_utterances = any(not kind or not (kind["words"] or kind["below"]) for _, kind in tiers)
    for tier, kind in tiers:
        if kind and (kind["below"] or (kind["words"] and has_utterances)):
            continue
        entries = _phrases(tier.entries) if kind and kind["words"] else tier.entries
        speaker = kind["speaker"] or "" if kind else tier.name
        for start, end, text in entries:
            yield Utterance(speaker, "", audio, text, start, end, where=f"{path}: '{tier.name}' at {start:g} s")


def _phrases(words: Sequence[tuple[float, float, str]]) -> list[tuple[float, float, str]]:
    phrases: list[tuple[float, float, str]] = []
    for start, end, word in words:
        if phrases and start - phrases[-1][1] < _PAUSE_SECONDS:
            phrases[-1] = (phrases[-1][0], end, f"{phrases[-1][2]} {word}")
        else:
            phrases.append((start, end, word))
    return phrases


def _comparable(name: str | PurePath) -> str:
    path = PurePath(unicodedata.normalize("NFC", str(name)))
    return str(path.with_suffix(path.suffix.lower()))
