import re
import shutil

import pytest
from helpers import ROOT, asrkit, make_data, run, table, write_files
from hypothesis import given
from hypothesis import strategies as st

from asrkit.core.errors import AsrkitError
from asrkit.data import selection
from asrkit.data.directory import DataDir
from asrkit.steps import data as steps


@pytest.fixture
def data(tmp_path):
    return make_data(tmp_path / "data", speakers=4, utterances=3)


def util(name, *arguments, **options):
    return run(ROOT / "utils" / name, *arguments, **options)


def test_tables_as_people_save_them(tmp_path):
    clean = write_files(tmp_path / "a", text="1_2 caf\u00e9 au lait\n13_1\n", utt2spk="1_2 1\n13_1 13\n")
    messy = write_files(
        tmp_path / "b", text="\ufeff13_1 \r\n\r\n  1_2\tcafe\u0301\u00a0au\u3000 lait", utt2spk="13_1   13\r1_2\t1 \r"
    )
    assert DataDir.load(messy).transcripts() == DataDir.load(clean).transcripts()
    assert DataDir.load(messy).speakers == {"1_2": "1", "13_1": "13"}
    assert "Kaldi would refuse it: '13_1' and '1_2' sort" in util("validate_data_dir.sh", clean).stderr


def test_text_that_is_not_utf8(tmp_path):
    with pytest.raises(AsrkitError, match="text:2: this is not UTF-8"):
        DataDir.load(write_files(tmp_path, text=b"a x\nb caf\xe9\n"))


def test_validate_lists_every_fault_and_fix_sets_them_aside(data):
    original = (data / "text").read_text().replace("s1-u0 word 3\n", "") + "s0-u0 other\nzz lone\ns0-u1 word 1\n"
    (data / "text").write_text(original)
    (data / "s2-u0.wav").unlink()
    complaints = util("validate_data_dir.sh", "--no-feats", data, ok=False).stderr
    for expected in ("text:12: 's0-u0' already stands on line 1", "utt2spk:4: 's1-u0' is not in", "text:13: 'zz'"):
        assert expected in complaints
    assert "wav.scp:7" in complaints and "fix_data_dir.sh" in complaints

    assert "kept 9 utterances" in util("fix_data_dir.sh", data).stdout
    assert (data / ".backup/text").read_text() == original
    assert table(data / "spk2utt")["s0"] == "s0-u1 s0-u2"
    assert "is valid" in steps.validate(data) and "nothing to fix" in steps.fix(data)
    (data / "s3-u0.wav").write_text("not audio")
    assert "kept 8" in steps.fix(data, read_audio=True)
    assert (data / ".backup/text").read_text() == original


def test_segments(data):
    segments = "a s0-u0 0 -1\nb s0-u0 0.1 0.7\nu7 s0-u0 0.1 80\nc s0-u0 2 1\nd gone 0 1\n"
    directory = write_files(data / "seg", wav_scp=(data / "wav.scp").read_text(), segments=segments)
    with pytest.raises(AsrkitError) as caught:
        steps.validate(directory)
    assert "segments:3: 'u7' ends at 80.00 s but recording 's0-u0' is 0.30 s long." in str(caught.value)
    assert "segments:4" in str(caught.value) and "segments:5" in str(caught.value)
    steps.fix(directory)
    assert list(table(directory / "segments")) == ["a", "b"] and list(table(directory / "wav.scp")) == ["s0-u0"]


def test_fix_never_empties_a_directory(data):
    (data / "text").write_text("other words\n")
    with pytest.raises(AsrkitError, match="unchanged"):
        steps.fix(data)
    assert len(table(data / "wav.scp")) == 12


@pytest.mark.parametrize(
    ("flags", "count", "expected"),
    [
        ([], 2, ["s1-u0", "s3-u0"]),
        (["--first"], 2, ["s0-u0", "s0-u1"]),
        (["--last"], 1, ["s3-u2"]),
        (["--shortest"], 1, ["s0-u0"]),
        (["--per-spk"], 1, ["s0-u1", "s1-u1", "s2-u1", "s3-u1"]),
    ],
)
def test_subset(data, flags, count, expected):
    util("subset_data_dir.sh", *flags, data, count, data / "part")
    assert list(table(data / "part/text")) == list(table(data / "part/wav.scp")) == expected


