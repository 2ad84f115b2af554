"""What the tests share."""

import atexit
import functools
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

ROOT = Path(__file__).parents[1]
AN4_SAMPLE = ROOT / "egs/an4/sample"
# The recipes must use the environment that runs the tests.
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

WARM_COMMANDS = "features|train|decode|align|inspect|transcribe|keywords"
VOCABULARY = ["|", *"abcdefghijklmnopqrstuvwxyz", "[UNK]", "[PAD]"]  # as fine-tuning tutorials lay it out

needs_kaldi = pytest.mark.skipif(not shutil.which("compute-wer"), reason="Kaldi's programs are not on PATH")


def outside(variable, name=""):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} does not name a folder of data that the repository cannot hold")
    return Path(os.environ[variable]).resolve() / name


@functools.cache
def warm_environment():
    """In which `asrkit` hands the commands that load models to warm.py."""
    if sys.platform != "linux":  # elsewhere forking is not safe
        return ENVIRONMENT
    folder, script = tempfile.TemporaryDirectory(), Path(__file__).with_name("warm.py")
    address, program = f"{folder.name}/socket", Path(folder.name, "asrkit")
    server = subprocess.Popen([sys.executable, script, "serve", address], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(lambda: (server.stdin.close(), server.wait(), folder.cleanup()))
    server.stdout.readline()
    call = shlex.join([sys.executable, "-S", str(script), "call", address])
    real = shlex.quote(shutil.which("asrkit", path=ENVIRONMENT["PATH"]))
    program.write_text(f'#!/bin/sh\ncase $1 in {WARM_COMMANDS}) exec {call} "$@";; esac\nexec {real} "$@"\n')
    program.chmod(0o755)
    return ENVIRONMENT | {"PATH": f"{folder.name}{os.pathsep}{ENVIRONMENT['PATH']}"}


def run(*command, cwd=None, ok=True, stdin=None, env=None):
    env = env or warm_environment()
    done = subprocess.run(
        [str(part) for part in command], cwd=cwd, env=env, input=stdin, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def asrkit(*arguments, **options):
    return run("asrkit", *arguments, **options)


def copy_recipe(name, target):
    """As a fresh clone has it."""
    made_by_runs = shutil.ignore_patterns(
        "data", "downloads", "dump", "exp", "utils", "sample_run", ".asrkit-root", ".locks"
    )
    return shutil.copytree(ROOT / "egs" / name, target, ignore=made_by_runs)


def write_files(directory, **files):
    """`wav_scp` stands for wav.scp."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        name = name.replace("_scp", ".scp").replace("_txt", ".txt")
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def table(path):
    return {key: value for key, _, value in (line.partition(" ") for line in path.read_text().splitlines())}


def listed_grams(model):
    """Each n-gram's log-probability and back-off."""
    return {tuple(model.words[n] for n in gram): numbers for grams in model.grams() for gram, *numbers in zip(*grams)}


def snapshot(directory):
    """Every file's modification time."""
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*") if path.is_file()}


def chirp(seconds=1.0, rate=16000, seed=0):
    """16-bit samples with energy everywhere."""
    time = np.arange(int(seconds * rate)) / rate
    noise = np.random.default_rng(seed).normal(0, 300, len(time))
    return (8000 * np.sin(2 * np.pi * (200 + 900 * time) * time) + noise + 150).astype(np.int16)


def make_data(directory, speakers=3, utterances=2, rate=16000):
    directory.mkdir(parents=True)
    keys = [f"s{speaker}-u{number}" for speaker in range(speakers) for number in range(utterances)]
    for index, key in enumerate(keys):
        soundfile.write(directory / f"{key}.wav", chirp(0.3 + index / 20, rate, index), rate)
    return write_files(
        directory,
        wav_scp="".join(f"{key} {directory}/{key}.wav\n" for key in keys),
        text="".join(f"{key} word {index}\n" for index, key in enumerate(keys)),
        utt2spk="".join(f"{key} {key.split('-')[0]}\n" for key in keys),
    )


def joined_clips(recipe, name, count, gap=0.0):
    """The first utterances of a recipe's set end to end, with `gap` seconds of zeros, and where each is."""
    paths = list(table(recipe / "data" / name / "wav.scp").items())[:count]
    clips = [np.pad(soundfile.read(recipe / path, dtype="float32")[0], (0, int(16000 * gap))) for _, path in paths]
    edges = np.cumsum([0, *map(len, clips)]) / 16000
    return np.concatenate(clips), {key: (start, end - gap) for (key, _), start, end in zip(paths, edges, edges[1:])}


def tiny_encoder(folder, kind="wav2vec2", **changes):
    """A random wav2vec 2.0 model with a CTC head, saved as Hugging Face's are."""
    import torch

    transformers = pytest.importorskip("transformers", reason="the pretrained extra is not installed")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    sizes |= {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(VOCABULARY), pad_token_id=28, **sizes, **changes)
    model = transformers.AutoModelForCTC.from_config(config).eval()
    for weights in model.parameters():  # biases and norms start out as nothing, and would hide a mistake
        weights.data += 0.05 * torch.randn_like(weights)
    write_files(folder, **{"vocab.json": json.dumps({token: index for index, token in enumerate(VOCABULARY)})})
    special = {"unk_token": "[UNK]", "pad_token": "[PAD]", "bos_token": None, "eos_token": None}
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"), **special)
    for part in (model, tokenizer, transformers.Wav2Vec2FeatureExtractor()):
        part.save_pretrained(folder)
    return model
