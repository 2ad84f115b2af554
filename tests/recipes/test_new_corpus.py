"""A user's own corpus. The speech is synthetic."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import ROOT, asrkit, chirp, copy_recipe, run, table, tiny_encoder, write_files

from asrkit import Recognizer
from asrkit.data.audio import resample

WORDS = {"yes": "ναι", "no": "όχι", "stop": "στάσου", "happy": "χαρά"}
BRIEF = ["train.epochs=1", "train.average=1", "tune.lm_weights=[1]", "tune.penalties=[0]"]
SMALL = {
    "gmm": [],
    "hybrid": BRIEF,
    "deepspeech": BRIEF,
    "deepspeech_large": [*BRIEF, "model.layers=1", "model.hidden_size=16"],
    "conformer": [*BRIEF, "tune.ctc_weights=[0.5]"],
    "maskctc": BRIEF[:2],
    "kws": BRIEF[:2],
    "pretrained": [*BRIEF, "features.encoder={name: encoder}"],
    "pretrained_ctc": [*BRIEF, "model.encoder=encoder"],
}


def error_rates(done):
    return [float(rate) for rate in re.findall(r"%WER (\S+)", done.stdout)]


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """A recipe for telephone calls in Greek letters: 8 kHz, a speaker on each channel, and both talking at once.

    Every set also has clips of 40 ms, of no samples and of digital silence, at another rate and with no words.
    """
    root, sample = tmp_path_factory.mktemp("calls"), ROOT / "egs/speech_commands/sample"
    takes, rows = sorted(path.name for path in (sample / "yes").iterdir()), {"train": [], "dev": [], "test": []}
    for number, name in enumerate(["train"] * 8 + ["dev", "test"]):
        sound = np.zeros((8000 * 2 * len(WORDS), 2))
        for channel, take in enumerate(takes[2 * number :][:2]):
            for at, word in enumerate(np.roll(list(WORDS), channel)):
                clip = resample(*soundfile.read(sample / word / take), 8000)
                sound[16000 * at :][: len(clip), channel] = clip
                times = f"{2 * at},{2 * at + len(clip) / 8000}"
                rows[name].append(f"{number}.wav,{take[:8]},{'AB'[channel]},{times},{WORDS[word]}")
        soundfile.write(root / f"{number}.wav", sound, 8000, "ULAW")
    for name, own in rows.items():
        for kind, samples in (("brief", chirp(0.04)), ("empty", chirp(0)), ("silent", 0 * chirp(1))):
            soundfile.write(root / f"{name}_{kind}.wav", samples, 16000)
            own.append(f"{name}_{kind}.wav,odd_{name},,0,,")
        write_files(root, SYNTHETIC="", **{f"{name}.csv": "\n".join(["path,speaker,channel,start,end,text", *own])})
    recipe = tmp_path_factory.mktemp("my recipe")
    asrkit("new", recipe, "--corpus", ".", cwd=root)
    with open(recipe / "conf/gmm.yaml", "a") as config:
        config.write("train: {last_rung: mono, mono_iterations: 6}\n")
    return recipe


def test_every_model_is_tried(calls):
    assert {path.stem for path in calls.glob("conf/*")} == SMALL.keys()


@pytest.mark.parametrize("model", SMALL)
def test_a_model_on_segmented_two_channel_calls(calls, model):
    if model.startswith("pretrained"):
        tiny_encoder(calls / "encoder")
    done = run(calls / "run.sh", "--model", model, *(f"--set={setting}" for setting in SMALL[model]), cwd="/")
    rates, recognizer = error_rates(done), Recognizer.load(calls / f"exp/{model}/model.zip")
    assert len(rates) == 2 and (model != "gmm" or rates[1] <= 12.5)
    assert recognizer.sample_rate == (16000 if model.startswith("pretrained") else 8000)
    heard = table(calls / f"exp/{model}/decode_test/text")
    assert heard.keys() == table(calls / "data/test/text").keys() and len(heard) == 11
    assert [text for key, text in heard.items() if key.startswith("odd")] == [""] * 3
    assert "nan" not in done.stderr.split() and "not finite" not in done.stderr
    assert set("".join(heard.values()).replace("<unk>", "")) <= set(" ".join(WORDS.values()))


def test_a_copy_after_a_run_keeps_nothing_of_the_old_corpus(an4, tmp_path):
    recipe = shutil.copytree(an4, tmp_path / "my copy")
    (recipe / "local/corpus.yaml").unlink()
    shutil.copy(ROOT / "egs/yesno/local/prepare_data.py", recipe / "local")
    options = ("--corpus", ROOT / "egs/yesno/sample", "--model=gmm", "--set=train.last_rung=mono")
    done = run(recipe / "run.sh", *options)
    assert "spelled by their letters" in done.stderr and "holding out" in done.stderr and error_rates(done)[1] < 20


def test_sets_with_no_record_of_their_script_are_left_alone(an4, tmp_path):
    data = shutil.copytree(an4 / "data", tmp_path / "data", ignore=shutil.ignore_patterns("preparation"))
    write_files(data / "train", text="mended by hand")
    asrkit("prepare", write_files(tmp_path, script="") / "script", tmp_path, data)
    assert (data / "train/text").read_text() == "mended by hand"


def test_a_copy_finds_the_checkout_that_the_user_has_just_left(tmp_path):
    if Path(sys.prefix) != ROOT / ".venv":
        pytest.skip("the tests do not run in the checkout's own environment")
    recipe, bare = copy_recipe("an4", tmp_path / "a b"), {"PATH": os.defpath, "OLDPWD": str(ROOT)}
    if shutil.which("asrkit", path=os.defpath):
        pytest.skip("asrkit is installed for the whole system")
    assert "Usage" in run("./run.sh", "--help", cwd=recipe, env=bare).stdout
    assert "Usage" in run("./run.sh", "--help", cwd=recipe, env={"PATH": os.defpath}).stdout


@pytest.mark.parametrize("name", ["yesno", "mini_librispeech"])
def test_the_other_recipes_run_on_their_samples(tmp_path, name):
    asrkit("new", tmp_path / "r", "--from", name)
    done = run(tmp_path / "r/run.sh", "--corpus", "sample", "--set=train.last_rung=mono")
    assert error_rates(done)[1] < 20 and "spelled by their letters" not in done.stderr


def test_new_refuses_what_it_cannot_do(tmp_path):
    write_files(tmp_path, mine="")
    assert "exists already" in asrkit("new", tmp_path, ok=False).stderr
    assert "Did you mean 'yesno'" in asrkit("new", tmp_path / "r", "--from", "yes_no", ok=False).stderr
    asrkit("new", tmp_path / "r")
    assert "Give --corpus PATH" in run(tmp_path / "r/run.sh", ok=False).stderr
