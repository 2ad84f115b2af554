"""New utterances made of a speaker's own words in a new order.

On little speech a network learns the training sentences by heart. Shuffled words make it listen.
"""

from pathlib import Path

import numpy as np

from asrkit.data import audio
from asrkit.data.clips import read_clip
from asrkit.data.directory import DataDir
from asrkit.data.tables import read_table


class WordSplicer:
    def __init__(self, data: DataDir, word_times: Path, rate: int) -> None:
        """`word_times` is the file of that name that `asrkit align` writes."""
        self.data, self.rate, self._transcripts = data, rate, data.transcripts()
        self._edges: dict[str, np.ndarray] = {}  # in samples: between words, and at both ends of the speech
        for utterance, row in read_table(word_times).items():
            starts, ends = np.array(row.split(), float).reshape(-1, 2).T
            if len(starts):
                edges = np.concatenate([starts[:1], (ends[:-1] + starts[1:]) / 2, ends[-1:]])
                self._edges[utterance] = (edges * rate).astype(np.int64)
        self._utterances = {s: [u for u in own if u in self._edges] for s, own in data.by_speaker().items()}

    def splice(self, utterance: str, random: np.random.Generator) -> tuple[np.ndarray, list[str]] | None:
        """Samples and words about as long as `utterance`, inside its silences. None if it is not aligned."""
        if utterance not in self._edges:
            return None
        sources = self._utterances[self.data.speakers[utterance]]
        sizes = np.array([len(self._transcripts[source]) for source in sources])
        own, (start, end) = self._samples(utterance), self._edges[utterance][[0, -1]]
        pieces: list[np.ndarray] = []
        words: list[str] = []
        while not words or sum(map(len, pieces)) + len(pieces[-1]) / 2 < end - start:
            source = sources[random.choice(len(sources), p=sizes / sizes.sum())]
            index = random.integers(len(self._transcripts[source]))
            pieces.append(self._samples(source)[slice(*self._edges[source][index : index + 2])])
            words.append(self._transcripts[source][index])
        return np.concatenate([own[:start], *pieces, own[end:]]), words

    def _samples(self, utterance: str) -> np.ndarray:
        return audio.resample(*read_clip(self.data, utterance), self.rate)
