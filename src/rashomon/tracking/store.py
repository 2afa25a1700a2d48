"""Opening the user's MLflow store, and outlasting its bad moments."""

import functools
import json
import logging
import os
import re
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri
from sqlalchemy.exc import SQLAlchemyError

from rashomon.spec.errors import UserError
from rashomon.spec.recipe import digest
from rashomon.tracking.scratch import remove_abandoned_scratch

log = logging.getLogger(__name__)
logging.getLogger("mlflow").setLevel(logging.ERROR)
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

PATIENCE_SECONDS = 600
PASSING_TROUBLE = re.compile(
    "No space left|quota exceeded|disk is full|disk I/O error|database is locked"
    "|failed with (timeout )?exception|Connection (aborted|broken|refused|reset)|Max retries exceeded"
)
TRAINING_VIEW = "workflowType=machine_learning"  # MLflow's UI opens in its GenAI view otherwise.
COLUMNS = (
    "metrics.`validation/f1`",
    "metrics.`test/f1`",
    "metrics.`test/f1_std`",
    "params.`recipe.model.architecture`",
    "params.`recipe.train.learning_rate`",
    "tags.`rashomon.best.train.learning_rate`",
    "tags.`rashomon.verdict`",
)
SERVER_CURE = (
    "Start `mlflow server --backend-store-uri postgresql://... --artifacts-destination DIR` at an address "
    "that the workers reach, and set MLFLOW_TRACKING_URI to it. docs/clusters.md has the whole command."
)

P = ParamSpec("P")
T = TypeVar("T")


def patiently(call: Callable[P, T]) -> Callable[P, T]:
    """Try again while the server is down or the disk is full."""

    @functools.wraps(call)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.5
        while True:
            try:
                return call(*args, **kwargs)
            except (OSError, MlflowException) as error:
                if not PASSING_TROUBLE.search(str(error)):
                    raise
                if time.monotonic() > deadline:
                    raise UserError(
                        f"The store stayed out of order: {error}\nMend it and run the same command to go on."
                    ) from None
                if pause == 0.5:
                    log.warning("Waiting for the store: %s", str(error).splitlines()[0])
                time.sleep(pause := min(2 * pause, 15))

    return retrying


@dataclass(frozen=True)
class Store:
    uri: str
    experiment_id: str

    @property
    def client(self) -> MlflowClient:
        return _client(self.uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def ui_address(self, port: int = 5000) -> str:
        """The server's, or that of `rashomon ui`."""
        return (
            re.sub("(?<=://)[^/]+@", "", self.uri.rstrip("/"))
            if self.is_server
            else f"http://127.0.0.1:{port}"
        )

    def link(self, run_id: str, artifact: str) -> str:
        page = f"experiments/{self.experiment_id}/runs/{run_id}/artifacts/{artifact}"
        return f"{self.ui_address()}/#/{page}?{TRAINING_VIEW}"

    def table_link(self, port: int) -> str:
        """To the table of runs, in a saved view that shows their scores."""
        view = json.dumps({"selectedColumns": COLUMNS})
        self.client.set_experiment_tag(self.experiment_id, "mlflow.sharedViewState.rashomon", view)
        page = f"experiments/{self.experiment_id}/runs"
        return f"{self.ui_address(port)}/#/{page}?viewStateShareKey=rashomon&{TRAINING_VIEW}"

    def require_reachable_from_afar(self) -> None:
        if self.uri.startswith("sqlite") or is_local_uri(self.uri):
            raise UserError(f"Workers on other machines cannot reach the store {self.uri}. {SERVER_CURE}")
        location = self.client.get_experiment(self.experiment_id).artifact_location
        if local_path(location):
            raise UserError(
                f"Workers on other machines cannot reach the artifacts in {location}. {SERVER_CURE}"
            )

    def ping(self) -> None:
        """Fails at once, where MLflow's client would try a wrong address for minutes."""
        if self.is_server:
            try:
                requests.get(f"{self.uri.rstrip('/')}/health", timeout=10)
            except requests.exceptions.SSLError:
                pass  # It is there, and MLflow's client knows which certificates to use.
            except requests.RequestException:
                raise UserError(f"No MLflow server answers at {self.uri}. {SERVER_CURE}") from None


@functools.cache
def _client(uri: str) -> MlflowClient:
    return MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)


def open_store() -> Store:
    uri, home = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db", Path.cwd()
    if uri.startswith("sqlite:///") and "?" not in uri:
        database = Path(uri.removeprefix("sqlite:///")).resolve()
        uri, home = f"sqlite:///{database}", database.parent
        home.mkdir(parents=True, exist_ok=True)
    remove_abandoned_scratch()
    Store(uri, "").ping()
    # Processes that create one SQLite store at once crash. And MLflow keeps artifacts in the folder where
    # it opened the store, which must be the database's: the current one may be temporary.
    with machine_lock(uri), chdir(home):
        try:
            experiment = _experiment(_client(uri))
        except (MlflowException, SQLAlchemyError, ImportError) as error:
            cause = str(error).splitlines()[0]
            raise UserError(f"Cannot open the store {uri}: {cause}\nCheck the MLFLOW_* variables.") from None
    recorded, beside = local_path(experiment.artifact_location), home / "mlruns" / experiment.experiment_id
    if uri.startswith("sqlite") and recorded and beside.is_dir() and recorded.resolve() != beside.resolve():
        raise UserError(
            f"This store was moved or copied: MLflow expects its artifacts in {recorded}, not {beside}. "
            "Move it back, or make the old path a symbolic link to the new."
        )
    return Store(uri, experiment.experiment_id)


def _experiment(client: MlflowClient) -> Any:
    """The same default as `mlflow run` has, so that runs land together however they were started."""
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "Default"
    if given := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        found: Any = client.get_experiment(given)
    elif (found := client.get_experiment_by_name(name)) is None:
        unless_it_exists(client.create_experiment, name)
        found = client.get_experiment_by_name(name)
    if found.lifecycle_stage != "active":
        raise UserError(
            f"The experiment {found.name!r} is deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME."
        )
    return found


def unless_it_exists(create: Callable[..., Any], *arguments: Any) -> None:
    try:
        create(*arguments)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def local_path(uri: str) -> Path | None:
    return Path(local_file_uri_to_path(uri)) if is_local_uri(uri, is_tracking_or_registry_uri=False) else None


def state_folder() -> Path:
    """This machine's checkpoints and locks."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RASHOMON_STATE") or cache / "rashomon").resolve()


def machine_lock(*about: str) -> FileLock:
    return FileLock(state_folder() / "locks" / digest(about))
