"""The command line. It only parses and prints, and imports a command's code once its input is valid."""

import argparse
import errno
import json
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from types import FrameType
from typing import Any

import rashomon
from rashomon.spec.errors import UserError
from rashomon.spec.secrets import redact

MISTAKE, REFUSED = 2, 3


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser("rashomon", description=rashomon.__doc__)
    root.add_argument("--version", action="version", version=rashomon.__version__)
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, /, *options: str, **positionals: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for positional, meaning in positionals.items():
            sub.add_argument(positional, metavar=positional.upper(), help=meaning)
        for option in (*options, "--json"):
            sub.add_argument(option, **shared[option])
        return sub

    shared: dict[str, dict[str, Any]] = {
        "--json": {"action": "store_true", "help": "print the result as one JSON object"},
        "--seeds": {
            "type": int,
            "metavar": "N",
            "help": "seeds to train (default: 10, or train.seeds outside sweeps)",
        },
        "--trials": {
            "type": int,
            "metavar": "N",
            "help": "trials in all, earlier ones included (default: 20)",
        },
        "--register": {"metavar": "NAME", "help": "register the result as a version of this model"},
        "--set": {
            "action": "append",
            "dest": "overrides",
            "metavar": "KEY=VALUE",
            "help": "change a recipe key",
        },
        "--workers": {"type": int, "metavar": "N", "help": "local workers (default: one for each GPU)"},
        "--scheduler": {"metavar": "ADDRESS", "help": "train on this Dask cluster"},
        "--out": {"metavar": "DIR", "help": "also write the results into this folder"},
    }
    training = "--seeds", "--set", "--workers", "--scheduler"
    recipe, version = "a recipe's YAML file", "NAME/3, NAME@champion or a models:/ URI"
    command("demo", "train, compare and promote two models on a synthetic corpus", *training, "--out")
    sub = command("init", "write a starter recipe for a table", data="a table of texts and labels")
    sub.add_argument("--out", metavar="FILE", help="where to write it (default: DATA's name, with .yaml)")
    command("check", "validate a recipe and describe its data, without training", "--set", recipe=recipe)
    command("train", "train a recipe once for each seed", "--register", *training, recipe=recipe)
    command("sweep", "tune a recipe with Optuna", "--trials", "--register", *training, "--out", recipe=recipe)
    command(
        "study", "train several recipes and tabulate them", *training, "--out", file="a study's YAML file"
    )
    command("compare", "is B better than A, where, and for whom?", "--out", a=version, b=version)
    sub = command("promote", "move @champion, if the policy allows", model="NAME or NAME/VERSION")
    sub.add_argument(
        "--policy", metavar="FILE", help="default: registry/NAME.yaml, then registry/default.yaml"
    )
    sub.add_argument("--dry-run", action="store_true", help="decide, but leave the registry as it is")
    sub.add_argument("--override", metavar="REASON", help="promote against the policy, recording this reason")
    sub = command("rollback", "give @champion back to the previous champion", name="a registered model")
    sub.add_argument("--reason", metavar="TEXT", help="why, to be recorded on both versions")
    sub = command("models", "list versions with their aliases, scores and seeds")
    sub.add_argument("name", nargs="?", metavar="NAME", help="only this model")
    sub = command("predict", "label a file", model=version, input="a table, or ValueEval's files")
    sub.add_argument("--out", required=True, metavar="FILE", help="the table or run file to write")
    command(
        "score", "ValueEval's official scores", truth_dir="the folder of gold labels", run_file="a run file"
    )
    sub = command("import", "register other people's runs as a version that can be compared")
    sub.add_argument(
        "run_dirs", nargs="+", metavar="RUN_DIR", help="cartography dynamics, a folder for each seed"
    )
    sub.add_argument("--register", required=True, **shared["--register"])
    command("ui", "start MLflow's UI on loopback").add_argument("--port", type=int, default=5000)
    return root


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    command, as_json = options.pop("command"), options.pop("json")
    # MLflow reads this as it is imported. It would print a traceback for each call that is tried again.
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
    try:
        with _progress_on_stderr(), _interruptible():
            _validate(options)
            result = getattr(rashomon, rashomon.COMMANDS[command])(**options)
        if result is not None:
            _print(result, as_json)
    except (UserError, OSError) as error:
        print(f"rashomon: {redact(_explain(error))}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt as interruption:
        advice = " The same command goes on from here." if "workers" in options else ""
        print(f"\nrashomon: stopped.{advice}", file=sys.stderr)
        return 128 + (interruption.args[0] if interruption.args else signal.SIGINT)
    return REFUSED if command == "promote" and result.outcome == "refused" else 0


def _print(result: Any, as_json: bool) -> None:
    from rashomon.reports import printing

    print(json.dumps(printing.as_json(result)) if as_json else printing.as_text(result), flush=True)


def _explain(error: UserError | OSError) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.EDQUOT):
        return cause
    return (
        f"{cause} Check the permissions and the free space there, or use another place: --out moves the "
        "results, MLFLOW_TRACKING_URI the store, and RASHOMON_STATE the checkpoints and locks."
    )


def _validate(options: dict[str, Any]) -> None:
    """Finds mistakes in YAML files before torch and MLflow take seconds to load."""
    from rashomon.spec.policy import load_policy
    from rashomon.spec.recipe import load_recipe, parse_overrides
    from rashomon.spec.study import load_study

    if "overrides" in options:
        options["overrides"] = parse_overrides(options["overrides"] or ())
    if "recipe" in options:
        load_recipe(options["recipe"], options["overrides"])
    if "file" in options:
        load_study(options["file"], options["overrides"])
    if options.get("policy"):
        load_policy(options["policy"])


@contextmanager
def _interruptible() -> Iterator[None]:
    def interrupt(number: int, _: FrameType | None) -> None:
        # `mlflow run` follows a SIGINT with a SIGTERM, which must not cut the clean-up short.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        raise KeyboardInterrupt(number)

    before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            if signal.getsignal(number) is interrupt:
                signal.signal(number, handler)


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


@contextmanager
def _progress_on_stderr() -> Iterator[None]:
    """Whatever libraries print goes there too, so that standard output holds only the result."""
    handler, logger = logging.StreamHandler(), logging.getLogger("rashomon")
    handler.setFormatter(_Redacting())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        logger.removeHandler(handler)
