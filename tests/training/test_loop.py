"""The loop, on a small DeepSpeech and a language of tones."""

import json
import signal
import subprocess
import sys
import time
from itertools import islice

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
from helpers import ENVIRONMENT, asrkit, run, write_files

from asrkit import AsrkitError
from asrkit.core.jobs import Jobs
from asrkit.scoring.scorer import Scorer
from asrkit.steps.features import make_features
from asrkit.steps.lang import make_dict, make_lang
from asrkit.systems.base import Training
from asrkit.systems.deepspeech.task import make_task
from asrkit.systems.neural.fitting import make_trainer
from asrkit.systems.neural.steps import NeuralSteps
from asrkit.systems.registry import load_config
from asrkit.training.config import LoopConfig
from asrkit.training.optimisation import learning_rate

CONFIG = """
system: deepspeech
features: {type: fbank, num_mel_bins: 12}
tokens: {type: char}
model: {convolutions: [{channels: 4, kernel: [3, 3], stride: [2, 2]}], layers: 2, hidden_size: 24, lookahead: 4}
train: {epochs: 3, batch_size: 4, learning_rate: 0.01, device: cpu}
"""
LOOPBACK = ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
RANDOM_EVERYWHERE = [
    "model.dropout=0.2",
    "augment={tempo: [0.9, 1.1], speed: [0.9, 1.1], gain_db: [-6, 8], time_masks: 2}",
]


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)
    texts = {f"u{number:02}": "".join(random.choice(list("abc"), random.integers(1, 5))) for number in range(24)}
    for key, text in texts.items():
        beeps = [np.pad(np.sin(np.arange(900) * (0.3 + 0.7 * "abc".index(letter))), 300) for letter in text]
        soundfile.write(
            root / f"{key}.wav", 0.3 * np.concatenate(beeps) + random.normal(0, 0.01, 1500 * len(text)), 8000
        )
    scp, text = (
        "".join(f"{k} {v}\n" for k, v in rows.items()) for rows in ({k: root / f"{k}.wav" for k in texts}, texts)
    )
    write_files(root, config=CONFIG, wav_scp=scp, text=text)
    config = load_config(root / "config")
    make_features(config.features, root, root / "dump", Jobs())
    make_dict(root, root / "dict")
    make_lang(config.tokens, config.lm, root, root / "dict", root / "lang")
    return root


@pytest.fixture
def trainer(tones, tmp_path):
    def make(*overrides, name="run", jobs=1):
        training = Training(tones / "dump", tones / "dump", tones / "lang", tmp_path, Scorer(), Jobs(jobs))
        config = load_config(tones / "config", overrides)
        steps = NeuralSteps(config, training, config.model)
        steps.checkpoints = tmp_path / name
        return make_trainer(make_task, steps, tmp_path / "reports")[0]

    return make


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(
    "settings",
    [
        ["model.cell=lstm"],
        ["model.cell=gru", "train.schedule=one_cycle", "train.average=3"],
        ["model.cell=rnn", "train.schedule=warmup", "train.warmup_steps=40"],
        ["model.bidirectional=false", "train.optimizer=sgd", "train.clip_norm=3"],
        ["model.cell=rnn", "train.precision=bfloat16"],
    ],
)
def test_learns_a_small_set(trainer, settings):
    learner = trainer("train.epochs=30", "train.learning_rate=0.02", *settings)
    assert learner.evaluate().cer > 50
    learner.network.load_state_dict(learner.run())
    assert learner.evaluate().cer < 5


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_resuming_gives_the_weights_of_an_unbroken_run(trainer, tones, optimizer):
    settings = [*RANDOM_EVERYWHERE, f"augment.noise_dir={tones}", f"train.optimizer={optimizer}", "train.accumulate=2"]
    unbroken = trainer(*settings, "train.average=2", name="unbroken").run()
    for steps in (2, 3):  # within the first epoch; then past its end
        broken = trainer(*settings, "train.average=2", "train.checkpoint_seconds=0")
        step, calls = broken._step, iter(range(steps))
        broken._step = lambda *arguments, step=step, calls=calls: (
            step(*arguments) if next(calls, None) is not None else 1 / 0
        )
        with pytest.raises(ZeroDivisionError):
            broken.run()
    resumed = trainer(*settings, "train.average=2", jobs=3)
    assert len(resumed.checkpoints.progress().history) == 1 and resumed.checkpoints.progress().epoch.steps == 2
    assert same(resumed.run(), unbroken)


