"""Settings of a lang directory."""

from typing import Annotated, Literal

import msgspec

from asrkit.core.config import Count, Section

LM_TEXT = "lm_text.txt"  # in a lang directory that was given more text than the transcripts


class TokenConfig(Section):
    type: Literal["phone", "char", "word", "bpe", "unigram"] = "phone"  # the last two are SentencePiece's
    size: Count = 500  # the most pieces that SentencePiece may make
    oov: str | None = None  # the lexicon's word for unknown words; by default oov.txt's, else <unk>


class LmConfig(Section):
    type: Literal["ngram", "isolated"] = "ngram"  # isolated: one word or nothing
    order: Annotated[int, msgspec.Meta(ge=1, le=9)] = 3
