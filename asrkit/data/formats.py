"""What counts as audio. Apart from the reader, so that configs need no numpy."""

AUDIO_SUFFIXES = (".wav", ".flac", ".sph", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au")
LEAST_RATE, MOST_RATE = 1000, 768_000  # in hertz; beyond them a header is corrupt, and resampling would fill the memory
