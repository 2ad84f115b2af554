"""Models that users stored must go on opening. Never remake these files: add one for each new format version.

They are small models of the synthetic samples.
"""

import sys
from pathlib import Path

import pytest
from helpers import AN4_SAMPLE, ROOT

from asrkit import Recognizer


@pytest.mark.parametrize("name", ["gmm_v1.zip", "deepspeech_v1.zip", "hybrid_v1.zip", "attention_v1.zip"])
def test_a_stored_model_recognises(name):
    line = (AN4_SAMPLE / "etc/an4_train.transcription").read_text().splitlines()[0]
    recognizer = Recognizer.load(Path(__file__).with_name("stored") / name)
    assert recognizer(AN4_SAMPLE / "wav/an4_clstk/syn00/an1-syn00-b.wav").words == line.split()[1:-2]


def test_a_stored_keyword_network_recognises():
    clip = min((ROOT / "egs/speech_commands/sample/left").glob("*.wav"))
    assert Recognizer.load(Path(__file__).with_name("stored") / "kws_v1.zip")(clip).text == "left"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("pretrained_v1.zip", [-6.9551, -5.16557, -4.51362]), ("wav2vec2_v1.zip", [-2.85098, -3.31595, -3.63973])],
)
def test_a_stored_encoder_gives_what_it_gave_through_transformers(name, expected, monkeypatch):
    """The encoders are tiny and random. They need no transformers package."""
    monkeypatch.setitem(sys.modules, "transformers", None)
    recognizer = Recognizer.load(Path(__file__).with_name("stored") / name)
    [matrix] = recognizer.posteriors(AN4_SAMPLE / "wav/an4_clstk/syn00/an1-syn00-b.wav").matrices
    assert matrix[[10, 40, 70], 3] == pytest.approx(expected, abs=1e-3)
