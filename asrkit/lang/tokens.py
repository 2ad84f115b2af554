"""Token lists in ESPnet's layout: <blank>, <unk>, the tokens, <sos/eos>."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from asrkit.core.errors import AsrkitError
from asrkit.core.text import characters_of, decode_lines, is_tag, read_lines, write_lines
from asrkit.lang.config import TokenConfig
from asrkit.lang.lexicon import UNKNOWN, Lexicon

BLANK, SPACE, SENTENCE_EDGE = "<blank>", "<space>", "<sos/eos>"
TOKEN_FILES = TOKEN_LIST, BPE_MODEL = "tokens.txt", "bpe.model"
_WORD_MARK = "\u2581"  # SentencePiece's


class TokenIDConverter:
    """Tokens to their numbers and back, as ESPnet's class of this name."""

    def __init__(self, token_list: str | os.PathLike[str] | Iterable[str], unk_symbol: str = UNKNOWN) -> None:
        """`token_list` is the tokens, or a file with one a line."""
        is_file = isinstance(token_list, str | os.PathLike)
        self.tokens = _tokens_in(read_lines(Path(token_list))) if is_file else list(token_list)  # type: ignore[arg-type]
        self.ids = {token: index for index, token in enumerate(self.tokens)}
        if repeated := [token for index, token in enumerate(self.tokens) if self.ids[token] != index]:
            raise AsrkitError(f"The token list has '{repeated[0]}' twice.")
        if unk_symbol not in self.ids:
            raise AsrkitError(f"The token list lacks '{unk_symbol}', which stands for unknown tokens.")
        self.unk_id = self.ids[unk_symbol]

    def get_num_vocabulary_size(self) -> int:
        return len(self.tokens)

    def tokens2ids(self, tokens: Iterable[str]) -> list[int]:
        return [self.ids.get(token, self.unk_id) for token in tokens]

    def ids2tokens(self, ids: Any) -> list[str]:
        """`ids` is an iterable, array or tensor of one dimension."""
        import numpy as np

        numbers = np.asarray(list(ids) if isinstance(ids, Iterator) else ids)
        if numbers.ndim != 1:
            raise ValueError(f"ids must have one dimension, not {numbers.ndim}")
        if outside := [number for number in numbers.tolist() if not 0 <= number < len(self.tokens)]:
            raise IndexError(f"{outside[0]} is not the id of any of the {len(self.tokens)} tokens")
        return [self.tokens[number] for number in numbers.tolist()]


class Tokenizer(TokenIDConverter):
    """Words to token numbers and back. Phones have a token list, but only a lexicon can spell with them."""

    def __init__(self, kind: str, tokens: list[str], sentencepiece: bytes | None = None) -> None:
        super().__init__(tokens)
        self.kind, self.sentencepiece = kind, sentencepiece
        self.space = self.ids.get(SPACE) if kind == "char" else None

    @classmethod
    def stored(cls, files: Mapping[str, bytes], kind: str) -> "Tokenizer":
        return cls(kind, _tokens_in(decode_lines(files[TOKEN_LIST], TOKEN_LIST)), files.get(BPE_MODEL))

    @classmethod
    def load(cls, lang: Path, kind: str) -> "Tokenizer":
        tokens = _tokens_in(read_lines(lang / TOKEN_LIST))
        model = (lang / BPE_MODEL).read_bytes() if (lang / BPE_MODEL).is_file() else None
        fits = (SPACE in tokens) == (kind == "char") and bool(model) == (kind in ("bpe", "unigram"))
        if not fits or tokens[:2] != [BLANK, UNKNOWN]:
            raise AsrkitError(
                f"{lang}: its tokens are not of the type '{kind}' that the config asks for.",
                "Build the lang directory with this config; in a recipe, run stage 3.",
            )
        return cls(kind, tokens, model)

    def save(self, directory: Path) -> None:
        write_lines(directory / TOKEN_LIST, self.tokens)
        if self.sentencepiece:
            (directory / BPE_MODEL).write_bytes(self.sentencepiece)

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
            text = token if self.kind in ("char", "word") else token.removeprefix(_WORD_MARK)
            if text and token != SENTENCE_EDGE and (token, self.kind) != (SPACE, "char"):
                words[-1].append((text, place))
        return [("".join(text for text, _ in word), [place for _, place in word]) for word in words if word]

    def _pieces(self, words: Sequence[str]) -> list[str]:
        if self.kind == "word":
            return list(words)
        if self.kind == "char":
            between = [SPACE] if self.space else []  # an imported model of Chinese may have none
            return [piece for word in words for piece in (*between, *characters_of(word))][len(between) :]
        return self._processor.encode(" ".join(words), out_type=str)

    @cached_property
    def _processor(self) -> Any:
        import sentencepiece

        if not self.sentencepiece:
            raise AsrkitError("Spelling words needs the model's BPE model, which it lacks.", "Give --bpemodel.")
        try:
            return sentencepiece.SentencePieceProcessor(model_proto=self.sentencepiece)
        except RuntimeError:
            raise AsrkitError("The BPE model is not a SentencePiece model.") from None


def _tokens_in(lines: Iterable[str]) -> list[str]:
    """Only ASCII spaces are stripped: any other may be a token."""
    return [token for line in lines if (token := line.strip(" \t"))]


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
