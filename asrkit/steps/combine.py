"""What several systems say together."""

import logging
from collections.abc import Sequence
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.stamps import Step, digest_files, read_stamp
from asrkit.core.text import write_lines
from asrkit.data.directory import SYNTHETIC
from asrkit.data.tables import write_table
from asrkit.scoring.hypotheses import only_source
from asrkit.steps.score import discard_scores

log = logging.getLogger(__name__)


def combine(decodes: Sequence[Path], output: Path) -> None:
    """Write the decode directory `output`. A system that lacks an utterance has no vote on it."""
    from asrkit.scoring.rover import rover

    sources = [only_source(decode) for decode in decodes]
    synthetic = any((decode / SYNTHETIC).is_file() for decode in decodes)
    step = Step(output, "combination", [digest_files(source.files) for source in sources], synthetic)
    if step.is_current():
        log.info("%s is up to date", output)
        return
    if not read_stamp(output) and output.is_dir() and any(output.iterdir()):
        raise AsrkitError(
            f"{output}: holds files that asrkit did not make.", "Name a new directory last, as the output."
        )
    systems = [source.read() for source in sources]
    utterances = set().union(*systems)
    for decode, system in zip(decodes, systems):
        if system.keys().isdisjoint(systems[0]):
            raise AsrkitError(
                f"{decode}: has no utterance in common with {decodes[0]}.", "Combine decodings of one set."
            )
        if missing := sorted(utterances - system.keys()):
            log.warning("%s lacks %d utterances: %s", decode, len(missing), some(missing))
    if len(systems) == 2:
        log.warning("Of two systems the first wins every tie, and so every vote. Give three or more.")
    with step.writing() as staging:
        votes = {key: rover([system[key] for system in systems if key in system]) for key in utterances}
        write_table(staging / "text", {key: " ".join(words) for key, words in votes.items()})
        if synthetic:
            write_lines(staging / SYNTHETIC, ["A model or the data is of synthetic speech."])
        discard_scores(output)
    log.info("%s: %d utterances from %d systems", output, len(utterances), len(systems))
