"""`rashomon ui`: MLflow's UI over the store, lean and on loopback."""

import logging
import os
import socket
import subprocess
import sys

from rashomon.spec.errors import UserError
from rashomon.tracking.store import open_store

log = logging.getLogger(__name__)


def ui(port: int = 5000) -> None:
    """Serve until interrupted. A store that is a server already has a UI, whose link is given."""
    store = open_store()
    log.info("Open %s", store.table_link(port))
    if store.is_server:
        return
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on port {port}; choose another with --port. ({error})") from None
    # In the environment, since other users of the machine can read a command line.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
        "--uvicorn-opts",
        "--log-level warning",
    ]
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(command, env=os.environ | settings) as server:
        try:
            if server.wait():
                raise UserError("MLflow's server stopped; its message is above.")
        finally:
            server.terminate()