def test_killed_at_any_moment_the_same_command_finishes_alike(tones, tmp_path):
    settings = [f"--set={setting}" for setting in (*RANDOM_EVERYWHERE, "train.epochs=12", "train.checkpoint_seconds=0")]
    command = ["train", tones / "config", tones / "dump", tones / "dump", tones / "lang", *settings]
    asrkit(*command, tmp_path / "unbroken")
    for delay in (0.013, 0.21):
        process = subprocess.Popen(["asrkit", *command, tmp_path / "killed"], env=ENVIRONMENT, stderr=subprocess.PIPE)
        next(line for line in process.stderr if line.startswith(b"epoch"))
        time.sleep(delay)
        process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL
    assert "Resuming after" in asrkit(*command, tmp_path / "killed").stderr
    assert (tmp_path / "killed/model.yaml").read_text() == (tmp_path / "unbroken/model.yaml").read_text()


def test_clipping_acts_on_every_step(trainer):
    learner, norms = trainer("train.clip_norm=0.01", "train.accumulate=2"), []
    learner.optimizer.register_step_pre_hook(
        lambda *_: norms.append(torch.cat([p.grad.flatten() for p in learner.network.parameters()]).norm().item())
    )
    learner.run()
    assert norms == pytest.approx([0.01] * 9, rel=1e-3)
    assert [record.clipped_steps for record in learner.progress.history] == [3, 3, 3]


def test_accumulated_gradients_are_the_mean_over_utterances(trainer):
    learner = trainer("train.accumulate=3", "train.clip_norm=1e9", "train.learning_rate=1e-30")
    next(learner.train_epoch())
    accumulated = learner.network.output.weight.grad.clone()
    learner.network.zero_grad()
    (sum(learner.task.loss(learner.train.load(ids, 0)) for ids in learner.batches(0)[:3]) / 12).backward()
    torch.testing.assert_close(accumulated, learner.network.output.weight.grad)


def test_bad_losses_are_skipped_and_counted_until_they_persist(trainer):
    learner = trainer("train.epochs=99")
    loss, spoil = learner.task.loss, iter([1, 1, 0, 1])
    learner.task.loss = lambda batch: loss(batch._replace(features=batch.features / next(spoil, 0)))
    list(islice(learner.train_epoch(), 4))
    assert learner.progress.epoch.skipped == 1 and learner.progress.epoch.utterances == 12
    with pytest.raises(AsrkitError, match="diverged"):
        learner.run()
    assert all(value.isfinite().all() for value in learner.network.state_dict().values())


def test_early_stopping_keeps_the_best_and_the_last_epochs(trainer, tmp_path):
    learner, rates = (
        trainer("train.epochs=99", "train.patience=3", "train.average=2"),
        iter([50, 20, 10, 30, 40, 35, 1, 2, 3]),
    )
    evaluate = learner.evaluate
    learner.evaluate = lambda *ranks: evaluate(*ranks)._replace(wer=next(rates))
    weights = learner.run()
    records = [json.loads(line) for line in (tmp_path / "run/metrics.jsonl").read_text().splitlines()]
    assert [record["dev_wer"] for record in records] == [50, 20, 10, 30, 40, 35]
    assert sorted(path.stem for path in (tmp_path / "run").glob("epoch_*")) == [f"epoch_{n}" for n in (2, 3, 5, 6)]
    second, third = (learner.checkpoints.average([epoch])["output.weight"] for epoch in (2, 3))
    torch.testing.assert_close(weights["output.weight"], (second + third) / 2)


def test_augmentation_depends_on_id_and_epoch_alone(trainer):
    learner = trainer(*RANDOM_EVERYWHERE)
    examples = learner.train
    alone, second, later = examples.load(["u03"], 0), examples.load(["u07", "u03"], 0), examples.load(["u03"], 1)
    assert torch.equal(alone.features[0, : alone.lengths[0]], second.features[1, : second.lengths[1]])
    assert not torch.equal(alone.features[0, :9], later.features[0, :9])
    assert sorted(u for batch in learner.batches(0) for u in batch) == sorted(examples.frames)


