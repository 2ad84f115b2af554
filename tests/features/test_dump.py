import numpy as np
import pytest
import soundfile
from helpers import chirp, make_data, needs_kaldi, run, snapshot, table, write_files

from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import Jobs
from asrkit.data import ark
from asrkit.data.directory import DataDir
from asrkit.features.config import FeatureConfig
from asrkit.features.extractor import Extractor
from asrkit.features.reader import FeatureReader
from asrkit.steps.data import combine, subset, validate
from asrkit.steps.features import make_features

CONFIG = FeatureConfig(dither=0)


def dump(data, output, config=CONFIG, jobs=2, training=False):
    make_features(config, data, output, Jobs(jobs), training)
    return read(output, config)


def read(directory, config=CONFIG):
    reader = FeatureReader(DataDir.load(directory), config)
    return dict(zip(reader.data.utterances, reader.read(reader.data.utterances)))


@needs_kaldi
def test_kaldi_computes_the_same_features_and_statistics(tmp_path):
    data, out = make_data(tmp_path / "data"), tmp_path / "out"
    ours = dump(data, out)
    run("compute-mfcc-feats", "--dither=0", "--use-energy=false", f"scp:{data}/wav.scp", "ark,scp:k.ark,k.scp", cwd=out)
    run("compute-cmvn-stats", "--spk2utt=ark:spk2utt", "scp:feats.scp", f"ark,scp:{out}/c.ark,c.scp", cwd=out)
    theirs = ark.read_matrices(f"{out}/{entry}" for entry in table(out / "k.scp").values())
    np.testing.assert_allclose(np.concatenate(list(ours.values())), np.concatenate(list(theirs)), atol=3e-3)
    ours, theirs = (list(ark.read_matrices(table(out / name).values())) for name in ("cmvn.scp", "c.scp"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4)


def test_segments_channels_pipes_and_other_rates(tmp_path):
    left, right = chirp(2), chirp(2, seed=1)[::-1]
    soundfile.write(tmp_path / "r.flac", np.stack([left, right], axis=1), 16000)
    soundfile.write(tmp_path / "low.wav", chirp(1, 8000), 8000)
    data = write_files(
        tmp_path / "data",
        wav_scp=f"b cat {tmp_path}/r.flac |\na {tmp_path}/r.flac\nlow {tmp_path}/low.wav\n",
        segments="u1 a 0.5 1.0\nu2 b 1.0 -1\nu3 a 1.5 2.4\nu4 low 0 1\n",
        reco2file_and_channel="a r A\nb r B\n",
    )
    features, extract = dump(data, tmp_path / "out"), Extractor(CONFIG.at_rate(16000))
    for key, samples in (("u1", left[8000:16000]), ("u2", right[16000:]), ("u3", left[24000:])):
        np.testing.assert_allclose(features[key], extract(samples.astype(np.float32) / 32768, 16000), atol=1e-4)
    assert len(features["u4"]) == 98


def test_speed_perturbation_is_for_training_alone(tmp_path):
    data, config = make_data(tmp_path / "data", 1, 1), FeatureConfig(speeds=(0.5, 1.0, 2.0))
    features = dump(data, tmp_path / "train", config, training=True)
    assert {key: len(value) for key, value in features.items()} == {"s0-u0": 28, "sp0.5-s0-u0": 58, "sp2.0-s0-u0": 13}
    assert table(tmp_path / "train/utt2spk")["sp2.0-s0-u0"] == "sp2.0-s0" and "is valid" in validate(tmp_path / "train")
    assert list(dump(data, tmp_path / "test", config)) == ["s0-u0"]


def test_jobs_do_not_matter_but_audio_and_settings_do(tmp_path):
    data = make_data(tmp_path / "data", 10, 14)
    one, many = dump(data, tmp_path / "one", jobs=1), dump(data, tmp_path / "many", jobs=5)
    assert all((one[key] == many[key]).all() for key in one)
    before = snapshot(tmp_path / "one")
    dump(data, tmp_path / "one", jobs=3)
    assert snapshot(tmp_path / "one") == before
    soundfile.write(data / "s0-u0.wav", chirp(0.3, seed=9), 16000)
    assert (dump(data, tmp_path / "one")["s0-u0"] != one["s0-u0"]).any()
    assert dump(data, tmp_path / "one", FeatureConfig(type="fbank"))["s0-u0"].shape[1] == 23
    with pytest.raises(AsrkitError, match="type is fbank but the model needs mfcc"):
        read(tmp_path / "one")


def test_bad_audio_stops_a_test_set_but_not_a_large_training_set(tmp_path):
    data = make_data(tmp_path / "data", 10, 10)
    (data / "s0-u1.wav").write_text("junk")
    with pytest.raises(AsrkitError, match=r"wav.scp:2: .*s0-u1.wav: cannot read"):
        dump(data, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert len(dump(data, tmp_path / "out", training=True)) == 99
    assert "s0-u1" in (tmp_path / "out/skipped").read_text()
    (data / "s0-u2.wav").unlink()
    with pytest.raises(AsrkitError, match="no such file"):
        dump(data, tmp_path / "out", training=True)


def test_features_survive_moving_cutting_and_joining(tmp_path):
    features = dump(make_data(tmp_path / "data"), tmp_path / "out")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    subset(moved, tmp_path / "first", "first", 3)
    subset(moved, tmp_path / "last", "last", 3)
    combine([tmp_path / "first", tmp_path / "last"], tmp_path / "joined")
    assert all((matrix == features[key]).all() for key, matrix in read(tmp_path / "joined").items())
