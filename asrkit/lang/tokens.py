"""Token lists in ESPnet's layout: <blank>, <unk>, the tokens, <sos/eos>."""

import io
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from asrkit.core.errors import AsrkitError
from asrkit.core.text import characters_of, is_tag, read_lines, write_lines
from asrkit.lang.config import TokenConfig
from asrkit.lang.lexicon import UNKNOWN, Lexicon

BLANK, SPACE, SENTENCE_EDGE = "<blank>", "<space>", "<sos/eos>"
TOKEN_FILES = ("tokens.txt", "bpe.model")
_WORD_MARK = "\u2581"  # SentencePiece's


class Tokenizer:
    """Words to token numbers and back. Phones have a token list, but only a lexicon can spell with them."""

    def __init__(self, kind: str, tokens: list[str], sentencepiece: bytes | None = None) -> None:
        self.kind, self.tokens, self.sentencepiece = kind, tokens, sentencepiece
        self.ids = {token: index for index, token in enumerate(tokens)}
        self.space = self.ids[SPACE] if kind == "char" else None

    @classmethod
    def load(cls, directory: Traversable, kind: str) -> "Tokenizer":
        tokens = [line.strip() for line in read_lines(directory / "tokens.txt") if line.strip()]
        model = (directory / "bpe.model").read_bytes() if (directory / "bpe.model").is_file() else None
        fits = (SPACE in tokens) == (kind == "char") and bool(model) == (kind in ("bpe", "unigram"))
        if not fits or tokens[:2] != [BLANK, UNKNOWN]:
            raise AsrkitError(
                f"{directory}: its tokens are not of the type '{kind}' that the config asks for.",
                "Build the lang directory with this config; in a recipe, run stage 3.",
            )
        return cls(kind, tokens, model)

    def save(self, directory: Path) -> None:
        write_lines(directory / "tokens.txt", self.tokens)
        if self.sentencepiece:
            (directory / "bpe.model").write_bytes(self.sentencepiece)

    def encode(self, words: Sequence[str]) -> list[int]:
        return [self.ids.get(piece) or self.ids[UNKNOWN] for piece in self._pieces(words)]

    def unknown_pieces(self, words: Sequence[str]) -> list[str]:
        return [piece for piece in self._pieces(words) if not self.ids.get(piece)]

    def decode(self, ids: Sequence[int]) -> list[str]:
        return [word for word, _ in self.words_with_places(ids)]

    def starts_word(self, token: str) -> bool:
        return self.kind == "word" or (token == SPACE if self.kind == "char" else token.startswith(_WORD_MARK))

    def words_with_places(self, ids: Sequence[int]) -> list[tuple[str, list[int]]]:
        """Each word, and where in `ids` the tokens that spell it are."""
        words: list[list[tuple[str, int]]] = [[]]
        for place, token in enumerate(self.tokens[index] for index in ids):
            if self.starts_word(token):
                words.append([])
            if token not in (SPACE, SENTENCE_EDGE) and (text := token.removeprefix(_WORD_MARK)):
                words[-1].append((text, place))
        return [("".join(text for text, _ in word), [place for _, place in word]) for word in words if word]

    def _pieces(self, words: Sequence[str]) -> list[str]:
        if self.kind == "word":
            return list(words)
        if self.kind == "char":
            return [piece for word in words for piece in (SPACE, *characters_of(word))][1:]
        return self._processor.encode(" ".join(words), out_type=str)

    @cached_property
    def _processor(self) -> Any:
        import sentencepiece

        return sentencepiece.SentencePieceProcessor(model_proto=self.sentencepiece)


def train_tokens(config: TokenConfig, sentences: Sequence[Sequence[str]], lexicon: Lexicon) -> Tokenizer:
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
    ordinary = (token for token in dict.fromkeys(tokens) if token not in special)
    return Tokenizer(config.type, [BLANK, UNKNOWN, *ordinary, SENTENCE_EDGE], model)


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
