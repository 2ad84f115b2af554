"""Pronunciations, and Kaldi's dict directory around them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources.abc import Traversable
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.text import characters_of, is_tag, read_lines, words_of, write_lines

Pronunciations = dict[str, dict[tuple[str, ...], float]]  # word: phones: probability

DICT_FILES = (
    "lexicon.txt",
    "lexiconp.txt",
    "nonsilence_phones.txt",
    "silence_phones.txt",
    "optional_silence.txt",
    "extra_questions.txt",
    "oov.txt",
)
SILENCE, SPOKEN_NOISE, UNKNOWN = "SIL", "SPN", "<unk>"
RESERVED_WORDS = frozenset({"<eps>", "<s>", "</s>", "#0"})
_FRACTION = re.compile(r"[01]\.\d+")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")


@dataclass(frozen=True)
class Lexicon:
    """Phones that share a line of a phone list, such as a vowel's stresses, share a tree root."""

    pronunciations: Pronunciations
    silence_phones: list[list[str]]
    nonsilence_phones: list[list[str]]
    optional_silence: str
    oov: str
    extra_questions: list[list[str]] = field(default_factory=list)

    @classmethod
    def from_pronunciations(cls, pronunciations: Pronunciations) -> "Lexicon":
        """With phone lists worked out: SIL, SPN and NSN, in either case, are silence."""
        phones = sorted({phone for variants in pronunciations.values() for p in variants for phone in p})
        silence = next((phone for phone in phones if phone.upper() == SILENCE), SILENCE)
        noises = [phone for phone in phones if phone.upper() in (SPOKEN_NOISE, "NSN")]
        speech = [[phone] for phone in phones if phone != silence and phone not in noises]
        return cls(pronunciations, [[p] for p in (silence, *noises)], speech, silence, "").with_oov(None)

    @classmethod
    def spelled(cls, words: Iterable[str]) -> "Lexicon":
        """Letters as phones, for a corpus without a lexicon."""
        spellings = {word: (SPOKEN_NOISE,) if is_tag(word) else tuple(characters_of(word)) for word in words}
        return cls.from_pronunciations({w: {s: 1.0} for w, s in spellings.items() if w not in RESERVED_WORDS})

    @classmethod
    def load(cls, directory: Traversable, oov: str | None = None) -> "Lexicon":
        """Read a dict directory. Only the lexicon itself must be there."""

        def rows(name: str) -> list[list[str]]:
            lines = read_lines(directory / name) if (directory / name).is_file() else []
            return [row for row in map(words_of, lines) if row]

        path = next((directory / n for n in ("lexiconp.txt", "lexicon.txt") if (directory / n).is_file()), None)
        if path is None:
            raise AsrkitError(
                f"{directory}: has no lexicon.txt.", "In a recipe, stage 3 makes it; elsewhere, asrkit lang."
            )
        silence, speech, optional = (
            rows(f"{n}.txt") for n in ("silence_phones", "nonsilence_phones", "optional_silence")
        )
        pronunciations = read_pronunciations(path, {p for row in silence + speech for p in row} if speech else None)
        guess = cls.from_pronunciations(pronunciations)
        silence = silence or optional or guess.silence_phones[:1]
        silent = [phone for row in silence for phone in row]
        used = {phone for variants in pronunciations.values() for p in variants for phone in p}
        lexicon = cls(
            pronunciations,
            silence,
            speech or [[phone] for phone in sorted(used.difference(silent))],
            optional[0][0] if optional else silent[0],
            "",
            rows("extra_questions.txt"),
        )
        lexicon._check_phones(directory)
        return lexicon.with_oov(oov or next((row[0] for row in rows("oov.txt")), None))

    def save(self, directory: Path) -> None:
        entries = [(w, " ".join(p), v[p]) for w, v in sorted(self.pronunciations.items()) for p in v]
        write_lines(directory / "lexicon.txt", (f"{word} {phones}" for word, phones, _ in entries))
        if any(probability != 1 for *_, probability in entries):
            write_lines(directory / "lexiconp.txt", (f"{word} {p:g} {phones}" for word, phones, p in entries))
        write_lines(directory / "silence_phones.txt", map(" ".join, self.silence_phones))
        write_lines(directory / "nonsilence_phones.txt", map(" ".join, self.nonsilence_phones))
        write_lines(directory / "optional_silence.txt", [self.optional_silence])
        write_lines(directory / "extra_questions.txt", map(" ".join, self.extra_questions))
        write_lines(directory / "oov.txt", [self.oov])

    @cached_property
    def phones(self) -> list[str]:
        """Silence phones first."""
        return [phone for row in self.silence_phones + self.nonsilence_phones for phone in row]

    @cached_property
    def words(self) -> list[str]:
        """In the order of words.txt, where 0 is no word."""
        return ["<eps>", *sorted(self.pronunciations)]

    def with_oov(self, word: str | None) -> "Lexicon":
        """With `word` standing for unknown words. By default that is <unk>, added as spoken noise if need be."""
        if word and word not in self.pronunciations:
            raise AsrkitError(f"The word for unknown words, '{word}', is not in the lexicon.", "Add it there.")
        if word := word or next((w for w in (UNKNOWN, UNKNOWN.upper()) if w in self.pronunciations), None):
            return replace(self, oov=word)
        noise = next((phone for phone in self.phones if phone.upper() == SPOKEN_NOISE), None)
        return replace(
            self,
            pronunciations=self.pronunciations | {UNKNOWN: {(noise or SPOKEN_NOISE,): 1.0}},
            silence_phones=self.silence_phones + ([] if noise else [[SPOKEN_NOISE]]),
            oov=UNKNOWN,
        )

    def in_case_of(self, counts: Mapping[str, int]) -> "Lexicon":
        """In upper or lower case, if that is how the text with these word `counts` is written."""
        respell = matching_case(self.pronunciations, counts)
        pronunciations: Pronunciations = {}
        for word, variants in self.pronunciations.items():
            pronunciations.setdefault(respell(word), {}).update(variants)
        return replace(self, pronunciations=pronunciations, oov=respell(self.oov))

    def unknown_words(self, sentences: Iterable[Sequence[str]]) -> Counter[str]:
        return Counter(word for sentence in sentences for word in sentence if word not in self.pronunciations)

    def _check_phones(self, directory: Traversable) -> None:
        if repeated := [phone for phone, count in Counter(self.phones).items() if count > 1]:
            raise AsrkitError(f"{directory}: phones listed twice: {some(repeated)}.", "List each phone once.")
        if not any(self.optional_silence in row for row in self.silence_phones):
            raise AsrkitError(
                f"{directory / 'optional_silence.txt'}: '{self.optional_silence}' is not in silence_phones.txt."
            )
        if unknown := sorted({phone for row in self.extra_questions for phone in row}.difference(self.phones)):
            raise AsrkitError(f"{directory / 'extra_questions.txt'}: unknown phones: {some(unknown)}.")


