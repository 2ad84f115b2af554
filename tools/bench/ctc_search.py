"""Time the CTC beam search beside pyctcdecode and flashlight-text: same posteriors, LM, weights and beam.

    python tools/bench/ctc_search.py MODEL DATA LANG [--beams 16 64 256]

MODEL is a character DeepSpeech model and DATA a data directory with text. Each decoder runs on one thread,
after a warm-up, from log-posteriors to words. Needs `pip install --no-deps pyctcdecode pygtrie kenlm
flashlight-text`, and an idle machine.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from asrkit.core.jobs import Jobs
from asrkit.scoring.scorer import Scorer
from asrkit.steps.features import reading_features
from asrkit.systems.deepspeech.recognition import load_model
from asrkit.systems.neural.ctc_decoder import CtcDecoder
from asrkit.systems.store import StoredModel

Search = Callable[[np.ndarray], list[str]]
REPEATS = 3


def ours(decoder: CtcDecoder, settings: Any, arpa: Path) -> Search:
    return lambda matrix: decoder.tokenizer.decode(decoder.search(matrix, settings, 1)[0][0])


def pyctcdecode(decoder: CtcDecoder, settings: Any, arpa: Path) -> Search:
    """Its default pruning thresholds are ours too."""
    from pyctcdecode import build_ctcdecoder

    names = {"<blank>": "", "<space>": " ", "<unk>": "?", "<sos/eos>": "$"}
    labels = [names.get(token, token) for token in decoder.tokenizer.tokens]
    peer = build_ctcdecoder(labels, str(arpa), decoder.language.words[2:], settings.lm_weight, settings.penalty)
    return lambda matrix: peer.decode(matrix, beam_width=settings.beam).split()


def flashlight(decoder: CtcDecoder, settings: Any, arpa: Path) -> Search:
    from flashlight.lib.text import decoder as text
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    tokenizer, words = decoder.tokenizer, decoder.language.words[1:]  # <unk> first
    lm, trie = KenLM(str(arpa), Dictionary(words)), text.Trie(len(tokenizer.tokens), tokenizer.space)
    for number, word in enumerate(words[1:], 1):
        trie.insert([*tokenizer.encode([word]), tokenizer.space], number, lm.score(lm.start(False), number)[1])
    trie.smear(text.SmearingMode.MAX)
    weights = (settings.lm_weight * math.log(10), settings.penalty, -math.inf, 0.0)  # its LM scores are base 10
    options = text.LexiconDecoderOptions(
        settings.beam, len(tokenizer.tokens), settings.width, *weights, True, text.CriterionType.CTC
    )
    peer = text.LexiconDecoder(options, trie, lm, tokenizer.space, 0, 0, [], False)
    # It ends a word at a space, which our models do not emit after the last, so it is given one more frame.
    space = np.where(np.arange(len(tokenizer.tokens)) == tokenizer.space, 0, -100).astype(np.float32)

    def search(matrix: np.ndarray) -> list[str]:
        padded = np.vstack([matrix, space])
        results = peer.decode(padded.ctypes.data, *padded.shape)
        return [words[number] for number in max(results, key=lambda result: result.score).words if number >= 0]

    return search


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "data", "lang"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--beams", type=int, nargs="+", default=[16, 64, 256])
    arguments = parser.parse_args()
    stored = StoredModel.open(arguments.model)
    model = load_model(stored, arguments.lang)
    with (
        tempfile.TemporaryDirectory() as scratch,
        reading_features(stored, arguments.data, Path(scratch), Jobs()) as reader,
    ):
        matrices = dict(reader.map(lambda batch, _: model.posteriors(batch).matrices, Jobs()))
    print("| beam | decoder | seconds | against asrkit | WER |\n|--:|---|--:|--:|---|")
    for beam in arguments.beams:
        settings, seconds = replace(model.config.decode, search="beam", beam=beam), {}
        for name, make in (("asrkit", ours), ("pyctcdecode", pyctcdecode), ("flashlight-text", flashlight)):
            search, times = make(model.ctc, settings, arguments.lang / "lm.arpa"), []
            for _ in range(1 + REPEATS):
                started = time.perf_counter()
                hypotheses = {key: search(matrix) for key, matrix in matrices.items()}
                times.append(time.perf_counter() - started)
            seconds[name] = min(times[1:])
            [counts] = Scorer().count_each(reader.data.transcripts(), [hypotheses])
            ratio, wer = seconds[name] / seconds["asrkit"], f"{counts.percent:.2f} ({counts.errors})"
            print(f"| {beam} | {name} | {seconds[name]:.3f} | {ratio:.1f}x | {wer} |", flush=True)


if __name__ == "__main__":
    main()
