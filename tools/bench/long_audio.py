"""Compare a set's utterances, joined into one recording, with the same as separate clips; and time an hour of them.

    python tools/bench/long_audio.py DATA MODEL... [--gap SECONDS] [--shuffle] [--no-hour]

The gap is digital silence. With --shuffle the speaker changes at nearly every utterance.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from timing import timed

from asrkit import Recognizer
from asrkit.data.clips import read_clip
from asrkit.data.directory import DataDir
from asrkit.data.selection import shuffled
from asrkit.scoring.scorer import Counts, align


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--gap", type=float, default=0.0)
    parser.add_argument("--shuffle", action="store_true")
    parser.add_argument("--no-hour", action="store_true")
    arguments = parser.parse_args()
    data = DataDir.load(arguments.data)
    utterances, transcripts = shuffled(data.utterances) if arguments.shuffle else data.utterances, data.transcripts()
    clips, said = (
        [read_clip(data, key) for key in utterances],
        [word for key in utterances for word in transcripts[key]],
    )
    [rate] = {rate for _, rate in clips}
    joined = np.concatenate([np.pad(samples, (0, round(arguments.gap * rate))) for samples, _ in clips])

    def error_rate(heard: list[str]) -> str:
        return f"{Counts.of(align([said], [heard])[0]).percent:.2f}"

    print("| model | WER, separate | joined | an hour: seconds | peak MB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        soundfile.write(f"{scratch}/hour.wav", np.resize(joined, 3600 * rate), rate)
        command = ("--format", "srt", f"{scratch}/hour.wav")
        hours = [
            None if arguments.no_hour else timed("asrkit", "transcribe", own, *command) for own in arguments.models
        ]
    for model, hour in zip(arguments.models, hours):
        recognizer = Recognizer.load(model)
        separate = [word for result in recognizer(clips) for word in result.words]
        cost = f"{hour.seconds:.0f} | {hour.megabytes:.0f}" if hour else " | "
        print(
            f"| {model} | {error_rate(separate)} | {error_rate(recognizer(joined, rate).words)} | {cost} |", flush=True
        )


if __name__ == "__main__":
    main()
