import numpy as np
import soundfile
from helpers import write_files

from asrkit.data.directory import DataDir
from asrkit.training.splicing import WordSplicer


def test_spliced_audio_says_its_words_and_keeps_to_one_speaker(tmp_path):
    """A word is an eighth of a second at a level that is its number."""
    said = {"a1": [1, 2, 3], "a2": [4, 5], "b1": [6, 7], "b2": [8]}
    for key, levels in said.items():
        soundfile.write(tmp_path / f"{key}.wav", np.repeat([0, *levels, 0], 1000) / 16, 8000)
    tables = {
        "wav_scp": {key: [tmp_path / f"{key}.wav"] for key in said},
        "text": said,
        "utt2spk": {key: key[0] for key in said},
        "times": {key: [(n + e) / 8 for n in range(len(said[key])) for e in (1, 2)] for key in ("a1", "a2", "b1")},
    }
    files = {name: "".join(f"{k} {' '.join(map(str, v))}\n" for k, v in rows.items()) for name, rows in tables.items()}
    splicer, heard = WordSplicer(DataDir.load(write_files(tmp_path, **files)), tmp_path / "times", 8000), set()
    for seed in range(20):
        samples, words = splicer.splice("a1", np.random.default_rng(seed))
        np.testing.assert_allclose(16 * samples, np.repeat([0, *map(int, words), 0], 1000), atol=0.01)
        assert len(words) == 3
        heard.update(words)
    assert heard == set("12345") and splicer.splice("b2", np.random.default_rng(0)) is None
