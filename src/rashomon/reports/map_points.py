"""The rows of a map as the page holds them: few enough to stay smooth, small enough to preview."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from rashomon.reports.page import script_json
from rashomon.spec.comparison import NO_LABEL

MOST_POINTS = 30_000
TEXT_LENGTH = 400
MOST_BYTES = {"examples": 16_000_000, "annotators": 3_000_000, "labels": 1_000_000}

QUADRANTS = {
    "top_left": "surer, steadier",
    "top_right": "surer, more variable",
    "bottom_left": "less sure, steadier",
    "bottom_right": "less sure, more variable",
}


@dataclass(frozen=True)
class Points:
    json: Markup
    shown: int
    total: int


def map_points(name: str, table: pd.DataFrame) -> Points:
    x, y = table["variability_change"], table["confidence_change"]
    quadrant = np.where((x == 0) | (y == 0), -1, 2 * (y < 0) + (x > 0))
    table = table.assign(quadrant=quadrant, distance=np.hypot(x, y))
    whole = {
        "total": len(table),
        "quadrants": QUADRANTS,
        "counts": np.bincount(quadrant + 1, minlength=5)[1:].tolist(),
    }
    count = min(len(table), MOST_POINTS)
    while True:
        # The points that moved come last, to be drawn on top.
        rows = _thinned(table, count).sort_values(["moved", "distance"], kind="stable")
        columns = {str(column): _encoded(rows[column]) for column in rows.columns.drop("distance")}
        encoded = script_json(whole | {"columns": columns})
        excess = len(encoded.encode()) / MOST_BYTES[name]
        if excess <= 1:
            return Points(encoded, count, len(table))
        count = int(0.95 * count / excess)


def _thinned(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """A random sample and the farthest movers and hardest examples: few, or they would fake a cluster."""
    if count == len(table):
        return table
    priority = pd.Series(np.random.default_rng(0).random(len(table)), table.index)
    priority[table.loc[table["moved"], "distance"].nlargest(count // 200).index] = 1
    if "hard" in table:
        priority[hardest(table, count // 200).index] = 1
    return table.loc[priority.nlargest(count).index]


def hardest(examples: pd.DataFrame, count: int) -> pd.DataFrame:
    hard = examples[examples["hard"]]
    return hard.loc[hard["rank_in_label"].nsmallest(count).index]


def _encoded(column: pd.Series) -> Any:
    """Numbers as a list, with null for the unknown; anything else as its distinct values and their codes."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = (
            column.astype(float).round(5) if pd.api.types.is_float_dtype(column) else column.astype("Int64")
        )
        return numbers.astype(object).where(numbers.notna(), None).tolist()
    if column.name == "text":
        column = column.where(column.str.len() <= TEXT_LENGTH, column.str[:TEXT_LENGTH] + "…")
    elif column.name == "labels":
        column = column.map(lambda labels: labels or (NO_LABEL,))
    codes, values = pd.factorize(column)
    return {"values": values.tolist(), "codes": codes.tolist()}
