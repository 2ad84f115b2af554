"""`--model hybrid` and `kws` through the recipes, on synthetic speech."""

import shutil
import tarfile

import numpy as np
import pytest
from helpers import AN4_SAMPLE, asrkit, copy_recipe, run, table, write_files

from asrkit import Recognizer

CLIP = AN4_SAMPLE / "wav/an4test_clstk/syn22/an1-syn22-b.wav"
SMALL = ["--set=model.size=64", "--set=model.dilations=[1,2]", "--set=train.batch_size=6"]


def error_rate(done):
    return float(done.stdout.splitlines()[-1].split()[1])


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    recipe = copy_recipe("an4", tmp_path_factory.mktemp("hybrid") / "an4")
    done = run(recipe / "run.sh", "--corpus", "sample", *SMALL, "--set=train.epochs=10")
    assert done.stdout.endswith("exp/hybrid/decode_test\n") and error_rate(done) < 10
    return recipe


def test_the_network_alone_serves_lone_clips_and_takes_another_lang(recipe, tmp_path):
    def decode(name, *options):
        options = ("--set=decode.gmm_weight=0", *options)
        return error_rate(asrkit("decode", "exp/hybrid/model.zip", "data/test", tmp_path / name, *options, cwd=recipe))

    assert decode("speakers") == decode("alone", "--per-utt", "--batch-size=1", "--lang=data/lang", "--nbest=2") < 10
    recognizer = Recognizer.load(recipe / "exp/hybrid/model.zip", gmm_weight=0)
    assert recognizer(CLIP).text == table(tmp_path / "alone/text")["syn22-an1-b"]


def test_at_full_weight_the_gmm_decides(recipe):
    settings = {"lm_weight": 14, "penalty": 0}
    mixed = Recognizer.load(recipe / "exp/hybrid", gmm_weight=1, **settings)(CLIP)
    alone = Recognizer.load(recipe / "exp/hybrid/gmm", **settings)(CLIP)
    assert mixed.word_times == alone.word_times and mixed.score == pytest.approx(alone.score, abs=0.05)


def test_its_word_times_are_near_the_gmms(recipe, tmp_path):
    times = []
    for name, model in (("a", "exp/hybrid"), ("b", "exp/hybrid/gmm")):
        asrkit("align", model, "data/test", tmp_path / name, cwd=recipe)
        times.append(np.array(" ".join(table(tmp_path / name / "word_times").values()).split(), float))
    assert np.median(np.abs(times[0] - times[1])) <= 0.02


def test_a_new_language_model_only_tunes(recipe, tmp_path):
    copy = shutil.copytree(recipe, tmp_path / "copy")
    said = run(copy / "run.sh", "--stage=3", *SMALL, "--set=train.epochs=10", "--set=lm.order=1").stderr
    assert "On dev" in said and "epoch" not in said


def test_realigning_with_a_hybrid_and_real_speed_changes(recipe, tmp_path):
    copy = shutil.copytree(recipe, tmp_path / "copy")
    small = "system: hybrid\nfeatures: {type: fbank}\nmodel: {size: 48, dilations: [1]}\n"
    small += "train: {epochs: 6, batch_size: 4, learning_rate: 0.01, schedule: one_cycle}\n"
    second = small + "alignments: first\naugment: {speed: [0.9, 1.1]}\n"
    write_files(copy / "conf", first=small + "alignments: gmm.yaml\n", second=second)
    assert error_rate(run(copy / "run.sh", "--stage=2", "--config=conf/second")) < 25
    write_files(copy / "conf", first=small + "alignments: second\n")
    assert "from itself" in run(copy / "run.sh", "--stage=4", "--config=conf/second", ok=False).stderr


def test_the_gmm_follows_the_networks_filterbank(recipe, tmp_path):
    copy, options = shutil.copytree(recipe, tmp_path / "copy"), ("--stage=2", *SMALL, "--set=train.epochs=2")
    assert error_rate(run(copy / "run.sh", *options, "--set=features.sample_rate=8000", "--set=features.dither=2")) < 50
    assert Recognizer.load(copy / "exp/hybrid/gmm").sample_rate == 8000
    for setting, said in (("features.type=logmel", "GMM weight"), ("features.speeds=[0.9,1]", "augment.speed")):
        assert said in run(copy / "run.sh", *options, f"--set={setting}", ok=False).stderr


def test_keywords_with_the_official_test_archive(tmp_path):
    recipe = copy_recipe("speech_commands", tmp_path / "r")
    sample = recipe / "sample"
    clip = (sample / "testing_list.txt").read_text().split()[0].split("/")[1]
    with tarfile.open(tmp_path / "test.tar.gz", "w:gz") as archive:
        archive.add(sample / "yes" / clip, f"./yes/{clip}")
        archive.add(sample / "cat" / clip, f"./_unknown_/cat_{clip}")
        archive.add(sample / "_background_noise_/white_noise.wav", "./_silence_/silence_0.wav")
    options = ("--corpus", "sample", "--model", "kws", "--set=train.batch_size=8", "--official-test", "test.tar.gz")
    done = run(recipe / "run.sh", *options, "--set=train.epochs=15", cwd=tmp_path)
    assert error_rate(done) < 20 and len(done.stdout.splitlines()) == 2
    assert "%ACC 100.00 [ 3 / 3 ] 12 classes, synthetic speech: exp/kws/decode_official_12class" in done.stderr
    words = list(table(recipe / "data/test_12class/text").values())
    assert (len(words), words.count("")) == (36, 3) and "| 12 classes" in (recipe / "exp/RESULTS.md").read_text()
    result = Recognizer.load(recipe / "exp/kws/model.zip")(sample / "yes" / clip, nbest=3)
    assert result.text == "yes" and result.score > result.nbest[1].score > result.nbest[2].score
    assert "--token-type" in asrkit("transcribe", recipe / "exp/kws", CLIP, "--token-type=char", ok=False).stderr
    trained = next(iter(table(recipe / "data/train/spk2utt")))
    write_files(tmp_path / "leaky/_unknown_", **{f"cat_{trained}_nohash_0.wav": (sample / "cat" / clip).read_bytes()})
    assert "shares speakers" in run(recipe / "run.sh", *options[:-1], "leaky", cwd=tmp_path, ok=False).stderr
