"""A model's answers as the cells of a table: as `predict` and `export` write them, and read back."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from rashomon.data.findings import refuse
from rashomon.data.labels import label_key
from rashomon.spec.cells import PART_SEPARATOR
from rashomon.spec.errors import nearest

PREDICTION = "prediction"
PROBABILITY_PREFIX = "probability_"
SEPARATOR = "; "

_OTHER_SEPARATORS = (";", "|", ",")
# An apostrophe before a formula's first character, at the start of a cell or of a text's part.
_GUARD = rf"(^|{PART_SEPARATOR})'+([\s{PART_SEPARATOR}]*[=+\-@])"


def unguarded(cells: pd.Series) -> pd.Series:
    """Without the apostrophe that `cells.as_text` puts before what a spreadsheet would run as a formula."""
    return cells.str.replace(_GUARD, r"\1\2", regex=True)


def label_cells(names: Sequence[str | list[str]], separator: str | None = None) -> list[str]:
    """Each row's label, or its labels in one cell: joined, or as JSON where joining would hide a boundary."""
    separator = separator or SEPARATOR
    mark = separator.strip() or separator
    cells = []
    for row in names:
        if isinstance(row, str):
            cells.append(row)
        elif any(mark in name for name in row):
            cells.append(json.dumps(row, ensure_ascii=False))
        else:
            cells.append(separator.join(row))
    return cells


class KnownLabels:
    """Finds a model's labels in cells, however their case or their numbers are spelled."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        loose = {label_key(label): output for output, label in enumerate(labels)}
        exact = {label: output for output, label in enumerate(labels)}
        self._outputs: Mapping[str, int] = loose | exact

    def output(self, name: str) -> int | None:
        """The label's place among the model's outputs."""
        for spelling in (name, re.sub(_GUARD, r"\1\2", name)):
            output = self._outputs.get(spelling, self._outputs.get(label_key(spelling)))
            if output is not None:
                return output
        return None

    def read(self, cells: pd.Series, several: bool, separator: str | None = None) -> np.ndarray:
        """(n, outputs) float32 of 0 and 1. With `several`, a cell holds any number of labels, or else one."""
        if not several:
            refuse(cells, cells == "", f"{cells.name!r} is empty. Give every row a label.")
        codes, distinct = pd.factorize(cells)
        marked = np.zeros((len(distinct), len(self.labels)), dtype=np.float32)
        for code, cell in enumerate(distinct):
            for name in self._names(cell, separator) if several else [cell]:
                output = self.output(name)
                if output is None:
                    problem = f"{name[:80]!r} is not one of the labels. {nearest(name, self.labels)}"
                    refuse(cells, cells == cell, problem)
                marked[code, output] = 1
        return marked[codes]

    def _names(self, cell: str, separator: str | None) -> list[str]:
        """A label may itself hold a separator, so the first reading that gives only labels is taken."""
        readings = []
        if cell.startswith("[") and cell.endswith("]"):
            with suppress(ValueError):
                readings.append([str(name) for name in json.loads(cell)])
            # As Python and NumPy print a list of texts.
            quoted = re.findall(r"'([^']*)'|\"([^\"]*)\"", cell)
            if quoted:
                readings.append([single or double for single, double in quoted])
        for mark in filter(None, (separator, *_OTHER_SEPARATORS)):
            if mark in cell:
                readings.append([name.strip() for name in cell.split(mark) if name.strip()])
        readings.append([cell] if cell else [])

        for names in readings:
            if all(self.output(name) is not None for name in names):
                return names
        return readings[0]
