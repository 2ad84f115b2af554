"""What must hold for any text in any script, however its file was saved."""

import math
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from asrkit.core.config import read_yaml
from asrkit.core.text import words_of
from asrkit.data.directory import DataDir
from asrkit.data.tables import read_table, write_table
from asrkit.lang.arpa import read_arpa, write_arpa
from asrkit.lang.config import TokenConfig
from asrkit.lang.estimation import kneser_ney
from asrkit.lang.lexicon import Lexicon, read_pronunciations
from asrkit.lang.tokens import Tokenizer, train_tokens
from asrkit.scoring.scorer import Counts, Scorer

rewriting = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
letters = st.one_of(st.sampled_from("abéñ가'-.语"), st.characters(categories=("L", "Nd")))
word = st.text(letters, min_size=1, max_size=4).map(lambda own: unicodedata.normalize("NFC", own))
sentence = st.lists(word, max_size=5)
sentences = st.lists(sentence, min_size=1, max_size=5).filter(any)
transcripts = st.dictionaries(st.text("ab1_-é", min_size=1, max_size=3), sentence, min_size=1, max_size=6)


@st.composite
def saved(draw, rows, spaces=(" ", "\t", "   ", " \t"), shuffled=True):
    """Rows of fields as the bytes of a file that some editor wrote."""
    space, ending = st.sampled_from(spaces), draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \n"]))
    lines = [draw(space).join(row) for row in (draw(st.permutations(rows)) if shuffled else rows)]
    text = draw(st.sampled_from(["", "\ufeff", "\n"])) + ending.join(lines) + draw(st.sampled_from(["", ending]))
    return text.encode()


@rewriting
@given(transcripts, st.data())
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, rows, data):
    form = data.draw(st.sampled_from(["NFC", "NFD"]))
    fields = [[key, *(unicodedata.normalize(form, own) for own in words)] for key, words in rows.items()]
    (tmp_path / "text").write_bytes(data.draw(saved(fields, (" ", "\t", "  ", "\u00a0", "\u3000"))))
    assert DataDir.load(tmp_path).transcripts() == rows


@rewriting
@given(transcripts)
def test_a_written_table_is_in_byte_order_and_reads_back(tmp_path, rows):
    table = {key: " ".join(words) for key, words in rows.items()}
    write_table(tmp_path / "table", table)
    keys = [line.split()[0] for line in (tmp_path / "table").read_bytes().splitlines()]
    assert keys == sorted(keys) and read_table(tmp_path / "table") == table


@rewriting
@given(
    st.dictionaries(word, st.sets(st.lists(st.sampled_from("ABʃ"), min_size=1).map(tuple), min_size=1), min_size=1),
    st.data(),
)
def test_a_lexicon_reads_the_same_with_variants_comments_and_repeats(tmp_path, lexicon, data):
    rows = [[f"{w}({n})" if n else w, *phones] for w, own in lexicon.items() for n, phones in enumerate(sorted(own))]
    (tmp_path / "lexicon.txt").write_bytes(data.draw(saved([*rows, [*rows[0], "#", "again"], [";;;", "a", "note"]])))
    assert {w: set(own) for w, own in read_pronunciations(tmp_path / "lexicon.txt").items()} == lexicon


@rewriting
@given(sentences, sentence, st.integers(1, 4), st.data())
def test_an_arpa_file_scores_as_its_model_however_it_was_saved(tmp_path, text, other, order, data):
    model = kneser_ney(text, {own for words in text for own in words}, order)
    write_arpa(tmp_path / "lm", model)
    rows = [
        ["Prose", "about", "\\data\\"],
        *(line.split() for line in (tmp_path / "lm").read_text("utf-8").split("\n")),
    ]
    (tmp_path / "lm").write_bytes(data.draw(saved(rows, shuffled=False)))
    for words in (*text, other):
        assert math.isclose(read_arpa(tmp_path / "lm").score(words), model.score(words), abs_tol=1e-4)


@pytest.mark.parametrize("kind", ["char", "word", "bpe", "unigram"])
@settings(rewriting, max_examples=25)
@given(text=sentences)
def test_tokens_spell_their_training_text_also_after_saving(tmp_path, kind, text):
    text = [*text, ["[noise]", "<laugh>"]]
    train_tokens(TokenConfig(kind), text, Lexicon.spelled(["a"])).save(tmp_path)
    tokenizer = Tokenizer.load(tmp_path, kind)
    assert [tokenizer.decode(tokenizer.encode(words)) for words in text] == text


@given(transcripts, transcripts, st.sampled_from(["wer", "cer"]))
def test_scoring_loses_no_word_and_finds_the_edit_distance(references, hypotheses, metric):
    alignments = Scorer().align(references, hypotheses, metric)
    assert Scorer().count(references, hypotheses, metric) == list(map(Counts.of, alignments.values()))
    for key, pairs in alignments.items():
        said, heard = (
            own if metric == "wer" else list("".join(own)) for own in (references[key], hypotheses.get(key, []))
        )
        row = list(range(len(heard) + 1))
        for token in said:
            above, row = row, [row[0] + 1]
            for at, other in enumerate(heard):
                row.append(min(above[at] + (token != other), above[at + 1] + 1, row[-1] + 1))
        assert [a for a, _ in pairs if a] == said and [b for _, b in pairs if b] == heard
        assert sum(a != b for a, b in pairs) == row[-1]


def test_tabs_in_a_config_and_marks_in_joined_files(tmp_path):
    (tmp_path / "config").write_text("train:\n\tleaves:\t5\n\tgaussians: 9\t# few\ntune:\n\tpenalties:\n\t\t-\t1")
    assert read_yaml(tmp_path / "config") == {"train": {"leaves": "5", "gaussians": "9"}, "tune": {"penalties": ["1"]}}
    (tmp_path / "text").write_text("\ufeffa one\n\ufeffb two\n", "utf-8")
    assert read_table(tmp_path / "text") == {"a": "one", "b": "two"} and words_of("e\u0301") == ["é"]
