"""Recordings that are cut at their pauses. The speech is synthetic."""

import io
import json
import tracemalloc
from itertools import product

import jiwer
import numpy as np
import pytest
import soundfile
from helpers import ROOT, asrkit, chirp, joined_clips, table
from hypothesis import given
from hypothesis import strategies as st

from asrkit import Recognizer
from asrkit.core.jobs import Jobs
from asrkit.data import audio
from asrkit.features.pauses import LONGEST_SECONDS, cut_at_pauses
from asrkit.systems.base import Hypothesis
from asrkit.systems.joining import join_pieces
from asrkit.systems.opening import open_model


@pytest.mark.parametrize("gap", [0.0, 0.5])
def test_joined_utterances_are_heard_as_well_and_where_they_are(an4, tmp_path, gap):
    samples, spans = joined_clips(an4, "train", 50, gap)
    soundfile.write(tmp_path / "long.flac", samples, 16000)
    recognizer, texts = Recognizer.load(an4 / "exp/gmm"), table(an4 / "data/train/text")
    whole, said = recognizer(tmp_path / "long.flac", nbest=3), " ".join(texts[key] for key in spans)
    apart = recognizer([(samples[int(16000 * start) : int(16000 * end)], 16000) for start, end in spans.values()])
    assert len(samples) > 16000 * 70 and len({hypothesis.text for hypothesis in whole.nbest}) == len(whole.nbest)
    assert jiwer.wer(said, whole.text) <= jiwer.wer(said, " ".join(result.text for result in apart)) + 0.01
    times = [(word.text, word.end + start) for own, (start, _) in zip(apart, spans.values()) for word in own.word_times]
    close = [any(word.text == text and abs(word.end - end) < 0.1 for word in whole.word_times) for text, end in times]
    assert np.mean(close) > 0.95
    assert whole.offsets == pytest.approx([100 * token.start for token in whole.token_times], abs=0.51)
    assert recognizer(*soundfile.read(tmp_path / "long.flac", dtype="float32")).word_times == whole.word_times


def test_every_format_has_times_on_the_whole_recording(an4, tmp_path):
    samples, _ = joined_clips(an4, "test", 2)
    soundfile.write(tmp_path / "late.wav", np.pad(samples, (16000 * 3660, 0))[::2], 8000)
    found = {
        style: asrkit("transcribe", an4 / "exp/gmm", tmp_path / "late.wav", "--format", style).stdout
        for style in ("json", "ctm", "srt")
    }
    words = json.loads(found["json"])["output"][0]["words"]
    assert 3660 <= words[0]["start"] < 3661 and found["srt"].startswith("1\n01:01:00,")
    assert [line.split()[4] for line in found["ctm"].splitlines()] == [word["word"] for word in words]
    assert float(found["ctm"].split()[2]) == pytest.approx(words[0]["start"], abs=0.006)


@pytest.mark.parametrize("family", ["gmm", "hybrid", "deepspeech", "attention"])
def test_memory_does_not_grow_with_the_recording(an4, tmp_path, family):
    # On one thread, since with several the peak depends on which windows happen to meet.
    recognizer, peaks = Recognizer(open_model(ROOT / f"tests/systems/stored/{family}_v1.zip"), jobs=Jobs(1)), []
    minute = np.resize(np.pad(joined_clips(an4, "test", 2)[0], (0, 16000 * 26)), 16000 * 60)
    recognizer(minute[:32000], 16000)
    for minutes in (3, 9):
        soundfile.write(tmp_path / "long.wav", np.tile(minute, minutes), 16000)
        tracemalloc.start()
        assert recognizer(tmp_path / "long.wav").word_times[-1].end > 60 * (minutes - 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 8e6  # six minutes more of samples would be 23 MB


def test_sound_that_never_pauses_is_cut_and_none_of_it_lost():
    samples = chirp(200, 8000).astype(np.float32) + 0.5
    for blocks in ([samples], np.array_split(samples, 37)):
        pieces = [piece for window in cut_at_pauses(blocks, 8000) for piece in window]
        np.testing.assert_array_equal(np.concatenate([piece.samples for piece in pieces]), samples)
        assert [round(8000 * p.start) for p in pieces[1:]] == np.cumsum([len(p.samples) for p in pieces[:-1]]).tolist()
        assert max(len(piece.samples) for piece in pieces) <= 8000 * LONGEST_SECONDS


@pytest.mark.parametrize("kind", ["MP3", "OGG", "FLAC", "WAV"])
def test_blocks_join_up_to_the_whole_file(kind, monkeypatch):
    monkeypatch.setattr(audio, "_BLOCK_SAMPLES", 3000)
    soundfile.write(file := io.BytesIO(), chirp(2), 16000, format=kind)
    whole = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]
    np.testing.assert_allclose(audio.decode(file.getvalue(), "").mono(), whole, atol=1e-6)


@given(st.lists(st.lists(st.integers(-9, 0), min_size=1, max_size=3), max_size=4), st.integers(1, 6))
def test_the_joined_list_is_the_best_of_all_combinations(scores, nbest):
    lists = [[Hypothesis([str(rank)], score) for rank, score in enumerate(sorted(own)[::-1])] for own in scores]
    found = join_pieces([(0.0, own) for own in lists], nbest, 0.01)
    assert [own.score for own in found] == sorted(map(sum, product(*scores)), reverse=True)[:nbest]
    assert len({own.text for own in found}) == len(found)
