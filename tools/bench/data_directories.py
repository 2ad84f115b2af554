"""Validate and fix a made-up data directory of a million utterances, beside Kaldi's scripts.

    python tools/bench/data_directories.py [--utterances N]

Every utterance has an empty file of its own, which asrkit looks for and Kaldi does not. The directory to fix has its
text in random order and one line in a thousand missing. Kaldi's side needs KALDI_ROOT.
"""

import argparse
import os
import random
import shutil
import tempfile
from pathlib import Path

from timing import timed

from asrkit.core.text import write_lines
from asrkit.data.tables import invert, table_lines, write_table


def make(root: Path, count: int) -> None:
    generator, words = random.Random(0), [f"word{number}" for number in range(5000)]
    speakers = {f"spk{index // 200:05}-utt{index:07}": f"spk{index // 200:05}" for index in range(count)}
    files = {key: f"{root}/audio/{speaker}/{key}.wav" for key, speaker in speakers.items()}
    for speaker in set(speakers.values()):
        (root / "audio" / speaker).mkdir(parents=True)
    for file in files.values():
        open(file, "wb").close()
    texts = {key: " ".join(generator.choices(words, k=10)) for key in speakers}
    for name, rows in {"wav.scp": files, "utt2spk": speakers, "spk2utt": invert(speakers), "text": texts}.items():
        write_table(root / "valid" / name, rows)
    shutil.copytree(root / "valid", root / "faulty")
    write_lines(root / "faulty/text", generator.sample(table_lines(texts), count - count // 1000))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--utterances", type=int, default=1_000_000)
    count, kaldi = parser.parse_args().utterances, Path(os.environ["KALDI_ROOT"], "egs/wsj/s5")
    print("| command | directory | Kaldi, s | asrkit, s | ratio | asrkit, MB |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        make(root := Path(scratch), count)
        for command, source in (("validate", "valid"), ("fix", "valid"), ("fix", "faulty")):
            theirs, ours = (shutil.copytree(root / source, root / name) for name in ("theirs", "ours"))
            flags = ["--no-feats"] if command == "validate" else []
            peer = timed(f"utils/{command}_data_dir.sh", *flags, theirs, cwd=kaldi)
            own = timed("asrkit", "data", command, ours)
            assert all((ours / path.name).read_bytes() == path.read_bytes() for path in theirs.glob("[!.]*"))
            figures = (
                f"{peer.seconds:.1f} | {own.seconds:.1f} | {peer.seconds / own.seconds:.1f}x | {own.megabytes:.0f}"
            )
            print(f"| {command} | {source} | {figures} |", flush=True)
            shutil.rmtree(theirs)
            shutil.rmtree(ours)


if __name__ == "__main__":
    main()
