"""The trained system through its commands and `Recognizer`, on synthetic speech."""

import json
import shutil
import zipfile
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import soxr
from helpers import AN4_SAMPLE, asrkit, table, write_files

from asrkit import AsrkitError, Recognizer

CLIP = AN4_SAMPLE / "wav/an4test_clstk/syn22/an1-syn22-b.wav"


@pytest.fixture(scope="module")
def said(an4):
    return table(an4 / "data/test/text")["syn22-an1-b"]


@pytest.fixture(scope="module")
def recognizer(an4):
    return Recognizer.load(an4 / "exp/gmm/model.zip")


def wer(done):
    return float(done.stdout.split()[1])


@pytest.mark.parametrize("rung", ["mono", "tri1", "tri2", "tri3"])
def test_every_rung_decodes_by_hand(an4, tmp_path, rung):
    assert wer(asrkit("decode", an4 / "exp/gmm" / rung, an4 / "data/test", tmp_path)) < 12


def test_plain_data_and_any_number_of_jobs_give_the_same_model(an4, tmp_path):
    asrkit(
        "train",
        an4 / "conf/gmm.yaml",
        an4 / "data/train",
        an4 / "data/dev",
        an4 / "data/lang",
        tmp_path / "m",
        "--nj",
        1,
    )
    assert (tmp_path / "m/tri3/model.yaml").read_text() == (an4 / "exp/gmm/tri3/model.yaml").read_text()
    asrkit("decode", tmp_path / "m", an4 / "data/test", tmp_path / "d", "--nj", 99)
    for name in ("text", "ctm", "1best_recog/score"):
        assert (tmp_path / "d" / name).read_text() == (an4 / "exp/gmm/decode_test" / name).read_text()


def test_nbest(an4, tmp_path):
    asrkit(
        "decode",
        an4 / "exp/gmm",
        an4 / "data/test",
        tmp_path,
        "--nbest",
        3,
        "--set",
        "decode.lattice_beam=30",
        "--beam-size",
        30,
    )
    texts, scores = ([table(tmp_path / f"{n}best_recog/{name}") for n in (1, 2, 3)] for name in ("text", "score"))
    assert texts[0] == table(tmp_path / "text") and len(texts[2]) > 10
    for key in texts[2]:
        assert len({text[key] for text in texts}) == 3
        assert float(scores[0][key]) >= float(scores[1][key]) >= float(scores[2][key])
    phones = table(an4 / "data/lang/phones.txt")
    for key, tokens in table(tmp_path / "2best_recog/token").items():
        assert [phones[token] for token in tokens.split()] == table(tmp_path / "2best_recog/token_int")[key].split()
    asrkit("decode", an4 / "exp/gmm", an4 / "data/test", tmp_path)
    assert not (tmp_path / "2best_recog").exists()


def test_word_times_fall_where_the_words_were_put(an4, tmp_path):
    samples, rate = soundfile.read(CLIP)
    quiet = np.random.default_rng(0).normal(0, 0.001, rate)
    soundfile.write(tmp_path / "r.wav", np.concatenate([quiet, quiet, samples, quiet]), rate)
    text = table(an4 / "data/test/text")["syn22-an1-b"]
    files = {"segments": "u r 1.5 -1\nshort r 0 0.05\n", "text": f"u {text}\nshort {text}\n"}
    data = write_files(tmp_path / "data", wav_scp=f"r {tmp_path}/r.wav\n", **files)
    assert "short" in asrkit("align", an4 / "exp/gmm", data, tmp_path / "ali").stderr
    assert (tmp_path / "ali/failed").read_text() == "short\n"
    words, phones = (
        [line.split() for line in (tmp_path / "ali" / n).read_text().splitlines()] for n in ("ctm", "phones.ctm")
    )
    assert [row[4] for row in words] == text.split() and {row[0] for row in words} == {"r"}
    loud = 2 + np.flatnonzero(np.abs(samples) > 0.02) / rate
    assert float(words[0][2]) == pytest.approx(loud[0], abs=0.1)
    assert float(words[-1][2]) + float(words[-1][3]) == pytest.approx(loud[-1], abs=0.1)
    assert all(float(a[2]) + float(a[3]) == pytest.approx(float(b[2])) for a, b in pairwise(phones))


