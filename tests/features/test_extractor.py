import numpy as np
import pytest
from helpers import chirp, needs_kaldi, run, table

from asrkit.data import ark
from asrkit.features.config import FeatureConfig
from asrkit.features.context import delta_matrix, splice
from asrkit.features.extractor import Extractor


def oracle(config, samples):
    knf = pytest.importorskip("kaldi_native_fbank")
    options = knf.MfccOptions() if config.type == "mfcc" else knf.FbankOptions()
    options.use_energy = False
    frame, mel = options.frame_opts, options.mel_opts
    frame.dither, frame.samp_freq, frame.window_type = 0, config.sample_rate, config.window
    mel.num_bins, mel.low_freq, mel.high_freq = config.num_mel_bins, config.low_freq, config.high_freq
    online = (knf.OnlineMfcc if config.type == "mfcc" else knf.OnlineFbank)(options)
    online.accept_waveform(config.sample_rate, samples.tolist())
    online.input_finished()
    return np.array([online.get_frame(index) for index in range(online.num_frames_ready)])


@pytest.mark.parametrize("type", ["mfcc", "fbank"])
@pytest.mark.parametrize(
    "settings",
    [
        {"sample_rate": 16000},
        {"sample_rate": 8000, "window": "hamming", "high_freq": -200},
        {"sample_rate": 22050, "num_mel_bins": 40, "window": "blackman"},
    ],
)
def test_matches_kaldi_native_fbank(type, settings):
    config = FeatureConfig(type=type, dither=0, **settings)
    samples = chirp(3.01, config.sample_rate).astype(np.float32)
    ours, theirs = Extractor(config)(samples / 32768, config.sample_rate), oracle(config, samples)
    # A cepstrum sums the log energies and is liftered by up to 12, which scales their rounding.
    np.testing.assert_allclose(ours, theirs, atol=3e-3 if type == "mfcc" else 5e-4)
    assert np.abs(ours - theirs).mean() < (2e-4 if type == "mfcc" else 2e-5)


def test_spectrogram_is_the_log_magnitude():
    config = FeatureConfig(type="spectrogram", sample_rate=16000, frame_length_ms=20, window="hamming")
    samples = (chirp() / 32768).astype(np.float32)
    expected = [np.log1p(abs(np.fft.rfft(samples[at : at + 320] * np.hamming(320)))) for at in range(0, 15681, 160)]
    np.testing.assert_allclose(Extractor(config)(samples, 16000), expected, atol=1e-4)


@pytest.mark.parametrize(("length", "frames"), [(0, 0), (399, 0), (400, 1), (640, 2)])
@pytest.mark.parametrize("dither", [0, 1])
def test_short_silence_is_finite(length, frames, dither):
    features = Extractor(FeatureConfig(sample_rate=16000, dither=dither))(np.zeros(length, np.float32), 16000)
    assert features.shape == (frames, 13) and np.isfinite(features).all()


@needs_kaldi
@pytest.mark.parametrize("program", ["add-deltas", "splice-feats"])
def test_deltas_and_splicing_match_kaldi(tmp_path, program):
    frames = np.random.default_rng(0).normal(size=(23, 5)).astype(np.float32)
    with open(tmp_path / "a.ark", "wb") as file:
        ark.write_matrix(file, "a", frames[:20])
        ark.write_matrix(file, "b", frames[20:])
    run(program, f"ark:{file.name}", f"ark,scp:{tmp_path}/b.ark,{tmp_path}/b.scp")
    ours = splice(frames, np.array([0, 20, 23]), 4)
    ours = ours @ delta_matrix(5).T if program == "add-deltas" else ours
    np.testing.assert_allclose(
        ours, np.concatenate(list(ark.read_matrices(table(tmp_path / "b.scp").values()))), atol=1e-5
    )
