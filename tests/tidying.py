"""What users do to tidy a store."""

import os
from unittest.mock import patch

import mlflow
from click.testing import CliRunner
from mlflow.cli import gc


def collect_garbage(workspace):
    """The real `mlflow gc`, in this process to save its start-up."""
    options = ["--backend-store-uri", workspace.uri, "--tracking-uri", workspace.uri]
    with patch.dict(os.environ):
        try:
            result = CliRunner().invoke(gc, options, catch_exceptions=False)
        finally:
            mlflow.set_tracking_uri(None)
    assert result.exit_code == 0, result.output
