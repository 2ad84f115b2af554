import pytest
from helpers import asrkit, write_files

LOG = """# gmm-latgen-faster --beam=13 final.mdl
add-deltas ark:- ark:-
000000001_clip_000000001 yes
LOG (gmm-latgen-faster[5.5]:Decode():wrappers.cc:375) Log-like per frame for utterance 000000001_clip_000000001
000000002_clip_000000002 marvin
00000000a_clip_00000000a
000000004_clip_000000004 <SIL> OFF
"""
ORDER = ["000000004", "000000001", "00000000a", "000000009", "000000002"]
LABELS = ["off", "yes", "silence", "silence", "unknown"]


@pytest.mark.parametrize("header", ["fname,label\n", "\ufeffClips\r\n\r\nFname;Label\r\n"])
def test_submission_from_kaldis_logs(tmp_path, header):
    write_files(tmp_path / "decode/log", **{"decode.1.log": LOG})
    rows = "".join(f"clip_{name}.wav{';' if ';' in header else ','}silence\n" for name in ORDER)
    write_files(tmp_path, sample=header + rows)
    done = asrkit("submission", "decode", "sample", "out.csv", cwd=tmp_path)
    expected = [f"clip_{name}.wav,{label}" for name, label in zip(ORDER, LABELS)]
    assert (tmp_path / "out.csv").read_text().splitlines() == ["fname,label", *expected]
    assert "1 of 5 clips were never decoded" in done.stderr
    assert (
        "not an earlier submission" in asrkit("submission", "decode", "sample", "sample", cwd=tmp_path, ok=False).stderr
    )
