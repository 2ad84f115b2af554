"""What a recipe's preparation script needs to turn a corpus into data directories."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.core.files import files_under
from asrkit.core.stamps import Step, digest, digest_files, digest_metadata, discard
from asrkit.data import paths
from asrkit.data.utterances import Utterance, data_dir_of, refuse_shared_audio, shared_speakers

log = logging.getLogger(__name__)
__all__ = ["SYNTHETIC_MARKER", "Corpus", "Utterance"]

SYNTHETIC_MARKER = "SYNTHETIC"  # a file of this name marks a whole corpus as synthetic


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

    def write_sets(self, sets: Mapping[str, Iterable[Utterance]], speakers_apart: bool = True) -> None:
        """A data directory for each set that is not empty. With `speakers_apart`, no two may share a speaker."""
        members = {name: list(utterances) for name, utterances in sets.items()}
        if speakers_apart and (overlap := next(shared_speakers(members), None)):
            raise AsrkitError(f"{self.root}: {overlap}.", "Put each speaker in one set.")
        refuse_shared_audio(members)
        steps = {name: Step(self.data / name, "data", self._key) for name in members}
        # All sets are read before any is written, so that a bad file leaves no mix of two corpora.
        stale = {
            name: data_dir_of(utterances, self.data / name, self.synthetic, may_skip=name == "train")
            for name, utterances in members.items()
            if utterances and not steps[name].is_current()
        }
        for name, data in stale.items():
            with steps[name].writing() as staging:
                data.write(staging, data.path)
        for name, utterances in members.items():
            if utterances:
                speakers = {utterance.speaker for utterance in utterances}
                log.info("%s: %d utterances, %d speakers", self.data / name, len(utterances), len(speakers))
            else:
                discard(self.data / name)
