"""Token lists in ESPnet's layout: <blank>, <unk>, the tokens, <sos/eos>."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from asrkit.core.errors import AsrkitError
from asrkit.core.text import characters_of, is_tag
from asrkit.lang.config import TokenConfig
from asrkit.lang.lexicon import UNKNOWN, Lexicon

BLANK, SPACE, SENTENCE_EDGE = "<blank>", "<space>", "<sos/eos>"


@dataclass
class TokenList:
    tokens: list[str]
    sentencepiece: bytes | None = None


def train_tokens(config: TokenConfig, sentences: Sequence[Sequence[str]], lexicon: Lexicon) -> TokenList:
    model = None
    if config.type == "phone":
        tokens = lexicon.phones
    elif config.type == "word":
        tokens = _commonest_first(Counter(word for sentence in sentences for word in sentence))
    elif config.type == "char":
        letters = Counter(letter for sentence in sentences for word in sentence for letter in characters_of(word))
        tokens = [SPACE, *_commonest_first(letters)]
    else:
        tokens, model = _sentencepiece(config, sentences)
    special = (BLANK, UNKNOWN, SENTENCE_EDGE)
    return TokenList([BLANK, UNKNOWN, *(t for t in dict.fromkeys(tokens) if t not in special), SENTENCE_EDGE], model)


def _commonest_first(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda token: (-counts[token], token))


def _sentencepiece(config: TokenConfig, sentences: Sequence[Sequence[str]]) -> tuple[list[str], bytes]:
    import sentencepiece

    model = io.BytesIO()
    tags = {word for sentence in sentences for word in sentence if is_tag(word)} - {UNKNOWN}
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(" ".join(sentence) for sentence in sentences if sentence),
            model_writer=model,
            model_type=config.type,
            vocab_size=config.size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",  # so that hypotheses are spelled as the references are
            user_defined_symbols=sorted(tags),
            bos_id=-1,
            eos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        reason = str(error).rpartition("] ")[2] or "there is no text."
        raise AsrkitError(f"SentencePiece cannot train: {reason}", "Check the text and tokens.size.") from None
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [pieces.id_to_piece(index) for index in range(pieces.get_piece_size())], model.getvalue()
