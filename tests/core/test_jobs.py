import os
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import Jobs, cut


@given(st.lists(st.integers(0, 50)), st.integers(1, 100))
def test_cut_keeps_order_and_bounds_size(sizes, target):
    chunks = cut(sizes, sizes, target)
    assert [size for chunk in chunks for size in chunk] == sizes
    assert all(chunk and sum(chunk) <= target + max(chunk) for chunk in chunks)


def test_results_come_in_chunk_order():
    assert list(Jobs(4).map(lambda n: time.sleep(n % 3 / 200) or n, range(20))) == list(range(20))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the workers are threads")
def test_a_dead_worker_is_reported():
    assert list(Jobs(2).map_in_processes(lambda n: -n, range(9))) == [-n for n in range(9)]
    with pytest.raises(AsrkitError, match="worker process died"):
        list(Jobs(2).map_in_processes(lambda n: n == 3 and os._exit(9), range(9)))
