"""ESPnet and asrkit side by side on AN4: decoding with one packed model, and training to its error rate.

ESPNET_PYTHON is the interpreter of an environment that has espnet. MODEL_ZIP is a model that ESPnet trained on the
recipe's training set; with --train, ESPnet trains again from the config in it.
"""

import argparse
import re
import shutil
import tempfile
import time
from pathlib import Path

import yaml
from timing import prepared_recipe, timed

from asrkit import Recognizer
from asrkit.data.directory import DataDir
from asrkit.data.tables import read_table, write_table

BEAM, CTC_WEIGHT = 10, 0.3
_TIME_AFTER_LOADING = """
import sys, time, soundfile
from espnet2.bin.asr_inference import Speech2Text
recognise = Speech2Text(*sys.argv[1:3], beam_size=int(sys.argv[3]), ctc_weight=float(sys.argv[4]))
started = time.perf_counter()
for line in open("test/wav.scp"):
    recognise(soundfile.read(line.split(None, 1)[1].strip(), dtype="float32")[0])
print(time.perf_counter() - started)
"""


def espnet_decode(python: Path, config: str, weights: str, work: Path) -> float:
    model = ("--asr_train_config", config, "--asr_model_file", weights, "--output_dir", "theirs")
    search = ("--beam_size", BEAM, "--ctc_weight", CTC_WEIGHT, "--nbest", 3)
    data = ("--data_path_and_name_and_type", "test/wav.scp,speech,sound")
    return timed(python, "-m", "espnet2.bin.asr_inference", *model, *search, *data, cwd=work).seconds


def compare_decoding(python: Path, model: Path, config: str, weights: str, work: Path) -> None:
    command = ("asrkit", "decode", model, "test", "--beam-size", BEAM, "--ctc-weight", CTC_WEIGHT, "--nbest", 3)
    timed(*command, "warm", cwd=work)  # compiles the kernels
    whole = espnet_decode(python, config, weights, work), timed(*command, "ours", cwd=work).seconds
    theirs_loaded = timed(python, "-c", _TIME_AFTER_LOADING, config, weights, BEAM, CTC_WEIGHT, cwd=work).output
    recognizer, clips = Recognizer.load(model, beam=BEAM, ctc_weight=CTC_WEIGHT), read_table(work / "test/wav.scp")
    started = time.perf_counter()
    recognizer(list(clips.values()))
    loaded = float(theirs_loaded.split()[-1]), time.perf_counter() - started
    started = time.perf_counter()
    for clip in clips.values():
        recognizer(clip)
    singly = loaded[0], time.perf_counter() - started
    print("| decoding | ESPnet | asrkit | ratio |\n|---|--:|--:|--:|")
    for name, (theirs, ours) in {"whole command": whole, "after loading": loaded, "a clip a call": singly}.items():
        print(f"| {name} | {theirs:.1f} s | {ours:.2f} s | {theirs / ours:.1f}x |")
    tokens = [read_table(work / side / "1best_recog/token_int") for side in ("theirs", "ours")]
    print(f"\n{len(tokens[0].items() & tokens[1].items())} of {len(clips)} best hypotheses are equal.\n", flush=True)


def compare_training(python: Path, config: str, recipe: Path, settings: list[str], work: Path) -> None:
    tree = yaml.safe_load((work / config).read_text())
    for key in ("config", "required", "version", "distributed"):
        del tree[key]
    (work / "tokens").write_text("\n".join(tree.pop("token_list")) + "\n")
    for side, name in (("train", "train"), ("valid", "dev")):
        sources = [[f"{name}/wav.scp", "speech", "sound"], [f"{name}/text", "text", "text"]]
        tree |= {f"{side}_data_path_and_name_and_type": sources, f"{side}_shape_file": [f"stats/{side}/speech_shape"]}
    tree["normalize_conf"] = {"stats_file": "stats/train/feats_stats.npz"}
    (work / "train.yaml").write_text(yaml.safe_dump(tree))
    (work / "stats.yaml").write_text(
        yaml.safe_dump(tree | {"normalize": None, "normalize_conf": {}, "train_shape_file": [], "valid_shape_file": []})
    )
    train = (python, "-m", "espnet2.bin.asr_train", "--token_list", "tokens", "--config")
    timed(*train, "stats.yaml", "--collect_stats", "true", "--output_dir", "stats", cwd=work)
    theirs = timed(*train, "train.yaml", "--output_dir", "trained", cwd=work)
    espnet_decode(python, "trained/config.yaml", "trained/valid.acc.ave.pth", work)

    run = (recipe / "run.sh", "--model", "conformer", *(f"--set={setting}" for setting in settings))
    ours = timed(*run, "--stage", 2, "--stop-stage", 4)
    without_lm = ("asrkit", "decode", recipe / "exp/conformer", "test", "no_lm", "--lm-weight", 0)
    print("| training | seconds | peak MB | test, without a language model |\n|---|--:|--:|---|")
    for name, done, scoring in (
        ("ESPnet", theirs, ("asrkit", "score", "test", "theirs")),
        ("asrkit", ours, without_lm),
    ):
        wer = re.findall(r"%WER .*?\]", timed(*scoring, cwd=work).output)[0]
        print(f"| {name} | {done.seconds:.0f} | {done.megabytes:.0f} | {wer} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("espnet_python", "model_zip", "corpus"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--train", nargs="*", metavar="KEY=VALUE", help="time training, with these changes to ours")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        recipe = prepared_recipe("an4", arguments.corpus, work)
        for part in ("train", "dev", "test"):
            for table, rows in DataDir.load(recipe / "data" / part).tables.items():
                write_table(work / part / table, rows)
        shutil.unpack_archive(arguments.model_zip, work)
        meta = yaml.safe_load((work / "meta.yaml").read_text())
        config, weights = meta["yaml_files"]["asr_train_config"], meta["files"]["asr_model_file"]
        if arguments.train is None:
            compare_decoding(arguments.espnet_python, arguments.model_zip, config, weights, work)
        else:
            compare_training(arguments.espnet_python, config, recipe, arguments.train, work)


if __name__ == "__main__":
    main()
