"""The command line. It only parses and prints, and imports a command's code once its input is valid."""

import argparse
import atexit
import errno
import gc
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

MISTAKE = 2
REFUSED = 3
SIGNALLED = 128
"""Exit codes. As in a shell, a stopped command adds the signal's number to the last."""

OBJECTS_BETWEEN_COLLECTIONS = 100_000

_RECIPE = "a recipe's YAML file"
_VERSION = "NAME/3, NAME@champion or a models:/ URI"


def parser() -> argparse.ArgumentParser:
    """Each argument is stored under the name that the command's Python function gives it."""
    root = argparse.ArgumentParser("rashomon", description=rashomon.__doc__)
    root.add_argument("--version", action="version", version=rashomon.__version__)
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_argument("--json", action="store_true", help="print the result as one JSON object")
        return command

    demo = add_command("demo", "train, compare and promote two models on a synthetic corpus")
    _add_training_options(demo)
    _add_output_folder(demo)

    init = add_command("init", "write a starter recipe for a table")
    init.add_argument("data", metavar="DATA", help="a table of texts and labels, or a folder of them")
    init.add_argument("--out", metavar="FILE", help="where to write it (default: DATA's name, with .yaml)")

    check = add_command("check", "validate a recipe and describe its data, without training")
    check.add_argument("recipe", metavar="RECIPE", help=_RECIPE)
    _add_overrides(check)

    train = add_command("train", "train a recipe once for each seed")
    train.add_argument("recipe", metavar="RECIPE", help=_RECIPE)
    _add_registration(train)
    _add_training_options(train)

    sweep = add_command("sweep", "tune a recipe with Optuna")
    sweep.add_argument("recipe", metavar="RECIPE", help=_RECIPE)
    sweep.add_argument(
        "--trials", type=int, metavar="N", help="trials in all, earlier ones included (default: 20)"
    )
    _add_registration(sweep)
    _add_training_options(sweep)
    _add_output_folder(sweep)

    study = add_command("study", "train several recipes and tabulate them")
    study.add_argument("file", metavar="FILE", help="a study's YAML file")
    _add_training_options(study)
    _add_output_folder(study)

    compare = add_command("compare", "is B better than A, on which examples, and for whom?")
    compare.add_argument("a", metavar="A", help=_VERSION)
    compare.add_argument("b", metavar="B", help=_VERSION)
    compare.add_argument(
        "--by",
        action="append",
        default=argparse.SUPPRESS,
        metavar="COLUMN",
        help="also compare within each value of this column of data.slices or --traits; may be repeated",
    )
    compare.add_argument(
        "--traits", default=argparse.SUPPRESS, metavar="FILE", help="a table with a row for each annotator"
    )
    _add_output_folder(compare)

    promote = add_command("promote", "move @champion, if the policy allows")
    promote.add_argument("model", metavar="MODEL", help="NAME or NAME/VERSION")
    promote.add_argument(
        "--policy", metavar="FILE", help="default: registry/NAME.yaml, then registry/default.yaml"
    )
    promote.add_argument("--dry-run", action="store_true", help="decide, but leave the registry as it is")
    promote.add_argument(
        "--override", metavar="REASON", help="promote against the policy, recording this reason"
    )

    rollback = add_command("rollback", "give @champion back to the previous champion")
    rollback.add_argument("name", metavar="NAME", help="a registered model")
    rollback.add_argument("--reason", metavar="TEXT", help="why, to be recorded on both versions")

    models = add_command("models", "list versions with their aliases, scores and seeds")
    models.add_argument("name", nargs="?", metavar="NAME", help="only this model")

    predict = add_command("predict", "label the texts of a file")
    predict.add_argument("model", metavar="MODEL", help=_VERSION)
    predict.add_argument("input", metavar="INPUT", help="a table, or a shared task's file of texts")
    predict.add_argument("--out", required=True, metavar="FILE", help="the table or submission to write")
    predict.add_argument(
        "--ratings",
        metavar="FILE",
        help="a few ratings by new annotators, for a personal model to learn from",
    )

    score = add_command("score", "give a shared task's scores for a submission")
    score.add_argument("truth_dir", metavar="TRUTH", help="the file of gold labels, or its folder")
    score.add_argument("run_file", metavar="RUN_FILE", help="the submission")

    export = add_command("export", "write a version's data splits, or its whole model as ONNX")
    export.add_argument("version", metavar="VERSION", help=_VERSION)
    export.add_argument("--to", required=True, metavar="KIND", help="splits, onnx or onnx-int8")
    export.add_argument("--out", required=True, metavar="DIR", help="the folder to write into")

    import_runs = add_command("import", "register another model's results as a version that can be compared")
    import_runs.add_argument(
        "run_dirs",
        nargs="+",
        metavar="FILE",
        help="a table of predictions for each seed; without --like, a folder of cartography dynamics",
    )
    import_runs.add_argument("--like", metavar="VERSION", help="the version whose splits were predicted")
    _add_registration(import_runs, required=True)

    ui = add_command("ui", "start MLflow's UI, for this machine only")
    ui.add_argument("--port", type=int, default=5000)
    return root


