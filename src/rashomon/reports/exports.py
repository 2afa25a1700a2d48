"""A comparison for programs: its tables, whole and unrounded, and the keys of `--json`."""

import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from rashomon.data.answers import SEPARATOR
from rashomon.reports import statements
from rashomon.spec.cells import as_text
from rashomon.spec.comparison import MEASURES, Basis, Comparison, Difference, Slice

TABLES = ("metrics", "held_out", "annotators", "examples", "labels")

_MEASURED = [f"{measure}_{side}" for side in ("change", "a", "b") for measure in MEASURES]
_ANSWERS = ["labels", "prediction_a", "prediction_b"]
_HELD_OUT = ["id", "text", "annotator", *_ANSWERS, "correct_a", "correct_b"]


def comparison_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """Those of `TABLES` that the comparison has, with the columns that docs/report.md describes."""
    tables = {}
    if comparison.metrics:
        tables["metrics"] = _scores(comparison)
    if comparison.held_out is not None:
        tables["held_out"] = _with_labels_joined(comparison.held_out[_HELD_OUT], _ANSWERS)
    if (annotators := _annotators(comparison)) is not None:
        tables["annotators"] = _measures_first(annotators, "annotator")
    if comparison.maps:
        tables["examples"] = _measures_first(_with_labels_joined(comparison.maps.examples, ["labels"]), "id")
        tables["labels"] = _measures_first(comparison.maps.labels, "label")
    return tables


def write_tables(comparison: Comparison, folder: Path) -> list[Path]:
    """Write each table as `NAME.csv`."""
    written = []
    for name, table in comparison_tables(comparison).items():
        file = folder / f"{name}.csv"
        csv.write_csv(pa.Table.from_pandas(as_text(table), preserve_index=False), str(file))
        written.append(file)
    return written


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    """What `compare --json` prints, except for where the comparison was logged."""
    profiles = {"a": comparison.profile_a, "b": comparison.profile_b}
    return {
        "a": comparison.a.name,
        "b": comparison.b.name,
        "verdict": comparison.verdict,
        "summary": statements.summary(comparison),
        "metric": comparison.metric,
        "split": comparison.split,
        "mismatches": statements.mismatches(comparison),
        "notes": statements.notes(comparison),
        "recipe_changes": comparison.recipe_changes,
        "basis": basis_fields(comparison.basis) if comparison.basis else None,
        "training": {side: {"steps": one.steps, "seconds": one.seconds} for side, one in profiles.items()},
        "trivial": comparison.trivial,
        "metrics": _fields_by_name(comparison.metrics, comparison.alpha),
        "labels": _fields_by_name(comparison.labels, comparison.alpha),
        "slices": _fields_by_name(comparison.slices, comparison.alpha),
    }


def difference_fields(found: Difference, alpha: float) -> dict[str, Any]:
    """One score as `--json`, `metrics.csv` and a decision's evidence have it."""
    paper = found.paper
    return {
        "a": found.a,
        "b": found.b,
        "difference": found.difference,
        "test": paper.test,
        "why": statements.why(found),
        "p_value": paper.p_value,
        "p_holm": paper.p_holm,
        "effect_size": paper.effect_size,
        "seed_interval": paper.interval,
        "interval": found.interval,
        "bootstrap_p": found.verdict_p,
        "bootstrap_p_holm": found.verdict_p_holm,
        "probability_b_wins": found.probability_b_wins,
        "detectable": found.detectable,
        "seeds_needed": found.seeds_needed,
        "verdict": found.verdict,
        "statement": statements.statement(found, alpha),
        "texts_needed": found.texts_needed,
        "needs_both": found.needs_both,
        "rows": found.rows,
        "texts": found.texts,
        "unit": found.unit,
        "higher_is_better": found.higher_is_better,
    }


def basis_fields(basis: Basis) -> dict[str, Any]:
    """The rows that a comparison rests on, as `--json` and a decision's evidence have them."""
    return {
        "shared_rows": basis.shared_rows,
        "whole": basis.whole,
        "seen_rows": basis.seen_rows,
        "seen_by": basis.seen_by,
        "rated_by": basis.rated_by,
        "new_texts": basis.new_texts,
        "counts_seen": basis.counts_seen,
    }


def _fields_by_name(differences: Mapping[str, Difference], alpha: float) -> dict[str, dict[str, Any]]:
    by_name = {}
    for name, found in differences.items():
        by_name[name] = difference_fields(found, alpha)
        if isinstance(found, Slice):
            by_name[name] |= {"column": found.column, "value": found.value, "annotators": found.annotators}
    return by_name


def _scores(comparison: Comparison) -> pd.DataFrame:
    kinds: dict[str, Mapping[str, Difference]] = {
        "metric": comparison.metrics,
        "slice": comparison.slices,
        "label": comparison.labels,
    }
    rows = []
    for kind, differences in kinds.items():
        for name, fields in _fields_by_name(differences, comparison.alpha).items():
            row = {"kind": kind, "name": name, **_one_value_a_column(fields)}
            if kind == "metric":
                row |= {f"trivial_{rule}": scores.get(name) for rule, scores in comparison.trivial.items()}
            rows.append(row)
    return pd.DataFrame(rows)


def _one_value_a_column(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The seeds' scores become their mean, count and deviation, and an interval becomes its two ends."""
    row: dict[str, Any] = {}
    for field, value in fields.items():
        if field in ("a", "b"):
            row[f"mean_{field}"] = statistics.fmean(value)
            row[f"seeds_{field}"] = len(value)
            row[f"std_{field}"] = statistics.stdev(value) if len(value) > 1 else None
        elif field.endswith("interval"):
            row[f"{field}_low"], row[f"{field}_high"] = value or (None, None)
        else:
            row[field] = value
    return row


def _annotators(comparison: Comparison) -> pd.DataFrame | None:
    """Everybody with a training or a held-out rating, the latter first and in their order of evidence."""
    mapped = comparison.maps.annotators if comparison.maps else None
    if comparison.annotators is None:
        return mapped
    scored = comparison.annotators.rename(columns={"verdict": "served"})
    if mapped is None:
        return scored

    everybody = pd.concat([scored["annotator"], mapped["annotator"]]).drop_duplicates().to_frame()
    joined = everybody.merge(mapped, "left", "annotator").merge(scored, "left", "annotator")
    joined = joined.fillna({"examples": 0, "held_out": 0, "served": "inconclusive"})
    return joined.astype({"examples": int, "held_out": int, "moved": "boolean"})


def _with_labels_joined(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return table.assign(**{column: table[column].map(SEPARATOR.join) for column in columns})


def _measures_first(table: pd.DataFrame, key: str) -> pd.DataFrame:
    first = [key, *(column for column in _MEASURED if column in table)]
    return table[[*first, *table.columns.drop(first)]]
