"""Batches for a network that only recognises."""

from collections.abc import Sequence

from asrkit.core.errors import AsrkitError

MOST_ATTENDED_FRAMES = 10_000  # self-attention takes memory by their square


def batches_by_length(lengths: Sequence[int], size: int, most_frames: int) -> list[list[int]]:
    """Indices, longest first, without those of length zero. `most_frames` counts padding."""
    batches: list[list[int]] = []
    for index in sorted((index for index, length in enumerate(lengths) if length), key=lambda index: -lengths[index]):
        if not batches or len(batches[-1]) >= min(size, most_frames // lengths[batches[-1][0]]):
            batches.append([])
        batches[-1].append(index)
    return batches


def check_length(frames: int, frame_seconds: float) -> None:
    if frames > MOST_ATTENDED_FRAMES:
        found, most = (count * frame_seconds for count in (frames, MOST_ATTENDED_FRAMES))
        raise AsrkitError(
            f"An utterance is {found:.0f} s long; this model takes up to {most:.0f} s.", "Cut it into segments."
        )
