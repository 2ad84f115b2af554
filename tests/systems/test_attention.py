"""`--model conformer` and `maskctc` through the recipe, the commands and `Recognizer`, on synthetic speech."""

import json
import math
import re
import shutil

import numpy as np
import pytest
import safetensors.numpy
from helpers import AN4_SAMPLE, asrkit, copy_recipe, run, table, write_files

from asrkit import Recognizer

CLIP = AN4_SAMPLE / "wav/an4test_clstk/syn22/an1-syn22-b.wav"
SMALL = ["model.encoder.layers=2", "model.encoder.size=48", "model.encoder.hidden_size=96", "train.batch_size=6"]
SMALL += ["model.encoder.intermediate_layers=[1]", "model.decoder.layers=1", "model.decoder.hidden_size=96"]
SMALL += ["model.encoder.dropout=0", "augment={}", "alignments=null", "train.learning_rate=1e-2", "train.average=2"]
SMALL += ["tune={ctc_weights: [0.5, 0.8], lm_weights: [0.3], beam: 4}"]
BRIEF = [*SMALL, "train.epochs=1", "decode.beam=2", "tune={ctc_weights: [0.5], lm_weights: [0.3], beam: 2}"]


def settings(*values):
    return [f"--set={value}" for value in values]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    recipe = copy_recipe("an4", tmp_path_factory.mktemp("attention") / "an4")
    done = run(recipe / "run.sh", "--corpus", "sample", "--model", "conformer", *settings(*SMALL, "train.epochs=25"))
    (recipe / "stdout").write_text(done.stdout)
    return recipe


def errors(recipe, **decode):
    clips, texts = (table(recipe / "data/test" / name) for name in ("wav.scp", "text"))
    results = Recognizer.load(recipe / "exp/conformer/model.zip", **decode)([recipe / clip for clip in clips.values()])
    return np.mean([result.text != text for result, text in zip(results, texts.values())])


def test_the_recipe_learns_and_tunes(recipe):
    assert float((recipe / "stdout").read_text().splitlines()[-1].split()[1]) < 30
    assert len((recipe / "exp/conformer/work/tuning/tuning.sweep").read_text().splitlines()) == 2
    assert Recognizer.load(recipe / "exp/conformer").ctc_weight in (0.5, 0.8)


def test_the_word_model_helps_every_search(recipe):
    greedy = errors(recipe, search="greedy")
    assert all(errors(recipe, search=search) <= greedy for search in ("joint", "rescore", "beam", "wfst"))


def test_rescoring_gives_a_hypothesis_the_joint_searchs_score(recipe):
    recognizer = Recognizer.load(recipe / "exp/conformer", penalty=0.2)
    joint = {found.text: found.score for found in recognizer(CLIP, nbest=10).nbest[::-1]}
    recognizer.configure(search="rescore", width=30, token_width=30)
    rescored = recognizer(CLIP)
    assert rescored.score == pytest.approx(joint[rescored.text], abs=0.05)


def test_inspect_draws_attention_and_align_gives_the_words(recipe, tmp_path):
    asrkit("inspect", recipe / "exp/conformer", CLIP, "--plot", tmp_path / "a.svg")
    assert "decoder.blocks.0.source_attention" in (tmp_path / "a.svg").read_text()
    asrkit("align", recipe / "exp/conformer", recipe / "data/test", tmp_path / "ali")
    words = [line.split()[4] for line in (tmp_path / "ali/ctm").read_text().splitlines()]
    assert words == " ".join(table(recipe / "data/test/text").values()).split()


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        ("maskctc", ["tokens={type: bpe, size: 40}"]),
        ("conformer", ["model.ctc_weight=0", "model.decoder.type=rnn", "model.decoder.attention_size=16"]),
        ("conformer", ["model.ctc_weight=1", "model.encoder={type: rnn, layers: 2, size: 16, hidden_size: 16}"]),
    ],
)
def test_other_architectures_train_and_give_times(recipe, tmp_path, model, changes):
    copy = shutil.copytree(recipe, tmp_path / "copy")
    assert "%WER" in run(copy / "run.sh", "--stage=2", "--model", model, *settings(*BRIEF, *changes)).stdout
    asrkit("align", copy / "exp" / model, copy / "data/dev", tmp_path / "ali")
    assert len(table(tmp_path / "ali/word_times")) == len(table(copy / "data/dev/text"))


@pytest.mark.parametrize("kind", ["lstm", "transformer"])
def test_a_neural_lm_learns_the_given_text_and_leaves_the_network_alone(recipe, tmp_path, kind):
    copy = shutil.copytree(recipe, tmp_path / "copy")
    dev = list(table(copy / "data/dev/text").values())
    write_files(tmp_path, more="\n".join(dev * 60).lower())  # a leak on purpose: only this text makes dev easy
    lm = f"neural_lm={{model: {{type: {kind}, size: 48, hidden_size: 48}}, train: {{epochs: 5, learning_rate: 0.01}}}}"
    options = settings(*SMALL, "train.epochs=25", lm)
    said = run(copy / "run.sh", "--stage=3", "--model=conformer", "--lm-text", tmp_path / "more", *options).stderr
    assert "epoch 25/25" not in said
    perplexity = float(re.search(r"([\d.]+) a token", (copy / "exp/conformer/lm/perplexity").read_text())[1])
    last = json.loads((copy / "exp/conformer/lm/metrics.jsonl").read_text().splitlines()[-1])
    tokens = sum(len(sentence) + 1 for sentence in dev)
    assert perplexity < 1.6 and perplexity == pytest.approx(math.exp(last["dev_loss"] * len(dev) / tokens), abs=0.1)
    recognizer = Recognizer.load(copy / "exp/conformer/model.zip")
    with_lm = recognizer(CLIP).score
    recognizer.configure(lm_weight=0)
    assert "lm" in recognizer.layers() and recognizer(CLIP).score > with_lm


def test_fine_tuning_keeps_the_weights_of_shared_tokens(recipe, tmp_path):
    copy = shutil.copytree(recipe, tmp_path / "copy")
    write_files(copy / "data/train", text=(copy / "data/train/text").read_text().replace("E", "\u00c9"))
    options = settings(*BRIEF, "train.learning_rate=1e-9", f"train.init={recipe}/exp/conformer/model.zip")
    run(copy / "run.sh", "--stage=2", "--stop-stage=4", "--model=conformer", *options)
    old, new = (safetensors.numpy.load_file(own / "exp/conformer/weights.safetensors") for own in (recipe, copy))
    rows = [(own / "exp/conformer/tokens.txt").read_text().split().index("T") for own in (recipe, copy)]
    for name in ("ctc.weight", "decoder.embedding.weight", "decoder.output.bias"):
        np.testing.assert_allclose(new[name][rows[1]], old[name][rows[0]], atol=1e-6)
