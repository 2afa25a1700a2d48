"""The rows that the page's scripts draw and list: few enough to stay smooth, small enough to preview.

Shares become percent here, so the scripts show every number as they find it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from rashomon.reports import text
from rashomon.reports.page import script_json
from rashomon.spec.comparison import MEASURES, NO_LABEL, Maps
from rashomon.tasks.metric import Unit

MOST_ROWS = 30_000
MOST_BYTES = {
    "examples": 13_000_000,
    "annotators": 2_000_000,
    "labels": 500_000,
    "held-out": 6_000_000,
    "annotator-scores": 1_500_000,
}
"""With Bokeh they stay under 25 MB, which is half of what MLflow previews."""
EXTREMES = 200
"""Of a thinned map's points, one in this many is a farthest mover, and as many are relabelling candidates."""

_MEASURED = [f"{measure}_{side}" for measure in MEASURES for side in ("a", "b", "change")]


@dataclass(frozen=True)
class Embedded:
    json: Markup
    shown: int
    total: int


def map_tables(maps: Maps | None) -> dict[str, pd.DataFrame]:
    """The points of each map that there is."""
    if maps is None:
        return {}
    tables = {"examples": maps.examples, "annotators": maps.annotators, "labels": maps.labels}
    return {name: table for name, table in tables.items() if table is not None and len(table)}


def map_points(name: str, maps: Maps) -> Embedded:
    """One of `map_tables`, with the count of each quadrant before any thinning."""
    table = map_tables(maps)[name].reset_index(drop=True)
    counts = np.bincount(quadrants(table) + 1, minlength=5)[1:]
    noise = {measure: 100 * size for measure, size in maps.noise.get(name, {}).items()}
    if name == "labels":
        table = table.assign(number=table.index + 1)

    def content(count: int) -> dict[str, Any]:
        rows = in_drawing_order(table, count)
        own_labels = None
        if name == "examples" and maps.gold_labels is not None:
            cells = maps.gold_labels.assign(row=rows.index.get_indexer(maps.gold_labels["example"]))
            own_labels = _map_columns(cells[cells["row"] >= 0].drop(columns="example"))
        return {
            "counts": counts.tolist(),
            "noise": noise,
            "columns": _map_columns(rows),
            "ownLabels": own_labels,
        }

    return _as_many_as_fit(name, len(table), content)


def held_out_rows(held_out: pd.DataFrame) -> Embedded:
    """Those that B fixed or broke come first, so they are the last to be left out."""
    table = held_out.assign(correct_a=100 * held_out["correct_a"], correct_b=100 * held_out["correct_b"])
    return _as_many_as_fit("held-out", len(table), lambda count: {"columns": _columns(table.head(count))})


def annotator_rows(annotators: pd.DataFrame, unit: Unit) -> Embedded:
    """Each annotator's scores, already as the table shows them."""
    rows = []
    for row in annotators.head(MOST_ROWS).to_dict("records"):
        is_tested = not np.isnan(row["score_p"])
        rows.append(
            {
                "annotator": row["annotator"],
                "ratings": text.counted(row["held_out"], "rating"),
                "a": text.score(row["score_a"], unit),
                "b": text.score(row["score_b"], unit),
                "change": text.score(row["score_change"], unit, "+"),
                "interval": text.interval((row["score_low"], row["score_high"]), unit) if is_tested else "",
                "verdict": row["verdict"] if is_tested else "not tested",
                "q": f"q {text.p_value(row['score_q'])}" if is_tested else "",
            }
        )
    table = pd.DataFrame(rows)
    return _as_many_as_fit(
        "annotator-scores", len(annotators), lambda count: {"columns": _columns(table.head(count))}
    )


def quadrants(table: pd.DataFrame) -> np.ndarray:
    """From 0 to 3 in reading order, or -1 for a point on a zero line."""
    x = table["variability_change"].to_numpy()
    y = table["confidence_change"].to_numpy()
    row = np.where(y > 0, 0, 1)
    column = np.where(x < 0, 0, 1)
    return np.where((x == 0) | (y == 0), -1, 2 * row + column)


def in_drawing_order(table: pd.DataFrame, count: int = MOST_ROWS) -> pd.DataFrame:
    """At most `count` of a map's points. Those that moved come last, to be drawn on top.

    A thinned map is a random sample, and then only a few extremes, since more would pass for a cluster.
    """
    distance = np.hypot(table["variability_change"], table["confidence_change"])
    table = table.assign(distance=distance)
    if count < len(table):
        priority = pd.Series(np.random.default_rng(0).random(len(table)), table.index)
        priority[table.loc[table["moved"], "distance"].nlargest(count // EXTREMES).index] = 1
        if "hard" in table:
            priority[table.loc[table["hard"], "rank_in_label"].nsmallest(count // EXTREMES).index] = 1
        table = table.loc[priority.nlargest(count).index]
    return table.sort_values(["moved", "distance"], kind="stable").drop(columns="distance")


def _as_many_as_fit(name: str, total: int, content: Callable[[int], dict[str, Any]]) -> Embedded:
    count = min(total, MOST_ROWS)
    while True:
        encoded = script_json({"total": total, **content(count)})
        excess = len(encoded.encode(errors="replace")) / MOST_BYTES[name]
        if excess <= 1:
            return Embedded(encoded, count, total)
        count = int(0.95 * count / excess)


def _map_columns(points: pd.DataFrame) -> dict[str, Any]:
    in_percent = {column: 100 * points[column] for column in _MEASURED}
    shown = points.drop(columns=["q_value", "rank_in_label"], errors="ignore")
    return _columns(shown.assign(**in_percent, quadrant=quadrants(points)))


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    """Numbers as a list. Anything else as its distinct values and a code for each row, since texts recur."""
    columns: dict[str, Any] = {}
    for name, column in table.items():
        if pd.api.types.is_float_dtype(column):
            columns[str(name)] = column.astype(float).round(3).tolist()
        elif pd.api.types.is_numeric_dtype(column):
            columns[str(name)] = column.astype(int).tolist()
        else:
            if name in ("labels", "prediction_a", "prediction_b"):
                column = column.map(lambda labels: labels or (NO_LABEL,))
            codes, values = pd.factorize(column)
            columns[str(name)] = {"values": values.tolist(), "codes": codes.tolist()}
    return columns
