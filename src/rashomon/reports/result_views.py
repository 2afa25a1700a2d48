"""Results at a Python prompt and in a notebook: a line, a page of HTML, and DataFrames."""

from base64 import b64encode
from dataclasses import asdict
from functools import singledispatch
from html import escape
from io import BytesIO
from typing import Any

import pandas as pd

from rashomon.reports.printing import Block, PrintedTable, as_text, heading, layout, score_text, unit_of
from rashomon.reports.text import scale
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


@singledispatch
def as_html(result: Any) -> str:
    return "\n".join(_html(block) for block in layout(result) if block)


@as_html.register
def _(result: GroupSummary) -> str:
    blocks = [_html(block) for block in layout(result) if block]
    return "\n".join([*blocks, _image(_learning_curves(result), "Each seed's validation score by epoch")])


@as_html.register
def _(result: Comparison) -> str:
    from rashomon.reports.figures import draw_figures  # These are slow to import, and a repr needs neither.
    from rashomon.reports.notebook import comparison_html

    figures = draw_figures(result, ["svg"], only=["scores", "map-examples"])
    return "\n".join([comparison_html(result), *(_image(svg, name) for name, svg in figures.items())])


@as_html.register
def _(result: results.Compared) -> str:
    return as_html(result.comparison) + _html(f"The whole report: {result.report}")


@as_html.register
def _(result: results.Demo) -> str:
    return as_html(result.decision) + as_html(result.compared)


def _learning_curves(group: GroupSummary) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(5, 2.6), layout="constrained")
    axes = figure.subplots()
    factor = scale(unit_of(group.metric))
    for seed in group.seeds:
        scores = [factor * score for score in seed.curves.get(f"validation/{group.metric}", ())]
        axes.plot(range(1, len(scores) + 1), scores, marker="o", color="tab:blue", alpha=0.6)
    axes.set(xlabel="epoch", title=f"Each seed's validation {heading(group.metric)}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    svg = BytesIO()
    figure.savefig(svg, format="svg")
    return svg.getvalue()


def _image(svg: bytes, description: str) -> str:
    """As an image, a figure keeps its ids and styles apart from the notebook's."""
    source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return f'<img src="{source}" alt="{escape(description)}" style="max-width: 100%">'


def _html(block: Block) -> str:
    if isinstance(block, PrintedTable):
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


@dataframes.register
def _(result: Comparison) -> dict[str, pd.DataFrame]:
    from rashomon.reports.exports import comparison_tables

    return comparison_tables(result)


@dataframes.register
def _(result: results.Compared) -> dict[str, pd.DataFrame]:
    return dataframes(result.comparison)


@dataframes.register
def _(result: results.Demo) -> dict[str, pd.DataFrame]:
    return dataframes(result.compared)
