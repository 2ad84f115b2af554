"""run.sh, as users call it."""

import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
import soundfile
from helpers import AN4_SAMPLE, ROOT, asrkit, copy_recipe, outside, run, snapshot, table, write_files

from asrkit.systems.registry import load_config

WER_LINE = r"%WER (\d+\.\d\d) \[ \d+ / (\d+), \d+ ins, \d+ del, \d+ sub \] (\S+)"
QUICK = ("--model", "gmm", "--set", "train.last_rung=mono")


@pytest.fixture
def copied(an4, tmp_path):
    return shutil.copytree(an4, tmp_path / "copy")


def test_the_sample_reaches_a_wer_marked_as_synthetic(an4):
    lines = [re.fullmatch(WER_LINE, line) for line in (an4 / "stdout").read_text().splitlines()]
    assert [line[3] for line in lines] == ["exp/gmm/decode_dev", "exp/gmm/decode_test"]
    assert float(lines[1][1]) < 10
    assert (an4 / "exp/RESULTS.md").read_text().count("| synthetic |") == 2
    assert "SYNTHETIC" in run("local/score.sh", "data/test", "exp/gmm/decode_test", cwd=an4).stderr
    assert not run("utils/validate_data_dir.sh", "data/train", cwd=an4).stderr


@pytest.mark.parametrize("recipe", ["an4", "speech_commands", "yesno", "mini_librispeech"])
def test_samples_are_small(recipe):
    assert sum(path.stat().st_size for path in (ROOT / "egs" / recipe / "sample").rglob("*.*")) < 3e6


def test_only_what_changed_is_redone(copied):
    def rewritten(*options):
        before = snapshot(copied)
        run(copied / "run.sh", "--corpus", "sample", "--model=gmm", "--stop_stage=5", *options)
        paths = {str(path.relative_to(copied)) for path, time in snapshot(copied).items() if before.get(path) != time}
        return {path.removesuffix("/.stamp.json") for path in paths if path.endswith("/.stamp.json")} - {"exp"}

    decoding = {"exp/gmm", *(f"exp/gmm/decode_{s}{part}" for s in ("dev", "test") for part in ("", "/scoring"))}
    assert rewritten("--nj", "3") == set()
    assert rewritten("--set", "decode.beam=9") == decoding
    assert {p for p in rewritten("--set", "lm.order=1") if not p.startswith("data/lang_")} == {
        *decoding,
        "exp/gmm/work/tuning",
    }
    assert "exp/gmm/work/ladder" in rewritten("--set", "train.seed=1")


def test_a_moved_recipe_reads_its_own_files(tmp_path):
    recipe = copy_recipe("an4", tmp_path / "old")
    run(recipe / "run.sh", "--corpus", "sample", "--stop-stage", 3, *QUICK)
    moved = recipe.rename(tmp_path / "new")
    done = run(moved / "run.sh", "--stage", 1, *QUICK)
    assert "dump/mfcc" in done.stderr and "mfcc features of" not in done.stderr and "%WER" in done.stdout
    assert not any(b"/old/" in path.read_bytes() for path in snapshot(moved))


def test_a_changed_corpus_is_never_trained_on_stale_features(copied, tmp_path):
    corpus = shutil.copytree(AN4_SAMPLE, tmp_path / "corpus")
    transcription = corpus / "etc/an4_train.transcription"
    transcription.write_text(transcription.read_text().split("\n", 5)[5])
    run(copied / "run.sh", "--corpus", "corpus", "--stop-stage", 1, cwd=tmp_path)
    assert "features of 105 utterances" in run(copied / "run.sh", "--stage", 4, "--stop-stage", 4, *QUICK).stderr


def test_the_sample_never_replaces_real_results(tmp_path):
    recipe, corpus = copy_recipe("an4", tmp_path / "r"), shutil.copytree(AN4_SAMPLE, tmp_path / "corpus")
    (corpus / "SYNTHETIC").unlink()
    with tarfile.open(tmp_path / "an4.tar.gz", "w:gz") as archive:
        archive.add(corpus, "an4")
    assert "SYNTHETIC" not in run(recipe / "run.sh", "--corpus", tmp_path / "an4.tar.gz", *QUICK).stderr
    before = snapshot(recipe / "exp") | snapshot(recipe / "data")
    assert "sample_run/exp/gmm/decode_test" in run(recipe / "run.sh", "--corpus", "sample", *QUICK).stdout
    assert snapshot(recipe / "exp") | snapshot(recipe / "data") == before


