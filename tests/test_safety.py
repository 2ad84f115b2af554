"""Limits are met with a quick refusal, and nothing of the user's is overwritten."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import ENVIRONMENT, asrkit, chirp, make_data, snapshot, write_files

from asrkit import AsrkitError
from asrkit.core.config import read_yaml
from asrkit.core.files import locked
from asrkit.core.text import read_lines
from asrkit.data import audio
from asrkit.data.corpus import Corpus, Utterance
from asrkit.lang import arpa
from asrkit.systems.registry import load_config

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} {{l: *a{n}, r: *a{n}}}\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAUGHS, "more than"),
        ("a: &a {b: *a}", "more than"),
        ("a: " + "[" * 100, "more than"),
        ("train: {leaves: 5}\nlm: {order: 2}\ntrain: {gaussians: 9}", r"config:3: 'train' stands twice"),
        ("features: {num_mel_bins: 1000000000}", "num_mel_bins"),
        ("system: deepspeech\ntokens: {type: char}\nmodel: {layers: 1000000000}", "model.layers"),
    ],
    ids=["aliases", "a loop", "nesting", "a key twice", "bins", "layers"],
)
def test_configs_past_the_limits(tmp_path, text, message):
    with pytest.raises(AsrkitError, match=message):
        load_config(write_files(tmp_path, config=text) / "config")


def test_yaml_tags_run_nothing(tmp_path):
    read_yaml(write_files(tmp_path, config=f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']") / "config")
    assert not (tmp_path / "made").exists()


def test_an_arpa_file_that_unpacks_to_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(arpa, "MOST_BYTES", 1 << 20)
    (tmp_path / "lm.gz").write_bytes(gzip.compress(b"\n" * (2 << 20)))
    with pytest.raises(AsrkitError, match="is over"):
        arpa.read_arpa(tmp_path / "lm.gz")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_named_with_their_line(tmp_path, encoding):
    (tmp_path / "text").write_bytes(("a one\nb " + ("café" if encoding == "cp1252" else "two")).encode(encoding))
    with pytest.raises(AsrkitError, match=f"text:{1 + (encoding == 'cp1252')}: this is not UTF-8"):
        read_lines(tmp_path / "text")


def test_audio_that_is_cut_off_or_has_a_mad_rate(tmp_path):
    soundfile.write(tmp_path / "slow.wav", np.zeros(100_000), 1)
    with pytest.raises(AsrkitError, match="1 Hz"):
        audio.read_file(str(tmp_path / "slow.wav"))
    soundfile.write(tmp_path / "a.flac", chirp(2), 16000)
    whole = (tmp_path / "a.flac").read_bytes()
    for size in (len(whole) // 2, whole.rindex(b"\xff\xf8")):  # within a frame, and between two
        with pytest.raises(AsrkitError, match=r"cannot read|cut off"):
            audio.decode(whole[:size], "a.flac")


def test_any_locale_gives_the_same_files(tmp_path):
    """Python is kept from choosing UTF-8 by itself, as it is under a Latin-1 locale."""
    data = make_data(tmp_path / "données 语")
    ascii_only = ENVIRONMENT | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "asrkit", "data", "validate", "--read-audio", data]
    assert "données 语 is valid" in subprocess.run(command, env=ascii_only, capture_output=True).stdout.decode()


def test_a_corpus_whose_sets_overlap_is_refused(tmp_path):
    files, corpus = sorted(make_data(tmp_path / "audio").glob("*.wav")), Corpus(tmp_path, tmp_path / "data", __file__)
    for test, message in (
        (Utterance("a", "2", files[1], ""), "share speakers: a"),
        (Utterance("b", "1", files[0], ""), "In both"),
    ):
        with pytest.raises(AsrkitError, match=message):
            corpus.write_sets({"train": [Utterance("a", "1", files[0], "")], "test": [test]})
    assert not (tmp_path / "data").exists()


def test_no_command_overwrites_a_file_that_it_did_not_make(an4, tmp_path):
    model, data, clip = an4 / "exp/gmm", an4 / "data/test", next(an4.glob("sample/wav/*/syn22/*.wav"))
    files = ("text", "ctm", "wav.scp", "lexicon.txt", "RESULTS.md", "m.zip", "p.png", "r.html")
    mine = write_files(tmp_path / "mine", **dict.fromkeys(files, "mine"), **{"s.csv": "fname,label\nmine,yes\n"})
    sample, before = write_files(tmp_path, sample="fname,label\nan1-b.wav,x\n") / "sample", snapshot(mine)
    for command in (
        ("data", "subset", data, 2, mine),
        ("data", "import", an4 / "sample", mine),
        ("features", an4 / "conf/gmm.yaml", data, mine),
        ("lang", "dict", data, mine),
        ("decode", model, data, mine),
        ("align", model, data, mine),
        ("pack", model, mine / "m.zip"),
        ("inspect", model, clip, "--plot", mine / "p.png"),
        ("report", an4 / "exp", mine / "r.html"),
        ("submission", model / "decode_test", sample, mine / "s.csv"),
        ("new", mine),
    ):
        assert "Choose a" in asrkit(*command, ok=False).stderr, command
    assert snapshot(mine) == before and len(os.listdir(mine)) == len(files) + 1


def test_a_second_training_of_one_model_is_refused(an4, tmp_path):
    with locked(tmp_path / "work"):
        arguments = ("conf/gmm.yaml", "data/train", "data/dev", "data/lang", tmp_path)
        assert "another run" in asrkit("train", *arguments, cwd=an4, ok=False).stderr
