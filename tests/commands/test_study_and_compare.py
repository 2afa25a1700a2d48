"""`study` with an equal-steps control, and `compare` on its versions with slices and traits."""

import json
import logging
import math
from pathlib import Path

import pandas as pd
import pytest
import yaml

import rashomon
from rashomon import cli
from rashomon.reports.comparison import COMPARISON_FILES
from rashomon.spec.errors import UserError
from rashomon.spec.study import load_study

ROWS = [
    {"name": "plain"},
    {"name": "longer", "steps_of": "upsampled"},
    # No label's F1 is above 1, so the pilot selects them all.
    {"name": "upsampled", "set": {"upsampling.factor": 3, "upsampling.threshold": 1}},
]


@pytest.fixture(scope="module")
def warnings(shared_workspace):
    """Runs the study, and gives what it warned of."""
    ratings = pd.read_csv("ratings.csv")
    ratings.assign(length=ratings["text"].str.len() % 2).to_csv("ratings.csv", index=False)
    Path("study.yaml").write_text(
        yaml.safe_dump({"recipe": "recipe.yaml", "register_as": "tone", "models": ROWS})
    )
    overrides = {"train.epochs": 1, "train.metric": "cross_entropy", "data.slices": ["length"]}

    said = []
    listener = logging.Handler(logging.WARNING)
    listener.emit = lambda record: said.append(record.getMessage())
    logging.getLogger("rashomon").addHandler(listener)
    rashomon.study("study.yaml", seeds=1, overrides=overrides, workers=1, out="tables")
    logging.getLogger("rashomon").removeHandler(listener)
    return said


def test_a_control_takes_as_many_steps_as_its_row_and_the_table_shows_the_headline(
    shared_workspace, warnings
):
    table = pd.read_csv("tables/table.csv").set_index("model")
    rows = rashomon.check("recipe.yaml").splits["train"]["rows"]
    plain, upsampled = math.ceil(rows / 16), math.ceil(3 * rows / 16)
    assert table["steps"].to_dict() == {"plain": plain, "longer": 3 * plain, "upsampled": upsampled}
    assert set(table["metric"]) == {"cross_entropy"} and not table["higher_is_better"].any()
    against_control = table.loc["upsampled", "mean"] - table.loc["longer", "mean"]
    assert table.loc["upsampled", "control_difference"] == pytest.approx(against_control, abs=1e-4)
    assert len(shared_workspace.runs("pilot")) == 1
    assert any("labels are upsampled. Repeating nearly every row" in warning for warning in warnings)


def test_a_studys_description_has_its_link_first_and_space_between_its_cells(shared_workspace, warnings):
    (run,) = shared_workspace.runs("study")
    link, table = run.data.tags["mlflow.note.content"].split("\n\n")[:2]
    assert f"/runs/{run.info.run_id}/artifacts/tables/table.md" in link
    assert table.splitlines()[2].startswith("| plain&emsp;")


def test_compare_scores_by_slices_and_traits_and_writes_the_files_for_a_paper(warnings, capsys):
    annotators = sorted(pd.read_csv("ratings.csv", dtype=str)["annotator"].unique())
    teams = pd.DataFrame({"Annotator": annotators, "team": ["ab"[n % 2] for n in range(len(annotators))]})
    teams.to_csv("teams.csv", index=False, sep=";")
    options = ["--by", "length", "--by", "team", "--traits", "teams.csv", "--out", "report", "--json"]
    assert cli.main(["compare", "tone/1", "tone/3", *options]) == 0

    found = json.loads(capsys.readouterr().out)
    held_out = pd.read_csv("report/held_out.csv", dtype=str)
    assert set(found["slices"]) == {"length=0", "length=1", "team=a", "team=b"}
    assert found["slices"]["team=a"]["rows"] == held_out["annotator"].isin(annotators[::2]).sum()
    assert "times as many optimizer steps" in found["summary"]
    assert {file.name for file in Path("report").glob("[!.]*")} == set(COMPARISON_FILES)
    assert "a batch size of 16" in Path("report/methods.md").read_text()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"name": "plain"}, {"name": "longer", "steps_of": "plane"}], "not 'plane'.*plain"),
        ([{"name": "longer", "steps_of": "longer"}], "no control itself"),
        ([*ROWS, {"name": "again", "steps_of": "upsampled"}], "Keep one control"),
    ],
)
def test_a_control_must_name_one_other_row(tmp_path, rows, message):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"recipe": "recipe.yaml", "models": rows}))
    with pytest.raises(UserError, match=message):
        load_study(tmp_path / "study.yaml")
