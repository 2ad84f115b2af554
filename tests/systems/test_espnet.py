"""ESPnet's packed models, against ESPnet's own hypotheses."""

import json
import os
import re
import shutil
import zipfile

import numpy as np
import pytest
import soundfile
import torch
from espnet_cases import CASES, CLIPS, REFERENCE, TOKENS, USUAL_SEARCH, write_zip
from helpers import asrkit, copy_recipe, outside, run, snapshot, table, write_files

from asrkit import AsrkitError, Recognizer

ESPNET = json.loads(REFERENCE.read_text())
IMPOSSIBLE = -1e8  # ESPnet fills its beam with hypotheses that CTC rules out; we drop them


def packed(folder, name, **changes):
    return write_zip(folder / "model.zip", name, ESPNET[name]["shapes"], changes)


def clips_as_data(folder):
    for index, clip in enumerate(CLIPS):
        soundfile.write(folder / f"u{index}.wav", clip, 16000)
    return write_files(folder / "data", wav_scp="".join(f"u{n} {folder}/u{n}.wav\n" for n in range(len(CLIPS))))


def repacked(path, name, content):
    with zipfile.ZipFile(path) as bundle:
        members = {member: bundle.read(member) for member in bundle.namelist()} | {name: content}
    with zipfile.ZipFile(path, "w") as bundle:
        for member, own in members.items():
            if own is not None:
                bundle.writestr(member, own)
    return path


@pytest.mark.parametrize("name", CASES)
def test_hypotheses_are_espnets_alone_and_in_a_batch(tmp_path, name):
    model, edge = packed(tmp_path, name), len(CASES[name][0]["token_list"]) - 1
    for options, expected in zip(CASES[name][2], ESPNET[name]["results"], strict=True):
        settings = USUAL_SEARCH | options
        nbest = settings.pop("nbest")
        recognizer = Recognizer.load(model, **settings)
        alone = [recognizer(clip, 16000, nbest) for clip in CLIPS]
        for result, theirs in zip([*alone, *recognizer(CLIPS, 16000, nbest)], expected * 2, strict=True):
            theirs = [([t for t in ids if t < edge], score) for ids, score in theirs if score > IMPOSSIBLE] or [([], 0)]
            assert [found.token_ids for found in result.nbest] == [ids for ids, _ in theirs], options
            if name != "maskctc":  # to which ESPnet gives no score
                np.testing.assert_allclose([f.score for f in result.nbest], [s for _, s in theirs], atol=5e-3)


@pytest.mark.parametrize("batch_size", [1, 32])
def test_the_conformer_that_espnet_trained_on_an4(tmp_path, batch_size):
    theirs, recipe = outside("ASRKIT_PEERS", "espnet/an4_conformer"), copy_recipe("an4", tmp_path / "an4")
    run(recipe / "run.sh", "--corpus", outside("ASRKIT_CORPORA", "an4"), "--stop-stage", 1)
    options = ("--beam_size", 10, "--ctc_weight", 0.3, "--nbest", 3, "--batch_size", batch_size)
    assert "%WER 17.34" in asrkit("decode", f"{theirs}.zip", recipe / "data/test", tmp_path / "out", *options).stdout
    for rank in ("1best_recog", "2best_recog", "3best_recog"):
        for name in ("token", "token_int"):
            assert table(tmp_path / "out" / rank / name) == table(theirs / rank / name)
        scores = table(tmp_path / "out" / rank / "score")
        for key, score in table(theirs / rank / "score").items():
            assert float(scores[key]) == pytest.approx(float(score.strip("tensor()")), abs=1e-3)


def test_decoding_touches_nothing_else_and_takes_espnets_options(tmp_path):
    model, data = packed(tmp_path, "legacy conformer"), clips_as_data(tmp_path)
    write_files(tmp_path, keys="u2 anything\nu0\n")
    before = snapshot(tmp_path)
    options = ["--beam_size", 4, "--lm_weight", 0.4, "--ctc_weight", 0.3, "--nbest", 999, "--key_file", "keys"]
    asrkit("decode", model, data, "out", *options, "--dtype", "float64", "--seed", 3, "--ngpu", 0, cwd=tmp_path)
    assert {path: time for path, time in snapshot(tmp_path).items() if "out" not in path.parts[-4:]} == before
    expected = {f"u{index}": ESPNET["legacy conformer"]["results"][0][index][0][0] for index in (0, 2)}
    pieces = {key: [TOKENS["bpe"][t] for t in ids if t < len(TOKENS["bpe"]) - 1] for key, ids in expected.items()}
    assert table(tmp_path / "out/1best_recog/token") == {key: " ".join(own) for key, own in pieces.items()}
    words = {key: " ".join("".join(own).replace("\u2581", " ").split()) for key, own in pieces.items()}
    assert table(tmp_path / "out/text") == words
    asrkit("decode", model, data, "out", *options, "--token_type", "word", cwd=tmp_path)
    assert table(tmp_path / "out/text")["u0"] == " ".join(pieces["u0"])
    write_files(tmp_path, keys="u0\nu9\n")
    assert "keys:2: " in asrkit("decode", model, data, "out", *options, cwd=tmp_path, ok=False).stderr


