"""A comparison's tables as CSV files, whole and unrounded."""

import statistics
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from rashomon.spec.cells import as_text
from rashomon.spec.comparison import MEASURES, Comparison, Difference

_MEASURED = [f"{measure}_{side}" for side in ("change", "a", "b") for measure in MEASURES]


def write_tables(comparison: Comparison, folder: Path) -> list[Path]:
    """Those that this comparison has."""
    maps = comparison.maps
    examples = maps.examples.assign(labels=maps.examples["labels"].map("; ".join)) if maps else None
    tables = {
        "examples.csv": _ordered(examples, "id"),
        "annotators.csv": _ordered(maps.annotators if maps else None, "annotator"),
        "labels.csv": _ordered(maps.labels if maps else None, "label"),
        "metrics.csv": _differences(
            {"metric": comparison.metrics, "slice": comparison.slices, "label": comparison.labels}
        ),
    }
    written = []
    for name, table in tables.items():
        if table is not None:
            csv.write_csv(pa.Table.from_pandas(as_text(table), preserve_index=False), str(folder / name))
            written.append(folder / name)
    return written


def _ordered(table: pd.DataFrame | None, key: str) -> pd.DataFrame | None:
    return None if table is None else table[list(dict.fromkeys([key, *_MEASURED, *table.columns]))]


def _differences(kinds: Mapping[str, Mapping[str, Difference]]) -> pd.DataFrame | None:
    rows = []
    for kind, differences in kinds.items():
        for name, difference in differences.items():
            row: dict[str, object] = {"kind": kind, "name": name}
            for field, value in asdict(difference).items():
                if field in ("a", "b"):
                    row |= {f"mean_{field}": statistics.fmean(value), f"seeds_{field}": len(value)}
                    row[f"std_{field}"] = statistics.stdev(value) if len(value) > 1 else None
                elif field.endswith("interval"):
                    row[f"{field}_low"], row[f"{field}_high"] = value or (None, None)
                else:
                    row[field] = value
            rows.append(row)
    return pd.DataFrame(rows) if rows else None
