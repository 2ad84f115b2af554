"""What a recipe's preparation script needs to turn a corpus into data directories."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from asrkit.core.errors import AsrkitError, some
from asrkit.core.stamps import Step, digest, digest_files, digest_metadata, discard, files_under
from asrkit.data import paths
from asrkit.data.directory import SYNTHETIC, DataDir

log = logging.getLogger(__name__)
SYNTHETIC_MARKER = "SYNTHETIC"  # a file of this name marks a whole corpus as synthetic


class Utterance(NamedTuple):
    speaker: str
    name: str  # unique for the speaker; the id is `speaker-name`
    audio: Path
    text: str | None


class Corpus:
    """A corpus on disk, on its way to `data`."""

    def __init__(self, root: Path, data: Path, script: str, *inputs: Path) -> None:
        """Editing the preparation `script` or any other of its `inputs`, like changing the corpus, prepares anew."""
        self.root = Path(os.path.abspath(root))
        self.data = data
        self.files = files_under(self.root)
        self.synthetic = SYNTHETIC_MARKER in self.files
        location = paths.portable({"": str(self.root)}, data)
        contents = digest_metadata(f"{self.root}/{name}" for name in self.files)
        self._key = digest(location, self.files, contents, digest_files([Path(script), *inputs]))

    def derive(self, name: str, write: Callable[[Path], None]) -> Path:
        """The directory `data/local/<name>`, which `write` fills: converted audio, say, or a lexicon."""
        step = Step(self.data / "local" / name, "corpus", self._key)
        if not step.is_current():
            with step.writing() as staging:
                write(staging)
        return Path(os.path.abspath(step.directory))

    def write_sets(self, sets: Mapping[str, Iterable[Utterance]]) -> None:
        """A data directory for each set that is not empty. No two sets may share a speaker."""
        members = {name: list(utterances) for name, utterances in sets.items()}
        speakers = {name: {utterance.speaker for utterance in members[name]} for name in members}
        for first, second in combinations(members, 2):
            if shared := sorted(speakers[first] & speakers[second]):
                raise AsrkitError(
                    f"{self.root}: {first} and {second} share speakers: {some(shared)}.", "Put each speaker in one set."
                )
        steps = {name: Step(self.data / name, "data", self._key) for name in members}
        # All sets are read before any is written, so that a bad file leaves no mix of two corpora.
        stale = {n: self._data_dir(n, members[n]) for n in members if members[n] and not steps[n].is_current()}
        for name, data in stale.items():
            with steps[name].writing() as staging:
                data.write(staging, data.path)
        for name, utterances in members.items():
            if utterances:
                log.info("%s: %d utterances, %d speakers", self.data / name, len(utterances), len(speakers[name]))
            else:
                discard(self.data / name)

    def _data_dir(self, name: str, utterances: list[Utterance]) -> DataDir:
        from asrkit.data.audio import duration

        by_id: dict[str, Utterance] = {}
        for utterance in utterances:
            key, audio = (f"{_identifier(utterance.speaker)}-{_identifier(utterance.name)}", str(utterance.audio))
            if paths.split_entry(audio)[1] is not None or paths.is_command(audio.rstrip()) or not audio.isprintable():
                raise AsrkitError(f"{audio!r}: wav.scp would misread this file name.", "Rename the file.")
            if key in by_id:
                raise AsrkitError(f"{by_id[key].audio} and {audio} would both have the id '{key}'.")
            by_id[key] = utterance
        tables = {
            "wav.scp": {key: str(utterance.audio) for key, utterance in by_id.items()},
            "utt2spk": {key: _identifier(utterance.speaker) for key, utterance in by_id.items()},
            "utt2dur": {key: f"{duration(str(utterance.audio)):g}" for key, utterance in by_id.items()},
        }
        if all(utterance.text is not None for utterance in utterances):
            tables["text"] = {key: " ".join((utterance.text or "").split()) for key, utterance in by_id.items()}
        notes = {SYNTHETIC: b"This speech is synthetic.\n"} if self.synthetic else {}
        return DataDir(self.data / name, tables, notes)


def _identifier(name: str) -> str:
    return "_".join(name.split())