def _add_overrides(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--set", action="append", dest="overrides", metavar="KEY=VALUE", help="change a recipe key"
    )


def _add_training_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--seeds", type=int, metavar="N", help="seeds to train (default: 10, or train.seeds outside sweeps)"
    )
    _add_overrides(command)
    command.add_argument("--workers", type=int, metavar="N", help="local workers (default: one for each GPU)")
    command.add_argument("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")


def _add_registration(command: argparse.ArgumentParser, required: bool = False) -> None:
    command.add_argument(
        "--register", required=required, metavar="NAME", help="register the result as a version of this model"
    )


def _add_output_folder(command: argparse.ArgumentParser) -> None:
    command.add_argument("--out", metavar="DIR", help="also write the results into this folder")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and give its exit code. By default the arguments are the process's own."""
    options = vars(parser().parse_args(arguments))
    command = options.pop("command")
    as_json = options.pop("json")
    # MLflow reads this as it is imported. It would print a traceback for each call that is tried again.
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
    try:
        with _progress_on_stderr(), _interruptible(), _collecting_seldom():
            _read_yaml_files(options)
            function = getattr(rashomon, rashomon.COMMANDS[command])
            result = function(**options)
        if result is not None:
            _print(result, as_json)
    except (UserError, OSError) as error:
        print(f"rashomon: {redact(_explain(error))}", file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt as interruption:
        can_resume = "workers" in options  # Only the commands that train have this option.
        advice = " The same command goes on from here." if can_resume else ""
        print(f"\nrashomon: stopped.{advice}", file=sys.stderr)
        signal_number = interruption.args[0] if interruption.args else signal.SIGINT
        return SIGNALLED + signal_number
    if command == "promote" and result.outcome == "refused":
        return REFUSED
    return 0


def _print(result: Any, as_json: bool) -> None:
    from rashomon.reports import printing

    output = json.dumps(printing.as_json(result)) if as_json else printing.as_text(result)
    print(output, flush=True)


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


def _read_yaml_files(options: dict[str, Any]) -> None:
    """Parses `--set` in place, and finds mistakes before torch and MLflow take seconds to load."""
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
def _collecting_seldom() -> Iterator[None]:
    """Saves two seconds a command: torch, transformers and MLflow make half a million objects on import.

    They all live to the end, but Python would search them for garbage many times, and again as it exits.
    """
    before = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Makes SIGTERM unwind the command as Ctrl-C does, so that its runs are marked as killed."""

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


class _AboveProgressBars(logging.StreamHandler):
    """Gives each message a line of its own, and draws any progress bar again below it."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        with tqdm.external_write_mode(file=self.stream):
            super().emit(record)


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


@contextmanager
def _progress_on_stderr() -> Iterator[None]:
    """Whatever libraries print goes there too, so that standard output holds only the result."""
    logger = logging.getLogger("rashomon")
    handler = _AboveProgressBars()
    handler.setFormatter(_Redacting())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        logger.removeHandler(handler)
