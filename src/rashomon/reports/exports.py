"""A comparison's tables as CSV files, whole and unrounded."""

import statistics
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from rashomon.reports.statements import difference_fields
from rashomon.spec.cells import as_text
from rashomon.spec.comparison import MEASURES, Comparison, Difference

_MEASURED = [f"{measure}_{side}" for side in ("change", "a", "b") for measure in MEASURES]


def write_tables(comparison: Comparison, folder: Path) -> list[Path]:
    """Those that this comparison has."""
    maps = comparison.maps
    examples = maps.examples.assign(labels=maps.examples["labels"].map("; ".join)) if maps else None
    tables = {
        "examples.csv": _ordered(examples, "id"),
        "annotators.csv": _ordered(_annotators(comparison), "annotator"),
        "labels.csv": _ordered(maps.labels if maps else None, "label"),
        "metrics.csv": _differences(
            {"metric": comparison.metrics, "slice": comparison.slices, "label": comparison.labels},
            comparison.alpha,
        ),
    }
    written = []
    for name, table in tables.items():
        if table is not None:
            csv.write_csv(pa.Table.from_pandas(as_text(table), preserve_index=False), str(folder / name))
            written.append(folder / name)
    return written


def _ordered(table: pd.DataFrame | None, key: str) -> pd.DataFrame | None:
    if table is None:
        return None
    return table[[name for name in dict.fromkeys([key, *_MEASURED, *table.columns]) if name in table]]


def _annotators(comparison: Comparison) -> pd.DataFrame | None:
    mapped = comparison.maps.annotators if comparison.maps else None
    if comparison.annotators is None:
        return mapped
    scored = comparison.annotators.rename(columns={"verdict": "served"})
    if mapped is None:
        return scored
    both = mapped.merge(scored, on="annotator", how="outer")
    counts = {"examples": 0, "held_out": 0}
    return both.fillna(counts | {"served": "inconclusive"}).astype(dict.fromkeys(counts, int))


def _differences(kinds: Mapping[str, Mapping[str, Difference]], alpha: float) -> pd.DataFrame | None:
    rows = []
    for kind, differences in kinds.items():
        for name, difference in differences.items():
            row: dict[str, object] = {"kind": kind, "name": name}
            for field, value in difference_fields(difference, alpha).items():
                if field in ("a", "b"):
                    row |= {f"mean_{field}": statistics.fmean(value), f"seeds_{field}": len(value)}
                    row[f"std_{field}"] = statistics.stdev(value) if len(value) > 1 else None
                elif field.endswith("interval"):
                    row[f"{field}_low"], row[f"{field}_high"] = value or (None, None)
                else:
                    row[field] = value
            rows.append(row)
    return pd.DataFrame(rows) if rows else None
