"""How a command's result shows itself at a Python prompt and in a notebook."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class Displayed:
    """The base of every result. Declare a subclass with `repr=False`, or the dataclass lists every field."""

    def __repr__(self) -> str:
        return _views().one_line(self)

    def __str__(self) -> str:
        """What the command line prints."""
        return _views().as_text(self)

    def _repr_html_(self) -> str:
        return _views().as_html(self)

    def dataframes(self) -> dict[str, pd.DataFrame]:
        """The result's tables, by name. Scores are as they are stored: an F1 runs from 0 to 1."""
        return _views().dataframes(self)


def _views() -> ModuleType:
    # Records are used where no report can be imported, as in a served model. So it is found only when shown.
    return import_module("rashomon.reports.result_views")
