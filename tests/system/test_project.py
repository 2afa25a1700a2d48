"""Every entry point through a real `mlflow run`, from a user's folder, with relative paths."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from workspace import PROJECT

import rashomon

pytestmark = pytest.mark.slow


def test_every_entry_point_runs_on_a_users_own_files(workspace, reference, encoder):
    tried = {"main", "demo"}  # See below.

    def run(entry_point, status=0, **parameters):
        tried.add(entry_point)
        return json.loads(
            workspace.run(*workspace.mlflow_run(entry_point, **parameters), status=status).stdout
        )

    Path("my data").mkdir()
    shutil.copy("ratings.csv", "my data/it's mine.csv")
    assert run("init", data="my data/it's mine.csv", out="own.yaml")["path"] == str(
        workspace.folder / "own.yaml"
    )
    checked = run("check", recipe="own.yaml", **{"model.encoder": encoder})
    assert sum(split["rows"] for split in checked["splits"].values()) == 600

    trained = run(
        "train",
        recipe="recipe.yaml",
        seeds=2,
        register="tone",
        name="x",
        upsampling="{}",
        set="train.epochs=2 'data.path=my data/it'\\''s mine.csv'",
    )
    logged = workspace.client.get_run(trained["run_id"])
    assert (logged.data.tags["mlflow.project.entryPoint"], logged.data.params["recipe.train.epochs"]) == (
        "train",
        "2",
    )
    assert (logged.info.run_name, logged.data.params["recipe.upsampling.factor"]) == (
        "tone/1 · x · 2 seeds",
        "4",
    )
    assert (trained["model"], len(trained["seeds"])) == ("tone/1", 2)
    swept = run("sweep", recipe="recipe.yaml", trials=2, seeds=1, register="tone")
    assert (len(swept["trials"]), swept["model"], Path(swept["best_recipe"]).exists()) == (2, "tone/2", True)
    Path("study.yaml").write_text(
        "models: [recipe.yaml, {name: other, recipe: recipe.yaml, set: {train.seed: 1}}]"
    )
    assert "other" in run("study", file="study.yaml", seeds=1)["markdown"]
    assert run("compare", a="tone/1", b="tone/2", out="report")["metrics"]["f1"]["verdict"] == "inconclusive"
    assert Path("report/report.html").exists()

    assert run("promote", status=1, model="tone/1", dry_run="true")["outcome"] == "refused"
    Path("lax.yaml").write_text("min_seeds: 1")
    assert run("promote", model="tone/1", policy="lax.yaml")["outcome"] == "promoted"
    rashomon.promote("tone/2", override="to have something to roll back")
    assert run("rollback", name="tone")["model"] == "tone/2"
    assert [entry["aliases"] for entry in run("models")["versions"]] == [["champion"], []]
    run("predict", model="tone@champion", input="ratings.csv", out="labelled.csv")
    assert len(Path("labelled.csv").read_text().splitlines()) == 601
    run("export", version="tone/1", to="splits", out="my splits")
    run("predict", model="tone/1", input="my splits/test.csv", out="own.csv")
    assert run("import", run_dirs="own.csv", like="tone/1", register="own")["model"] == "own/1"

    shutil.copytree(reference, "reference")
    case = "reference/valueeval24-scores/typical"
    assert run("score", truth_dir=f"{case}/truth", run_file=f"{case}/run/run.tsv")["f1"] == pytest.approx(
        0.58717437
    )
    assert (
        run("import", run_dirs="reference/data-maps/a reference/data-maps/b", register="maps")["model"]
        == "maps/1"
    )

    assert tried == set(yaml.safe_load((PROJECT / "MLproject").read_text())["entry_points"])
    others = [
        run.info.run_name.partition(":")[0] for run in workspace.runs() if run.info.status != "FINISHED"
    ]
    # To `mlflow run`, any exit code but 0 is a failure.
    assert others == ["would refuse tone/1 (dry run)"]


def test_the_demo_from_a_git_url_outlives_the_clone(workspace, repository, encoder, tmp_path):
    Path("mlflow.db").unlink()
    url = f"file://{repository.with_suffix('')}"  # MLflow does not clone a path that exists.
    command = workspace.mlflow_run("main", url, seeds=1, set=f"train.epochs=1 'model.encoder={encoder}'")
    result = json.loads(workspace.run(*command, env={"TMPDIR": str(tmp_path)}).stdout)
    assert len(list(tmp_path.glob("*/MLproject"))) == 1
    shutil.rmtree(tmp_path)
    assert workspace.folder in Path(result["report"]).parents
    assert len(workspace.runs("group")[0].data.tags["rashomon.commit"]) == 40
    assert len(rashomon.compare(result["a"], result["b"]).comparison.maps.annotators) == 30
    assert "labelled 600 rows" in rashomon.predict(result["b"], "ratings.csv", out="out.csv").message
