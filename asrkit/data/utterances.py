"""From a list of utterances to a data directory, with ids that Kaldi accepts."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from pathlib import Path
from typing import NamedTuple

from asrkit.core.errors import AsrkitError, some
from asrkit.data import paths
from asrkit.data.directory import SYNTHETIC, DataDir, Span
from asrkit.data.tables import Table
from asrkit.data.validation import MOST_SKIPPED, span_problem

log = logging.getLogger(__name__)

SKIPPED = "skipped"


class Utterance(NamedTuple):
    speaker: str  # empty if not known
    name: str  # unique for the speaker; the id is `speaker-name`. If empty, it comes from the file's name
    audio: Path
    text: str | None
    start: float | None = None  # in seconds; None for the whole file
    end: float | None = None  # None for the file's end
    channel: int | None = None  # from 0; None for the mean of all
    id: str = ""  # the corpus's own, which is kept as it is
    where: str = ""  # the file and line that list it, for messages


def data_dir_of(utterances: Sequence[Utterance], path: Path, synthetic: bool, may_skip: bool) -> DataDir:
    """With `may_skip`, a few utterances whose audio is bad are left out, and listed in the note `skipped`."""
    seconds, problems = _measured(utterances)
    if problems and (not may_skip or len(problems) > MOST_SKIPPED * len(utterances)):
        raise AsrkitError(some(list(problems.values()), 20, "\n"), "Mend or remove these.")
    notes = {SYNTHETIC: b"This speech is synthetic.\n"} if synthetic else {}
    if problems:
        log.warning("%d utterances are left out:\n%s", len(problems), some(list(problems.values()), 20, "\n"))
        notes[SKIPPED] = "".join(f"{problem}\n" for problem in problems.values()).encode(errors="replace")
    return DataDir(
        path, _tables([own for index, own in enumerate(utterances) if index not in problems], seconds), notes
    )


def shared_speakers(sets: Mapping[str, Sequence[Utterance]]) -> Iterator[str]:
    speakers = {name: {utterance.speaker for utterance in members} - {""} for name, members in sets.items()}
    for first, second in combinations(sets, 2):
        if shared := sorted(speakers[first] & speakers[second]):
            yield f"{first} and {second} share speakers: {some(shared)}"


def refuse_shared_audio(sets: Mapping[str, Sequence[Utterance]]) -> None:
    trained = {(own.audio, own.start or 0, own.channel) for own in sets.get("train", ())}
    for name in sets.keys() - {"train"}:
        if shared := [own for own in sets[name] if (own.audio, own.start or 0, own.channel) in trained]:
            places = [f"{own.where}: {own.audio}".removeprefix(": ") for own in shared]
            raise AsrkitError(f"In both train and {name}: {some(places, 3)}.", "Keep each utterance in one set.")


def _measured(utterances: Sequence[Utterance]) -> tuple[dict[Path, float], dict[int, str]]:
    """Each file's length, and by index what is wrong with an utterance."""
    from asrkit.data.audio import Header, read_header

    headers: dict[Path, Header | str] = {}
    for file in dict.fromkeys(utterance.audio for utterance in utterances):
        try:
            headers[file] = read_header(paths.entry_for(file))
        except AsrkitError as error:
            headers[file] = error.problem
    problems = {}
    for index, own in enumerate(utterances):
        problem = header = headers[own.audio]
        if not isinstance(header, str):
            problem = span_problem("it", Span(own.audio.name, own.start or 0, own.end), header.seconds) or ""
            if 1 < header.channels <= (own.channel or 0):
                problem = f"asks for channel {(own.channel or 0) + 1}, and {own.audio} has {header.channels}."
        if problem:
            problems[index] = f"{own.where}: {problem}".removeprefix(": ").replace("'it'", "it")
    return {file: header.seconds for file, header in headers.items() if not isinstance(header, str)}, problems


