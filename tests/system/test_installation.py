import json
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
import requests
from workspace import PROJECT, free_port

import rashomon

pytestmark = pytest.mark.slow

PIP = sys.executable, "-m", "pip"
OFFLINE = "--quiet", "--no-index", "--no-deps", "--no-build-isolation"


@pytest.fixture
def install(workspace, environment_with):
    def into_a_new_environment(source):
        folder = environment_with(
            tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
        )
        workspace.run(*PIP, "--python", folder / "bin/python", "install", *OFFLINE, source)
        return folder / "bin/rashomon"

    return into_a_new_environment


@pytest.mark.usefixtures("pretrained")
def test_the_demo_runs_from_a_wheel_and_finds_the_planted_annotators(workspace, repository, install):
    workspace.run(*PIP, "wheel", *OFFLINE, "--wheel-dir", "wheels", repository)
    output = workspace.run(
        install(next(workspace.folder.glob("wheels/*.whl"))), "demo", "--seeds", 5, "--out", "out"
    ).stdout
    assert "synthetic-demo/2 is better than synthetic-demo/1" in output
    assert output.endswith("run `rashomon ui`.\n")
    assert int(workspace.client.get_registered_model("synthetic-demo").aliases["champion"]) == 2
    annotators = pd.read_csv("out/annotators.csv")
    biased, gain = ~annotators["annotator"].str.startswith("fair"), annotators["confidence_change"]
    assert annotators["moved"][biased].mean() >= 0.9
    assert gain[biased].min() > gain[~biased].max()


def test_the_demo_runs_when_installed_from_a_git_url(workspace, repository, install, encoder):
    small = "--seeds", 1, "--set", "train.epochs=1", "--set", f"model.encoder={encoder}"
    result = json.loads(workspace.run(install(f"git+file://{repository}"), "demo", *small, "--json").stdout)
    assert result["b"] == "synthetic-demo/2"


def test_a_version_serves_from_only_its_logged_requirements(workspace, environment_with):
    result = rashomon.train(
        "recipe.yaml", seeds=1, register="tone", overrides={"model.architecture": "user_id"}
    )
    requirements = next(workspace.folder.glob("mlruns/**/requirements.txt")).read_text().split()
    folder, port = environment_with(requirements), free_port()
    absent = (
        "import importlib.util as i; assert not any(map(i.find_spec, ['rashomon', 'pingouin', 'datasets']))"
    )
    workspace.run(folder / "bin/python", "-c", absent, env={"PYTHONPATH": ""})
    command = "models", "serve", "-m", "models:/tone/1", "--env-manager", "local", "--port", port
    environment = {
        "PATH": f"{folder}/bin:/usr/bin:/bin",
        "PYTHONPATH": "",
        "MLFLOW_TRACKING_URI": workspace.uri,
    }
    rows = workspace.table(result.run_id, "examples/test.parquet")[["text", "annotator"]].to_dict("records")
    with workspace.serving(port, folder / "bin/mlflow", *command, health="ping", env=environment):
        known, anonymous = (
            pd.DataFrame(
                requests.post(
                    f"http://127.0.0.1:{port}/invocations", json={"dataframe_records": records}
                ).json()["predictions"]
            )
            for records in (rows, [{"text": "NA"}, {"text": ""}])
        )
        texts = requests.post(f"http://127.0.0.1:{port}/invocations", json={"inputs": ["NA", ""]})
        unreadable = requests.post(f"http://127.0.0.1:{port}/invocations", json={"inputs": {"txt": ["w1"]}})
    pd.testing.assert_frame_equal(pd.DataFrame(texts.json()["predictions"]), anonymous)
    assert (unreadable.status_code, "no column 'text'" in unreadable.json()["message"]) == (400, True)
    logged = workspace.table(result.seeds[0].run_id, "predictions/test.parquet")
    np.testing.assert_allclose(known.filter(like="p("), logged.filter(like="probability:"), atol=1e-5)
    assert (known["unseen_annotator"].any(), anonymous["unseen_annotator"].all()) == (False, True)
