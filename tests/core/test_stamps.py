from pathlib import Path

import pytest

from asrkit.core.errors import AsrkitError
from asrkit.core.files import files_under
from asrkit.core.stamps import Step, require_finished


def write(step, *names):
    with step.writing() as staging:
        for name in names:
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(step.key)


def test_a_step_is_current_until_its_inputs_or_files_change(tmp_path):
    step = Step(tmp_path, "thing", 1)
    assert not step.is_current()
    write(step, "a")
    assert step.is_current()
    assert not Step(tmp_path, "thing", 2).is_current()
    assert not Step(tmp_path, "thing", 1, version=2).is_current()
    (tmp_path / "a").unlink()
    assert not step.is_current()


def test_only_own_files_are_replaced(tmp_path):
    write(Step(tmp_path, "thing", 1), "a", "old/b")
    (tmp_path / "mine").write_text("kept")
    write(Step(tmp_path, "thing", 2), "a")
    assert files_under(tmp_path) == ["a", "mine"]
    with pytest.raises(AsrkitError, match="did not make: mine"):
        write(Step(tmp_path, "thing", 3), "mine")
    with pytest.raises(AsrkitError, match="is a thing directory"):
        write(Step(tmp_path, "other"), "c")
    assert (tmp_path / "mine").read_text() == "kept"
    assert Step(tmp_path, "thing", 2).is_current()


def test_a_failure_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), Step(tmp_path / "x/y", "thing").writing() as staging:
        (staging / "a").write_text(str(1 / 0))
    assert not list(tmp_path.iterdir())


def test_a_stop_between_renames_is_noticed_and_mended(tmp_path, monkeypatch):
    rename = Path.replace
    monkeypatch.setattr(Path, "replace", lambda self, target: 1 / 0 if self.name == "b" else rename(self, target))
    with pytest.raises(ZeroDivisionError):
        write(Step(tmp_path, "thing"), "a", "b")
    with pytest.raises(AsrkitError, match="interrupted"):
        require_finished(tmp_path)
    monkeypatch.undo()
    write(Step(tmp_path, "thing"), "a", "b")
    assert Step(tmp_path, "thing").is_current()


def test_a_second_writer_is_refused(tmp_path):
    with Step(tmp_path, "thing").writing(), pytest.raises(AsrkitError, match="another run"):
        write(Step(tmp_path, "thing"), "a")
