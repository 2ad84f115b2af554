"""Each frame's pdf, which is what the network learns."""

from pathlib import Path
from typing import cast

from asrkit.core.arrays import save_arrays
from asrkit.core.jobs import Jobs
from asrkit.data.directory import DataDir
from asrkit.features.reader import FeatureReader
from asrkit.systems.gmm.searching import HmmModel
from asrkit.systems.store import StoredModel


def write_states(aligner: StoredModel, sources: dict[Path, Path], jobs: Jobs) -> None:
    """Write each file of `sources` from its feature directory: an array an utterance, empty where alignment failed."""
    model = cast(HmmModel, aligner.load())

    def write(file: Path, reader: FeatureReader) -> None:
        transcripts = reader.data.transcripts()
        save_arrays(file, dict(reader.map(lambda batch, ids: model.states(batch, [transcripts[u] for u in ids]), jobs)))

    for file, data in sources.items():
        write(file, FeatureReader(DataDir.load(data), aligner.config.features))
