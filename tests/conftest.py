import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    DO_NOT_TRACK="1",
    OMP_WAIT_POLICY="PASSIVE",  # Tests share cores, and threads that spin then take minutes.
)
for name in [name for name in os.environ if name.startswith(("MLFLOW_TRACKING", "MLFLOW_RUN", "MLFLOW_EXP"))]:
    del os.environ[name]
# A shell starts a background job with Ctrl-C ignored, and the commands that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public corpora, which the repository does not hold."""
    if not os.environ.get("RASHOMON_TEST_DATA"):
        pytest.skip("RASHOMON_TEST_DATA does not name a folder with the public corpora under data/")
    return Path(os.environ["RASHOMON_TEST_DATA"]).resolve() / "data"


@pytest.fixture(scope="session")
def reference():
    """Random inputs, with the answers that the original authors' programs give for them."""
    return Path(__file__).parent / "reference"


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from tiny import tiny_encoder

    return tiny_encoder(tmp_path_factory.mktemp("tiny encoder"))


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Creating MLflow's tables takes seconds, so each test copies them."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("empty") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


def _workspace(folder, empty_store, encoder):
    from workspace import Workspace

    with pytest.MonkeyPatch.context() as patch:
        shutil.copy(empty_store, folder)
        with closing(sqlite3.connect(folder / "mlflow.db")) as database, database:
            database.execute("update experiments set artifact_location = ?", [str(folder / "mlruns/0")])
        patch.chdir(folder)
        patch.setenv("RASHOMON_STATE", str(folder / "state"))
        yield Workspace(folder, encoder)


@pytest.fixture
def workspace(tmp_path_factory, empty_store, encoder):
    """A user's folder, as the current one, with a store, ratings.csv and recipe.yaml."""
    yield from _workspace(tmp_path_factory.mktemp("my work"), empty_store, encoder)


@pytest.fixture(scope="module")
def shared_workspace(tmp_path_factory, empty_store, encoder):
    yield from _workspace(tmp_path_factory.mktemp("our work"), empty_store, encoder)
