"""Against the one-node Slurm that tools/test.sh starts. The speech is synthetic."""

import os
import subprocess
import time

import pytest
from helpers import ROOT, asrkit, copy_recipe, run

from asrkit import AsrkitError
from asrkit.core import slurm
from asrkit.core.jobs import Jobs

needs_slurm = pytest.mark.skipif(
    not os.environ.get("ASRKIT_TEST_SLURM"),
    reason="tools/with_slurm.sh has started no Slurm: it needs slurm-wlm and root",
)


def queue_empties():
    for _ in range(100):
        if not subprocess.run(["squeue", "--noheader"], capture_output=True, check=True).stdout:
            return True
        time.sleep(0.1)
    return False


@pytest.fixture
def jobs(tmp_path):
    jobs = Jobs(2, "slurm --time 10 --mem=100M", tmp_path / "my logs")
    yield jobs
    jobs.close()
    assert queue_empties() and not list(tmp_path.glob("*/slurm/.tasks*"))


@needs_slurm
def test_features_models_and_hypotheses_are_those_of_local_jobs(an4, tmp_path):
    recipe = copy_recipe("an4", tmp_path / "r")
    with open(recipe / "cmd.sh", "a") as file:
        file.write('export ASRKIT_CMD="slurm --partition=test"\n')
    done = run(recipe / "run.sh", "--corpus", "sample", "--model", "gmm", "--nj", 2)
    assert done.stderr.count("Slurm: submitted") >= 6 and queue_empties()
    for name in ("dump/mfcc/*/*.ark", "exp/gmm/model.zip", "exp/gmm/decode_*/1best_recog/*"):
        ours, theirs = ([path.read_bytes() for path in sorted(root.glob(name))] for root in (recipe, an4))
        assert ours and ours == theirs


@needs_slurm
@pytest.mark.parametrize(("command", "file"), [("decode", "text"), ("align", "phones.ctm")])
def test_a_packed_network_with_more_jobs_than_speakers(an4, tmp_path, command, file):
    model = ROOT / "tests/systems/stored/hybrid_v1.zip"
    for back_end in ("local", "slurm"):
        asrkit(command, model, an4 / "data/test", tmp_path / back_end, "--nj", 50, "--cmd", back_end)
    assert (tmp_path / "slurm" / file).read_text() == (tmp_path / "local" / file).read_text() != ""


@needs_slurm
@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda n: 1 / n, r"Slurm job \d+_?\d* failed. The end of .*my logs.*log.out:(\n.*)*ZeroDivisionError"),
        (lambda n: n or print("last words", flush=True) or os.kill(os.getpid(), 9), r"failed(.*\n)*  last words"),
    ],
    ids=["exception", "killed"],
)
def test_a_failed_job_is_named_with_the_end_of_its_log(jobs, work, message):
    with pytest.raises(AsrkitError, match=message):
        list(jobs.map(work, [2, 1, 0]))


@needs_slurm
def test_workers_that_reach_their_time_limit_are_replaced(jobs, monkeypatch):
    def work(number):
        os.kill(os.getpid(), 12)  # SIGUSR2, as Slurm sends it
        return number, os.environ["SLURM_JOB_ID"]

    monkeypatch.setattr(slurm, "_QUEUE_SECONDS", (0.2, 0.2))
    numbers, workers = zip(*jobs.map(work, range(3)))
    assert numbers == (0, 1, 2) and len(set(workers)) == 3


@needs_slurm
def test_a_busy_worker_is_cancelled_when_the_command_ends(jobs):
    assert next(jobs.map(lambda seconds: time.sleep(seconds) or seconds, [1, 100])) == 1
    jobs.close()
    assert queue_empties()


@needs_slurm
def test_what_sbatch_refuses_is_reported(tmp_path):
    with pytest.raises(AsrkitError, match=r"(?s)sbatch refused.*nvalid partition"):
        list(Jobs(1, "slurm --partition=none", tmp_path).map(abs, [1]))


@pytest.mark.parametrize("command", ["run.pl", "slurm -p cpu", "local --mem=4G", "slurm --mem 4G\ntouch made"])
def test_unknown_back_ends_are_refused(command):
    with pytest.raises(AsrkitError, match="not a way to run jobs"):
        Jobs(1, command)
