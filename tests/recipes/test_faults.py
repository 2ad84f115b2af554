"""A short, seeded round of tools/faults.py."""

import sys

import pytest
from helpers import ROOT, run


@pytest.mark.skipif(sys.platform != "linux", reason="it finds processes through /proc")
def test_after_each_kind_of_fault_the_same_command_gives_the_same_result():
    options = ("--kills=2", "--others=1", "--seed=1", "--", "--model=gmm", "--set=train={last_rung: mono}")
    assert run(sys.executable, ROOT / "tools/faults.py", *options).stdout.count("ok: ") == 7
