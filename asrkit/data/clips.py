"""An utterance's samples: its stretch and channel of its recording."""

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.data import audio
from asrkit.data.directory import DataDir
from asrkit.data.formats import CHANNEL_NAMES

_CHANNELS = CHANNEL_NAMES | {str(number): number - 1 for number in range(1, 65)}


def channel_of(data: DataDir, recording: str, sound: audio.Audio) -> np.ndarray:
    """The channel that reco2file_and_channel names, or else the mean of all."""
    row = data.tables.get("reco2file_and_channel", {}).get(recording)
    if not row:
        return sound.mono()
    name, count = row.split()[-1], sound.samples.shape[1]
    channel = _CHANNELS.get(name.lower(), count)
    if 1 < count <= channel:
        raise AsrkitError(f"'{recording}' has {count} channels, and reco2file_and_channel asks for '{name}'.")
    return sound.mono(channel)


def read_clip(data: DataDir, utterance: str) -> tuple[np.ndarray, int]:
    """Samples and rate, reading no more of the recording than need be."""
    recording, start, end = data.span(utterance)
    sound = audio.read_span(data.tables["wav.scp"][recording], start, end)
    return channel_of(data, recording, sound), sound.rate