def test_a_users_own_files_are_only_read(an4, tmp_path):
    recipe, own = copy_recipe("an4", tmp_path / "r"), tmp_path / "own files"
    for source, name in (("train", "all"), ("test", "one"), ("dev", "two")):
        asrkit("data", "combine", an4 / "data" / source, own / name)
    before = snapshot(own)
    done = run(
        recipe / "run.sh",
        "--train-set",
        "all",
        "--test-sets",
        "one two",
        "--tag",
        "x",
        "--metric",
        "cer",
        "--model=gmm",
        cwd=own,
    )
    assert "holding out a tenth" in done.stderr and "spelled by their letters" in done.stderr
    lines = [line.split() for line in done.stdout.splitlines()]
    assert [(line[0], line[-1]) for line in lines] == [("%CER", f"exp/gmm_x/decode_{n}") for n in ("dev", "one", "two")]
    assert float(lines[1][1]) < 25 and "on dev: %CER" in done.stderr
    options = ("--dev-set", "two", "--dict", an4 / "data/local/dict", "--lm", AN4_SAMPLE / "etc/an4.lm")
    assert "exp/gmm/decode_dev" in run(recipe / "run.sh", "--train-set", "all", *options, *QUICK, cwd=own).stdout
    assert snapshot(own) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--stage", "1"], "Run stage 0 first"),
        (["--stage", "2"], "Run stage 1 first"),
        (["--stage", "6"], "Run stage 4 first"),
        (["--stop-stag", "1"], "Did you mean --stop-stage?"),
        (["--corpsu", "x"], "Did you mean --corpus?"),
        (["--stage", "x[$(touch made)]"], "whole number"),
        (["--stage"], "needs a value"),
        (["--model", "gnm"], "The choices are:"),
        (["--corpus", "$(touch made)"], "no such file"),
        (["--corpus", "sample", "--set", "train.epocs=1"], "Did you mean 'train.epochs'"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(tmp_path, options, message):
    recipe = copy_recipe("an4", tmp_path / "r")
    assert message in run("./run.sh", *options, cwd=recipe, ok=False).stderr
    assert not any((recipe / name).exists() for name in ("data", "exp", "downloads", "made"))


def test_later_stages_name_the_missing_one(tmp_path):
    recipe = copy_recipe("an4", tmp_path / "r")
    for done in (1, 2, 3):
        run(recipe / "run.sh", "--corpus", "sample", "--stop-stage", done)
        assert f"Run stage {done + 1} first" in run(recipe / "run.sh", "--stage", done + 2, ok=False).stderr


def test_speech_commands_to_a_submission(tmp_path):
    recipe = copy_recipe("speech_commands", tmp_path / "r")
    sample, clips = recipe / "sample", write_files(tmp_path / "kaggle/test/audio")
    speaker = (sample / "testing_list.txt").read_text().split()[0].split("/")[1]
    for number, word in enumerate(["stop", "happy", "yes"]):
        shutil.copy(sample / word / speaker, clips / f"clip_00000000{number}.wav")
    noise, rate = soundfile.read(sample / "_background_noise_/pink_noise.wav")
    soundfile.write(clips / "clip_000000003.wav", noise[-rate:], rate)
    rows = "".join(f"clip_00000000{number}.wav,silence\n" for number in (3, 2, 7, 1, 0))
    (tmp_path / "kaggle/sample_submission.csv").write_text(f"fname,label\n{rows}")
    done = run(recipe / "run.sh", "--corpus", "sample", "--eval-dir", "kaggle/test/audio", cwd=tmp_path)
    assert float(re.findall(WER_LINE, done.stdout)[1][0]) < 15 and "1 of 5 clips were never decoded" in done.stderr
    labels = [line.split(",")[1] for line in (recipe / "exp/hybrid/submission.csv").read_text().splitlines()]
    assert labels == ["label", "silence", "yes", "silence", "unknown", "stop"]
    assert "" in table(recipe / "data/train/text").values()


def test_speech_commands_without_lists_splits_by_the_hash_rule(tmp_path):
    recipe = copy_recipe("speech_commands", tmp_path / "r")
    shutil.copytree(recipe / "sample", tmp_path / "kaggle/train/audio", ignore=shutil.ignore_patterns("*.txt"))
    (tmp_path / "kaggle/train/audio/yes/._0_nohash_0.wav").write_text("left by macOS")
    splits = []
    for corpus in ("sample", tmp_path / "kaggle"):
        run(recipe / "run.sh", "--corpus", corpus, "--stop-stage", 1)
        splits.append([table(recipe / f"data/{name}/text") for name in ("train", "dev", "test")])
    assert splits[0] == splits[1]


def test_commands_with_nothing_to_do_import_nothing_heavy(an4):
    commands = [
        ("--help",),
        ("train", "conf/gmm.yaml", *an4.glob("dump/*/train"), *an4.glob("dump/*/dev"), "data/lang", "exp/gmm"),
    ]
    for command in commands:
        imports = run(sys.executable, "-X", "importtime", "-m", "asrkit", *command, cwd=an4).stderr
        assert not re.search(r"\| +(numpy|numba|torch)$", imports, re.MULTILINE)


def test_data_directories_pass_kaldis_own_check(an4, tmp_path):
    scripts = outside("KALDI_ROOT", "egs/wsj/s5")
    for data, flags in ((an4 / "data/train", ["--no-feats"]), (next(an4.glob("dump/*/test")), [])):
        run("utils/validate_data_dir.sh", *flags, shutil.copytree(data, tmp_path / data.name), cwd=scripts)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("egs/*/conf/*.yaml")), ids=lambda path: f"{path.parts[-3]}-{path.stem}"
)
def test_every_config_loads_and_is_in_the_manual(path):
    config = load_config(path)
    assert not config.alignments or load_config(Path(config.alignments)).system == "gmm"
    assert f"`{path.stem}`" in (ROOT / "docs/recipes.md").read_text()


def test_synthetic_speech_never_replaces_a_model_of_real_speech(copied):
    manifest = copied / "exp/gmm/model.yaml"
    manifest.write_text(real := manifest.read_text().replace("synthetic: true", "synthetic: false"))
    done = run(copied / "run.sh", "--stage=4", "--model=gmm", "--set=train.seed=1", ok=False)
    assert "was trained on real speech" in done.stderr and manifest.read_text() == real
