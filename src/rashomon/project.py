"""The entry point under `mlflow run`, which passes every parameter as `--name value`.

It turns those into a command line and runs it in the caller's folder, not in the project's.
"""

import os
import shlex
import signal
import sys
import threading
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from rashomon import cli
from rashomon.spec.recipe import Recipe

RECIPE_COMMANDS = ("demo", "check", "train", "sweep", "study")
POSITIONAL = (
    "recipe",
    "file",
    "data",
    "a",
    "b",
    "model",
    "name",
    "input",
    "truth-dir",
    "run-file",
    "version",
)
YAML_FILES = ("recipe", "file", "policy")
REPEATED = ("set", "by")
"""Options that may be given several times. A parameter lists their values as a shell would."""
FLAGS = ("json", "dry-run")
TRUE = ("true", "1", "yes")
FALSE = ("false", "0", "no")


def command_line(command: str, parameters: dict[str, str], project: Path) -> list[str]:
    """The arguments of `rashomon` that some `-P` parameters stand for. `project` is the checkout."""
    options = []
    positional = []
    for name, value in parameters.items():
        option = name.replace("_", "-")
        if value == "":
            continue
        if option in YAML_FILES and not Path(value).exists() and (project / value).exists():
            value = str(project / value)  # One that the project ships, as when it is run from a git URL.

        # `name`, `data` and `model` are recipe keys to these commands, and arguments to the others.
        if command in RECIPE_COMMANDS and ("." in name or name in Recipe.model_fields):
            options.append(f"--set={name}={value}")
        elif option in POSITIONAL:
            positional.append(value)
        elif option == "run-dirs":
            positional += [value] if Path(value).exists() else shlex.split(value)
        elif option in REPEATED:
            options += [f"--{option}={item}" for item in shlex.split(value)]
        elif option in FLAGS and value.lower() in TRUE:
            options.append(f"--{option}")
        elif option in FLAGS and value.lower() in FALSE:
            continue
        else:
            options.append(f"--{option}={value}")

    if positional:
        return [command, *options, "--", *positional]  # After `--`, a file's name may start with a dash.
    return [command, *options]


def main() -> int:
    command, callers_folder, *words = sys.argv[1:]
    project = Path.cwd()
    os.chdir(callers_folder)
    launcher = os.getppid()
    threading.Thread(target=_stop_with, args=(launcher,), daemon=True).start()

    names = [word.removeprefix("--") for word in words[::2]]
    parameters = dict(zip(names, words[1::2], strict=True))
    try:
        arguments = command_line(command, parameters, project)
    except ValueError as error:
        print(f"rashomon: `set`, `by` and `run_dirs` are split as a shell would: {error}.", file=sys.stderr)
        return cli.MISTAKE
    status = cli.main(arguments)
    if status > cli.SIGNALLED:
        _keep_killed(launcher)
    return status


def _stop_with(parent: int) -> None:
    """`mlflow run` dies of a SIGTERM without passing it on."""
    while os.getppid() == parent:
        time.sleep(0.2)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _keep_killed(launcher: int) -> None:
    """`mlflow run` would go on to mark its run FAILED, whatever we have marked it, so stop it too."""
    import psutil

    from rashomon.tracking.runs import Run
    from rashomon.tracking.store import open_store

    if run_id := os.environ.get("MLFLOW_RUN_ID"):  # No command had taken it over yet.
        Run.get(open_store(), run_id).set_status("KILLED")
    with suppress(psutil.Error):
        words = [Path(word).name for word in psutil.Process(launcher).cmdline()]
        if ("mlflow", "run") in pairwise(words):  # Not someone's script that called MLflow.
            psutil.Process(launcher).terminate()


if __name__ == "__main__":
    sys.exit(main())
