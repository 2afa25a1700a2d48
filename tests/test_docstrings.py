"""The examples in docstrings. `commands/test_examples.py` runs those that need a trained model."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import rashomon
from rashomon import tasks
from rashomon.models import architectures, encoders

PACKAGE = Path(rashomon.__file__).parent
RUN_WITH_A_MODEL = {"commands", "analysis", "callback.py"}


def modules_with_examples():
    for file in sorted(PACKAGE.rglob("*.py")):
        path = file.relative_to(PACKAGE)
        if path.parts[0] not in RUN_WITH_A_MODEL and ">>> " in file.read_text(encoding="utf-8"):
            yield ".".join(path.with_suffix("").parts).removesuffix(".__init__")


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_a_docstrings_example_gives_what_it_shows(name, monkeypatch):
    # Some examples register things, which other tests must not find.
    for package, registry in (
        (tasks, "METRICS"),
        (tasks, "LOSSES"),
        (encoders, "FAMILIES"),
        (architectures, "ARCHITECTURES"),
        (architectures, "_REGISTERED_BY"),
    ):
        monkeypatch.setattr(package, registry, getattr(package, registry).copy())
    outcome = doctest.testmod(import_module(f"rashomon.{name}"))
    assert outcome.attempted and not outcome.failed
