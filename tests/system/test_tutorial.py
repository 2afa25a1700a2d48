import re
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from workspace import PROJECT

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("pretrained")
def test_the_tutorials_commands_run_and_do_what_it_says(workspace):
    for name in ("mlflow.db", "ratings.csv", "recipe.yaml"):
        Path(name).unlink()
    page = (PROJECT / "docs/tutorial.md").read_text()
    shell, python = (
        "\n".join(re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL)) for kind in ("sh", "python")
    )
    output = workspace.run("bash", "-euc", shell, env={"PROJECT": str(PROJECT)}).stdout
    assert re.search(r"tone/2 +@champion", output)
    assert pd.read_csv("labelled.csv")["unseen_annotator"].tolist() == [False, True]
    assert workspace.run(sys.executable, "-c", python).stdout.startswith("better 0.")


@pytest.mark.usefixtures("pretrained")
def test_the_example_notebook_runs_and_shows_a_verdict_with_plots(workspace, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PROJECT / "src"))
    notebook = nbformat.read(PROJECT / "examples/notebook.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900).execute()
    nbformat.write(notebook, "executed.ipynb")

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.data for output in outputs if output.output_type == "execute_result"]
    (compared,) = [data for data in shown if data["text/plain"].startswith("<Compared")]
    assert compared["text/plain"] == "<Compared: tone/2 against tone/1 on f1: better>"
    assert compared["text/html"].count("<img") == 2
    assert "ticket" in shown[-1]["text/html"]
