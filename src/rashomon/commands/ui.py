"""`rashomon ui`: MLflow's UI over the store, lean and on loopback."""

import logging
import os
import socket
import subprocess
import sys
import time

import requests

from rashomon.spec.errors import UserError
from rashomon.tracking.runs import recent_metrics
from rashomon.tracking.store import DEFAULT_PORT, open_store

log = logging.getLogger(__name__)

HOST = "127.0.0.1"


def ui(port: int = DEFAULT_PORT) -> None:
    """Run MLflow's UI until interrupted, and print its link once it answers.

    A store that is a server already has a UI, so only the link to that is printed.

    Args:
        port: The port to listen on.
    """
    store = open_store(create=False)
    link = store.table_link(port, recent_metrics(store))
    if store.is_server:
        log.info("Open %s", link)
        return
    _require_free(port)

    log.info("Starting the UI over %s.", store.uri)
    # In the environment, since other users of the machine can read a command line.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", f"--host={HOST}", f"--port={port}", "--workers=1"]
    with subprocess.Popen(
        [*command, "--uvicorn-opts=--log-level warning"], env=os.environ | settings
    ) as server:
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)
            if server.poll() is None:
                log.info("Open %s", link)
            if server.wait():
                raise UserError("MLflow's server stopped; its message is above.")
        finally:
            server.terminate()


def _require_free(port: int) -> None:
    if not 0 < port < 65536:
        raise UserError(f"There is no port {port}. Give --port a number from 1 to 65535.")
    try:
        socket.create_server((HOST, port)).close()
    except PermissionError:
        raise UserError(f"You may not listen on port {port}. Choose a higher one with --port.") from None
    except OSError:
        raise UserError(
            f"Port {port} is taken, perhaps by a UI that is already running. Choose another with --port."
        ) from None


def _answers(port: int) -> bool:
    with requests.Session() as session:
        session.trust_env = False  # A proxy that the environment names cannot reach this machine's loopback.
        try:
            return session.get(f"http://{HOST}:{port}/health", timeout=5).ok
        except requests.RequestException:
            return False
