"""Pretrained encoders, against transformers' own outputs. They are tiny and random, and the speech synthetic."""

import shutil

import numpy as np
import pytest
import safetensors.numpy
import soundfile
import torch
from helpers import AN4_SAMPLE, VOCABULARY, asrkit, copy_recipe, run, table, tiny_encoder, write_files

from asrkit import AsrkitError, Recognizer
from asrkit.data import ark
from asrkit.features.config import EncoderFeatures, FeatureConfig
from asrkit.features.frontend import make_frontend

transformers = pytest.importorskip("transformers", reason="the pretrained extra is not installed")
PATHS = sorted((AN4_SAMPLE / "wav/an4test_clstk/syn22").glob("*.wav"))[:3]
CLIPS = [soundfile.read(path, dtype="float32")[0] for path in PATHS]


@torch.inference_mode()
def their_output(model, clip):
    inputs = transformers.Wav2Vec2FeatureExtractor()(clip, sampling_rate=16000, return_tensors="pt").input_values
    return model(inputs, output_hidden_states=True)


@pytest.mark.parametrize(
    ("kind", "changes", "layer"),
    [
        ("wav2vec2", {}, 2),
        ("hubert", {}, 1),
        ("hubert", {"feat_proj_layer_norm": False, "hidden_act": "relu", "conv_bias": True}, 2),
        ("wavlm", {}, 2),
        ("wavlm", {"do_stable_layer_norm": True, "num_buckets": 16, "max_bucket_distance": 30}, None),
        ("wav2vec2", {"do_stable_layer_norm": True, "adapter_attn_dim": 4, "hidden_act": "gelu_new"}, None),
        ("hubert", {"conv_pos_batch_norm": True, "feat_extract_activation": "mish"}, 1),
        ("wav2vec2", {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}, None),
    ],
)
def test_batched_features_are_those_of_lone_clips_in_transformers(tmp_path, kind, changes, layer):
    model = tiny_encoder(tmp_path, kind, **changes)
    frontend = make_frontend(FeatureConfig("pretrained", encoder=EncoderFeatures(str(tmp_path), layer)))
    *found, brief, silent = frontend.many([(clip, 16000) for clip in (*CLIPS, CLIPS[0][:399], np.zeros(9000, "f4"))])
    for features, clip in zip(found, CLIPS):
        theirs = their_output(model if layer else model.base_model, clip)
        np.testing.assert_allclose(features, (theirs.hidden_states[layer] if layer else theirs[0])[0], atol=1e-4)
    # Checkpoints hold the optimiser's state by each weight's place.
    ours, theirs = frontend.encoder.network.transformer, model.base_model.encoder
    names = [name for name, _ in ours.named_parameters()]
    assert names == [name for name, _ in theirs.named_parameters()][: len(names)]
    assert brief.shape == silent.shape == (0, 32) and frontend.frame_seconds == 0.02


def test_a_ctc_model_decodes_as_it_is(tmp_path):
    model, recognizer = tiny_encoder(tmp_path), Recognizer.load(tmp_path, search="greedy")
    for result, clip in zip(recognizer(CLIPS, 16000, details=True), CLIPS):
        clip = clip[: len(clip) // 80 * 80]
        theirs = their_output(model, clip).logits[0].softmax(dim=1)[:, [28, 27, *range(27)]]
        np.testing.assert_allclose(result.ctc_posteriors, theirs, atol=1e-5)
    assert recognizer.posteriors(PATHS[0]).tokens[:4] == ["<blank>", "<unk>", "<space>", "a"]


def test_what_cannot_load_is_named(tmp_path):
    tiny_encoder(tmp_path / "encoder").base_model.save_pretrained(tmp_path / "encoder")
    write_files(tmp_path / "other", **{"config.json": '{"model_type": "whisper"}'})
    for folder, said in (("encoder", "not trained with CTC"), ("other", "of the type whisper")):
        with pytest.raises(AsrkitError, match=said):
            Recognizer.load(tmp_path / folder)
    with pytest.raises(AsrkitError, match="has 3 layers"):
        make_frontend(FeatureConfig("pretrained", encoder=EncoderFeatures(str(tmp_path / "encoder"), 8)))


@pytest.mark.parametrize("head", [[], ["--config=conf/ctc_head"]])
def test_a_frozen_encoder_is_dumped_and_travels_in_the_model(tmp_path, head):
    recipe, model = copy_recipe("an4", tmp_path / "r"), tiny_encoder(tmp_path / "tiny")
    ctc_head = "system: deepspeech\ntokens: {type: char}\nmodel: {convolutions: [], layers: 1, hidden_size: 8}\n"
    write_files(recipe / "conf", ctc_head=ctc_head + "tune: {lm_weights: [1], penalties: [0]}")
    encoder = f"{{name: {tmp_path}/tiny, layer: 2, with_fbank: {not head}}}"
    options = [f"--set=features={{type: pretrained, encoder: {encoder}}}", *(head or ["--set=tune.gmm_weights=[0.9]"])]
    done = run(recipe / "run.sh", "--corpus=sample", "--model=pretrained", "--set=train.epochs=1", *options)
    assert head or float(done.stdout.splitlines()[-1].split()[1]) < 15  # by the GMM, since the encoder is random
    [dump], [exp] = recipe.glob("dump/*/test"), recipe.glob("exp/*/model.zip")
    [features] = ark.read_matrices([f"{recipe}/{table(dump / 'feats.scp')['syn22-an1-b']}"])
    np.testing.assert_allclose(features[:, :32], their_output(model, CLIPS[0]).hidden_states[2][0], atol=1e-4)
    shutil.rmtree(tmp_path / "tiny")
    assert str(tmp_path) not in exp.with_name("model.yaml").read_text()
    assert Recognizer.load(exp)(PATHS[0]).text == table(exp.with_name("decode_test") / "text")["syn22-an1-b"]


def test_fine_tuning_moves_only_what_is_not_frozen_and_as_it_is_takes_the_lexicons_case(tmp_path):
    recipe, model = copy_recipe("an4", tmp_path / "r"), tiny_encoder(tmp_path / "tiny")
    options = ["--corpus=sample", "--model=pretrained_ctc", f"--set=model.encoder={tmp_path}/tiny"]
    options += ["--set=train.epochs=1", "--set=tune={lm_weights: [1], penalties: [0], beam: 4}"]
    run(recipe / "run.sh", *options, "--set=model.frozen_layers=1", "--stop-stage=4")
    old, new = model.state_dict(), safetensors.numpy.load_file(recipe / "exp/pretrained_ctc/weights.safetensors")
    name = "layers.{}.feed_forward.output_dense.weight"
    changes = [
        new[f"encoder.transformer.{name}".format(n)] - old[f"wav2vec2.encoder.{name}".format(n)].numpy() for n in (0, 1)
    ]
    assert not changes[0].any() and changes[1].any()
    row = (recipe / "exp/pretrained_ctc/tokens.txt").read_text().split().index("T")
    np.testing.assert_allclose(new["output.weight"][row], old["lm_head.weight"][VOCABULARY.index("t")], atol=2e-3)

    run(recipe / "run.sh", *options, "--set=model.fine_tune=false", "--tag=as_is", "--stop-stage=4")
    said = asrkit("transcribe", recipe / "exp/pretrained_ctc_as_is", PATHS[0]).stdout.split()
    assert said and set(said) <= table(recipe / "data/local/dict/lexicon.txt").keys()