def read_pronunciations(path: Traversable, phones: Collection[str] | None = None) -> Pronunciations:
    """Read `WORD PHONE...` lines, or `WORD PROBABILITY PHONE...`."""
    entries = list(_entries(path))
    weighted = path.name == "lexiconp.txt" or any(
        _FRACTION.fullmatch(fields[1]) for _, fields in entries if len(fields) > 2
    )
    pronunciations: Pronunciations = {}
    for number, (word, *spoken) in entries:
        probability = _probability(spoken.pop(0), f"{path}:{number}") if weighted and spoken else 1.0
        if not spoken:
            raise AsrkitError(f"{path}:{number}: '{word}' has no phones.", "Add them, or remove the line.")
        if phones and (unknown := [phone for phone in spoken if phone not in phones]):
            raise AsrkitError(
                f"{path}:{number}: '{word}' has the phone '{unknown[0]}', which is in no phone list.",
                "Add it to nonsilence_phones.txt or silence_phones.txt.",
            )
        if word not in RESERVED_WORDS:
            pronunciations.setdefault(_VARIANT.sub("", word), {}).setdefault(tuple(spoken), probability)
    if not pronunciations:
        raise AsrkitError(f"{path}: has no pronunciations.")
    return pronunciations


def matching_case(words: Collection[str], wanted: Mapping[str, int]) -> Callable[[str], str]:
    """Of no change, lower case and upper case, the respelling of `words` that covers the most of `wanted`."""

    def sparing_tags(change: Callable[[str], str]) -> Callable[[str], str]:
        return lambda word: word if word in wanted or is_tag(word) else change(word)

    def covered(respell: Callable[[str], str]) -> int:
        return sum(wanted.get(word, 0) for word in set(map(respell, words)))

    best = max((sparing_tags(str.lower), sparing_tags(str.upper)), key=covered)
    return best if covered(best) > 2 * covered(str) else str


def _entries(path: Traversable) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_lines(path), 1):
        fields = words_of(line)
        if "#" in fields[2:]:
            fields = fields[: fields.index("#", 2)]
        if fields and not fields[0].startswith(";;;") and fields[0].strip("#"):
            yield number, fields


def _probability(text: str, where: str) -> float:
    try:
        if 0 < float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise AsrkitError(f"{where}: expected a probability above 0 and at most 1, not '{text}'.", "Correct the line.")
