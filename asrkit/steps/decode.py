"""Stage 5: decoding."""

import logging
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asrkit.core.errors import AsrkitError, some
from asrkit.core.jobs import Jobs, Lazy
from asrkit.core.stamps import Step, digest_files
from asrkit.core.text import write_lines
from asrkit.data import paths
from asrkit.data.directory import SYNTHETIC, DataDir, digest_data
from asrkit.data.tables import TableFile, table_lines, write_table
from asrkit.lang.lexicon import DICT_FILES
from asrkit.steps.data import subset
from asrkit.steps.features import reading_features
from asrkit.steps.score import discard_scores
from asrkit.steps.times import ctm_lines
from asrkit.systems.base import Hypothesis, Model, Speakers
from asrkit.systems.store import StoredModel

if TYPE_CHECKING:
    from asrkit.features.reader import FeatureReader

log = logging.getLogger(__name__)


def decode(
    stored: StoredModel,
    data: Path,
    output: Path,
    jobs: Jobs,
    nbest: int,
    lang: Path | None,
    posteriors: bool,
    per_utt: bool,
) -> None:
    """With `per_utt`, each utterance is taken for a lone clip of an unknown speaker."""
    lang_digest = lang and digest_files(lang / name for name in (*DICT_FILES, "lm.arpa"))
    step = Step(output, "decode", stored.digest(), digest_data(data), lang_digest, nbest, posteriors, per_utt)
    if step.is_current():
        log.info("%s is up to date", output)
        return
    with step.writing() as staging, reading_features(stored, data, staging, jobs) as reader:
        model = Lazy(partial(stored.load, lang))
        if per_utt:
            reader.data.tables["utt2spk"] = {utterance: utterance for utterance in reader.data.speakers}
        if posteriors:
            _write_posteriors(model, reader, staging, output, jobs)
        results = dict(reader.map(lambda batch, _: model().recognise(batch, nbest), jobs))
        best = {utterance: ranked[0] for utterance, ranked in results.items()}
        texts = table_lines({utterance: hypothesis.text for utterance, hypothesis in best.items()})
        write_lines(staging / "text", texts)
        write_lines(staging / "log/decode.1.log", [f"# asrkit decode: {stored.manifest.description}", *texts])
        write_lines(
            staging / "ctm", ctm_lines(reader.data, {u: hypothesis.word_times for u, hypothesis in best.items()})
        )
        for rank in range(max(map(len, results.values()))):
            ranked = {u: hypotheses[rank] for u, hypotheses in results.items() if rank < len(hypotheses)}
            _write_recog(staging / f"{rank + 1}best_recog", ranked)
        if stored.manifest.synthetic or SYNTHETIC in reader.data.notes:
            write_lines(staging / SYNTHETIC, ["The model or the data is of synthetic speech."])
        discard_scores(output)
    log.info("%s: decoded %d utterances", output, len(results))


def listed_part(data: Path, key_file: Path, output: Path) -> Path:
    """A data directory under the decode directory `output`, of the utterances that `key_file` lists."""
    Step(output, "decode").owned_files()
    keys, known = TableFile(key_file), DataDir.load(data).speakers
    if unknown := [key for key in keys.rows if key not in known]:
        raise AsrkitError(f"{keys.where(unknown[0])}: {data} has no utterance {some(unknown)}.")
    subset(data, output / "data", "utt-list", listing=key_file)
    return output / "data"


def _write_recog(directory: Path, hypotheses: Mapping[str, Hypothesis]) -> None:
    write_table(directory / "text", {u: h.text for u, h in hypotheses.items()})
    write_table(directory / "token", {u: " ".join(h.tokens) for u, h in hypotheses.items()})
    write_table(directory / "token_int", {u: " ".join(map(str, h.token_ids)) for u, h in hypotheses.items()})
    write_table(directory / "score", {u: f"{h.score:.4f}" for u, h in hypotheses.items()})


def _write_posteriors(model: Lazy[Model], reader: "FeatureReader", staging: Path, output: Path, jobs: Jobs) -> None:
    from asrkit.data.ark import write_matrix

    def matrices(batch: Speakers, _: list[str]) -> list[Any]:
        if posteriors := model().posteriors(batch):
            return posteriors.matrices
        raise AsrkitError("--save-posteriors: this kind of model has none.")

    with open(staging / "posteriors.ark", "wb") as file:
        offsets = {key: write_matrix(file, key, matrix) for key, matrix in reader.map(matrices, jobs)}
    entries = {key: f"{os.path.abspath(output)}/posteriors.ark:{offset}" for key, offset in offsets.items()}
    write_table(staging / "posteriors.scp", paths.portable(entries, output))
