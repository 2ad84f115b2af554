import numpy as np
import pytest

from asrkit.features.augment import add_noise, change_tempo, mask_stripes, warp_time

RATE = 16000


def tone(hertz, seconds):
    return np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE).astype(np.float32)


def pitch(samples):
    return np.abs(np.fft.rfft(samples, 8 * RATE)).argmax() / 8


@pytest.mark.parametrize("factor", [0.5, 0.85, 1.15, 2])
def test_tempo_changes_time_and_keeps_pitch(factor):
    changed = change_tempo(np.concatenate([tone(110, 1), tone(330, 1)]), RATE, factor)
    assert len(changed) == round(2 * RATE / factor)
    first, second = np.array_split(changed, 2)
    assert (pitch(first), pitch(second)) == pytest.approx((110, 330), rel=0.01)
    assert changed.std() == pytest.approx(0.5**0.5, rel=0.03)


def test_tempo_one_changes_nothing():
    samples = np.random.default_rng(0).normal(size=5000).astype(np.float32)
    np.testing.assert_allclose(change_tempo(samples, RATE, 1.0), samples, atol=1e-6)
    assert len(change_tempo(samples[:0], RATE, 0.9)) == 0


def test_noise_is_added_at_its_level():
    speech = 0.2 * tone(200, 1)
    assert (add_noise(speech, tone(900, 0.1), 0.5) - speech).std() == pytest.approx(0.5 * speech.std(), rel=1e-3)
    assert (add_noise(speech, np.zeros(9, np.float32), 0.5) == speech).all()


def test_masks_are_whole_stripes():
    features = np.ones((50, 20))
    mask_stripes(features, 1, 2, 5, np.random.default_rng(0))
    assert (features == features[0]).all() and 0 < (features[0] == 0).sum() <= 10


def test_time_warp_moves_one_moment_a_little_and_keeps_the_ends_and_order():
    ramp, random = np.arange(50, dtype=np.float32)[:, None], np.random.default_rng(0)
    warped = np.array([warp_time(ramp, 5, random)[:, 0] for _ in range(100)])
    assert (warped[:, [0, -1]] == [0, 49]).all() and (np.diff(warped) > 0).all()
    assert np.abs(warped - ramp.T).max() == pytest.approx(5)
    assert len(warp_time(ramp[:9], 5, random)) == 9