def test_what_is_left_out_is_named_and_dev_is_whole(trainer, tmp_path, caplog):
    learner = trainer("train.min_seconds=0.2", "train.max_seconds=0.7")
    listed = (tmp_path / "reports/left_out").read_text().splitlines()
    assert len(listed) + len(learner.train.frames) == len(learner.dev.frames) == 24 and listed[0][:3] in caplog.text
    with pytest.raises(AsrkitError, match="smaller time strides"):
        trainer("model.convolutions=[{channels: 1, kernel: [1, 1], stride: [1, 40]}]")
    assert "too short for their labels: u" in caplog.text


def test_schedules():
    def rates(**settings):
        return np.array([learning_rate(LoopConfig(epochs=10, learning_rate=1, **settings), n, 10) for n in range(100)])

    assert rates(anneal=2)[[0, 9, 10, 20]].tolist() == [1, 1, 0.5, 0.25]
    assert rates(schedule="warmup", warmup_steps=10)[[4, 9, 39]].tolist() == [0.5, 1, 0.5]
    cycle = rates(schedule="one_cycle", rise=0.2)
    assert cycle.argmax() == 20 and 0 < cycle[0] < 0.05 and 0 < cycle[-1] < 0.001


def test_tensorboard(trainer, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator", reason="it is an extra")
    trainer("train.tensorboard=true").run()
    assert len(events.EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Scalars("dev_wer")) == 3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("precision", ["auto", "float16"])
def test_learns_on_a_gpu(trainer, precision):
    learner = trainer("train.epochs=30", "train.device=cuda", f"train.precision={precision}")
    learner.network.load_state_dict(learner.run())
    assert learner.evaluate().cer < 5


def on_two_ranks(tones, model, *overrides):
    arguments = ("train", tones / "config", tones / "dump", tones / "dump", tones / "lang", model)
    launcher = ("torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "--no-python", "asrkit")
    return [str(part) for part in (*launcher, *arguments, *(f"--set={setting}" for setting in overrides))]


def test_two_ranks_learn_what_one_does(tones, tmp_path):
    """With no batch norm or dropout, they differ by rounding alone. A batch of one leaves a rank idle."""
    sizes = "type: transformer, layers: 1, hidden_size: 16, dropout: 0"
    model = f"model={{encoder: {{{sizes}, size: 16, input_channels: 4}}, decoder: {{{sizes}}}}}"
    training = "train={epochs: 2, batch_size: 2, max_seconds: 0.6, optimizer: sgd, learning_rate: 0.01}"
    lm = "neural_lm={model: {layers: 1, size: 16}, train: {epochs: 1}}"
    command = on_two_ranks(
        tones,
        tmp_path / "two",
        "system=attention",
        model,
        training,
        lm,
        "tune={beam: 1, ctc_weights: [0.5], lm_weights: [0.1]}",
    )
    assert run(*command, env=LOOPBACK).stderr.count("epoch 2/2") == 1
    run(*(part.replace(str(tmp_path / "two"), str(tmp_path / "one")) for part in command[5:]))
    one, two = (safetensors.torch.load_file(tmp_path / name / "weights.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(two, one, atol=1e-4, rtol=0)
    one, two = (json.loads((tmp_path / name / "metrics.jsonl").read_text().splitlines()[-1]) for name in ("one", "two"))
    assert all(
        two[key] == pytest.approx(one[key], abs=0.01) for key in ("train_loss", "dev_loss", "dev_wer", "dev_cer")
    )
    assert (tmp_path / "two/lm.safetensors").is_file()


def test_two_ranks_resume_to_the_same_weights(tones, tmp_path):
    settings = (
        *RANDOM_EVERYWHERE,
        "train.epochs=8",
        "train.checkpoint_seconds=0",
        "tune={lm_weights: [1], penalties: [0]}",
    )
    run(*on_two_ranks(tones, tmp_path / "whole", *settings), env=LOOPBACK)
    command = on_two_ranks(tones, tmp_path / "broken", *settings)
    with subprocess.Popen(command, env=LOOPBACK, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("epoch 2/"))
        process.terminate()
    assert "Resuming after" in run(*command, env=LOOPBACK).stderr
    assert len({(tmp_path / name / "weights.safetensors").read_bytes() for name in ("whole", "broken")}) == 1
