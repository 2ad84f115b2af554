"""Damaged copies of good files: each parser must read them or raise our own error, and nothing else.

`pytest tests/test_fuzzing.py --hypothesis-profile=thorough` tries many more.
"""

import io
import re
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from helpers import ROOT, chirp, write_files
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from asrkit import AsrkitError
from asrkit.data import ark, audio, selection
from asrkit.data.directory import DataDir
from asrkit.lang.arpa import read_arpa
from asrkit.lang.lexicon import Lexicon
from asrkit.scoring.hypotheses import only_source
from asrkit.steps.data import validate
from asrkit.steps.importing import import_corpus
from asrkit.steps.times import textgrid_lines
from asrkit.systems.base import Timed
from asrkit.systems.opening import open_model
from asrkit.systems.registry import load_config
from asrkit.wfst.phones import PhoneCompiler

INSERTED = [*"\n \t\0\"',;:|[]{}<>()#&*!\\-/é²٣", "nan", "inf", "-1", "0", "1e999", "9" * 30, "null", "\\ud800", "<s>"]
ARPA = "\\data\\\nngram 1=4\nngram 2=2\n\\1-grams:\n-99 <s> -0.3\n-0.5 </s>\n-0.5 a -0.2\n-0.6 b\n"
ARPA += "\\2-grams:\n-0.1 <s> a\n-0.2 a b\n\\end\\\n"
TABLES = {
    "wav.scp": "r a.wav\n",
    "segments": "u r 0 0.2\nv r 0.2 -1\n",
    "text": "u a b\nv\n",
    "utt2spk": "u s\nv s\n",
    "spk2utt": "s u v\n",
    "utt2dur": "u 0.2\nv 0.1\n",
    "reco2file_and_channel": "r a A\n",
}


def sound(kind, subtype=None):
    soundfile.write(file := io.BytesIO(), chirp(0.3, 8000), 8000, subtype, format=kind)
    return file.getvalue()


def archive():
    ark.write_matrix(file := io.BytesIO(), "u", np.ones((3, 2), np.float32))
    return file.getvalue()


def use_data(path):
    write_files(path.parent, **{name: text for name, text in TABLES.items() if name != path.name})
    with suppress(AsrkitError):
        validate(path.parent)
    data = DataDir.load(path.parent)
    assert all(np.isfinite(list(selection.durations(data.subset(data.utterances)).values())))


def use_audio(path):
    audio.read_header(str(path))
    audio.read_span(str(path), 0.1, 0.2)
    assert np.isfinite(audio.read_file(str(path)).mono()).all()


def use_scp(path):
    list(ark.read_matrices([f"{path.parent}/{path.read_text(errors='replace')}"]))


def use_arpa(path):
    graph = PhoneCompiler(Lexicon.spelled("ab")).for_language_model(read_arpa(path))
    assert np.isfinite(graph.fst.arcs["cost"]).all()


def use_manifest(path):
    import_corpus(path, path.parent / "imported", False, True, None)
    validate(path.parent / "imported")


PARSERS = {
    **{name: (text, use_data) for name, text in TABLES.items()},
    "lexicon.txt": (";;; x\nA AH0\nA(2) EY # y\nB B\n", lambda p: PhoneCompiler(Lexicon.load(p.parent))),
    "lexiconp.txt": (
        "A 1.0 AH\nA 0.5 EY\n",
        lambda path: PhoneCompiler(Lexicon.load(path.parent)).for_transcripts([["A"]]),
    ),
    "lm.arpa": (ARPA, use_arpa),
    "config.yaml": ((ROOT / "egs/an4/conf/hybrid.yaml").read_text(), load_config),
    "m.csv": ('path,text,speaker,start,end,channel\na.wav,"x, y",s,0,0.1,A\na.wav,z,t,0.1,0.2,B\n', use_manifest),
    "m.jsonl": (
        '{"audio": "a.wav", "text": "x", "offset": 0, "duration": 0.1}\n{"audio": "a.wav", "text": ""}',
        use_manifest,
    ),
    "m.stm": (";; x\na A s 0 0.1 <o,f0> x y\na B t 0.1 0.2 z\n", use_manifest),
    "m.trans.txt": ("a X Y\n", use_manifest),
    "a.TextGrid": ("\n".join(textgrid_lines({"s": [Timed("x", 0.1, 0.2)]}, 0.3)), use_manifest),
    "log/decode.1.log": ("# x\nu a b\nLOG (x) y\n", lambda path: only_source(path.parents[1]).read()),
    "pcm.wav": (sound("WAV"), use_audio),
    "float.wav": (sound("WAV", "FLOAT"), use_audio),
    "x.flac": (sound("FLAC"), use_audio),
    "x.sph": (sound("NIST"), use_audio),
    "x.ark": (archive(), lambda path: list(ark.read_matrices([f"{path}:2"]))),
    "entry": ("good.ark:2[0:1,0:1]", use_scp),
    "model.zip": ((ROOT / "tests/systems/stored/gmm_v1.zip").read_bytes(), lambda path: open_model(path).files),
}


@st.composite
def damaged(draw, content):
    """Headers are where the parsing is, so a binary file is damaged near its ends."""
    is_text, content = isinstance(content, str), content.encode() if isinstance(content, str) else content
    for _ in range(draw(st.integers(1, 3))):
        new = draw(st.one_of(st.sampled_from(INSERTED).map(str.encode), st.binary(max_size=4)))
        if is_text and draw(st.booleans()) and (fields := list(re.finditer(rb"[\w.]+", content))):
            start, end = draw(st.sampled_from(fields)).span()
        else:
            start = draw(st.integers(0, len(content)) if is_text else st.integers(0, 90) | st.integers(-300, -9))
            end = start + draw(st.sampled_from([0, len(new), len(new), 5, len(content) * 2]))
        content = content[:start] + new + content[end:]
    return content


@pytest.mark.parametrize("name", PARSERS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(tmp_path, name, data):
    (content, use), path = PARSERS[name], tmp_path / name
    if not path.exists():  # the first time, the whole file must be read
        write_files(tmp_path, **{"a.wav": sound("WAV"), "good.ark": archive()})
        use(write_files(path.parent, **{path.name: content}) / path.name)
    path.write_bytes(data.draw(damaged(content)))
    with suppress(AsrkitError):
        use(path)
