import pickle

import numpy as np
import pytest
from helpers import needs_kaldi, run, table

from asrkit.core.errors import AsrkitError
from asrkit.data import ark

MATRIX = np.random.default_rng(0).normal(size=(50, 13)).astype(np.float32)


@pytest.fixture
def entry(tmp_path):
    with open(tmp_path / "a[1][2].ark", "wb") as file:
        return f"{file.name}:{ark.write_matrix(file, 'u', MATRIX)}"


def test_ranges(entry):
    whole, rows, both = ark.read_matrices([entry, f"{entry}[2:4]", f"{entry}[:,0:1]"])
    assert (whole == MATRIX).all() and (rows == MATRIX[2:5]).all() and (both == MATRIX[:, :2]).all()


@needs_kaldi
@pytest.mark.parametrize(("method", "tolerance"), [(0, 0), (2, 0.06), (3, 1e-3), (5, 0.03)])
def test_kaldi_reads_ours_and_we_read_its(tmp_path, method, tolerance):
    with open(tmp_path / "a.ark", "wb") as file:
        offsets = [ark.write_matrix(file, "u", MATRIX), ark.write_matrix(file, "v", MATRIX[:0])]
    (tmp_path / "a.scp").write_text(f"u {file.name}:{offsets[0]}\nv {file.name}:{offsets[1]}\n")
    compress = ["--compress", f"--compression-method={method}"] if method else []
    run("copy-feats", *compress, f"scp:{tmp_path}/a.scp", f"ark,scp:{tmp_path}/b.ark,{tmp_path}/b.scp")
    full, empty = ark.read_matrices(table(tmp_path / "b.scp").values())
    np.testing.assert_allclose(full, MATRIX, atol=tolerance, rtol=0)
    assert empty.size == 0


def test_cut_off_and_pickled_entries_are_refused(tmp_path, entry):
    path = tmp_path / "a[1][2].ark"
    for content in (path.read_bytes()[:-52], path.read_bytes()[:9], b"u PKL" + pickle.dumps(MATRIX)):
        path.write_bytes(content)
        with pytest.raises(AsrkitError, match="no whole binary matrix"):
            list(ark.read_matrices([entry]))
