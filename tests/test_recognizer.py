"""What `Recognizer` offers for every family."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from espnet_cases import REFERENCE, write_zip
from helpers import AN4_SAMPLE, ROOT, asrkit

from asrkit import AsrkitError, Recognizer

CLIPS = [AN4_SAMPLE / f"wav/an4_clstk/syn00/an{number}-syn00-b.wav" for number in (1, 2)]
STORED = ROOT / "tests/systems/stored"


def from_espnet(folder, name):
    return Recognizer.load(write_zip(folder / "zip", name, json.loads(REFERENCE.read_text())[name]["shapes"]), beam=3)


@pytest.fixture(scope="module", params=[*sorted(path.name for path in STORED.glob("*.zip")), "maskctc", "rnn"])
def recognizer(request, tmp_path_factory):
    if request.param.endswith(".zip"):
        return Recognizer.load(STORED / request.param)
    return from_espnet(tmp_path_factory.mktemp("espnet"), request.param)


def test_every_form_of_audio_alone_many_and_on_threads(recognizer):
    samples, rate = soundfile.read(CLIPS[0], dtype="int16")
    forms = [CLIPS[0], str(CLIPS[0]), CLIPS[0].read_bytes(), (samples, rate), np.stack([samples, samples]), CLIPS[1]]
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda audio: recognizer(audio, rate), forms))
    assert [result.token_ids for result in recognizer(forms, rate)] == [result.token_ids for result in alone]
    assert len({result.text for result in alone[:-1]}) == 1 and recognizer([]) == []
    assert (
        recognizer(list(samples), rate).text
        == recognizer((samples[:, None] / 32768).tolist(), rate).text
        == alone[0].text
    )
    assert [word.text for word in alone[0].word_times] == alone[0].words and alone[0].samples is None


def test_details(recognizer):
    samples, rate = soundfile.read(CLIPS[0])
    result = recognizer(soxr.resample(samples, rate, 44100), 44100, details=True)
    assert abs(len(result.samples) - len(samples) * recognizer.sample_rate / rate) <= 1
    np.testing.assert_array_equal(result.features, recognizer.frontend(result.samples, recognizer.sample_rate, False))
    assert result.encoder_output.ndim == 2 and 0 < len(result.encoder_output) <= len(result.features)
    if result.ctc_posteriors is not None:
        np.testing.assert_allclose(result.ctc_posteriors.sum(axis=1), np.ones(len(result.encoder_output)), atol=1e-4)
    for weights in result.attention.values():
        np.testing.assert_allclose(weights.sum(axis=2), 1, atol=1e-4)


def test_every_attention_matrix_is_given(tmp_path):
    result = from_espnet(tmp_path, "conformer")(CLIPS[0], details=True)
    frames, steps = len(result.encoder_output), len(result.tokens) + 1
    sizes = {"encoder.blocks.{}.attention": (frames, frames), "decoder.blocks.{}.attention": (steps, steps)}
    sizes["decoder.blocks.{}.source_attention"] = (steps, frames)
    expected = {name.format(layer): (2, *size) for name, size in sizes.items() for layer in range(2)}
    assert {name: weights.shape for name, weights in result.attention.items()} == expected


def test_frontend_specaug_and_layers(recognizer):
    raw, features = (recognizer.frontend(CLIPS[0], normalize=normalize) for normalize in (False, True))
    if recognizer.config.features.type == "waveform":  # which the encoder standardises itself
        np.testing.assert_array_equal(features, raw)
    else:
        assert abs(features.mean()) < abs(raw.mean()) and features.shape == raw.shape
    before, masked = features.copy(), recognizer.specaug(features, seed=1, time_masks=8)
    assert (masked == 0).all(axis=1).any() and (features == before).all()
    np.testing.assert_array_equal(masked, recognizer.specaug(features, seed=1, time_masks=8))
    assert sum(np.prod(shape) for module in recognizer.layers().values() for shape in module.values()) > 1000


def test_clips_without_speech(recognizer):
    results = recognizer([np.zeros(0), np.ones(640), np.zeros(16000)], 16000, nbest=2, details=True)
    assert [(result.text, np.isfinite(result.score)) for result in results] == [("", True)] * 3


def test_settings_change_after_loading(tmp_path):
    recognizer = from_espnet(tmp_path, "conformer")
    before = recognizer(CLIPS[0])
    recognizer.beam_size, recognizer.ctc_weight = 5, 0.9
    assert recognizer(CLIPS[0]) == Recognizer.load(tmp_path / "zip", beam_size=5, ctc_weight=0.9)(CLIPS[0]) != before
    assert recognizer.meta["decoder"]["ctc_weight"] == 0.9
    for bad in ({"ctc_weight": 1.5}, {"beam_size": 0}, {"search": "maskctc"}, {"gpus": 99}, {"bean": 3}):
        with pytest.raises(AsrkitError):
            recognizer.configure(**bad)
    assert (recognizer.beam_size, recognizer.ctc_weight) == (5, 0.9)


def test_transcribe_prints_the_files_before_a_bad_one(tmp_path):
    model, clip = ROOT / "tests/systems/stored/gmm_v1.zip", AN4_SAMPLE / "wav/an4_clstk/syn00/an1-syn00-b.wav"
    (tmp_path / "bad.wav").write_text("not audio")
    done = asrkit("transcribe", model, clip, clip, tmp_path / "bad.wav", clip, ok=False)
    assert done.stdout.splitlines() == [f"{clip}\tC H TWENTY THREE"] * 2 and "bad.wav" in done.stderr
