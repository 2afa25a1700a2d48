import re
import sys
from pathlib import Path

import pandas as pd
import pytest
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
