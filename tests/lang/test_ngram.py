import gzip
from itertools import product

import numpy as np
import pytest
from helpers import listed_grams
from hypothesis import given
from hypothesis import strategies as st

from asrkit.core.errors import AsrkitError
from asrkit.lang.arpa import read_arpa, write_arpa
from asrkit.lang.estimation import isolated_words, kneser_ney
from asrkit.lang.ngram import NgramModel

ARPA = (
    "\\data\\\nngram 1=3\nngram 2=1\n\n"
    "\\1-grams:\n-99 <s> -0.5\n-0.3 </s>\n-0.3\ta\t-0.1\n\n"
    "\\2-grams:\n-0.2 <s> a\n\\end\\\n"
)


def by_the_book(listed, gram):
    """log10 P(its last word | the others)."""
    return listed[gram][0] if gram in listed else listed.get(gram[:-1], (0, 0))[1] + by_the_book(listed, gram[1:])


@given(st.lists(st.lists(st.sampled_from("abcz"), max_size=6), max_size=30), st.integers(1, 4))
def test_kneser_ney_sums_to_one_after_every_history(sentences, order):
    model = kneser_ney(sentences, "abcd", order)
    words, listed = [*"abcd", "<unk>", "</s>"], listed_grams(model)
    for history in [(), ("<s>",), ("<s>", "a"), *product("abd", repeat=3)]:
        assert sum(10 ** by_the_book(listed, (*history, word)) for word in words) == pytest.approx(1)


def test_kneser_ney_by_hand():
    # Continuation counts a: 1, b: 2, </s>: 1, with discounts 0.5 and 1, leave 1/2 for the four words.
    listed = listed_grams(kneser_ney([["a", "b"], ["b"]], "ab", 2))
    assert 10 ** by_the_book(listed, ("b",)) == pytest.approx(1 / 4 + 1 / 8)
    assert 10 ** by_the_book(listed, ("a", "b")) == pytest.approx(0.5 + 0.5 * 3 / 8)


@pytest.mark.parametrize(("size", "order"), [(2, 3), (2000, 2), (2000, 4)])
def test_scores_agree_with_kenlm(tmp_path, size, order):
    kenlm = pytest.importorskip("kenlm")
    random = np.random.default_rng(0)
    sentences = [[f"w{n}" for n in random.zipf(1.4, random.integers(9)) % 300] for _ in range(size + 50)]
    model = kneser_ney(sentences[:size], [f"w{n}" for n in range(280)], order)
    write_arpa(tmp_path / "lm.arpa", model)
    theirs, reread = kenlm.Model(str(tmp_path / "lm.arpa")), read_arpa(tmp_path / "lm.arpa")
    for sentence in sentences[-60:]:
        expected = pytest.approx(theirs.score(" ".join(sentence)), abs=1e-4)
        assert model.score(sentence) == expected and reread.score(sentence) == expected


grams = st.lists(st.sampled_from(["<s>", "a", "b", "</s>"]), min_size=2, max_size=4).map(tuple)
costs = st.floats(-3, -0.1)


@given(st.dictionaries(grams, st.tuples(costs, costs), max_size=30), st.lists(st.sampled_from("ab"), max_size=6))
def test_a_pruned_model_that_lacks_beginnings_and_ends_of_its_grams_backs_off_by_the_book(listed, sentence):
    listed = listed | {(word,): (-1.0, -0.3) for word in ("<s>", "a", "b", "</s>")}
    listed = {gram: (p, backoff * (len(gram) < max(map(len, listed)))) for gram, (p, backoff) in listed.items()}

    model = NgramModel.from_tables(*({gram: own[n] for gram, own in listed.items()} for n in (0, 1)))
    words = ("<s>", *sentence, "</s>")
    expected = sum(by_the_book(listed, words[:end]) for end in range(2, len(words) + 1))
    assert model.score(sentence, sentence) == pytest.approx(2 * expected)


def test_isolated_words_allow_one_word_or_nothing():
    model = isolated_words([["a"], ["a"], ["b"], []], "abc")
    assert [10 ** model.score(s) for s in (["a"], ["b"], [], ["a", "b"], ["c"])] == pytest.approx([0.4, 0.2, 0.4, 0, 0])


def test_arpa_as_found_in_the_wild(tmp_path):
    (tmp_path / "a").write_text(ARPA)
    prose = "\ufeffThe mark: \\data\\\nngram 1=nr\n\\1-grams:\n"
    (tmp_path / "b.gz").write_bytes(gzip.compress((prose + ARPA).replace("\n", "\r\n").encode()))
    for name in ("a", "b.gz"):
        write_arpa(tmp_path / f"{name}.again", read_arpa(tmp_path / name))
    assert (tmp_path / "a.again").read_text() == (tmp_path / "b.gz.again").read_text()
    assert read_arpa(tmp_path / "a").score(["a"]) == pytest.approx(-0.6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARPA[:-7], "cut off"),
        (ARPA.replace("-0.3 </s>", "x </s>"), "a:7: expected a log probability"),
        (ARPA.replace("-0.3 </s>", "nan </s>"), "a:7"),
        (ARPA.replace("2=1", "2=2"), "promises 2 2-grams"),
        (ARPA.replace("-0.2 <s> a", "-0.2 a"), "a:11"),
        (ARPA.replace("ngram 2", "n-gram 2"), "a:3"),
        pytest.param(ARPA.replace("-0.2 <s> a", "-0.2 <s> a\n" * 30_000 + "x a a"), "a:30011", id="in a later block"),
        ("mmap lm http://kheafield.com/code format version 5\n\0", "KenLM binary"),
        ("a b c", "not an ARPA file"),
    ],
)
def test_bad_arpa(tmp_path, text, message):
    (tmp_path / "a").write_text(text)
    with pytest.raises(AsrkitError, match=message):
        read_arpa(tmp_path / "a")
