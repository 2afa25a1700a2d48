"""Lists and objects inside cells. Every cell is text, so these are held as JSON."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

MOST_LISTED_KEYS = 50
"""An object with more keys than this is keyed by data, such as annotators, and its keys are no columns."""

_LONGEST_LITERAL = 100_000
_DEEPEST = 50


def cell_text(value: Any) -> str:
    """Any value as a cell: "" for a missing one, `7` for 7.0, and JSON for a list or an object."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def parse_nested(cell: str) -> list[Any] | dict[str, Any] | None:
    """The list or object in a cell, as JSON, Python or NumPy prints it. None if the cell holds neither.

    >>> parse_nested('{"a": [1]}'), parse_nested("['a' 'b']"), parse_nested("[0 1]"), parse_nested("[sic]")
    ({'a': [1]}, ['a', 'b'], [0, 1], None)
    """
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return None
    try:
        value = json.loads(cell)
    except (ValueError, RecursionError):
        value = _python_literal(cell)
    if isinstance(value, dict):
        return {str(key): item for key, item in value.items()}
    return value if isinstance(value, list) else None


def _python_literal(cell: str) -> Any:
    if len(cell) > _LONGEST_LITERAL:
        return None
    # NumPy prints a list without commas, which Python would read as one joined text.
    if re.fullmatch(r"\[[-\d.\s]+\]", cell):
        cell = f"[{', '.join(cell[1:-1].split())}]"
    cell = re.sub(r"'\s+'", "', '", cell)
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of backslashes in what is not code.
            return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def flat_items(value: Any) -> list[Any]:
    """What a list holds, through any lists inside it, without missing values."""
    items = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending.extend(reversed(item))
        elif item is not None:
            items.append(item)
    return items


def nested_column(cells: pd.Series, dotted_key: str) -> list[str] | None:
    """What each cell holds under a key such as `value.choices`. None if no cell has the key."""
    values = [_look_up(parse_nested(cell), dotted_key) for cell in cells.tolist()]
    if values and not any(map(flat_items, values)) and dotted_key not in nested_keys(cells):
        return None
    return [cell_text(value) for value in values]


def nested_keys(cells: pd.Series) -> list[str]:
    """The dotted keys that lead to plain values, or lists of them, in a column's objects."""
    may_be_nested = cells[cells.str.startswith(("{", "[")).to_numpy(dtype=bool)]
    keys = (key for cell in may_be_nested.unique() for key in _keys_in(parse_nested(cell)))
    return list(dict.fromkeys(filter(None, keys)))


def _look_up(value: Any, dotted_key: str, depth: int = 0) -> Any:
    """A key that is looked up in a list is looked up in each of its items."""
    if depth > _DEEPEST:
        return None
    if isinstance(value, list):
        return [_look_up(item, dotted_key, depth + 1) for item in value]
    if not isinstance(value, dict):
        return None
    if dotted_key in value:
        return value[dotted_key]
    for key, item in value.items():
        if dotted_key.startswith(f"{key}."):
            return _look_up(item, dotted_key.removeprefix(f"{key}."), depth + 1)
    return None


def _keys_in(value: Any, prefix: str = "", depth: int = 0) -> Iterator[str]:
    objects = [item for item in flat_items(value) if isinstance(item, dict)]
    if not objects or depth > _DEEPEST:
        yield prefix.removesuffix(".")
        return
    for content in objects:
        for key, item in content.items():
            yield from _keys_in(item, f"{prefix}{key}.", depth + 1)
