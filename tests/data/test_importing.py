"""Every layout, from a corpus of three speakers whose words and audio are known."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile
from helpers import AN4_SAMPLE, asrkit, chirp, outside, run, table
from praatio import textgrid

from asrkit import AsrkitError
from asrkit.core.jobs import Jobs
from asrkit.data import audio
from asrkit.data.clips import read_clip
from asrkit.data.directory import DataDir
from asrkit.features.config import FeatureConfig
from asrkit.steps.data import validate
from asrkit.steps.features import make_features
from asrkit.steps.importing import import_corpus

SPEAKERS = ["ann", "bo", "чен"]
ROWS = [(speaker, f"{speaker}/take {n}.wav", f"слово {speaker} {n}") for speaker in SPEAKERS for n in (1, 2)]
EXPECTED = {f"{speaker}-take_{path[-5]}": text for speaker, path, text in ROWS}


@pytest.fixture
def corpus(tmp_path):
    root = tmp_path / "my corpus"
    for number, (_, path, _) in enumerate(ROWS):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / path, chirp(0.5, 8000, number), 8000)
    (root / "ann/._take 1.wav").write_text("left by macOS")
    return root


@pytest.fixture
def call(tmp_path):
    """Two channels, each of a constant level."""
    soundfile.write(tmp_path / "call.wav", np.tile([0.25, 0.5], (80000, 1)), 8000)
    return tmp_path


def imported(source, split=False, plain_words=False, speaker_pattern=None):
    output = source.parent / "imported"
    import_corpus(source, output, split, plain_words, speaker_pattern)
    if split:
        return {name: DataDir.load(output / name) for name in ("train", "dev", "test")}
    assert "is valid" in validate(output)
    return DataDir.load(output)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def lines(form, rows=ROWS):
    return "".join(form.format(speaker=speaker, path=path, text=text) for speaker, path, text in rows)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "path,text,speaker\n" + lines("{path},{text},{speaker}\n")),
        (
            "m.csv",
            "\ufeffMy corpus;;\r\n;;\r\nSpeaker ID;Audio File;Transcript\r\n"
            + lines("{speaker};{path};{text}\r\n;;\r\n"),
        ),
        (
            "m.CSV",
            '"wav_filename", "size", "transcript", "spk"\n' + lines('"{path}", 1, "{text}", {speaker}\n').strip(),
        ),
        ("m.tsv", "client_id\tpath\tsentence\tup_votes\n" + lines("{speaker}\t{path}\t{text}\t2\n", ROWS[::-1])),
        ("m.csv", lines("path,text,speaker\n{path},{text},{speaker}\n").replace("/", "\\")),
        (
            "m.json",
            lines('{{"audio_filepath": "{path}", "duration": 0.5, "text": "{text}", "speaker": "{speaker}"}}\n\n'),
        ),
        ("m.json", json.dumps([{"audio": p, "sentence": t, "speaker_id": s} for s, p, t in ROWS], indent=1)),
    ],
    ids=["plain", "spreadsheet", "quoted", "common voice", "joined, from Windows", "nemo", "one document"],
)
def test_manifests(corpus, name, text):
    write(corpus / name, text)
    for source in (corpus / name, corpus):
        data = imported(source)
        assert data.tables["text"] == EXPECTED and "segments" not in data.tables
        assert data.tables["wav.scp"]["bo-take_2"] == str(corpus / "bo/take 2.wav")


@pytest.mark.parametrize("suffix", [".txt", ".lab", ".TXT"])
def test_transcripts_beside_the_audio(corpus, suffix):
    for _, path, text in ROWS:
        write((corpus / path).with_suffix(suffix), "\ufeff" + text.replace(" ", "\r\n", 1))
    assert imported(corpus).tables["text"] == EXPECTED
    sets = imported(corpus, split=True)
    assert sorted(speaker for data in sets.values() for speaker in data.by_speaker()) == SPEAKERS


def test_deepspeech_manifests_have_no_speakers_and_say_so(corpus, caplog):
    for _, path, text in ROWS:
        write(corpus / f"txt/{path}.txt", text)
    samples = [{"wav_path": path, "transcript_path": f"txt/{path}.txt"} for _, path, _ in ROWS]
    for manifest in (
        write(corpus.parent / "m.csv", lines(f"{corpus}/{{path}},{corpus}/txt/{{path}}.txt\n")),
        write(corpus.parent / "m.json", json.dumps({"root_path": str(corpus), "samples": samples})),
    ):
        sets = imported(manifest, split=True)
        assert sorted(text for data in sets.values() for text in data.tables["text"].values()) == [r[2] for r in ROWS]
    assert "no speakers to go by" in caplog.text


def test_a_folder_for_each_label(corpus):
    shutil.copytree(corpus / "bo", corpus / "_background_noise_")
    (corpus / "bo").rename(corpus / "train")
    assert sorted(imported(corpus).tables["text"].values()) == ["ann", "ann", "train", "train", "чен", "чен"]
    data = imported(corpus, speaker_pattern=r"take (\d)")
    assert sorted(map(len, data.by_speaker().values())) == [3, 3]


def test_common_voice_keeps_its_sets_and_loses_its_punctuation(corpus):
    header, root = "client_id\tpath\tsentence\n", corpus.parent / "cv"
    for number, (_, path, _) in enumerate(ROWS):
        (root / "clips").mkdir(parents=True, exist_ok=True)
        soundfile.write(root / f"clips/{number}.mp3", *soundfile.read(corpus / path))
    for name, speaker in zip(("train", "dev", "test", "validated", "invalidated"), (0, 1, 2, 0, 1)):
        rows = (f'{speaker}\t{2 * speaker + n}.mp3\t"Wait, it\u2019s 3.5 -- [Noise] well-known!\n' for n in (0, 1))
        write(root / f"{name}.tsv", header + "".join(rows))
    sets = imported(root, split=True, plain_words=True)
    assert [list(data.by_speaker()) for data in sets.values()] == [["0"], ["1"], ["2"]]
    assert sets["dev"].tables["text"] == dict.fromkeys(["1-2", "1-3"], "wait it's 3.5 [Noise] well-known")
    assert imported(root / "dev.tsv").tables["text"]["1-2"].startswith('"Wait, it')


def test_librispeech_and_sphinx(tmp_path):
    shutil.copytree(AN4_SAMPLE.parents[1] / "mini_librispeech/sample", tmp_path / "libri")
    sets = imported(tmp_path / "libri", split=True)
    assert [len(data.by_speaker()) for data in sets.values()] == [9, 4, 1] and "synthetic" in sets["dev"].notes
    assert (
        sets["dev"].tables["text"]["11-1-0002"]
        == table(tmp_path / "libri/dev-clean-2/11/1/11-1.trans.txt")["11-1-0002"]
    )
    sets = imported(shutil.copytree(AN4_SAMPLE, tmp_path / "sphinx"), split=True)
    assert list(sets["test"].by_speaker()) == ["syn22", "syn23", "syn24", "syn25"]
    assert "<" not in "".join(sets["train"].tables["text"].values())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "path,speaker,channel,start,end,text\ncall.wav,x,A,1,2.5E+00,один\ncall.wav,y,B,2,-1,<unk> два\n"),
        ("m.csv", "path;speaker;channel;start (s);duration;text\ncall;x;0;0:01;1,5;один\ncall;y;1;2;8;<unk> два\n"),
        (
            "m.stm",
            ";; x\ncall 1 x 1 2.5 <o,f0,male> один\ncall 2 y 2 10 <unk> два\n"
            "call 1 x 3 4 <o> IGNORE_TIME_SEGMENT_IN_SCORING\n",
        ),
        (
            "m.jsonl",
            '{"audio": "call.wav", "offset": 1, "duration": 1.5, "channel": 1, "speaker": "x", "text": "один"}\n'
            '{"audio": "call.wav", "offset": 2.0, "duration": 8, "channel": [2], "speaker": "y", "text": "<unk> два"}',
        ),
    ],
    ids=["start and end", "duration", "stm", "nemo"],
)
def test_segments_and_channels(call, name, text, monkeypatch):
    data = imported(write(call / name, text))
    assert data.tables["text"] == {"x-call-A-00001000-00002500": "один", "y-call-B-00002000-00010000": "<unk> два"}
    clips = [read_clip(data, utterance)[0] for utterance in data.utterances]
    assert [(len(clip), set(clip.tolist())) for clip in clips] == [(12000, {0.25}), (64000, {0.5})]
    reads, read = [], audio.read_entry
    monkeypatch.setattr(audio, "read_entry", lambda entry: reads.append(entry) or read(entry))
    make_features(FeatureConfig(), data.path, call / "dump", Jobs(1))
    assert len(reads) == 1 and "sample_rate: 8000" in (call / "dump/features.yaml").read_text()


@pytest.mark.parametrize(("style", "encoding"), [("long_textgrid", "utf-16"), ("short_textgrid", "utf-8")])
def test_textgrids(call, style, encoding):
    def save(**tiers):
        grid = textgrid.Textgrid()
        for name, entries in tiers.items():
            grid.addTier(textgrid.IntervalTier(name, entries, 0, 10))
        grid.save(str(path), style, True)
        path.write_text(path.read_text(), encoding)

    path = call / "call.TextGrid"
    save(x=[(1, 2, 'он "сказал"')], y=[(1.5, 3, "да")])
    data = imported(path)
    assert data.tables["text"] == {"x-call-00001000-00002000": 'он "сказал"', "y-call-00001500-00003000": "да"}
    assert set(read_clip(data, data.utterances[0])[0].tolist()) == {0.375}
    save(words=[(1, 2, "a"), (2, 3, "b"), (5, 6, "c")], phones=[(1, 2, "AH")])
    shutil.rmtree(data.path)
    import_corpus(call, data.path, False, False, None)
    assert list(table(data.path / "text").values()) == ["a b", "c"]
    save(**{"x - utterances": [(1, 3.5, "a b")], "x - words": [(1.2, 2, "a"), (2, 3, "b")]})
    assert imported(path).tables["text"] == {"x-call-00001000-00003500": "a b"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,text\ncall.wav,a\nlost.wav,b\n", r"m.csv:3: .*lost.wav: no such file"),
        ("path,text\ncall.wav,one, two\n", "m.csv:2: has 3 cells"),
        ('path,text\ncall.wav,"one\ncall.wav,two\n', "m.csv:2: cannot be read as CSV"),
        ("path,text\ncall.wav\n", "m.csv:2: has no text"),
        ("path,txet\ncall.wav,a\n", "none of its columns is called text; it has txet"),
        ("call.wav,hello\n", "Begin it with a header"),
        ("path,text\ncall.wav,a\ncall.wav,b\n", r"m.csv:2 and .*m.csv:3 would both have the id"),
        ("path,text,start,end\ncall.wav,a,3,2\n", "m.csv:2: ends at 2 s"),
        (
            "path,text,start,end\ncall.wav,a,0,16000\n",
            "m.csv:2: it ends at 16000.00 s but recording 'call.wav' is 10.00",
        ),
        ("path,text,start\ncall.wav,a,soon\n", "m.csv:2: expected a time"),
        ("path,text,channel\ncall.wav,a,3\n", "m.csv:2: asks for channel 3"),
        ("path,text,channel\ncall.wav,a,1\n", "Write A for the first"),
        ("path,text\ntouch made |,a\n", "would misread this file name"),
    ],
)
def test_faults_are_named_and_leave_nothing(call, text, message, monkeypatch):
    monkeypatch.chdir(call)
    with pytest.raises(AsrkitError, match=message):
        imported(write(call / "m.csv", text))
    assert sorted(os.listdir(call)) == ["call.wav", "m.csv"]


def test_a_few_bad_files_are_skipped_and_listed(call):
    rows = "".join(f"call.wav,a,{n / 20},{n / 20 + 1}\n" for n in range(120))
    data = imported(write(call / "m.csv", f"path,text,start,end\n{rows}lost.wav,b,0,1\n"))
    assert len(data.speakers) == 120 and "m.csv:122" in (data.path / "skipped").read_text()


def test_names_are_never_taken_as_shell_and_ids_sort_as_kaldi_wants(corpus, monkeypatch, caplog):
    monkeypatch.chdir(corpus)
    names = ["$(touch made) 'a' \"b\";.wav", "10.00\u202fAM.WAV", " lead.wav"]
    for name in names:
        shutil.copy(corpus / ROWS[0][1], corpus / name)
    rows = [{"path": f"./{name}", "text": "$(touch made)", "speaker": s} for name, s in zip(names, ["a", "a-2", "a b"])]
    write(corpus / "m.jsonl", "\n".join(map(json.dumps, rows)))
    asrkit("data", "import", "m.jsonl", "data", cwd=corpus)
    assert "is valid: 3 utterances, 3 speakers" in validate(corpus / "data", read_audio=True)
    assert "Kaldi would refuse" not in caplog.text and not (corpus / "made").exists()


def test_kaldi_accepts_what_is_imported(call):
    scripts = outside("KALDI_ROOT", "egs/wsj/s5")
    data = imported(write(call / "m.stm", "call A x 1 2.5 one\ncall B x-2 2 10 two\n"))
    run("utils/validate_data_dir.sh", "--no-feats", data.path, cwd=scripts)


def test_an_offset_that_is_no_number_is_not_taken_for_zero(call):
    with pytest.raises(AsrkitError, match=r"m\.jsonl:1: expected a time in seconds, not 'NaN'"):
        imported(write(call / "m.jsonl", '{"audio": "call.wav", "text": "a", "offset": NaN, "duration": 1}'))
