"""The manual. Its examples run on the synthetic sample, and those that cannot are parsed."""

import fnmatch
import json
import re
import shlex
import shutil
import sys
import zipfile
from itertools import pairwise
from pathlib import Path

import click
import pytest
import yaml
from helpers import ROOT, asrkit, copy_recipe, run, snapshot, table

from asrkit.cli.main import asrkit as program
from asrkit.core.config import parse_yaml
from asrkit.systems.registry import load_config, parse_config

PAGES = {path.stem: path for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md")))}
STORED = ROOT / "tests/systems/stored"
SAID = "STOP C U ONE SIX"  # in clip.wav
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PEERS_CELL = re.compile(r"^\| .*? \|", re.MULTILINE)  # the first of a row
CANNOT_RUN = re.compile(
    r"""pip\ install | tools/ | \bhf: | torchrun | slurm | ^nj=   # the last three are for a cluster
      | ^cd\ egs/                                           # the tests have a copy
      | run\.sh(?!\ --corpus\ \S+\ --model\ gmm)            # a download, or minutes of training
    """,
    re.VERBOSE,
)
# The pages that have a test below.
RUN = {"README", "recipes", "new-corpus", "models", "decoding", "scoring", "espnet", "python"}


def blocks(page, language):
    return [body for own, body in FENCE.findall(PAGES[page].read_text()) if own == language]


def lines_of(body):
    lines = (line.partition(" # ")[0].strip() for line in body.replace("\\\n", " ").splitlines())
    return [line for line in lines if line]


def runnable(page):
    lines = (line for body in blocks(page, "bash") for line in lines_of(body))
    return [line for line in lines if not CANNOT_RUN.search(line)]


def our_commands(peer):
    section = PAGES["coming-from"].read_text().split(f"\n## {peer}\n")[1]
    rows = section.split("| our command |\n|---|---|\n")[1].split("\n\n")[0]
    return [re.fullmatch(r"\|.*\| `([^`]+)` \|", row)[1] for row in rows.splitlines()]


def shell(lines, directory):
    return run("bash", "-euo", "pipefail", "-c", "\n".join(lines), cwd=directory)


def python(page, directory, monkeypatch, capsys):
    monkeypatch.chdir(directory)
    names = {}
    for body in blocks(page, "python"):
        exec(compile(body, str(PAGES[page]), "exec"), names)
    return capsys.readouterr().out.splitlines(), names


def error_rates(done):
    return [float(rate) for rate in re.findall(r"%WER (\S+)", done.stdout)]


@pytest.fixture(scope="module")
def prepared(an4, tmp_path_factory):
    """A recipe as recipes.md sets it up. Stored models stand for those that take minutes to train."""
    recipe = shutil.copytree(an4, tmp_path_factory.mktemp("docs") / "an4")
    (recipe / "stdout").write_text(shell(runnable("recipes"), recipe).stdout)
    for name, stored in (("hybrid", "hybrid_v1.zip"), ("conformer", "attention_v1.zip")):
        shutil.unpack_archive(STORED / stored, recipe / "exp" / name)
        shutil.copy(STORED / stored, recipe / "exp" / name / "model.zip")
    return recipe


@pytest.fixture
def recipe(prepared, tmp_path):
    return shutil.copytree(prepared, tmp_path / "an4")


def shorten_training(config, stored):
    """One gentle epoch from a stored model."""
    with zipfile.ZipFile(STORED / stored) as bundle:
        own = yaml.safe_load(bundle.read("model.yaml"))["config"]
    tree = {section: own[section] for section in ("system", "features", "tokens", "model")}
    tree["train"] = {"epochs": 1, "learning_rate": 1e-5, "init": str(STORED / stored)}
    tree["tune"] = {"lm_weights": [0.5], "penalties": [0], "beam": 2}
    tree["tune"] |= {"ctc_weights": [0.5], "utterances": 2} if own["system"] == "attention" else {}
    config.write_text(yaml.safe_dump(tree))


def test_no_example_is_left_out():
    with_examples = {page for page in PAGES if runnable(page) or blocks(page, "python")}
    assert with_examples - {"CONTRIBUTING"} == RUN  # its commands are CI's own


def test_recipes(prepared):
    assert re.fullmatch(r"(%WER \d\.\d\d \[.*\] exp/gmm/decode_(dev|test)\n){2}", (prepared / "stdout").read_text())


def test_the_readme(recipe, monkeypatch, capsys):
    assert SAID in shell(runnable("README"), recipe).stdout.splitlines()
    assert python("README", recipe, monkeypatch, capsys)[0] == [SAID]


def test_the_tutorial(tmp_path):
    done = shell(blocks("new-corpus", "bash"), tmp_path)
    assert error_rates(done)[1] < 20 and " --> " in done.stdout
    assert "<audio" in (tmp_path / "my-recipe/exp/report.html").read_text()


def test_training_by_hand_is_what_the_recipe_did(recipe):
    before = snapshot(recipe)
    assert "exp/gmm is up to date" in shell(runnable("models"), recipe).stderr
    assert snapshot(recipe) == before


def test_decoding(recipe):
    done = shell(runnable("decoding"), recipe)
    assert error_rates(done)[0] < 10 and (recipe / "exp/gmm/decode_nbest/2best_recog/text").is_file()
    assert table(recipe / "exp/gmm/ali_test/word_times").keys() == table(recipe / "data/test/text").keys()
    assert json.loads(re.search(r"^\{.*", done.stdout, re.MULTILINE)[0])["output"][0]["transcription"] == SAID
    assert (recipe / "clip.png").read_bytes().startswith(b"\x89PNG")


def test_scoring(recipe):
    for name in ("hybrid", "conformer"):  # as if they had decoded; the hybrid loses one word
        shutil.copytree(recipe / "exp/gmm/decode_test", recipe / f"exp/{name}/decode_test")
    (recipe / "exp/hybrid/decode_test/text").write_text(
        (recipe / "exp/gmm/decode_test/text").read_text().replace(SAID, SAID.removesuffix(" SIX"))
    )
    asrkit("score", "data/test", "exp/hybrid/decode_test", cwd=recipe)
    done = shell(runnable("scoring"), recipe)
    assert table(recipe / "exp/rover/decode_test/text") == table(recipe / "exp/gmm/decode_test/text")
    assert error_rates(done)[0] == error_rates(done)[-1] < 10
    assert "+1.08" in done.stdout and "exp/gmm/decode_dev/scoring/wer" in done.stdout  # one word in 93; the best
    assert float(re.search(r"%ACC (\S+)", done.stdout)[1]) > 80
    assert "rover" in (recipe / "exp/report.html").read_text()


def test_espnet(recipe):
    from espnet_cases import REFERENCE, write_zip

    write_zip(recipe / "espnet_model.zip", "conformer", json.loads(REFERENCE.read_text())["conformer"]["shapes"])
    for name in ("wav.scp", "text", "utt2spk", "spk2utt", "utt2dur"):  # random weights make long hypotheses
        path = recipe / "data/test" / name
        path.write_text("syn22 syn22-an1-b\n" if name == "spk2utt" else path.read_text().splitlines(True)[0])
    shell(runnable("espnet"), recipe)
    assert table(recipe / "decode_test/3best_recog/token")["syn22-an1-b"]
    with zipfile.ZipFile(recipe / "model.zip") as bundle:
        assert yaml.safe_load(bundle.read("model.yaml"))["config"]["system"] == "attention"


def test_python(prepared, monkeypatch, capsys):
    printed, names = python("python", prepared, monkeypatch, capsys)
    assert printed[0].startswith(names["result"].text) and printed[-1] == "['A', '<unk>']"
    assert len(names["result"].nbest) == 3 and "ONE" in names["result"].words
    assert len(names["results"]) == 5 and names["results"][0].text == names["result"].text


def test_coming_from_kaldi(recipe):
    rates = error_rates(shell(our_commands("Kaldi"), recipe))
    assert len(rates) == 3 and rates[0] == rates[1] == rates[2] < 20
    assert len(table(recipe / "exp/tri/ali_short/word_times")) == 50
    assert len(table(recipe / "data/rest/text")) + len(table(recipe / "data/cv/text")) == 110


def test_coming_from_espnet(recipe):
    shorten_training(recipe / "conf/conformer.yaml", "attention_v1.zip")
    done = shell(our_commands("ESPnet2"), recipe)
    assert error_rates(done)[0] < 70 and "`exp/asr/decode_test`" in done.stdout
    assert (recipe / "exp/asr/decode_test/2best_recog/text").is_file()
    assert zipfile.is_zipfile(recipe / "exp/asr/model.zip")


def test_coming_from_deepspeech_pytorch(recipe):
    shorten_training(recipe / "conf/deepspeech.yaml", "deepspeech_v1.zip")
    (recipe / "clip.txt").write_text(SAID)
    manifest = {"root_path": str(recipe), "samples": [{"wav_path": "clip.wav", "transcript_path": "clip.txt"}]}
    (recipe / "test_manifest.json").write_text(json.dumps(manifest))
    done = shell(our_commands("deepspeech.pytorch"), recipe)
    heard = json.loads(done.stdout.splitlines()[-1])
    assert list(table(recipe / "data/mine/text").values()) == [SAID] and len(table(recipe / "data/both/text")) == 40
    assert error_rates(done)[0] <= 40 and len(heard["output"]) == 2 and "ONE SIX" in heard["output"][0]["transcription"]
    assert (heard["_meta"]["decoder"]["alpha"], heard["_meta"]["decoder"]["beta"]) == (1, 2)


def code_of(page):
    """Every line of shell, whether fenced, indented or in a sentence. Peers' commands are left out."""
    prose = FENCE.sub("", PAGES[page].read_text())
    prose = PEERS_CELL.sub("", prose) if page == "coming-from" else prose
    indented = re.findall(r"^    .*\n", prose, re.MULTILINE)
    return [*lines_of("".join([*blocks(page, "bash"), *indented])), *re.findall(r"`([^`]+)`", prose.replace("\n", " "))]


def calls(pattern, pages=PAGES):
    """The arguments of each use of a program."""
    found = (re.search(rf"(?:^|[ /]){pattern} (.*)", code) for page in pages for code in code_of(page))
    return [shlex.split(re.split(r" [|>]", match[1])[0]) for match in found if match]


def subcommands(group=program, path=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from subcommands(command, (*path, name))
        elif not command.hidden:
            yield (*path, name), command


@pytest.fixture(scope="module")
def recipe_options(tmp_path_factory):
    """By recipe: those that its help lists, once its parser has taken them all."""
    options = {}
    for script in ROOT.glob("egs/*/run.sh"):
        script = copy_recipe(script.parent.name, tmp_path_factory.mktemp("options") / script.parent.name) / "run.sh"
        own = options[script.parent.name] = set(re.findall(r"--[a-z-]+", run(script, "--help").stdout))
        run(script, *(f"{option}=1" for option in own), "--help")
    return options


def flags(arguments):
    return {word.partition("=")[0].replace("_", "-") for word in arguments if re.match(r"--\w", word)}


@pytest.mark.parametrize("page", PAGES)
def test_asrkit_commands_parse(page, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda _, value, *__: Path(value))  # the files need not exist
    monkeypatch.setattr(click.File, "convert", lambda *_: sys.stdin)
    faults = []
    for words in calls("asrkit", [page]):
        command, rest, context = program, words, click.Context(program, **program.context_settings)
        try:
            while isinstance(command, click.Group) and rest and rest != ["--help"]:
                _, command, rest = command.resolve_command(context, rest)
            if rest and rest != ["--help"]:  # else it is only named
                command.make_context(command.name, list(rest), context)
        except click.UsageError as error:
            faults.append(f"asrkit {shlex.join(words)}: {error.format_message()}")
    assert not faults


def test_run_sh_commands_parse(recipe_options):
    commands = calls(r"run\.sh")
    models = {"NAME"} | {path.stem for path in ROOT.glob("egs/*/conf/*.yaml")}
    assert len(commands) > 10
    for words in commands:
        assert any(flags(words) - {"--help"} <= own for own in recipe_options.values()), words
        assert {value for flag, value in pairwise(words) if flag == "--model"} <= models, words


def test_options_named_alone_exist(recipe_options):
    known = {"--help"}.union(*recipe_options.values())
    known |= {name for _, command in subcommands() for parameter in command.params for name in parameter.opts}
    for page in PAGES:
        named = flags(code.split()[0] for code in code_of(page))
        assert not [flag for flag in named if not fnmatch.filter(known, flag)], page


def test_commands_options_of_recipes_and_utils_are_documented(recipe_options):
    commands = calls("asrkit")
    assert not [path for path, _ in subcommands() if not any(tuple(words[: len(path)]) == path for words in commands)]
    assert set().union(*recipe_options.values()) <= flags(" ".join(code_of("recipes")).split())
    named = {word.removeprefix("utils/") for code in code_of("formats") for word in code.split()}
    assert {path.name for path in (ROOT / "utils").iterdir()} <= named


def test_settings_in_examples_are_valid():
    (neural_lm,), (frozen,) = blocks("models", "yaml"), blocks("pretrained", "yaml")
    attention = parse_config({"system": "attention", "tokens": {"type": "char"}} | parse_yaml(neural_lm, ""), "")
    assert attention.neural_lm.train.epochs == 20
    assert parse_config({"system": "hybrid"} | parse_yaml(frozen, ""), "").features.encoder.layer == 8
    configs = [load_config(path) for path in ROOT.glob("egs/*/conf/*.yaml")] + [attention]
    sections = "features|tokens|lm|scoring|model|augment|train|tune|decode"
    keys = {
        match[1]
        for page in PAGES
        for code in code_of(page)
        if (match := re.match(rf"(?:--set )?((?:{sections})(?:\.[a-z_]+)+)(?:$|[=:])", code))
    }
    keys = {key for key in keys if not key.endswith((".yaml", ".zip", ".txt", ".arpa", ".7z"))}
    assert len(keys) > 100
    assert not [key for key in keys if not any(has_key(config, key) for config in configs)]


def has_key(section, key):
    name, _, rest = key.partition(".")
    return name in getattr(section, "__struct_fields__", ()) and (not rest or has_key(getattr(section, name), rest))


def anchors(path):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"
    if PAGES[page].parent.name == "docs":
        assert f"(docs/{page}.md" in PAGES["README"].read_text(), "README.md does not list this page"
