"""What the user wrote in the UI outlasts what Rashomon writes."""

import pytest

from rashomon.tracking.attempts import attempt
from rashomon.tracking.notes import LEFT_OUT, with_notes
from rashomon.tracking.runs import Run
from rashomon.tracking.store import open_store


def shown(description):
    return description.partition("<!--")[0].strip()


@pytest.mark.parametrize(
    ("edit", "kept"),
    [
        (lambda ours: ours, ""),
        (lambda ours: "Mine.", "\n\nMine."),
        (lambda ours: f"Mine.\n\n{ours}", "\n\nMine."),
        (lambda ours: f"{ours}Mine,\non two lines.", "\n\nMine,\non two lines."),
        (lambda ours: ours.replace("Two.", "Two, I doubt."), "\n\nTwo, I doubt."),
        (lambda ours: ours.replace("\n", "\r\n"), ""),
    ],
)
def test_only_the_users_paragraphs_outlast_a_rewrite(edit, kept):
    edited = edit(with_notes("One.\n\nTwo.", "", 5000))
    again = with_notes("Four.", with_notes("Three.", edited, 5000), 5000)
    assert shown(again) == f"Four.{kept}"


@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_what_format_1_said_of_a_sweep_is_not_taken_for_the_users_note(between):
    old = f"Trial 1 of 2 is best on validation: {{'train.learning_rate': 0.01}}{between}Mine."
    assert shown(with_notes("New.", old, 5000)) == "New.\n\nMine."


def test_our_text_gives_way_to_the_users_and_says_so():
    description = with_notes(f"First.\n\n{'x' * 500}", "y" * 500, 800)
    assert shown(description) == f"First.\n\n{LEFT_OUT}\n\n{'y' * 500}"
    assert with_notes("First.", "y" * 800, 800) == "y" * 800


@pytest.mark.parametrize(("given", "kept"), [(None, "ours"), ("bert-base-2", "bert-base-2")])
def test_the_run_of_mlflow_run_is_renamed_unless_the_user_named_it(workspace, monkeypatch, given, kept):
    launcher = workspace.client.create_run("0", run_name=given).info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", launcher)
    with attempt(open_store(), "comparison", "ours"):
        pass
    assert workspace.client.get_run(launcher).info.run_name == kept


def test_a_run_follows_our_names_until_the_user_gives_one(workspace):
    run = Run.create(open_store(), name="first")
    run.rename("second")
    assert workspace.client.get_run(run.id).info.run_name == "second"
    workspace.client.update_run(run.id, name="mine")
    run.rename("third")
    assert workspace.client.get_run(run.id).info.run_name == "mine"
