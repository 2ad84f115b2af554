"""A keyword competition's submission file, from a decode directory."""

import csv
import io
import logging
from collections.abc import Sequence
from pathlib import Path, PurePath

from asrkit.core.errors import AsrkitError, some
from asrkit.core.files import replacing
from asrkit.core.stamps import digest
from asrkit.core.text import read_lines
from asrkit.data.spreadsheet import read_rows
from asrkit.scoring.hypotheses import only_source
from asrkit.scoring.keywords import Classes

log = logging.getLogger(__name__)
_HEADER = ["fname", "label"]


def write_submission(decode: Path, sample: Path, output: Path, keywords: Sequence[str]) -> None:
    """A label for each clip of `sample`, in its order: a keyword, `unknown` or `silence`."""
    clips = _clip_names(sample)

    heard = _by_clip(only_source(decode).read(), {"_".join(PurePath(clip).stem.split()): clip for clip in clips})
    if not heard:
        raise AsrkitError(f"{decode}: has none of the clips in {sample}, such as {clips[0]}.")
    if missing := [clip for clip in clips if clip not in heard]:
        log.warning(
            "%d of %d clips were never decoded, and count as silence: %s", len(missing), len(clips), some(missing)
        )
    classes = Classes(keywords)
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows(
        [_HEADER, *((clip, classes.of(heard.get(clip, ()))) for clip in clips)]
    )
    _replace_own(output, table.getvalue().encode())
    log.info("%s: %d clips", output, len(clips))


def _replace_own(output: Path, content: bytes) -> None:
    """The format has no room for a mark, so a hidden file beside it lists the hashes of those that we wrote."""
    record = output.with_name(f".{output.name}.written")
    ours = {digest(content), *(read_lines(record) if record.is_file() else ())} - {""}
    if output.exists() and digest(output.read_bytes()) not in ours:
        raise AsrkitError(f"{output}: exists, and is not an earlier submission.", "Choose another name, or delete it.")
    for path, own in ((record, "\n".join(sorted(ours)).encode()), (output, content)):
        with replacing(path) as temporary:
            temporary.write_bytes(own)


def _by_clip(hypotheses: dict[str, list[str]], stems: dict[str, str]) -> dict[str, list[str]]:
    """An id is a clip's name without its extension, with or without a speaker before it."""
    heard = {}
    for key, words in hypotheses.items():
        endings = (key, *(key[at + 1 :] for at, character in enumerate(key) if character in "-_"))
        if stem := next((ending for ending in endings if ending in stems), None):
            heard[stems[stem]] = words
    return heard


def _clip_names(sample: Path) -> list[str]:
    rows = read_rows(read_lines(sample), sample, ["fname"]) or []
    clips = [clip for _, row in rows if (clip := row["fname"])]
    if not clips:
        raise AsrkitError(f"{sample}: expected the header 'fname,label' and then one clip a line.")
    if formulas := [clip for clip in clips if clip[0] in "=+-@"]:
        raise AsrkitError(
            f"{sample}: a spreadsheet would run the name '{formulas[0]}' as a formula.", "Rename the clip."
        )
    return clips
