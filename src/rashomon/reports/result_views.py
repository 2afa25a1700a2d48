"""Results at a Python prompt and in a notebook: a line, a page of HTML, and DataFrames."""

from dataclasses import asdict
from functools import singledispatch
from html import escape
from typing import Any

import pandas as pd

from rashomon.reports.printing import Block, Table, as_text, layout, score_text
from rashomon.spec import results
from rashomon.spec.comparison import Comparison
from rashomon.spec.records import GroupSummary

__all__ = ["as_html", "as_text", "dataframes", "one_line"]


def one_line(result: Any) -> str:
    return f"<{type(result).__name__}: {_gist(result)}>"


def _gist(result: Any) -> str:
    match result:
        case GroupSummary():
            score = score_text(result.metrics.get(f"validation/{result.metric}"), result.metric)
            name = result.model or f"run {result.run_id}"
            return f"{name}, seeds: {len(result.seeds)}, validation {result.metric}: {score}"
        case Comparison():
            return f"{result.b.name} against {result.a.name} on {result.metric}: {result.verdict}"
        case results.Compared():
            return _gist(result.comparison)
        case results.Demo():
            return _gist(result.compared)
        case results.Swept():
            return f"trial {result.best_trial} is the best of {len(result.trials)}"
        case results.Studied():
            return f"run {result.run_id}, cells: {len(result.cells)}"
        case results.Decision():
            return f"{result.model} {'would be ' if result.dry_run else ''}{result.outcome}"
        case results.Models():
            return f"versions: {len(result.versions)}"
        case results.Checked():
            rows = sum(split["rows"] for split in result.splits.values())
            return f"{result.task} labels, {rows:,} rows, notes: {len(result.notes)}"
    return result.message.partition("\n")[0]


def as_html(result: Any) -> str:
    return "\n".join(_html(block) for block in layout(result) if block)


def _html(block: Block) -> str:
    if isinstance(block, Table):
        return pd.DataFrame(block.rows, columns=block.headers).to_html(index=False, border=0)
    return f'<pre style="white-space: pre-wrap">{escape(block)}</pre>'


@singledispatch
def dataframes(result: Any) -> dict[str, pd.DataFrame]:
    return {}


@dataframes.register
def _(result: GroupSummary) -> dict[str, pd.DataFrame]:
    scores = pd.DataFrame([{"seed": seed.seed, **seed.metrics} for seed in result.seeds])
    curves = []
    for seed in result.seeds:
        by_epoch = pd.DataFrame({key: pd.Series(values) for key, values in seed.curves.items()})
        curves.append(by_epoch.assign(seed=seed.seed, epoch=by_epoch.index + 1))
    return {"seeds": scores.set_index("seed"), "epochs": pd.concat(curves).set_index(["seed", "epoch"])}


@dataframes.register
def _(result: results.Swept) -> dict[str, pd.DataFrame]:
    score = f"validation/{result.metric}"
    trials = [
        {"trial": trial.number, "state": trial.state, score: trial.value, **trial.params}
        for trial in result.trials
    ]
    retrained = dataframes(result.retrained) if result.retrained else {}
    return {"trials": pd.DataFrame(trials).set_index("trial"), **retrained}


@dataframes.register
def _(result: results.Studied) -> dict[str, pd.DataFrame]:
    cells = [{"row": cell.row, "column": cell.column, **cell.group.metrics} for cell in result.cells]
    return {"cells": pd.DataFrame(cells).set_index(["row", "column"])}


@dataframes.register
def _(result: results.Models) -> dict[str, pd.DataFrame]:
    versions = []
    for entry in result.versions:
        fields = asdict(entry)
        scores = fields.pop("metrics")
        versions.append(fields | scores)
    return {"versions": pd.DataFrame(versions)}


@dataframes.register
def _(result: results.Checked) -> dict[str, pd.DataFrame]:
    return {"splits": pd.DataFrame(result.splits), "labels": pd.DataFrame(result.labels)}
