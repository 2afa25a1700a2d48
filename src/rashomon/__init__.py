"""Is text classifier B really better than A, on which examples, and for whom?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rashomon.commands.check import check as check
    from rashomon.commands.compare import compare as compare
    from rashomon.commands.demo import demo as demo
    from rashomon.commands.export import export as export
    from rashomon.commands.import_runs import import_runs as import_runs
    from rashomon.commands.init import init as init
    from rashomon.commands.list_models import list_models as list_models
    from rashomon.commands.predict import predict as predict
    from rashomon.commands.promote import promote as promote
    from rashomon.commands.rollback import rollback as rollback
    from rashomon.commands.score import score as score
    from rashomon.commands.study import study as study
    from rashomon.commands.sweep import sweep as sweep
    from rashomon.commands.train import train as train
    from rashomon.commands.ui import ui as ui

__version__ = "0.3.0"

COMMANDS = {
    "demo": "demo",
    "init": "init",
    "check": "check",
    "train": "train",
    "sweep": "sweep",
    "study": "study",
    "compare": "compare",
    "promote": "promote",
    "rollback": "rollback",
    "models": "list_models",
    "predict": "predict",
    "score": "score",
    "export": "export",
    "import": "import_runs",
    "ui": "ui",
}
"""The function behind each command. It has a module of the same name in `rashomon.commands`."""


def __getattr__(name: str) -> Any:
    """Each function loads on first use, so that `compare` never waits for torch."""
    if name in COMMANDS.values():
        return getattr(import_module(f"rashomon.commands.{name}"), name)
    raise AttributeError(f"module 'rashomon' has no attribute {name!r}")


def __dir__() -> list[str]:
    """Lets a notebook complete the functions' names before they are loaded."""
    return sorted({*globals(), *COMMANDS.values()})
