"""Manifests: CSV and TSV with a header, JSON lines, and deepspeech.pytorch's pairs of paths."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asrkit.core.errors import AsrkitError
from asrkit.core.text import read_lines
from asrkit.data import paths
from asrkit.data.importing.fields import Finder, check_span, parse_channels, parse_seconds
from asrkit.data.spreadsheet import Row, column_name, read_cells, read_rows
from asrkit.data.utterances import Utterance

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")

# Of several that a manifest has, the first counts.
_COLUMNS = {
    "path": "path audiofilepath audiopath audiofile audiofilename audio wav wavfilename wavpath wavfile filepath "
    "filename file fname",
    "text": "text sentence transcript transcription normalizedtext words wrd label txt transcriptpath textpath txtpath",
    "speaker": "speaker speakerid spk spkid clientid speakername talker",
    "id": "uttid utteranceid id",
    "channel": "channel channelid channelselector",
    "start": "start starttime startsec begin begintime offset",
    "end": "end endtime endsec stop",
    "duration": "duration dur",
}


class NotManifest(AsrkitError):
    """The file is of another kind, as against a manifest with a fault."""


def read_manifest(path: Path) -> list[Utterance]:
    rows = _rows(path, read_lines(path))
    present = {name for _, row in rows for name in row}
    columns = {field: next((n for n in names.split() if n in present), "") for field, names in _COLUMNS.items()}
    if not columns["path"]:
        raise NotManifest(f"{path}: lists no audio.", "Begin it with a header such as path,text,speaker.")
    if not columns["text"] and (others := sorted(present - set(columns.values()) - {""})):
        raise NotManifest(f"{path}: none of its columns is called text; it has {', '.join(others)}.", "Rename one.")
    find = Finder(path)
    records = [(f"{path}:{at}", {field: row.get(name) for field, name in columns.items() if name}) for at, row in rows]
    is_cut = any(record.get("start") or record.get("end") for _, record in records)
    channels = parse_channels([(record.get("channel") or "", where) for where, record in records])
    utterances = []
    for (where, record), channel in zip(records, channels):
        if not (name := record["path"]) or (text := record.get("text", "")) is None:
            raise AsrkitError(f"{where}: has no {columns['text' if name else 'path']}.", "Complete the line.")
        if text.lower().endswith((".txt", ".lab")) and columns["text"].endswith(("txt", "path")):
            text = _text_in(find(text), where)
        start, end = _span(record, where) if is_cut else (None, None)
        speaker, key = (record.get(field) or "" for field in ("speaker", "id"))
        utterances.append(
            Utterance(speaker, "", find(name), text if columns["text"] else None, start, end, channel, key, where)
        )
    if {record.get("channel") for _, record in records} == {"1"}:
        _refuse_unclear_channel(utterances[0])
    return utterances


def _rows(path: Path, lines: list[str]) -> list[tuple[int, Row]]:
    first = next((line.strip() for line in lines if line.strip()), "")
    if first.startswith(("{", "[")) and path.suffix.lower() not in (".csv", ".tsv"):
        return [(number, _plain(record)) for number, record in _json_records(path, lines)]
    if (rows := read_rows(lines, path, _COLUMNS["path"].split())) is not None:
        return rows
    if not first.strip('"').lower().endswith((".txt", ".lab")):
        return []
    pairs = read_cells(lines, path, max(",;\t", key=first.count))
    return [(number, dict(zip(("wav", "txt"), cells))) for number, cells in pairs]


def _json_records(path: Path, lines: list[str]) -> Iterator[tuple[int, Any]]:
    """One a line; or else one document, a list or deepspeech.pytorch's, whose records are counted in place of lines."""
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if len(numbered) > 1 and numbered[0][1].rstrip().endswith("}"):
        yield from ((number, _json(line, path, number)) for number, line in numbered)
        return
    whole = _json("\n".join(lines), path, 1)
    if isinstance(whole, dict) and isinstance(whole.get("samples"), list):
        root = Path(str(whole.get("root_path") or ""))
        whole = [{name: str(root / own) for name, own in _plain(sample).items()} for sample in whole["samples"]]
    yield from enumerate(whole if isinstance(whole, list) else [whole], 1)


def _json(text: str, path: Path, number: int) -> Any:
    try:
        return json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except (json.JSONDecodeError, RecursionError) as error:
        where = f"{path}:{number + getattr(error, 'lineno', 1) - 1}"
        raise AsrkitError(f"{where}: this is not JSON: {getattr(error, 'msg', error)}.", "Correct the line.") from None


def _plain(record: Any) -> dict[str, str]:
    """A list, such as of words or of one channel, is joined. Half of a surrogate pair becomes a question mark."""
    items = record.items() if isinstance(record, dict) else ()
    texts = ((name, " ".join(map(str, own)) if isinstance(own, list) else own) for name, own in items)
    return {
        column_name(name): own.encode(errors="replace").decode().strip() for name, own in texts if isinstance(own, str)
    }


def _span(record: dict[str, str | None], where: str) -> tuple[float, float | None]:
    start, end = parse_seconds(record.get("start") or "0", where), None
    if (text := record.get("end")) and text not in ("-1", "-1.0"):
        end = parse_seconds(text, where)
    elif not text and (length := record.get("duration")):
        end = start + parse_seconds(length, where)
    check_span(start, end, where)
    return start, end


def _text_in(file: Path, where: str) -> str:
    if not file.is_file():
        raise AsrkitError(f"{where}: {file}: no such file.", "Correct the line.")
    return " ".join(read_lines(file))


def _refuse_unclear_channel(utterance: Utterance) -> None:
    from asrkit.data.audio import read_header

    if read_header(paths.entry_for(utterance.audio)).channels > 1:
        raise AsrkitError(
            f"{utterance.where}: every channel is 1, which is the first for some tools and the second for others.",
            "Write A for the first, or B for the second.",
        )