def test_data_without_text_or_speech(an4, tmp_path, said):
    random = np.random.default_rng(0)
    clips = {"none": np.zeros(0), "brief": random.normal(0, 0.1, 640), "zeros": np.zeros(16000)}
    clips |= {"hiss": random.normal(0, 0.1, 48000), "speech": soundfile.read(CLIP)[0]}
    for name, samples in clips.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 16000)
    data = write_files(tmp_path / "data", wav_scp="".join(f"{name} {tmp_path}/{name}.wav\n" for name in clips))
    done = asrkit("decode", an4 / "exp/gmm/tri3", data, tmp_path / "out")
    assert not done.stdout and "not scored" in done.stderr
    assert table(tmp_path / "out/text") == dict.fromkeys(clips, "") | {"speech": said}
    assert np.isfinite([float(score) for score in table(tmp_path / "out/1best_recog/score").values()]).all()


def test_another_lexicon_and_lm_without_training(an4, tmp_path):
    lexicon = "".join(f"x{line}\n" for line in (AN4_SAMPLE / "etc/an4.dic").read_text().splitlines())
    texts = {key: " ".join(f"x{word}" for word in text.split()) for key, text in table(an4 / "data/train/text").items()}
    write_files(tmp_path / "t", text="".join(f"{key} {text}\n" for key, text in texts.items()))
    for name, more in (("good", ""), ("bad", "xZHA ZH AA\n")):
        write_files(tmp_path / "dict", lexicon_txt=lexicon + more)
        asrkit("lang", "build", an4 / "conf/gmm.yaml", tmp_path / "t", tmp_path / "dict", tmp_path / name)
    arguments = ("decode", an4 / "exp/gmm", an4 / "data/test", tmp_path / "out", "--lang")
    asrkit(*arguments, tmp_path / "good")
    assert (tmp_path / "out/text").read_text().replace(" x", " ") == (an4 / "exp/gmm/decode_test/text").read_text()
    assert "not trained with the phones ZH" in asrkit(*arguments, tmp_path / "bad", ok=False).stderr


def test_recognizer_takes_any_form_of_audio(recognizer, said):
    samples, rate = soundfile.read(CLIP)
    stereo = np.stack([soxr.resample(samples, rate, 44100)] * 2)
    forms = [
        CLIP,
        str(CLIP),
        CLIP.read_bytes(),
        (samples, rate),
        ((samples * 32767).astype(np.int16), rate),
        (stereo, 44100),
    ]
    assert [recognizer(form).text for form in forms] == [said] * len(forms)
    result = recognizer(samples, rate, nbest=2)
    assert [word.text for word in result.word_times] == result.nbest[0].words == said.split()
    with pytest.raises(AsrkitError, match="need their rate"):
        recognizer(samples)


def test_the_zip_works_alone(an4, tmp_path, said):
    shutil.copy(an4 / "exp/gmm/model.zip", tmp_path)
    shutil.copy(CLIP, tmp_path / "a clip.wav")
    outputs = {
        style: asrkit("transcribe", "model.zip", "a clip.wav", "--format", style, cwd=tmp_path).stdout
        for style in ("text", "json", "ctm", "srt")
    }
    assert outputs["text"] == f"{said}\n" and json.loads(outputs["json"])["output"][0]["transcription"] == said
    assert [line.split()[::4] for line in outputs["ctm"].splitlines()] == [["a_clip", word] for word in said.split()]
    assert outputs["srt"].startswith("1\n00:00:00,") and said in outputs["srt"]
    assert len(list(tmp_path.iterdir())) == 2
    with zipfile.ZipFile(tmp_path / "model.zip") as bundle:
        assert not any(str(an4.parent).encode() in bundle.read(name) for name in bundle.namelist())


def test_damaged_and_newer_models_are_refused(an4, tmp_path):
    model = shutil.copytree(an4 / "exp/gmm/mono", tmp_path / "model")
    (tmp_path / "cut.zip").write_bytes((an4 / "exp/gmm/model.zip").read_bytes()[:5000])
    with pytest.raises(AsrkitError, match="whole zip"):
        Recognizer.load(tmp_path / "cut.zip")
    assert "not a model that asrkit packed" in asrkit("pack", model, tmp_path / "cut.zip", ok=False).stderr
    shutil.copy(an4 / "exp/gmm/tri3/graph.safetensors", model)
    with pytest.raises(AsrkitError, match=r"graph\.safetensors is missing, or has changed"):
        Recognizer.load(model)
    (model / "model.yaml").write_text("format_version: 2\n")
    with pytest.raises(AsrkitError, match="Upgrade asrkit"):
        Recognizer.load(model)