def _tables(utterances: Sequence[Utterance], seconds: dict[Path, float]) -> dict[str, Table]:
    segmented = any(own.start is not None or own.channel is not None for own in utterances)
    unnamed = [own for own in utterances if not (own.name or own.id)]
    files = _file_names(utterances, lambda _: None) if segmented else _file_names(unnamed, lambda own: own.speaker)
    speakers = _speaker_ids({utterance.speaker for utterance in utterances})
    names = ("wav.scp", "utt2spk", "utt2dur", "text", "segments", "reco2file_and_channel")
    tables: dict[str, Table] = {name: {} for name in names}
    owners: dict[str, Utterance] = {}
    for own in utterances:
        file, speaker = files.get(own.audio, ""), speakers[own.speaker]
        letter = None if own.channel is None else "AB"[own.channel] if own.channel < 2 else str(own.channel + 1)
        recording, start = f"{file}-{letter}" if letter else file, own.start or 0.0
        end = seconds[own.audio] if own.end is None else own.end
        stretch = "" if own.start is None else f"-{round(1000 * start):08}-{round(1000 * end):08}"
        name = _identifier(own.name) or re.sub(f"^{re.escape(speaker)}[-_](?=.)", "", recording) + stretch
        key = _identifier(own.id) or (f"{speaker}-{name}" if speaker else name if own.name else recording + stretch)
        if (other := owners.setdefault(key, own)) is not own:
            places = (utterance.where or utterance.audio for utterance in (other, own))
            raise AsrkitError("{} and {} would both have the id '{}'.".format(*places, key), "Remove or rename one.")
        tables["wav.scp"][recording if segmented else key] = str(own.audio)
        tables["utt2spk"][key] = speaker or (recording if segmented and not (own.id or own.name) else key)
        tables["utt2dur"][key] = f"{min(end, seconds[own.audio]) - start:g}"
        if own.text is not None:
            tables["text"][key] = " ".join(own.text.split())
        if segmented:
            tables["segments"][key] = f"{recording} {round(start, 6)} {round(end, 6) if end > start else -1}"
        if letter:
            tables["reco2file_and_channel"][recording] = f"{file} {letter}"
    if len(tables["text"]) < len(utterances):
        del tables["text"]
    return {name: rows for name, rows in tables.items() if rows}


def _file_names(utterances: Sequence[Utterance], scope: Callable[[Utterance], Hashable]) -> dict[Path, str]:
    """Their stems, or where two of one `scope` share a stem, all that tells the paths apart."""
    scopes = {utterance.audio: scope(utterance) for utterance in utterances}
    names = {file: _identifier(file.stem) for file in scopes}
    root = os.path.commonpath([file.parent for file in scopes] or [Path()])
    for longer in (lambda file: file.with_suffix(""), lambda file: file):
        uses = Counter((scopes[file], name) for file, name in names.items())
        for file in [file for file, name in names.items() if uses[scopes[file], name] > 1]:
            names[file] = _identifier("_".join(longer(file).relative_to(root).parts))
    uses = Counter((scopes[file], name) for file, name in names.items())
    if clashing := [str(file) for file, name in names.items() if uses[scopes[file], name] > 1]:
        raise AsrkitError(f"These files would have the same id: {some(clashing)}.", "Rename them.")
    return names


def _speaker_ids(speakers: set[str]) -> dict[str, str]:
    """Kaldi wants speakers to sort as their utterances do, which `a` and `a-2` would not."""
    ids = {speaker: _identifier(speaker) for speaker in speakers}
    if any(a and b.startswith(a) and b[len(a)] <= "-" for a, b in pairwise(sorted(set(ids.values())))):
        mended = {speaker: re.sub(r"[!-,-]", "_", name) for speaker, name in ids.items()}
        return mended if len(set(mended.values())) == len(set(ids.values())) else ids
    return ids


def _identifier(name: str) -> str:
    return "_".join(name.split())
