"""`asrkit compare`, `combine` and `keywords`."""

import re
import shutil

import numpy as np
import pytest
from helpers import asrkit, run, table, write_files
from hypothesis import given
from hypothesis import strategies as st

from asrkit.scoring.bootstrap import paired_difference
from asrkit.scoring.rover import rover
from asrkit.scoring.scorer import Counts

sentences = st.lists(st.sampled_from("abcd"), max_size=6)


def test_the_paired_bootstrap_equals_plain_resampling():
    random = np.random.default_rng(1)
    lengths, first = random.integers(3, 12, 150), random.poisson(1.0, 150)
    second = np.maximum(first + random.choice([-1, 0, 1], 150, p=[0.2, 0.68, 0.12]), 0)
    draws = random.integers(150, size=(20_000, 150))
    rates = 100 * (second - first)[draws].sum(axis=1) / lengths[draws].sum(axis=1)
    found = paired_difference(*([Counts(n, e) for n, e in zip(lengths, own)] for own in (first, second)))
    assert found.points == pytest.approx(100 * (second - first).sum() / lengths.sum())
    np.testing.assert_allclose(found.interval, np.percentile(rates, [2.5, 97.5]), atol=0.1)
    assert found.p_value == pytest.approx(min(2 * min((rates <= 0).mean(), (rates >= 0).mean()), 1), abs=0.03)


def test_compare(tmp_path):
    def scored(name, wrong, reference="data"):
        write_files(tmp_path / name, text="".join(f"u{n} {'x' if n < wrong else 'a'} b\n" for n in range(40)))
        asrkit("score", reference, name, cwd=tmp_path)

    for name, word in (("data", "a"), ("other", "c")):
        write_files(tmp_path / name, text="".join(f"u{n} {word} b\n" for n in range(40)))
    for name, *arguments in (("bad", 12), ("good", 2), ("alike", 3), ("elsewhere", 2, "other")):
        scored(name, *arguments)
    said = asrkit("compare", "bad", "good", cwd=tmp_path).stdout
    assert "difference -12.50 [" in said and "better on 10 and worse on 0 of 40" in said and "good is better" in said
    assert "cannot tell" in asrkit("compare", "good", "alike", cwd=tmp_path).stdout
    assert "p = 1.0000" in asrkit("compare", "good", "good", cwd=tmp_path).stdout
    assert "same text" in asrkit("compare", "good", "elsewhere", cwd=tmp_path, ok=False).stderr
    assert "asrkit score" in asrkit("compare", "good", "data", cwd=tmp_path, ok=False).stderr


@given(sentences, sentences, st.integers(0, 2))
def test_two_that_agree_outvote_any_third(agreed, other, place):
    systems = [agreed, agreed]
    systems.insert(place, other)
    assert rover(systems) == agreed and rover([other, agreed]) == other


SYSTEMS = ["a x c d e f g", "a b c e f g y", "z a b c d e w g"]


def test_systems_mend_each_others_errors():
    assert rover([words.split() for words in SYSTEMS]) == list("abcdefg")


@pytest.mark.skipif(not shutil.which("sctk"), reason="SCTK's rover is not on PATH")
def test_rover_agrees_with_nists(tmp_path):
    random, words = np.random.default_rng(0), [f"w{number}" for number in range(120)]
    systems = [[word for word in words if random.random() > 0.08] for _ in range(3)]
    systems = [[f"x{n}{word}" if random.random() < 0.03 else word for word in own] for n, own in enumerate(systems)]
    options = []
    for number, own in enumerate(systems):
        lines = (f"r 1 {word.rpartition('w')[2]} 0.9 {word} 1\n" for word in own)
        options += ["-h", write_files(tmp_path, **{f"ctm{number}": "".join(lines)}) / f"ctm{number}", "ctm"]
    run("sctk", "rover", *options, "-o", tmp_path / "out", "-m", "meth1", "-a", 1, "-c", 0)
    theirs = [line.split()[4] for line in (tmp_path / "out").read_text().splitlines()]
    majority = {word for word in words if sum(word in own for own in systems) > 1}  # ties may fall either way
    assert [word for word in rover(systems) if word in majority] == [word for word in theirs if word in majority]


def test_combine_writes_a_decode_directory(tmp_path):
    for number, words in enumerate(SYSTEMS):
        write_files(tmp_path / f"d{number}", text=f"u1 {words}\nu2\n" + "u3 only\n" * (number == 1))
    assert "d0 lacks 1" in asrkit("combine", "d0", "d1", "d2", "out", cwd=tmp_path).stderr
    assert table(tmp_path / "out/text") == {"u1": "a b c d e f g", "u2": "", "u3": "only"}
    assert "did not make" in asrkit("combine", "d0", "d1", "d2", cwd=tmp_path, ok=False).stderr
    assert table(tmp_path / "d2/text")["u1"] == SYSTEMS[2]


def test_keyword_accuracy(tmp_path):
    pairs = [("yes", "YES"), ("no", "go"), ("cat", "bed"), ("", ""), ("", "up"), ("bed", "bed"), ("$x^$", "[noise]")]
    for name, words in zip(("data", "decode"), zip(*pairs)):
        write_files(tmp_path / name, text="".join(f"u{n} {word}\n" for n, word in enumerate(words)))
    said = asrkit("keywords", "data", "decode", "--all-words", cwd=tmp_path).stdout
    assert re.findall(r"\[ (\d) / 7 \] (.*):", said) == [("3", "all words"), ("4", "12 classes")]
    assert (tmp_path / "decode/keywords/12_classes.png").read_bytes().startswith(b"\x89PNG")
    write_files(tmp_path / "decode", text="u0 yes\n")
    assert "no hypothesis for u1" in asrkit("keywords", "data", "decode", cwd=tmp_path, ok=False).stderr
