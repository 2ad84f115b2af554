import io
import shlex
import struct

import numpy as np
import pytest
import soundfile
from helpers import chirp

from asrkit.core.errors import AsrkitError
from asrkit.data import audio

SAMPLES = chirp()


def encoded(samples=SAMPLES, format="WAV", subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples / 32768, 16000, subtype, format=format)
    return file.getvalue()


@pytest.mark.parametrize(
    ("format", "subtype", "tolerance"),
    [
        *(("WAV", subtype, 1e-4) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT")),
        *(("WAV", subtype, 0.02) for subtype in ("PCM_U8", "ULAW", "ALAW")),
        *((format, "PCM_16", 1e-4) for format in ("FLAC", "NIST", "WAVEX")),
        ("OGG", "VORBIS", 0.1),
    ],
)
def test_formats(tmp_path, format, subtype, tolerance):
    path = tmp_path / "a \"b' é.WAV"
    path.write_bytes(encoded(format=format, subtype=subtype))
    np.testing.assert_allclose(audio.read_entry(str(path)).mono(), SAMPLES / 32768, atol=tolerance)
    assert audio.read_header(str(path))[:2] == (16000, 1.0)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("claimed", [0, 600, 0x7FFFFFFF])
def test_a_wrong_length_in_the_header_loses_nothing(subtype, claimed):
    content = bytearray(encoded(subtype=subtype))
    struct.pack_into("<I", content, 4, claimed + 36)
    struct.pack_into("<I", content, content.index(b"data") + 4, claimed)
    assert len(audio.decode(bytes(content), "x").samples) == len(SAMPLES)


def test_a_chunk_after_the_samples_is_not_audio():
    content = bytearray(encoded() + b"LIST\x04\0\0\0INFO")
    struct.pack_into("<I", content, 4, len(content) - 8)
    assert len(audio.decode(bytes(content), "x").samples) == len(SAMPLES)


def test_channels_are_averaged_or_chosen():
    stereo = audio.decode(encoded(np.stack([SAMPLES, 0 * SAMPLES], axis=1)), "x")
    np.testing.assert_allclose(stereo.mono(), stereo.mono(0) / 2)
    assert not stereo.mono(1).any()


def test_pipes_and_archives(tmp_path):
    (tmp_path / "a b.ark").write_bytes(b"one " + encoded() + b"two " + encoded())
    (tmp_path / "a b.wav").write_bytes(encoded())
    assert audio.duration(f"cat {shlex.quote(str(tmp_path / 'a b.wav'))} | cat |") == 1.0
    assert audio.duration(f"{tmp_path}/a b.ark:4") == 1.0
    with pytest.raises(AsrkitError, match="status 3: boom"):
        audio.read_entry("(echo boom >&2; exit 3) | cat |")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cannot read"),
        (b"RIFF1234WAVEjunk", "cannot read"),
        (b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\n", "sph2pipe"),
        (encoded(np.array([np.nan]), subtype="FLOAT"), "NaN"),
    ],
)
def test_bad_audio(content, message):
    with pytest.raises(AsrkitError, match=message):
        audio.decode(content, "x")
