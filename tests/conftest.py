import os
from pathlib import Path

import pytest

os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_OFFLINE="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    DO_NOT_TRACK="1",
)
for name in [name for name in os.environ if name.startswith(("MLFLOW_TRACKING", "MLFLOW_RUN", "MLFLOW_EXP"))]:
    del os.environ[name]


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
