"""The `asrkit data` commands."""

import logging
import shutil
from collections.abc import Callable, Collection, Sequence
from itertools import count, product
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.files import replacing
from asrkit.core.jobs import meanwhile
from asrkit.core.stamps import Step
from asrkit.core.text import decode_lines, write_lines
from asrkit.data import selection, validation
from asrkit.data.directory import (
    OPTIONAL_UTTERANCE_TABLES,
    DataDir,
    digest_data,
    matched_tables,
    read_tables,
    utterance_source,
)
from asrkit.data.tables import TableFile, invert, parse_rows, table_lines

log = logging.getLogger(__name__)
DEV_SHARE = 0.1
_WORTH_A_FORK = 100_000  # utterances


def validate(path: Path, ignored: Collection[str] = (), read_audio: bool = False) -> str:
    """Raise an error that lists every fault, or describe the directory."""
    files = {name: file for name, file in read_tables(path).items() if name not in ignored}
    if not files.keys() & {"utt2spk", "wav.scp", "feats.scp", "text"}:
        raise AsrkitError(f"{path}: no table is left to check.")
    data, faults = _examine(path, files, read_audio)
    validation.raise_faults(path, faults)
    for objection in validation.kaldi_objections(files, data):
        log.warning("%s: fine for asrkit, but Kaldi would refuse it: %s", path, objection)
    return f"{path} is valid: {len(data.speakers)} utterances, {len(set(data.speakers.values()))} speakers"


def fix(path: Path, read_audio: bool = False) -> str:
    """Sort the tables and set aside faulty utterances, after a backup."""
    files = read_tables(path)
    data, faults = _examine(path, files, read_audio)
    dropped = {utterance for fault in faults for utterance in fault.utterances}
    # The faults name every id that these tables do not share, so a million ids need not be looked up in each.
    matched = {name: files[name].rows for name in matched_tables(files)} | {"utt2spk": data.speakers}
    for rows, utterance in product(matched.values(), dropped):
        rows.pop(utterance, None)
    kept = data.speakers.keys()
    messages = [fault.message for fault in faults]
    if not kept:
        raise AsrkitError(some(messages, separator="\n"), f"No utterance would be left, so {path} is unchanged.")
    tables = DataDir.from_files(path, files).subset(kept, matched.keys()).tables | matched
    tables["spk2utt"] = invert(tables["utt2spk"])
    incomplete = [name for name in OPTIONAL_UTTERANCE_TABLES if len(tables.get(name, kept)) < len(kept)]
    contents = {name: "\n".join([*table_lines(rows), ""]).encode() for name, rows in tables.items()}
    changed = [n for n, new in contents.items() if n not in files or n in incomplete or (path / n).read_bytes() != new]
    if not changed:
        return f"{path}: nothing to fix in {len(kept)} utterances"

    names = (".backup" if number == 1 else f".backup.{number}" for number in count(1))
    backup = next(path / name for name in names if not (path / name).exists())
    backup.mkdir()
    for name in files:
        shutil.copy2(path / name, backup / name)
    write_lines(backup / "faults", messages)
    for name in changed:
        if name in incomplete:
            (path / name).unlink()
        else:
            with replacing(path / name) as temporary:
                temporary.write_bytes(contents[name])
    if messages:
        log.info("%s", some(messages, 20, "\n"))
    return f"{path}: kept {len(kept)} utterances and set aside {len(dropped)}; the old files are in {backup}"


def _examine(path: Path, files: dict[str, TableFile], read_audio: bool) -> tuple[DataDir, list[validation.Fault]]:
    source = utterance_source(files)
    data = DataDir.from_files(path, {name: file for name, file in files.items() if name != "text" or name == source})

    def audio_faults() -> list[validation.Fault]:
        return list(validation.audio_faults(files, data.resolved(), read_audio))

    only_lists = not (read_audio or "segments" in files)  # opening audio takes long, and Ctrl-C would wait for the fork
    with meanwhile(audio_faults, only_lists and len(files[source].keys) > _WORTH_A_FORK) as found:
        return data, [*validation.table_faults(files), *validation.derived_faults(files, data), *found()]


def subset(source: Path, output: Path, rule: str, size: int = 0, listing: Path | None = None) -> None:
    """`rule` is a flag of Kaldi's subset_data_dir.sh; `listing` holds the ids for the two list rules."""
    data = DataDir.load(source)
    utterances = data.utterances
    listed = TableFile(listing).rows if listing else {}
    if rule != "per-spk" and size > len(utterances):
        raise AsrkitError(f"{source}: has {len(utterances)} utterances, fewer than the {size} asked for.")
    rules: dict[str, Callable[[], Sequence[str]]] = {
        "even": lambda: selection.evenly(utterances, size),
        "first": lambda: utterances[:size],
        "last": lambda: utterances[-size:],
        "shortest": lambda: sorted(utterances, key=selection.durations(data).__getitem__)[:size],
        "speakers": lambda: selection.whole_groups(data.by_speaker(), size),
        "per-spk": lambda: [u for group in data.by_speaker().values() for u in selection.evenly(group, size)],
        "spk-list": lambda: [u for u in utterances if data.speakers[u] in listed],
        "utt-list": lambda: [u for u in utterances if u in listed],
    }
    if not (chosen := rules[rule]()):
        raise AsrkitError(f"{listing}: names nothing that is in {source}.")
    _save(data.subset(chosen), output, [source])


def combine(sources: Sequence[Path], output: Path, extra: Sequence[str] = ()) -> None:
    parts = [DataDir.load(source, extra) for source in sources]
    combined = selection.combine(parts)
    if lost := sorted({name for part in parts for name in part.tables} - combined.tables.keys()):
        log.warning("Left out, since the directories do not all have them or disagree: %s", ", ".join(lost))
    _save(combined, output, sources)


def split(source: Path, parts: int, by_speaker: bool) -> None:
    data = DataDir.load(source)
    for number, utterances in enumerate(selection.split(data, parts, by_speaker), 1):
        _save(data.subset(utterances), source / f"split{parts}{'' if by_speaker else 'utt'}/{number}", [source])


def hold_out(source: Path, train: Path, dev: Path) -> None:
    identity = (digest_data(source), str(source))
    if all(Step(output, "data", *identity).is_current() for output in (train, dev)):
        log.info("There is no dev set: %s is held out from %s", dev, source)
        return
    data = DataDir.load(source)
    held, unit = selection.hold_out(data, DEV_SHARE)
    log.info("There is no dev set: holding out a tenth of %s, by %s", source, unit)
    _save(data.subset(data.speakers.keys() - held), train, [source], *identity)
    _save(data.subset(held), dev, [source], *identity)


def spk2utt(content: bytes, source: str) -> list[str]:
    rows = list(parse_rows(decode_lines(content, source)))
    if bad := [utterance for utterance, speaker in rows if len(speaker.split()) != 1]:
        raise AsrkitError(f"{source}: '{bad[0]}' must be followed by one speaker.")
    return table_lines(invert(dict(rows)))


def _save(data: DataDir, output: Path, sources: Sequence[Path], *identity: str) -> None:
    if any(output.resolve() == source.resolve() for source in sources):
        raise AsrkitError(f"{output}: is an input too.", "Choose another output directory.")
    with Step(output, "data", *identity).writing() as staging:
        data.write(staging, output)
    log.info("%s: %d utterances", output, len(data.speakers))
