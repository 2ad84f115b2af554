"""A lang directory's n-gram model: taken from an ARPA file or trained, and measured."""

import logging
from itertools import chain
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.lang import estimation
from asrkit.lang.arpa import read_arpa
from asrkit.lang.config import LmConfig
from asrkit.lang.lexicon import RESERVED_WORDS, Lexicon, matching_case
from asrkit.lang.ngram import UNKNOWN, NgramModel

log = logging.getLogger(__name__)
Sentences = list[list[str]]


def language_model(config: LmConfig, lexicon: Lexicon, sentences: Sentences, arpa: Path | None) -> NgramModel:
    vocabulary = lexicon.pronunciations.keys() - {lexicon.oov}
    if arpa:
        model = read_arpa(arpa)
        model = model.respelled(matching_case(model.vocabulary, dict.fromkeys(vocabulary, 1)))
        special = {*RESERVED_WORDS, lexicon.oov, UNKNOWN, UNKNOWN.upper()}
        if vocabulary.isdisjoint(model.vocabulary):
            raise AsrkitError(f"{arpa}: has no word in common with the lexicon.")
        for place, other, words in (
            (arpa, "the lexicon", set(model.vocabulary) - vocabulary - special),
            ("the lexicon", arpa, vocabulary.difference(model.vocabulary)),
        ):
            if words:
                log.info("Never recognised, being in %s but not in %s: %s", place, other, some(sorted(words)))
        return model
    if config.type == "isolated":
        return estimation.isolated_words(sentences, vocabulary)
    # A word such as !SIL is there to be written in transcripts, not to be recognised.
    silence = {phone for row in lexicon.silence_phones for phone in row}
    mute = {w for w in vocabulary if all(silence.issuperset(phones) for phones in lexicon.pronunciations[w])}
    seen = {word for sentence in sentences for word in sentence}
    return estimation.kneser_ney(sentences, vocabulary - (mute - seen), config.order)


def describe_perplexity(arpa: Path, sentences: Sentences) -> str:
    model = read_arpa(arpa)
    words = sum(map(len, sentences))
    unknown = words - sum(map(set(model.vocabulary).__contains__, chain.from_iterable(sentences)))
    value = 10 ** (-model.score(*sentences) / max(words + len(sentences), 1))
    return f"perplexity {value:.2f} [ {len(sentences)} sentences, {words} words, {unknown} unknown ]"
