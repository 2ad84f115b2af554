"""Scoring frames with one rung, adapted to their speaker."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from asrkit.core.arrays import load_arrays
from asrkit.core.errors import AsrkitError, some
from asrkit.features.extractor import Extractor
from asrkit.hmm.alignment import Aligner, look_up
from asrkit.hmm.gmm import Gmm, with_squares
from asrkit.hmm.transforms import Fmllr
from asrkit.lang.arpa import read_arpa
from asrkit.lang.lexicon import Lexicon
from asrkit.systems.base import Hypothesis, Internals, Speakers, audible
from asrkit.systems.gmm.acoustic import AcousticModel, Joined
from asrkit.systems.gmm.config import USUAL_LM_WEIGHT, GmmConfig
from asrkit.systems.gmm.lattice_tuning import Weights
from asrkit.systems.gmm.searching import HmmModel, Scored
from asrkit.systems.store import StoredModel
from asrkit.wfst import lattice
from asrkit.wfst.graph import Graph
from asrkit.wfst.phones import PhoneCompiler

_FMLLR_ITERATIONS = 2


class _Utterance(NamedTuple):
    frames: np.ndarray
    gmm: Gmm  # the one that fits them, adapted or not

    def scored(self) -> Scored:
        return Scored(with_squares(self.frames), self.gmm.mixtures)


class GmmModel(HmmModel):
    usual_lm_weight = USUAL_LM_WEIGHT

    def __init__(self, config: GmmConfig, acoustic: AcousticModel, compiler: PhoneCompiler, graph: Graph) -> None:
        self.acoustic, self.frontend = acoustic, Extractor(config.features)
        super().__init__(config, acoustic.tree, compiler, graph, self.frontend.frame_seconds)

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

    def scored(self, batch: Speakers, transcripts: Sequence[Sequence[str]] | None = None) -> Iterator[Scored]:
        batch = audible(batch, self.frontend, self.config) if transcripts is None else batch
        return (utterance.scored() for utterance in self.adapted(batch, transcripts))

    def posteriors(self, batch: Speakers) -> None:
        """A GMM scores only the states that the search reaches."""

    def normalise(self, features: np.ndarray) -> np.ndarray:
        return Joined.normalised([[features]], self.config.model, self.acoustic.prior_mean).frames

    def internals(self, features: np.ndarray, hypothesis: Hypothesis) -> Internals:
        """The projected and adapted frames that the Gaussians score stand for an encoder's output."""
        return Internals(self.adapted([[features]])[0].frames, {})

    def adapted(self, batch: Speakers, transcripts: Sequence[Sequence[str]] | None = None) -> list[_Utterance]:
        """Normalise, project and adapt. Without `transcripts`, a first pass of decoding makes them."""
        normalised = Joined.normalised(batch, self.config.model, self.acoustic.prior_mean)
        frames = np.split(normalised.projected(self.acoustic.projection), normalised.bounds[1:-1])
        utterances = [_Utterance(own, self.acoustic.gmm) for own in frames]
        if self.acoustic.adapted_gmm:
            for start, end in pairwise(np.cumsum([0, *map(len, batch)])):
                utterances[start:end] = self._adapt(utterances[start:end], transcripts and transcripts[start:end])
        return utterances

    def _adapt(self, speaker: list[_Utterance], transcripts: Sequence[Sequence[str]] | None) -> list[_Utterance]:
        least_frames = self.config.model.fmllr_least_frames
        frames, bounds = Joined.of([utterance.frames for utterance in speaker])
        if len(frames) < least_frames:
            return speaker
        best = _Utterance(frames, self.acoustic.gmm)
        for _ in range(self.config.model.adaptation_passes if transcripts is None else 1):
            aligner = Aligner.of(self.compiler, transcripts or self._guess(speaker), self.acoustic.tree.states)
            unit_pdfs = self.acoustic.tree.pdfs(aligner.units)
            for _ in range(_FMLLR_ITERATIONS):
                alignment = aligner.align(best.gmm.mixtures, unit_pdfs, with_squares(best.frames), bounds)
                pdfs = look_up(alignment.units, unit_pdfs)
                if (adapted := self._fmllr.adapt(frames, best.frames, pdfs, least_frames)) is None:
                    return speaker
                best = _Utterance(adapted, self._fmllr.gmm)
            speaker = [_Utterance(own, best.gmm) for own in np.split(best.frames, bounds[1:-1])]
        return speaker

    def _guess(self, speaker: list[_Utterance]) -> list[list[str]]:
        """With fixed weights, so that adaptation in decoding is what it was in tuning."""
        width, weights = self.config.decode.first_beam, Weights(USUAL_LM_WEIGHT)
        lattices = (self.decode(utterance.scored(), width, 0.0, weights) for utterance in speaker)
        return [self.words(lattice.nbest(links, 1)[0][0]) for links in lattices]

    @cached_property
    def _fmllr(self) -> Fmllr:
        assert self.acoustic.adapted_gmm
        return Fmllr(self.acoustic.adapted_gmm, self.acoustic.is_speech, self.config.model.fmllr_prior_frames)


def _compiler_for(lexicon: Lexicon, phones: list[str], lang: Path) -> PhoneCompiler:
    spoken = (variants for word, variants in lexicon.pronunciations.items() if word != lexicon.oov)
    used = {phone for variants in spoken for pronunciation in variants for phone in pronunciation}
    if unknown := sorted((used | {lexicon.optional_silence}).difference(phones)):
        raise AsrkitError(
            f"{lang}: the model was not trained with the phones {some(unknown)}.",
            "Spell the words with the phones of the model's dict directory.",
        )
    return PhoneCompiler(lexicon, phones)