def test_subset_by_speaker(data):
    util("subset_data_dir.sh", "--speakers", data, 4, data / "some")
    assert [len(row.split()) for row in table(data / "some/spk2utt").values()] == [3, 3]
    util("subset_data_dir.sh", "--spk-list", data / "some/spk2utt", data, data / "same")
    assert table(data / "same/text") == table(data / "some/text")
    assert "fewer than" in util("subset_data_dir.sh", data, 99, data / "all", ok=False).stderr
    assert "is an input too" in util("subset_data_dir.sh", data, 1, data, ok=False).stderr


def test_split_then_combine(data):
    util("split_data.sh", data, 3)
    for n in (1, 2, 3):
        shutil.copy(data / f"split3/{n}/text", data / f"split3/{n}/notes")
    util(
        "combine_data.sh",
        "--extra-files",
        "notes",
        "--skip-fix",
        "true",
        data / "again",
        *(data / f"split3/{n}" for n in (3, 1, 2)),
    )
    assert table(data / "again/notes") == table(data / "text")
    for name in ("text", "wav.scp", "utt2spk"):
        assert (data / "again" / name).read_text() == (data / name).read_text()
    assert (
        util("utt2spk_to_spk2utt", stdin=(data / "utt2spk").read_text()).stdout == (data / "again/spk2utt").read_text()
    )
    assert "--per-utt" in util("split_data.sh", data, 5, ok=False).stderr


def test_combine_segmented_with_whole_recordings(data):
    cut = write_files(data / "cut", wav_scp=f"r {data}/s0-u0.wav\n", segments="x r 0.1 0.2\n")
    steps.combine([data, cut], data / "both")
    assert table(data / "both/segments")["s0-u0"] == "s0-u0 0 0.3000"
    assert "13 utterances" in steps.validate(data / "both")


def test_combine_refuses_one_id_for_two_things(data, tmp_path):
    with pytest.raises(AsrkitError, match="stands for something else"):
        steps.combine([data, make_data(tmp_path / "other")], tmp_path / "both")


@given(st.lists(st.integers(1, 20), min_size=1, max_size=12), st.integers(1, 12))
def test_split_gives_every_part_whole_speakers(sizes, parts):
    speakers = {f"{speaker:02}-{n:02}": f"{speaker:02}" for speaker, size in enumerate(sizes) for n in range(size)}
    parts = min(parts, len(sizes))
    pieces = selection.split(DataDir(ROOT, {"utt2spk": speakers}), parts, by_speaker=True)
    assert len(pieces) == parts and all(pieces) and [u for piece in pieces for u in piece] == sorted(speakers)
    assert sum(len({speakers[u] for u in piece}) for piece in pieces) == len(sizes)


def test_hold_out_by_speaker_else_by_recording(data):
    held, unit = selection.hold_out(DataDir.load(data), 0.1)
    assert unit == "speaker" and len(held) == 3 and len({key[:2] for key in held}) == 1
    (data / "utt2spk").write_text("".join(f"{key} one\n" for key in table(data / "text")))
    assert selection.hold_out(DataDir.load(data), 0.1)[1] == "recording"


def test_relative_paths_follow_a_copied_recipe(tmp_path, monkeypatch):
    write_files(tmp_path / "old/wav", a="")
    write_files(tmp_path / "old/data/train", wav_scp="u wav/a\n")
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    monkeypatch.chdir(tmp_path / "old")
    assert DataDir.load(tmp_path / "new/data/train").tables["wav.scp"] == {"u": f"{tmp_path}/new/wav/a"}


def test_missing_audio_is_found_in_a_folder_that_is_listed(tmp_path):
    data = make_data(tmp_path / "data", speakers=2, utterances=10)
    for name in ("s0-u3", "s1-u4"):
        (data / f"{name}.wav").unlink()
    (data / "s1-u4.wav").symlink_to("nowhere")
    (data / "wav.scp").write_text("\n" + (data / "wav.scp").read_text())
    said = asrkit("data", "validate", data, ok=False).stderr
    assert re.findall(r"wav.scp:(\d+): .*/(.*).wav: no such file", said) == [("5", "s0-u3"), ("16", "s1-u4")]


def test_a_large_directory_has_its_audio_checked_meanwhile(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "_WORTH_A_FORK", 1)
    data = make_data(tmp_path / "data")
    (data / "s1-u0.wav").unlink()
    assert "kept 5 utterances and set aside 1" in steps.fix(data)
    assert "s1-u0" not in table(data / "text") and "no such file" in (data / ".backup/faults").read_text()
