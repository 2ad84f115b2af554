"""Stage 1 without a preparation script: `asrkit data import`."""

import logging
import os
import re
import unicodedata
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import Step, digest, digest_metadata
from asrkit.core.text import is_tag
from asrkit.data import paths, selection
from asrkit.data.corpus import SYNTHETIC_MARKER
from asrkit.data.directory import DataDir
from asrkit.data.importing import POOL, Sets, read_corpus
from asrkit.data.utterances import Utterance, data_dir_of, refuse_shared_audio, shared_speakers

log = logging.getLogger(__name__)

_SHARES = {"test": 1 / 10, "dev": 1 / 9}  # of what is left
_PROSE_SHARE = 0.1  # of transcripts with punctuation, above which they are written as prose
_NO_PUNCTUATION = "'\u2019-%#&@/_*"  # said aloud, or part of a word


def import_corpus(source: Path, output: Path, split: bool, plain_words: bool, speaker_pattern: str | None) -> None:
    """To the data directory `output`, or with `split` to its train/, dev/ and test/."""
    if not source.exists():
        raise AsrkitError(f"{source}: no such file or folder.")
    sets = read_corpus(Path(os.path.abspath(source)))
    if speaker_pattern:
        sets = {name: [_with_speaker(own, speaker_pattern) for own in members] for name, members in sets.items()}
    sets = _in_plain_words(sets, plain_words)
    everything = [utterance for members in sets.values() for utterance in members]
    if split and any(utterance.text is None for utterance in everything):
        raise AsrkitError(f"{source}: has no transcripts to train on.", "docs/new-corpus.md shows how to give them.")
    sets = sets if split else {POOL: everything}
    targets = {name: output / name for name in ("train", "dev", "test")} if split else {POOL: output}
    folders = [source, *source.glob("*/")] if source.is_dir() else [source.parent]  # an archive may have a top folder
    synthetic = any((folder / SYNTHETIC_MARKER).is_file() for folder in folders)
    files = [str(utterance.audio) for utterance in everything]
    listed = {name: [own._asdict() | {"audio": "", "where": ""} for own in members] for name, members in sets.items()}
    places = paths.portable({file: file for file in files}, output)
    key = digest(listed, [os.fsencode(places[file]) for file in files], digest_metadata(files), synthetic)
    steps = {name: Step(target, "data", key) for name, target in targets.items()}
    if all(step.is_current() for step in steps.values()):
        log.info("%s is up to date", output)
        return
    for overlap in shared_speakers(sets):
        log.warning("%s: %s, which flatters the error rate", source, overlap)
    refuse_shared_audio(sets)
    made = {name: data_dir_of(own, source, synthetic, name in (POOL, "train")) for name, own in sets.items()}
    if not (has_speakers := all(utterance.speaker for utterance in everything)):
        log.warning(
            "%s: there are no speakers to go by, so each recording counts as one%s. Give a speaker column, a folder "
            "for each speaker, or --speaker-pattern.",
            source,
            "; a voice may then be in several sets, which flatters the error rate" * split,
        )
    for name, data in (_three_sets(made, has_speakers) if split else made).items():
        with steps[name].writing() as staging:
            data.write(staging, targets[name])
        log.info("%s: %d utterances, %d speakers", targets[name], len(data.speakers), len(data.by_speaker()))


def _three_sets(given: dict[str, DataDir], has_speakers: bool) -> dict[str, DataDir]:
    """The corpus's own sets are kept, and those that it lacks are taken from train."""
    sets = {"train" if name == POOL else name: data for name, data in given.items()}
    for name in (name for name in _SHARES if name not in sets):
        train = sets["train"]
        held, unit = selection.hold_out(train, _SHARES[name])
        if unit != "speaker" and has_speakers:
            log.warning("There are too few speakers to set any aside, so %s is split off by %s", name, unit)
        sets |= {name: train.subset(held), "train": train.subset(train.speakers.keys() - held)}
    return sets


def _with_speaker(utterance: Utterance, pattern: str) -> Utterance:
    try:
        matches = list(re.finditer(pattern, utterance.audio.as_posix()))
    except re.error as error:
        raise AsrkitError(f"--speaker-pattern {pattern}: {error}.") from None
    if not matches or not (speaker := matches[-1][1 if matches[-1].re.groups else 0]):
        raise AsrkitError(f"--speaker-pattern {pattern}: finds no speaker in {utterance.audio}.")
    return utterance._replace(speaker=speaker)


def _in_plain_words(sets: Sets, wanted: bool) -> Sets:
    """Punctuation and capitals are not heard, and would make many spellings of each word."""
    texts = [utterance.text or "" for members in sets.values() for utterance in members]
    marks = {own for own in set("".join(texts)) if unicodedata.category(own)[0] == "P" and own not in _NO_PUNCTUATION}
    marks -= set("[]")  # of tags
    punctuation = re.compile(rf"--|(?!(?<=\d)[.,]\d)[,{re.escape(''.join(marks))}]")  # 3.5 is one word

    def plain(word: str) -> str:
        parts = punctuation.sub(" ", word).replace("\u2019", "'").split()
        return word if is_tag(word) else " ".join(part.strip("-").lower() for part in parts)

    if sum(not marks.isdisjoint(text) for text in texts) <= _PROSE_SHARE * len(texts):
        return sets
    if not wanted:
        log.warning("The transcripts have punctuation, which a model would have to spell. --plain-words drops it.")
        return sets
    log.info("The transcripts are prose: taking them in lower case, without punctuation")
    return {
        name: [own._replace(text=own.text and " ".join(map(plain, own.text.split()))) for own in members]
        for name, members in sets.items()
    }
