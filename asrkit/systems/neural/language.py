"""The words that a network may recognise, and their n-gram model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asrkit.core.arrays import load_arrays, save_arrays
from asrkit.core.errors import AsrkitError
from asrkit.core.text import decode_lines, write_lines
from asrkit.lang.arpa import read_arpa
from asrkit.lang.lexicon import Lexicon
from asrkit.lang.ngram import UNKNOWN
from asrkit.systems.store import StoredModel
from asrkit.wfst.fst import ARC, Fst
from asrkit.wfst.grammar import grammar_fst

GRAMMAR = "grammar.safetensors"


@dataclass(frozen=True)
class Language:
    words: list[str]  # no word, <unk>, then the others
    grammar: Fst

    @classmethod
    def of(cls, stored: StoredModel, lang: Path | None) -> "Language":
        """That of `lang`, or else the model's own. An imported model has no words, so that any is unknown."""
        if lang or GRAMMAR in stored.manifest.files:
            return cls.from_lang(lang) if lang else cls.load(stored)
        return cls(["<eps>", UNKNOWN], Fst(np.zeros(0, ARC), np.zeros(2, np.float32)))

    @classmethod
    def from_lang(cls, lang: Path) -> "Language":
        lexicon, model = Lexicon.load(lang), read_arpa(lang / "lm.arpa")
        model = model.respelled(lambda word: UNKNOWN if word.lower() == UNKNOWN else word)
        known = lexicon.pronunciations.keys() & set(model.vocabulary) - {lexicon.oov, UNKNOWN}
        words = ["<eps>", UNKNOWN, *sorted(known)]
        return cls(words, grammar_fst(model, {word: index for index, word in enumerate(words) if index}))

    @classmethod
    def load(cls, stored: StoredModel) -> "Language":
        arrays = load_arrays(stored.read(GRAMMAR))
        arcs, states = np.empty(len(arrays["cost"]), ARC), len(arrays["final_costs"])
        for name in ARC.names or ():
            arcs[name] = arrays[name]
        if not all(((arcs[end] >= 0) & (arcs[end] < states)).all() for end in ("source", "target")) or states < 2:
            raise AsrkitError(f"{stored.path / GRAMMAR}: is corrupt.")
        return cls(decode_lines(stored.read("words.txt"), stored.path)[:-1], Fst(arcs, arrays["final_costs"]))

    @property
    def has_words(self) -> bool:
        return len(self.words) > 2

    def save(self, directory: Path) -> None:
        write_lines(directory / "words.txt", self.words)
        columns = {name: self.grammar.arcs[name] for name in ARC.names or ()}
        save_arrays(directory / GRAMMAR, columns | {"final_costs": self.grammar.final_costs})
