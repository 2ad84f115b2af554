"""`--model deepspeech` through the recipes, the commands and `Recognizer`, on synthetic speech."""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
from helpers import AN4_SAMPLE, asrkit, copy_recipe, run, table, write_files

from asrkit import Recognizer
from asrkit.data import ark

CLIP = AN4_SAMPLE / "wav/an4test_clstk/syn22/an1-syn22-b.wav"
SMALL = ["--set=model.layers=1", "--set=model.hidden_size=96", "--set=train.batch_size=4", "--set=train.average=3"]
SMALL += ["--set=augment.time_masks=0", "--set=augment.frequency_masks=0"]
OPTIONS = ["--corpus", "sample", "--model", "deepspeech", *SMALL]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    recipe = copy_recipe("an4", tmp_path_factory.mktemp("deepspeech") / "an4")
    (recipe / "stdout").write_text(run(recipe / "run.sh", *OPTIONS, "--set=train.epochs=30").stdout)
    return recipe


def decode(recipe, output, *options):
    return float(
        asrkit("decode", "exp/deepspeech/model.zip", "data/test", output, *options, cwd=recipe).stdout.split()[1]
    )


def test_the_recipe_learns_and_reports(recipe):
    assert float((recipe / "stdout").read_text().splitlines()[-1].split()[1]) < 25
    records = [json.loads(line) for line in (recipe / "exp/deepspeech/metrics.jsonl").read_text().splitlines()]
    assert len(records) == 30 and records[-1]["dev_loss"] < records[0]["dev_loss"] / 3
    assert (recipe / "exp/deepspeech/learning_curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_searches_rank_as_they_should_and_batches_do_not_matter(recipe, tmp_path):
    greedy = decode(recipe, tmp_path / "greedy", "--set", "decode.search=greedy", "--save-posteriors")
    wfst = decode(recipe, tmp_path / "wfst", "--set", "decode.search=wfst", "--nbest", 2)
    beam = decode(recipe, tmp_path / "beam", "--set", "decode.batch_size=1", "--nj", 1)
    assert max(beam, wfst) <= greedy and abs(beam - wfst) < 6
    assert table(tmp_path / "beam/text") == table(recipe / "exp/deepspeech/decode_test/text")
    assert table(tmp_path / "wfst/2best_recog/text")
    entries = table(tmp_path / "greedy/posteriors.scp")
    for key, matrix in zip(entries, ark.read_matrices(entries.values())):
        np.testing.assert_allclose(np.exp(matrix).sum(axis=1), 1, atol=1e-4)
        assert float(table(tmp_path / "greedy/1best_recog/score")[key]) == pytest.approx(matrix.max(1).sum(), abs=1e-3)


def test_json_inspect_and_align(recipe, tmp_path):
    model = recipe / "exp/deepspeech/model.zip"
    record = json.loads(asrkit("transcribe", model, CLIP, "--format", "json", "--nbest", 2, "--lm-weight", 0.5).stdout)
    best, meta = record["output"][0], record["_meta"]
    assert len(best["offsets"]) == len(best["tokens"]) >= len(best["transcription"]) > 0
    assert [word["word"] for word in best["words"]] == best["transcription"].split() and 0 < best["confidence"] <= 1
    assert list(meta) == ["acoustic_model", "language_model", "decoder"]
    assert list(meta["decoder"].values())[:3] == ["beam", True, 0.5] and "beta" in meta["decoder"]
    asrkit("inspect", model, CLIP, "--plot", tmp_path / "a.svg")
    assert "posteriors" in (tmp_path / "a.svg").read_text()
    asrkit("align", model, recipe / "data/test", tmp_path / "ali")
    words = [line.split()[4] for line in (tmp_path / "ali/ctm").read_text().splitlines()]
    assert words == " ".join(table(recipe / "data/test/text").values()).split()


def test_clips_without_speech(recipe):
    recognizer = Recognizer.load(recipe / "exp/deepspeech")
    clips = (np.zeros(0), np.ones(640), np.zeros(16000), np.random.default_rng(0).normal(0, 0.1, 16000))
    assert [(result.text, result.score) for result in (recognizer(clip, 16000) for clip in clips)] == [("", 0)] * 4


def test_more_epochs_go_on_and_a_new_beam_only_decodes(recipe, tmp_path):
    copy = shutil.copytree(recipe, tmp_path / "copy")
    said = run(copy / "run.sh", *OPTIONS, "--set=train.epochs=30", "--set=decode.beam=8").stderr
    assert "decoded" in said and "epoch" not in said and "On dev" not in said
    said = run(copy / "run.sh", *OPTIONS, "--set=train.epochs=31", "--stop-stage=4").stderr
    assert "Resuming after 30 epochs" in said and "epoch 31/31" in said and "epoch 30/" not in said


def test_fine_tuning_with_other_tokens(recipe, tmp_path):
    data = shutil.copytree(recipe / "data/dev", recipe / "data/respelled")
    write_files(data, text=(data / "text").read_text().replace("E", "\u00c9"))
    config = ("conf/deepspeech.yaml", *SMALL, "--set=train.epochs=1", "--set=train.learning_rate=1e-9")
    config += ("--set=alignments=null", "--set=augment.splice_probability=0")
    asrkit("lang", "dict", data, tmp_path / "dict")
    asrkit("lang", "build", *config, data, tmp_path / "dict", tmp_path / "lang", cwd=recipe)
    command = (
        "train",
        *config,
        f"--set=train.init={recipe}/exp/deepspeech/model.zip",
        data,
        "data/test",
        tmp_path / "lang",
    )
    assert "not in the token list, and count as <unk>: 'E' (" in asrkit(*command, tmp_path / "new", cwd=recipe).stderr
    models = (recipe / "exp/deepspeech", tmp_path / "new")
    old, new = (safetensors.numpy.load_file(model / "weights.safetensors") for model in models)
    old_row, new_row = ((model / "tokens.txt").read_text().split().index("T") for model in models)
    np.testing.assert_allclose(new["output.weight"][new_row], old["output.weight"][old_row], atol=1e-6)
    np.testing.assert_allclose(new["layers.0.forwards.weight_hh_l0"], old["layers.0.forwards.weight_hh_l0"], atol=1e-6)
    assert str(recipe) not in (tmp_path / "new/model.yaml").read_text()
    assert "another network" in asrkit(*command, tmp_path / "x", "--set=model.layers=2", cwd=recipe, ok=False).stderr


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("deepspeech", ["train.epochs=8", "train.batch_size=8", "tokens.type=bpe", "tokens.size=40"]),
        ("deepspeech_large", ["train.epochs=1", "model.hidden_size=8", "train.max_seconds=0.55", "tune.penalties=[0]"]),
    ],
)
def test_speech_commands(tmp_path, name, settings):
    recipe, options = copy_recipe("speech_commands", tmp_path / "r"), [f"--set={setting}" for setting in settings]
    done = run(recipe / "run.sh", "--corpus", "sample", "--model", name, "--set=model.layers=1", *options)
    hypotheses = table(recipe / f"exp/{name}/decode_test/text")
    assert len(hypotheses) == 45 and all(len(text.split()) <= 1 for text in hypotheses.values())
    assert float(done.stdout.splitlines()[-1].split()[1]) <= (30 if name == "deepspeech" else 100)
