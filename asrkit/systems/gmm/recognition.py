"""Decoding and aligning with one rung."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from asrkit.core.arrays import load_arrays
from asrkit.core.errors import AsrkitError, some
from asrkit.features.extractor import Extractor
from asrkit.hmm.alignment import Aligner, Stretch
from asrkit.hmm.gmm import Gmm, with_squares
from asrkit.hmm.transforms import Fmllr
from asrkit.lang.lexicon import Lexicon
from asrkit.lang.ngram import read_arpa
from asrkit.systems.base import Hypothesis, Internals, Timed
from asrkit.systems.gmm.acoustic import AcousticModel, Batch
from asrkit.systems.gmm.config import USUAL_LM_WEIGHT, GmmConfig
from asrkit.systems.store import StoredModel
from asrkit.wfst import lattice, search
from asrkit.wfst.graph import Graph
from asrkit.wfst.phones import PhoneCompiler

_FMLLR_ITERATIONS = 2


class _Utterance(NamedTuple):
    frames: np.ndarray
    gmm: Gmm  # the one that fits them, adapted or not


class GmmModel:
    def __init__(self, config: GmmConfig, acoustic: AcousticModel, compiler: PhoneCompiler, graph: Graph) -> None:
        self.config, self.acoustic, self.compiler, self.graph = config, acoustic, compiler, graph
        self._extractor = Extractor(config.features)

    @classmethod
    def load(cls, stored: StoredModel, lang: Path | None) -> "GmmModel":
        acoustic = AcousticModel.load(stored.read("acoustic.safetensors"))
        lexicon = Lexicon.load(stored.root / "dict")
        if lang:
            compiler = _compiler_for(Lexicon.load(lang), lexicon.phones, lang)
            graph = acoustic.decoding_graph(compiler.for_language_model(read_arpa(lang / "lm.arpa")))
        else:
            compiler, graph = PhoneCompiler(lexicon), Graph(**load_arrays(stored.read("graph.safetensors")))
            if not (acoustic.is_consistent() and graph.is_consistent(acoustic.tree.pdf_count, len(lexicon.words))):
                raise AsrkitError(f"{stored.path}: its graph, acoustic model and lexicon do not fit together.")
        return cls(cast(GmmConfig, stored.config), acoustic, compiler, graph)

    def recognise(self, batch: Sequence[Sequence[np.ndarray]], nbest: int) -> list[list[Hypothesis]]:
        utterances = self._prepare(batch)
        lattice_beam = self.config.decode.lattice_beam if nbest > 1 else 0.0
        found = [lattice.nbest(self._decode(u, self.config.decode.beam, lattice_beam), nbest) for u in utterances]
        paths = [(utterance, path) for utterance, ranked in zip(utterances, found) for path in ranked]
        transcripts = [self.words(numbers) for _, (numbers, _) in paths]
        timed = self._with_times([utterance for utterance, _ in paths], transcripts)
        hypotheses = [hypothesis or Hypothesis(words) for hypothesis, words in zip(timed, transcripts)]
        for hypothesis, (_, (_, cost)) in zip(hypotheses, paths):
            hypothesis.score = 0.0 - cost
        return [hypotheses[start:end] for start, end in pairwise(np.cumsum([0, *map(len, found)]))]

    def align(
        self, batch: Sequence[Sequence[np.ndarray]], transcripts: Sequence[Sequence[str]]
    ) -> list[Hypothesis | None]:
        return self._with_times(self._prepare(batch, transcripts), transcripts)

    def posteriors(self, batch: Sequence[Sequence[np.ndarray]]) -> None:
        """A GMM scores only the states that the search reaches."""

    def normalise(self, features: np.ndarray) -> np.ndarray:
        return Batch.normalised([[features]], self.config.model, self.acoustic.prior_mean).frames

    def internals(self, features: np.ndarray, hypothesis: Hypothesis) -> Internals:
        """The projected and adapted frames that the Gaussians score stand for an encoder's output."""
        return Internals(self._prepare([[features]])[0].frames, {})

    def describe_search(self) -> dict[str, Any]:
        return {"type": "wfst", "lm": True, "alpha": self.config.decode.lm_weight, "beta": self.config.decode.penalty}

    def lattices(self, batch: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
        decode = self.config.decode
        return [self._decode(utterance, decode.beam, decode.lattice_beam) for utterance in self._prepare(batch)]

    def words(self, numbers: Sequence[int]) -> list[str]:
        return [self.compiler.lexicon.words[number] for number in numbers]

    def _prepare(
        self, batch: Sequence[Sequence[np.ndarray]], transcripts: Sequence[Sequence[str]] | None = None
    ) -> list[_Utterance]:
        """Normalise, project and adapt. Without `transcripts`, a first pass of decoding makes them."""
        if transcripts is None:
            least = self.config.decode.least_dynamic_range_db
            batch = [self._extractor.without_steady(speaker, least) for speaker in batch]
        normalised = Batch.normalised(batch, self.config.model, self.acoustic.prior_mean)
        frames = np.split(normalised.projected(self.acoustic.projection), normalised.bounds[1:-1])
        utterances = [_Utterance(own, self.acoustic.gmm) for own in frames]
        if self.acoustic.adapted_gmm:
            for start, end in pairwise(np.cumsum([0, *map(len, batch)])):
                utterances[start:end] = self._adapt(utterances[start:end], transcripts and transcripts[start:end])
        return utterances

    def _adapt(self, speaker: list[_Utterance], transcripts: Sequence[Sequence[str]] | None) -> list[_Utterance]:
        least_frames = self.config.model.fmllr_least_frames
        frames, bounds = _joined(speaker)
        if len(frames) < least_frames:
            return speaker
        best = _Utterance(frames, self.acoustic.gmm)
        for _ in range(self.config.model.adaptation_passes if transcripts is None else 1):
            aligner = Aligner(self.compiler, transcripts or self._guess(speaker), self.acoustic.tree.states)
            unit_pdfs = self.acoustic.tree.pdfs(aligner.units)
            for _ in range(_FMLLR_ITERATIONS):
                pdfs = aligner.align(best.gmm, unit_pdfs, with_squares(best.frames), bounds).lookup(unit_pdfs)
                if (adapted := self._fmllr.adapt(frames, best.frames, pdfs, least_frames)) is None:
                    return speaker
                best = _Utterance(adapted, self._fmllr.gmm)
            speaker = [_Utterance(own, best.gmm) for own in np.split(best.frames, bounds[1:-1])]
        return speaker

    def _guess(self, speaker: list[_Utterance]) -> list[list[str]]:
        """With fixed weights, so that adaptation in decoding is what it was in tuning."""
        lattices = (self._decode(utterance, self.config.decode.first_beam, 0.0, tuned=False) for utterance in speaker)
        return [self.words(lattice.nbest(links, 1)[0][0]) for links in lattices]

    @cached_property
    def _fmllr(self) -> Fmllr:
        assert self.acoustic.adapted_gmm
        return Fmllr(self.acoustic.adapted_gmm, self.acoustic.is_speech, self.config.model.fmllr_prior_frames)

    def _decode(self, utterance: _Utterance, width: float, lattice_width: float, tuned: bool = True) -> np.ndarray:
        decode = self.config.decode
        lm_weight, penalty = (decode.lm_weight, decode.penalty) if tuned else (USUAL_LM_WEIGHT, 0.0)
        assert lm_weight is not None and penalty is not None
        # Beams are in graph costs, so a low LM weight would narrow them for the acoustics.
        stretch = max(USUAL_LM_WEIGHT / lm_weight, 1)
        beam = search.Beam(1 / lm_weight, width * stretch, decode.max_active, lattice_width * stretch, penalty)
        return search.decode(self.graph, with_squares(utterance.frames), beam, utterance.gmm.mixtures)

    def _with_times(
        self, utterances: Sequence[_Utterance], transcripts: Sequence[Sequence[str]]
    ) -> list[Hypothesis | None]:
        """Times come from aligning the words, so the decoding graph need not keep phones apart."""
        results: list[Hypothesis | None] = [None] * len(utterances)
        for gmm in (self.acoustic.gmm, self.acoustic.adapted_gmm):
            if gmm and (indices := [index for index, utterance in enumerate(utterances) if utterance.gmm is gmm]):
                aligner = Aligner(self.compiler, [transcripts[i] for i in indices], self.acoustic.tree.states)
                frames, bounds = _joined([utterances[index] for index in indices])
                alignment = aligner.align(gmm, self.acoustic.tree.pdfs(aligner.units), with_squares(frames), bounds)
                for index, (first, end) in zip(indices, pairwise(bounds)):
                    if stretches := aligner.stretches(alignment, first, end):
                        results[index] = self._hypothesis(transcripts[index], *stretches)
        return results

    def _hypothesis(self, transcript: Sequence[str], phones: list[Stretch], words: list[Stretch]) -> Hypothesis:
        def timed(stretches: list[Stretch], names: Sequence[str]) -> list[Timed]:
            seconds = self._extractor.frame_seconds
            return [Timed(names[n], round(start * seconds, 4), round(end * seconds, 4)) for n, start, end in stretches]

        phone_ids = [phone.number + 1 for phone in phones]  # as in phones.txt
        phone_times, offsets = timed(phones, self.compiler.phones), [phone.start for phone in phones]
        return Hypothesis(list(transcript), 0.0, phone_ids, phone_times, timed(words, transcript), offsets)


def _joined(utterances: Sequence[_Utterance]) -> tuple[np.ndarray, np.ndarray]:
    frames = [utterance.frames for utterance in utterances]
    return np.concatenate(frames), np.cumsum([0, *map(len, frames)])


def _compiler_for(lexicon: Lexicon, phones: list[str], lang: Path) -> PhoneCompiler:
    spoken = (variants for word, variants in lexicon.pronunciations.items() if word != lexicon.oov)
    used = {phone for variants in spoken for pronunciation in variants for phone in pronunciation}
    if unknown := sorted((used | {lexicon.optional_silence}).difference(phones)):
        raise AsrkitError(
            f"{lang}: the model was not trained with the phones {some(unknown)}.",
            "Spell the words with the phones of the model's dict directory.",
        )
    return PhoneCompiler(lexicon, phones)
