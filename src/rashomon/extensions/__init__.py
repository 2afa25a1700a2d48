"""Finds the modules outside this package that register an architecture, a loss or a metric.

An installed package names such a module in the entry point group `rashomon.extensions`. A registered model
carries the module of its architecture in this folder of its own copy of Rashomon.
"""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pkgutil import iter_modules


@cache
def load_extensions() -> None:
    # A model's copy of this package has another name, so it never loads what is installed beside it.
    for entry_point in entry_points(group=__name__):
        entry_point.load()
    for carried in iter_modules(__path__, prefix=f"{__name__}."):
        import_module(carried.name)
