import re
import shutil
from functools import cache

import numpy as np
import pytest
from helpers import ROOT, asrkit, copy_recipe, needs_kaldi, outside, run, table, write_files
from hypothesis import given
from hypothesis import strategies as st

from asrkit.scoring.bootstrap import bootstrap_interval
from asrkit.scoring.scorer import Counts, align

SCORE = ROOT / "local/score.sh"
KALDI_LOG = """# gmm-latgen-faster --beam=20 final.mdl
#
gmm-latgen-faster --beam=20 final.mdl 'ark,s,cs:apply-cmvn scp:feats.scp ark:- |'
splice-feats ark:- ark:-
a-1 one too three
LOG (gmm-latgen-faster[5.5]:Decode():wrappers.cc:375) Log-like per frame for utterance a-1 is -4.4
WARNING (gmm-latgen-faster[5.5]:Decode():wrappers.cc:300) Outputting partial output
b-1
# Ended (code 0)
"""


@pytest.fixture
def data(tmp_path):
    return write_files(tmp_path / "data", text="a-1 one two three\nb-1 [noise] four\n", utt2spk="a-1 a\nb-1 b\n")


@given(*[st.lists(st.sampled_from("abc"), max_size=7)] * 2)
def test_alignments_have_the_least_edits(reference, hypothesis):
    @cache
    def distance(i, j):
        if not i or not j:
            return i + j
        swap = distance(i - 1, j - 1) + (reference[i - 1] != hypothesis[j - 1])
        return min(swap, distance(i - 1, j) + 1, distance(i, j - 1) + 1)

    [pairs] = align([reference], [hypothesis])
    assert Counts.of(pairs).errors == distance(len(reference), len(hypothesis))
    assert [a for a, _ in pairs if a] == reference and [b for _, b in pairs if b] == hypothesis


@needs_kaldi
def test_totals_equal_compute_wer(tmp_path):
    random = np.random.default_rng(0)
    for name, count in (("ref", 300), ("hyp", 290)):
        lines = (f"u{n:03} {' '.join(random.choice(list('abcd'), random.integers(8)))}\n" for n in range(count))
        (tmp_path / name).write_text("".join(lines))
    theirs = run("compute-wer", "--text", "--mode=all", "ark:ref", "ark:hyp", cwd=tmp_path).stdout
    ours = asrkit("score", "ref", "hyp", cwd=tmp_path).stdout
    totals = r"%[WS]ER \S+ \[ \d+ / \d+"
    assert re.findall(totals, ours) == re.findall(totals, theirs) != []


def test_details(data, tmp_path):
    decode = write_files(tmp_path / "decode", text="a-1 one too three more\nzz stray\n")
    done = run(SCORE, data, "unused/graph", decode)
    assert done.stdout.splitlines() == [
        f"%WER 80.00 [ 4 / 5, 1 ins, 2 del, 1 sub ] {decode}",
        "%CER 62.50 [ 10 / 16, 4 ins, 5 del, 1 sub ]",
        "%SER 100.00 [ 2 / 2 ]",
    ]
    assert "1 of 2 utterances have no hypothesis" in done.stderr and "zz" in done.stderr
    assert (decode / "scoring/per_utt").read_text().splitlines()[:4] == [
        "a-1 ref one  two  three  ***",
        "a-1 hyp one  too  three  more",
        "a-1 op  C    S    C      I",
        "a-1 #csid 2 1 1 0",
    ]
    assert table(decode / "scoring/per_spk")["b"].startswith("%WER 100.00 [ 2 / 2")
    assert "1 two -> too" in (decode / "scoring/confusions").read_text()
    assert run(SCORE, "--metric", "cer", "--cer-keep-spaces", data, decode).stdout.startswith("%CER 63.16 [ 12 / 19")


def test_each_kind_of_decode_directory(data, tmp_path):
    decode = write_files(tmp_path / "decode", **{"lat.1.gz": ""})
    assert "steps/score_kaldi.sh" in run(SCORE, data, decode, ok=False).stderr
    kinds = [
        ("log", {"decode.1.log": KALDI_LOG}, "log/decode.*.log (Kaldi)", 3),
        ("scoring_kaldi/penalty_0.5", {"9_txt": "a-1\n", "10_txt": "a-1 one two three\n"}, "penalty_0.5/10.txt", 2),
        ("1best_recog", {"text": "a-1 one two three\nb-1 four\n"}, "ESPnet", 1),
    ]
    for folder, files, said, errors in kinds:
        write_files(decode / folder, **files)
        done = run(SCORE, data, decode)
        assert said in done.stderr and f"[ {errors} / 5," in done.stdout


def test_a_recipes_filters_apply(data, tmp_path):
    recipe = copy_recipe("an4", tmp_path / "recipe")
    write_files(
        recipe / "local",
        wer_ref_filter="#!/bin/sh\nsed 's/\\[noise\\]//'\n",
        wer_hyp_filter="#!/bin/sh\nsed s/too/two/\n",
    )
    decode = write_files(tmp_path / "decode", text="a-1 one too three\nb-1 four\n")
    assert "chmod +x" in run("local/score.sh", data, decode, cwd=recipe, ok=False).stderr
    for side in ("ref", "hyp"):
        (recipe / f"local/wer_{side}_filter").chmod(0o755)
    assert run("local/score.sh", data, decode, cwd=recipe).stdout.startswith("%WER 0.00 [ 0 / 4")


def test_mismatches_are_pointed_out(data, tmp_path):
    write_files(tmp_path, upper="a-1 ONE TWO THREE\n", other="x one\n")
    assert "letter case" in asrkit("score", data / "text", tmp_path / "upper").stderr
    assert "none of its ids" in asrkit("score", data / "text", tmp_path / "other", ok=False).stderr


def test_interval_agrees_with_the_binomial():
    low, high = bootstrap_interval([Counts(1, 0, 0, index < 200) for index in range(1000)])
    margin = 196 * (0.2 * 0.8 / 1000) ** 0.5
    assert (low, high) == pytest.approx((20 - margin, 20 + margin), abs=0.2)


def test_best_wer():
    lines = "a/wer_9:%WER 10.50 [ 21 / 200 ]\nnoise\nb/wer_7:%WER 9.00 [ 18 / 200 ]\n"
    assert run(ROOT / "utils/best_wer.sh", stdin=lines).stdout == "%WER 9.00 [ 18 / 200 ] b/wer_7\n"


def test_real_kaldi_and_espnet_directories(tmp_path):
    lines = (outside("ASRKIT_CORPORA") / "an4/etc/an4_test.transcription").read_text()
    data = write_files(tmp_path / "data", text=re.sub(r"(.*) \((\w+)-(\w+)-b\)", r"\3-\2-b \1", lines))
    kaldi = shutil.copytree(
        outside("ASRKIT_PEERS", "kaldi_decode_test"), tmp_path / "kaldi", copy_function=shutil.copyfile
    )
    espnet = shutil.copytree(outside("ASRKIT_PEERS", "espnet/an4_conformer"), tmp_path / "espnet")
    assert run(SCORE, data, kaldi).stdout.startswith("%WER 6.34 [ 49 / 773")
    assert run(SCORE, data, espnet).stdout.startswith("%WER 17.34 [ 134 / 773")
    logs = shutil.copytree(kaldi / "log", tmp_path / "logs/log").parent
    assert "no hypothesis" not in run(SCORE, data, logs).stderr
