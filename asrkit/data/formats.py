"""What counts as audio. Apart from the reader, so that configs need no numpy."""

AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au")
CHANNEL_NAMES = {"a": 0, "l": 0, "left": 0, "b": 1, "r": 1, "right": 1}
LEAST_RATE, MOST_RATE = 1000, 768_000  # in hertz; beyond them a header is corrupt, and resampling would fill the memory
