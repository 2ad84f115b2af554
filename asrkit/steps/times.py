"""Word and phone times on their recordings, as CTM and as Praat's TextGrid."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from asrkit.data.directory import DataDir
from asrkit.systems.base import Timed


def ctm_line(recording: str, channel: str, item: Timed) -> str:
    return f"{recording} {channel} {item.start:.2f} {item.end - item.start:.2f} {item.text}"


def ctm_lines(data: DataDir, times: Mapping[str, Iterable[Timed]]) -> Iterator[str]:
    """In the order that sclite wants."""
    rows = []
    for utterance, items in times.items():
        span = data.span(utterance)
        place = data.file_and_channel(span.recording)
        rows += [(*place, item.shifted(span.start)) for item in items]
    for row in sorted(rows, key=lambda row: (*row[:2], row[2].start)):
        yield ctm_line(*row)


def textgrid_lines(tiers: Mapping[str, Sequence[Timed]], seconds: float) -> Iterator[str]:
    """Praat's long text format. It wants each tier to cover the whole recording, with no overlaps."""
    seconds = max([seconds, *(item.end for items in tiers.values() for item in items)])
    yield from ('File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {seconds}")
    yield from ("tiers? <exists>", f"size = {len(tiers)}", "item []:")
    for number, (name, items) in enumerate(tiers.items(), 1):
        intervals = list(_covering(items, seconds))
        yield f"    item [{number}]:"
        head = ('class = "IntervalTier"', f"name = {_quoted(name)}", "xmin = 0", f"xmax = {seconds}")
        yield from (f"        {line}" for line in (*head, f"intervals: size = {len(intervals)}"))
        for index, item in enumerate(intervals, 1):
            yield f"        intervals [{index}]:"
            for line in (f"xmin = {item.start}", f"xmax = {item.end}", f"text = {_quoted(item.text)}"):
                yield f"            {line}"


def _covering(items: Sequence[Timed], seconds: float) -> Iterator[Timed]:
    """What lies wholly under the item before it joins that item's text."""
    intervals: list[Timed] = []
    for item in sorted(items, key=lambda item: item.start):
        reached = intervals[-1].end if intervals else 0.0
        if item.end <= reached and intervals:
            intervals[-1] = intervals[-1]._replace(text=f"{intervals[-1].text} {item.text}")
            continue
        if item.start > reached:
            intervals.append(Timed("", reached, item.start))
        intervals.append(item._replace(start=max(item.start, reached)))
    yield from intervals
    if (reached := intervals[-1].end if intervals else 0.0) < seconds:
        yield Timed("", reached, seconds)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
