"""Stage 3: dict and lang directories."""

import logging
from collections import Counter
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.stamps import Step, digest_files
from asrkit.core.text import read_lines, words_of, write_lines
from asrkit.data.directory import DataDir
from asrkit.lang.config import LM_TEXT, LmConfig, TokenConfig
from asrkit.lang.lexicon import DICT_FILES, RESERVED_WORDS, Lexicon, matching_case, read_pronunciations
from asrkit.lang.tokens import train_tokens

log = logging.getLogger(__name__)
MOST_UNKNOWN = 0.5  # the share of training words that the lexicon may lack
Sentences = list[list[str]]


def make_dict(train: Path, output: Path, lexicon: Path | None = None, lm_text: Path | None = None) -> None:
    """From the file `lexicon`, or else by spelling the words of the training text and of `lm_text`."""
    sources = [lexicon] if lexicon else [train / "text", *([lm_text] if lm_text else [])]
    step = Step(output, "dict", bool(lexicon), digest_files(sources))
    if step.is_current():
        log.info("%s is up to date", output)
        return
    if lexicon:
        result = Lexicon.from_pronunciations(read_pronunciations(lexicon))
    else:
        sentences = _transcripts(train) + (read_sentences(lm_text) if lm_text else [])
        result = Lexicon.spelled({word for sentence in sentences for word in sentence})
    with step.writing() as staging:
        result.save(staging)
    log.info("%s: %d words%s", output, len(result.pronunciations), "" if lexicon else ", spelled by their letters")


def make_lang(
    tokens: TokenConfig,
    lm: LmConfig,
    train: Path,
    dictionary: Path,
    output: Path,
    arpa: Path | None = None,
    lm_text: Path | None = None,
) -> None:
    """The language model is `arpa`, or else is trained on `lm_text` and the training text."""
    if arpa and lm_text:
        raise AsrkitError("--lm and --lm-text both give the language model.", "Use one of them.")
    sources = [
        [train / "text"],
        [dictionary / name for name in DICT_FILES],
        [arpa] if arpa else [],
        [lm_text] if lm_text else [],
    ]
    step = Step(output, "lang", tokens, lm, [digest_files(files) for files in sources], version=2 if lm_text else 1)
    if step.is_current():
        log.info("%s is up to date", output)
        return
    from asrkit.lang.arpa import write_arpa
    from asrkit.steps.language_model import language_model

    sentences = _transcripts(train)
    counts = Counter(word for sentence in sentences for word in sentence)
    lexicon = Lexicon.load(dictionary, tokens.oov).in_case_of(counts)
    unknown = lexicon.unknown_words(sentences)
    _report_unknown(unknown, counts.total(), train, dictionary, output)
    more = _in_case_of(lexicon, read_sentences(lm_text)) if lm_text else []
    model = language_model(lm, lexicon, sentences + more, arpa)
    tokenizer = train_tokens(tokens, sentences, lexicon)
    with step.writing() as staging:
        lexicon.save(staging)
        for name, symbols in (("words.txt", lexicon.words), ("phones.txt", ["<eps>", *lexicon.phones])):
            write_lines(staging / name, (f"{symbol} {index}" for index, symbol in enumerate(symbols)))
        tokenizer.save(staging)
        write_lines(staging / "oovs.txt", (f"{word} {count}" for word, count in unknown.most_common()))
        if more:
            write_lines(staging / LM_TEXT, map(" ".join, more))
        write_arpa(staging / "lm.arpa", model)
    sizes = (len(lexicon.pronunciations), len(tokenizer.tokens), model.is_listed.sum())
    log.info("%s: %d words, %d tokens, %d n-grams", output, *sizes)


def perplexity(arpa: Path, text: Path) -> str:
    """Of a data directory's transcripts, or of a file with one sentence a line."""
    from asrkit.steps.language_model import describe_perplexity

    return describe_perplexity(arpa, _transcripts(text) if text.is_dir() else read_sentences(text))


def read_sentences(path: Path) -> Sentences:
    lines = map(words_of, read_lines(path))
    sentences = (
        own if RESERVED_WORDS.isdisjoint(own) else [w for w in own if w not in RESERVED_WORDS] for own in lines
    )
    return [sentence for sentence in sentences if sentence]


def _transcripts(data: Path) -> Sentences:
    transcripts = DataDir.load(data).transcripts()
    return [transcripts[utterance] for utterance in sorted(transcripts)]


def _in_case_of(lexicon: Lexicon, sentences: Sentences) -> Sentences:
    wanted = dict.fromkeys(lexicon.pronunciations.keys() - {lexicon.oov}, 1)
    respell = matching_case({word for sentence in sentences for word in sentence}, wanted)
    return sentences if respell is str else [list(map(respell, sentence)) for sentence in sentences]


def _report_unknown(unknown: Counter[str], words: int, train: Path, dictionary: Path, output: Path) -> None:
    commonest = some([word for word, _ in unknown.most_common()])
    if unknown.total() > MOST_UNKNOWN * words:
        raise AsrkitError(
            f"{train / 'text'}: {unknown.total()} of its {words} words are not in {dictionary}: {commonest}.",
            "Use a lexicon for this text, or none, to have words spelled by their letters.",
        )
    if unknown:
        log.warning(
            "%d training words are not in the lexicon: %s; see %s", unknown.total(), commonest, output / "oovs.txt"
        )
