"""Forced alignment on the synthetic sample. praatio reads the TextGrids."""

import pytest
import soundfile
from helpers import asrkit, joined_clips, table, write_files
from praatio import textgrid

from asrkit.core.text import write_lines
from asrkit.steps.times import textgrid_lines
from asrkit.systems.base import Timed


def tiers(path):
    grid = textgrid.openTextgrid(str(path), False, "error")
    assert textgrid.openTextgrid(str(path), True).validate("error")
    return {tier.name: [tuple(entry) for entry in tier.entries] for tier in grid.tiers}, grid.maxTimestamp


def test_times_are_on_the_recording_in_both_formats(an4, tmp_path):
    samples, spans = joined_clips(an4, "test", 10)
    soundfile.write(tmp_path / "all.wav", samples, 16000)
    texts, speakers = (table(an4 / "data/test" / name) for name in ("text", "utt2spk"))
    data = write_files(
        tmp_path / "data",
        wav_scp=f"../all {tmp_path}/all.wav\n",
        segments="".join(f"{key} ../all {start} {end}\n" for key, (start, end) in spans.items()),
        text="".join(f"{key} {texts[key]}\n" for key in spans),
        utt2spk="".join(f"{key} {speakers[key]}\n" for key in spans),
    )
    asrkit("align", an4 / "exp/gmm", data, tmp_path / "ali")
    found, seconds = tiers(tmp_path / "ali/textgrids/%2E.%2Fall.TextGrid")
    assert list(found) == ["syn22 - words", "syn22 - phones", "syn23 - words", "syn23 - phones"]
    assert seconds == pytest.approx(len(samples) / 16000, abs=1e-3)
    for name, unit in (("ctm", "words"), ("phones.ctm", "phones")):
        rows = [line.split() for line in (tmp_path / "ali" / name).read_text().splitlines()]
        entries = found[f"syn22 - {unit}"] + found[f"syn23 - {unit}"]
        assert [row[4] for row in rows] == [entry[2] for entry in entries]
        assert [float(row[2]) for row in rows] == pytest.approx([entry[0] for entry in entries], abs=0.006)
    words = iter(found["syn22 - words"] + found["syn23 - words"])
    for key, (start, end) in spans.items():
        own = [next(words) for _ in texts[key].split()]
        assert [word for *_, word in own] == texts[key].split()
        assert 0 <= own[0][0] - start < 0.3 and 0 <= end - own[-1][1] < 0.3  # the sample's margins


def test_wrong_transcripts_come_first(an4, tmp_path):
    rows = {key: text.split() for key, text in table(an4 / "data/test/text").items()}
    swapped, shortened, changed, impossible = list(rows)[2::5]
    rows |= {swapped: rows[changed], shortened: rows[shortened][1:], impossible: ["REPEAT"] * 40}
    rows[changed] = [*rows[changed][:-1], "ERASE"]
    scp = "".join(f"{key} {an4 / path}\n" for key, path in table(an4 / "data/test/wav.scp").items())
    data = write_files(tmp_path / "data", wav_scp=scp, text="".join(f"{k} {' '.join(w)}\n" for k, w in rows.items()))
    asrkit("align", an4 / "exp/gmm", data, tmp_path / "ali")
    suspects = table(tmp_path / "ali/suspects")
    assert (tmp_path / "ali/failed").read_text().split() == [impossible] == list(suspects)[:1]
    assert set(list(suspects)[1:4]) == {swapped, shortened, changed} and "ERASE" in suspects[changed]


def test_quotes_and_overlaps_in_a_textgrid(tmp_path):
    words = [Timed('"a"', 0.5, 1.0), Timed("b", 0.6, 0.9), Timed("ц", 0.8, 2.5)]
    write_lines(tmp_path / "grid", textgrid_lines({'x"y': words, "none": []}, 2.0))
    assert tiers(tmp_path / "grid") == ({'x"y': [(0.5, 1.0, '"a" b'), (1.0, 2.5, "ц")], "none": []}, 2.5)