def test_packing_converts_and_an_unpacked_folder_loads(tmp_path):
    model = packed(tmp_path, "rnn")
    shutil.unpack_archive(model, tmp_path / "folder")
    asrkit("pack", tmp_path / "folder", tmp_path / "ours.zip")
    assert not any(name.endswith(".pth") for name in zipfile.ZipFile(tmp_path / "ours.zip").namelist())
    results = [Recognizer.load(path, beam=3)(CLIPS[0], 16000) for path in (model, tmp_path / "ours.zip")]
    assert results[0] == results[1] and results[0].word_times


def test_mask_ctc_logs_each_pass(tmp_path):
    model, _ = packed(tmp_path, "maskctc"), clips_as_data(tmp_path)
    said = asrkit("transcribe", model, tmp_path / "u0.wav", "--maskctc-n-iterations", 3, "--log-level", "debug").stderr
    masks = [line.count("_") for line in said.splitlines()]
    assert re.findall(r"pass (\d)", said) == list("0123") and masks[0] - masks[1] == masks[0] // 3 > 0


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"encoder": "e_branchformer"}, "encoder: e_branchformer"),
        ({"encoder_conf": {"concat_after": True}}, "encoder_conf.concat_after: true"),
        ({"encoder_conf": {"never_heard_of": 2}}, "encoder_conf.never_heard_of: 2"),
        ({"encoder_conf": {"max_pos_emb_len": 100}}, "encoder_conf.max_pos_emb_len"),
        ({"decoder": "rnn", "decoder_conf": {"att_conf": {"atype": "dot"}}}, "decoder_conf.att_conf.atype: dot"),
        ({"frontend": "s3prl"}, "frontend: s3prl"),
        ({"frontend_conf": {"center": False}}, "frontend_conf.center: false"),
        ({"frontend_conf": {"frontend_conf": {"use_wpe": True}}}, "use_wpe"),
        ({"input_size": 83}, "input_size: 83"),
        ({"preencoder": "linear"}, "preencoder: linear"),
        ({"token_type": "phn"}, "token_type: phn"),
        ({"model_conf": {"sym_blank": "A"}}, "sym_blank"),
        ({"encoder_conf": {"num_blocks": "many"}}, "encoder_conf.num_blocks"),
        ({"encoder_conf": {"output_size": 1 << 20}}, "do not fit"),
        ({"encoder_conf": {"num_blocks": 10**9}}, "layers"),
    ],
)
def test_what_we_lack_is_refused_by_name(tmp_path, changes, named):
    with pytest.raises(AsrkitError, match=re.escape(named)):
        Recognizer.load(packed(tmp_path, "conformer", **changes))


def test_training_keys_are_ignored(tmp_path):
    own = CASES["conformer"][0]
    changes = {
        "optim": "new",
        "specaug_conf": {"x": 1},
        "bpemodel": "/gone/bpe.model",
        "model_conf": {"lsm_weight": 0.1},
    }
    changes["encoder_conf"] = own["encoder_conf"] | {"dropout_rate": 0.5, "stochastic_depth_rate": 0.2}
    result = Recognizer.load(packed(tmp_path, "conformer", **changes), beam=4, ctc_weight=0.3)(CLIPS[0], 16000)
    assert result.score == pytest.approx(ESPNET["conformer"]["results"][0][0][0][1], abs=5e-3)


def test_broken_packs_are_refused_and_run_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": Trap()}, tmp_path / "trap")
    write_files(tmp_path, **{"outside.yaml": "encoder: read_from_outside"})
    escaping = f"files: {{asr_model_file: exp/asr.pth}}\nyaml_files: {{asr_train_config: {tmp_path}/outside.yaml}}"
    for name, content, said in (
        ("exp/asr.pth", (tmp_path / "trap").read_bytes(), "more than weights"),
        ("exp/asr.pth", b"cut off", "corrupt"),
        ("exp/asr.pth", None, "lacks exp/asr.pth"),
        ("exp/asr.yaml", f"encoder: !!python/object/apply:os.mkdir [{tmp_path}/ran]", "encoder"),
        ("meta.yaml", escaping, "lacks"),
        ("meta.yaml", "files: {model_file: a}\nyaml_files: {train_config: b}", "lists no asr_train_config"),
    ):
        with pytest.raises(AsrkitError, match=said):
            Recognizer.load(repacked(packed(tmp_path, "conformer"), name, content))
    assert not (tmp_path / "ran").exists()
