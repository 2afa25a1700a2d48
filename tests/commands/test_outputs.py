"""No command's output touches a file that Rashomon did not write."""

import errno
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

import rashomon
from rashomon.reports import outputs
from rashomon.reports.outputs import output_folder
from rashomon.spec.errors import UserError

NAMES = ("a.csv", "b.csv")
QUICK = {"train.epochs": 1, "search.upsampling.threshold": None, "search.upsampling.factor": None}


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setenv("RASHOMON_STATE", str(tmp_path / "state"))
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.name != outputs.RECORD}


def test_a_rerun_replaces_and_removes_only_what_was_written_before(out):
    (out / "mine.csv").write_text("mine")
    output_folder(out, ["table.md"]).write({"table.md": "another command's"})
    output_folder(out, NAMES).write({"a.csv": "old", "b.csv": "old"})
    output_folder(out, NAMES).write({"a.csv": "new"})
    assert contents(out) == {"mine.csv": "mine", "table.md": "another command's", "a.csv": "new"}
    output_folder(out, ["table.md"]).write({"table.md": "still ours"})


def test_a_copy_of_the_folder_can_be_written_again(out):
    output_folder(out, NAMES).write({"a.csv": "old"})
    copy = shutil.copytree(out, out.with_name("copy"))
    output_folder(copy, NAMES).write({"a.csv": "new"})
    assert (contents(out), contents(copy)) == ({"a.csv": "old"}, {"a.csv": "new"})


@pytest.mark.parametrize("name", NAMES, ids=["to be replaced", "to be removed"])
def test_a_file_that_is_edited_even_during_the_work_is_the_users(out, name):
    folder = output_folder(out, NAMES)
    folder.write({"a.csv": "old", "b.csv": "old"})
    (out / name).write_text("edited")
    before = contents(out)
    with pytest.raises(UserError, match=f"holds {name}, .*another folder"):
        folder.write({"a.csv": "new"})
    assert contents(out) == before


@pytest.mark.parametrize("leads_to_a_file", [True, False])
def test_a_link_is_the_users_even_to_the_same_content(out, tmp_path, leads_to_a_file):
    output_folder(out, NAMES).write({"a.csv": "old"})
    (out / "a.csv").rename(tmp_path / "kept.csv")
    (out / "a.csv").symlink_to(tmp_path / ("kept.csv" if leads_to_a_file else "absent.csv"))
    with pytest.raises(UserError, match=r"holds a\.csv"):
        output_folder(out, NAMES)


def test_a_hard_link_keeps_the_old_content(out, tmp_path):
    output_folder(out, NAMES).write({"a.csv": "old"})
    (tmp_path / "kept.csv").hardlink_to(out / "a.csv")
    output_folder(out, NAMES).write({"a.csv": "new"})
    assert (tmp_path / "kept.csv").read_text() == "old"


def test_a_rerun_works_wherever_the_last_was_killed(out):
    def write_until_killed(moment):
        """In a child that exits before its `moment`th rename, with no clean-up."""
        if child := os.fork():
            return os.waitpid(child, 0)[1] != 0
        try:
            renames, replace = count(), Path.replace
            Path.replace = lambda *given: os._exit(1) if next(renames) == moment else replace(*given)
            output_folder(out, NAMES).write({"a.csv": f"killed {moment}", "b.csv": f"killed {moment}"})
        finally:
            os._exit(0)

    moment = 0
    while write_until_killed(moment):
        output_folder(out, NAMES).write({"a.csv": "whole"})
        assert contents(out) == {"a.csv": "whole"}
        moment += 1
    assert moment > len(NAMES)


def test_a_read_only_folder_is_refused_before_the_work(out, monkeypatch):
    def refuse(**_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))  # Permissions would not stop root.

    monkeypatch.setattr(outputs, "TemporaryFile", refuse)
    with pytest.raises(UserError, match=r"Cannot write into .*out: Read-only file system"):
        output_folder(out, NAMES)


@pytest.fixture(scope="module")
def trained(shared_workspace):
    rashomon.train("recipe.yaml", seeds=1, register="tone", overrides={"train.epochs": 2})
    Path("study.yaml").write_text("models: [recipe.yaml]")
    return shared_workspace


@pytest.mark.parametrize(
    ("command", "arguments", "name"),
    [
        ("compare", ["tone/1", "tone/1"], "labels.csv"),
        ("compare", ["tone/1", "tone/1"], "annotators.csv"),
        ("demo", [], "metrics.csv"),
        ("study", ["study.yaml"], "table.tex"),
        ("sweep", ["recipe.yaml"], "best_recipe.yaml"),
    ],
)
def test_a_command_refuses_a_users_file_before_it_starts(trained, tmp_path, command, arguments, name):
    (tmp_path / name).write_text("mine")
    runs = len(trained.runs())
    with pytest.raises(UserError, match=f"holds {name}"):
        getattr(rashomon, command)(*arguments, out=tmp_path)
    assert contents(tmp_path) == {name: "mine"}
    assert len(trained.runs()) == runs


def test_compare_runs_twice_into_the_current_folder(trained):
    for _ in range(2):
        assert rashomon.compare("tone/1", "tone/1", out=".").report == str(trained.folder / "report.html")
    assert Path("labels.csv").read_text().startswith('"label"')


def test_a_sweep_without_out_keeps_an_edited_best_recipe(trained):
    first = Path(rashomon.sweep("recipe.yaml", trials=1, overrides=QUICK).best_recipe)
    written = first.read_text()
    first.write_text("edited")
    second = Path(rashomon.sweep("recipe.yaml", trials=1, overrides=QUICK).best_recipe)
    assert (first.read_text(), second.read_text()) == ("edited", written)


def test_init_does_not_write_through_a_broken_link(trained):
    Path("ratings.yaml").symlink_to("elsewhere.yaml")
    with pytest.raises(UserError, match="already exists"):
        rashomon.init("ratings.csv")
    assert not Path("elsewhere.yaml").exists()
