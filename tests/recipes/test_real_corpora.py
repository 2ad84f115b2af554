"""The recipes on recorded speech. The limits leave room for other processors' rounding."""

import re

import pytest
import soundfile
from helpers import asrkit, copy_recipe, outside, run, table, write_files

from asrkit import Recognizer


def error_rate(done):
    return float(re.findall(r"%WER (\S+)", done.stdout)[-1])


def sizes(recipe):
    return [sum(map(bool, table(recipe / f"data/{name}/text").values())) for name in ("train", "dev", "test")]


def without_speakers(data, target):
    return write_files(target, wav_scp=(data / "wav.scp").read_text(), text=(data / "text").read_text())


def test_an4(tmp_path):
    recipe = copy_recipe("an4", tmp_path / "r")
    done = run(recipe / "run.sh", "--model", "gmm", "--corpus", outside("ASRKIT_CORPORA", "an4"))
    assert sizes(recipe) == [869, 79, 130] and error_rate(done) < 6.3
    alone = without_speakers(recipe / "data/dev", tmp_path / "alone")
    assert error_rate(asrkit("decode", recipe / "exp/gmm", alone, tmp_path / "decode")) < 14


@pytest.mark.parametrize("layout", ["an4_sphere", "an4_raw"])
def test_an4_layouts_give_the_same_features(tmp_path, layout):
    recipe, found = copy_recipe("an4", tmp_path / "r"), []
    for name in ("an4", layout):
        run(recipe / "run.sh", "--corpus", outside("ASRKIT_CORPORA", name), "--stop-stage", 2)
        found.append(
            [path.read_text() for name in ("features.yaml", "text") for path in sorted(recipe.glob(f"dump/*/*/{name}"))]
        )
        assert (recipe / "data/local/corpus/flat.arpa").is_file()
    assert found[0] == found[1] and len(found[0]) == 6


def test_speech_commands(tmp_path):
    recipe, corpus = copy_recipe("speech_commands", tmp_path / "r"), outside("ASRKIT_CORPORA", "speech_commands")
    done = run(recipe / "run.sh", "--model", "gmm", "--corpus", corpus)
    assert sizes(recipe) == [4733, 564, 1034] and error_rate(done) < 7.5

    alone = without_speakers(recipe / "data/dev", tmp_path / "alone")
    adapted, plain = (asrkit("decode", recipe / f"exp/gmm/{rung}", alone, tmp_path / rung) for rung in ("tri3", "tri2"))
    assert error_rate(adapted) < error_rate(plain) + 1.5

    recognizer, heard = Recognizer.load(recipe / "exp/gmm/model.zip"), []
    for path in sorted(corpus.glob("_background_noise_/*.wav")):
        samples, rate = soundfile.read(path)
        heard += [recognizer(second, rate).text for second in samples[-5 * rate :].reshape(5, rate)]  # never trained on
    assert heard.count("") >= 27


def test_yesno(tmp_path):
    recipe = copy_recipe("yesno", tmp_path / "r")
    done = run(recipe / "run.sh", "--corpus", outside("ASRKIT_CORPORA", "waves_yesno"))
    assert "/ 240," in done.stdout and error_rate(done) < 1.3
