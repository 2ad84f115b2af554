import pytest
import sentencepiece
from helpers import write_files

from asrkit.core.errors import AsrkitError
from asrkit.lang.arpa import read_arpa
from asrkit.lang.config import LmConfig, TokenConfig
from asrkit.lang.lexicon import Lexicon
from asrkit.steps.lang import make_dict, make_lang


def build(tmp_path, text, tokens=None, lm_text=None, **dictionary):
    train = write_files(tmp_path / "train", text=text)
    if dictionary:
        write_files(tmp_path / "dict", **dictionary)
    else:
        make_dict(train, tmp_path / "dict", lm_text=lm_text)
    make_lang(tokens or TokenConfig(), LmConfig(), train, tmp_path / "dict", tmp_path / "lang", lm_text=lm_text)
    return tmp_path / "lang"


def test_lexicon_as_people_write_it(tmp_path):
    text = "\ufeff;;; CMUdict\r\n# note\r\nA  AH\r\nA(2)\tEY # a letter\r\n\r\nA AH\r\n#HASH HH AE SH"
    lexicon = Lexicon.load(write_files(tmp_path, lexicon_txt=text))
    assert lexicon.pronunciations == {
        "A": {("AH",): 1, ("EY",): 1},
        "#HASH": {("HH", "AE", "SH"): 1},
        "<unk>": {("SPN",): 1},
    }


def test_a_users_dict_directory_is_honoured(tmp_path):
    lang = build(
        tmp_path,
        "u1 go go what [cough]\nu2 go go what\n",
        TokenConfig(oov="<garbage>"),
        lexiconp_txt="go 0.25 g ow0\ngo 1 g ow1\n<garbage> 1 gbg\n[cough] 1 gbg\n!pause 1 pau\n",
        silence_phones_txt="gbg\npau\n",
        nonsilence_phones_txt="g\now0 ow1\n",
        optional_silence_txt="pau\n",
        extra_questions_txt="ow1\n",
    )
    lexicon = Lexicon.load(lang)
    assert (lexicon.oov, lexicon.optional_silence, lexicon.phones) == (
        "<garbage>",
        "pau",
        ["gbg", "pau", "g", "ow0", "ow1"],
    )
    assert lexicon.extra_questions == [["ow1"]] and lexicon.pronunciations["go"][("g", "ow0")] == 0.25
    assert (lang / "oovs.txt").read_text() == "what 2\n"
    assert set(read_arpa(lang / "lm.arpa").vocabulary) == {"<s>", "</s>", "<unk>", "go", "[cough]"}


def test_the_lexicon_follows_the_texts_letter_case(tmp_path):
    lexicon = Lexicon.load(build(tmp_path, "u yes\n", lexicon_txt="YES Y EH S\nNO N OW\n<UNK> SIL\n"))
    assert list(lexicon.pronunciations) == ["<UNK>", "no", "yes"]


def test_spelling_covers_any_script_and_the_lm_text(tmp_path):
    more = write_files(tmp_path, more="<s> \u65e5\u672c </s>\n") / "more"
    lang = build(tmp_path, "u \u043d\u0435\u0442 [noise] e\u0301\n", lm_text=more)
    spellings = {word: next(iter(variants)) for word, variants in Lexicon.load(lang).pronunciations.items()}
    assert spellings["[noise]"] == ("SPN",) and spellings["\u00e9"] == ("\u00e9",)
    assert spellings["\u65e5\u672c"] == ("\u65e5", "\u672c")
    assert "\t<s> \u65e5\u672c" in (lang / "lm.arpa").read_text("utf-8")


@pytest.mark.parametrize(
    ("type", "expected"), [("char", "<space> a b [x]"), ("word", "ab [x] ba"), ("phone", "SIL SPN a b")]
)
def test_token_lists(tmp_path, type, expected):
    lang = build(tmp_path, "u ab ab ba [x]\n", TokenConfig(type=type))
    assert (lang / "tokens.txt").read_text().split() == ["<blank>", "<unk>", *expected.split(), "<sos/eos>"]


@pytest.mark.parametrize("type", ["bpe", "unigram"])
def test_sentencepiece_on_a_tiny_text(tmp_path, type):
    lang = build(tmp_path, "u hello world [noise]\nv hello\nw\n", TokenConfig(type=type))
    pieces = sentencepiece.SentencePieceProcessor(str(lang / "bpe.model")).encode("hello [noise]", out_type=str)
    assert "[noise]" in pieces and set(pieces) <= set((lang / "tokens.txt").read_text().split())


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"lexicon_txt": "go g\nstop\n"}, "lexicon.txt:2: 'stop' has no phones"),
        ({"lexicon_txt": "go g x\n", "nonsilence_phones_txt": "g\n"}, "lexicon.txt:1: 'go' has the phone 'x'"),
        ({"lexiconp_txt": "go g ow\n"}, "expected a probability"),
        (
            {"lexicon_txt": "go g\n", "silence_phones_txt": "s\n", "optional_silence_txt": "g\n"},
            "not in silence_phones",
        ),
        ({"lexicon_txt": "other g\n"}, "1 of its 1 words are not in"),
    ],
)
def test_bad_dict_directories(tmp_path, files, message):
    with pytest.raises(AsrkitError, match=message):
        build(tmp_path, "u go\n", **files)
    assert not (tmp_path / "lang").exists()
