"""Each command's result as JSON for programs, and as sentences and tables for people."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import singledispatch
from typing import Any

from tabulate import tabulate

from rashomon.extensions import load_extensions
from rashomon.reports import text
from rashomon.reports.text import printable
from rashomon.spec import results
from rashomon.spec.comparison import Comparison
from rashomon.spec.records import SEEN_SHARES, GroupSummary, keys_after_adapting
from rashomon.tasks import METRICS, Metric
from rashomon.tasks.metric import Unit

_SCORED_ROWS = {"validation": "validation", "test": "test", "test_unseen": "test, new texts only"}
"""The sections of a run's metrics that `train` prints, and what it calls them."""


@dataclass(frozen=True)
class PrintedTable:
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]


Block = str | PrintedTable
"""A paragraph or a table."""


@singledispatch
def as_json(result: Any) -> dict[str, Any]:
    return result if isinstance(result, dict) else asdict(result)


@as_json.register
def _(result: results.Compared) -> dict[str, Any]:
    from rashomon.reports.exports import comparison_json

    return comparison_json(result.comparison) | {"run_id": result.run_id, "report": result.report}


@as_json.register
def _(result: results.Demo) -> dict[str, Any]:
    return as_json(result.compared) | {"promotion": asdict(result.decision)}


def as_text(result: Any) -> str:
    parts = []
    for block in filter(None, layout(result)):
        if isinstance(block, PrintedTable):
            cells = [[printable(str(cell)) for cell in row] for row in block.rows]
            style = "simple" if block.headers else "plain"
            block = tabulate(cells, block.headers, style, disable_numparse=True)
        parts.append(block)
    return "\n\n".join(parts)


@singledispatch
def layout(result: Any) -> list[Block]:
    """What a terminal or a notebook shows of a result. An empty paragraph is left out."""
    # `score` gives a plain mapping. Shared tasks publish their scores as fractions, so these stay so.
    return [PrintedTable((), [(name, f"{value:.4f}") for name, value in result.items()])]


@layout.register
def _(result: GroupSummary) -> list[Block]:
    scores: dict[str, dict[str, str]] = {}
    for key in result.metrics:
        section, _, metric = key.partition("/")
        if section in _SCORED_ROWS:
            by_seed = [seed.metrics[key] for seed in result.seeds]
            scores.setdefault(metric, {})[section] = text.spread(by_seed, unit=unit_of(metric))
    sections = [section for section in _SCORED_ROWS if any(section in row for row in scores.values())]
    headline_first = sorted(scores, key=lambda metric: metric != result.metric)
    table = PrintedTable(
        ["", *(_SCORED_ROWS[section] for section in sections)],
        [
            [heading(name), *(scores[name].get(section, "") for section in sections)]
            for name in headline_first
        ],
    )

    caption = "These are the scores of one seed."
    if len(result.seeds) > 1:
        caption = f"These are means over {len(result.seeds)} seeds, with their standard deviations."
    registered = f", registered as {result.model}" if result.model else ""
    return [
        table,
        *_after_adapting(result),
        _seen_caution(result.metrics),
        f"{caption}\nRun {result.run_id}{registered}.",
    ]


def _after_adapting(result: GroupSummary) -> list[Block]:
    """In a split with new annotators, the headline after a few ratings from each, if the model fits them."""
    scores: dict[int, dict[str, str]] = {}
    for split in ("validation", "test"):
        for ratings, key in keys_after_adapting(result.metrics, split, result.metric).items():
            by_seed = [seed.metrics[key] for seed in result.seeds]
            scores.setdefault(ratings, {})[split] = text.spread(by_seed, unit=unit_of(result.metric))
    if not scores:
        return []
    splits = list(next(iter(scores.values())))
    rows = [[f"after {ratings} ratings", *by_split.values()] for ratings, by_split in scores.items()]
    return [
        "The held-out annotators are new to the model. Once it is fitted to a few ratings from each:",
        PrintedTable([heading(result.metric), *splits], rows),
    ]


@layout.register
def _(result: results.Swept) -> list[Block]:
    keys = list(result.trials[0].params)
    rows = []
    for trial in result.trials:
        settings = [text.setting(trial.params[key], 4) for key in keys]
        rows.append([trial.number, trial.state, score_text(trial.value, result.metric), *settings])
    table = PrintedTable(["trial", "state", f"validation {heading(result.metric)}", *keys], rows)
    best = f"Trial {result.best_trial} is best on validation. Its recipe: {result.best_recipe}"
    retrained = layout(result.retrained) if result.retrained else []
    return [table, best, *retrained]


@layout.register
def _(result: results.Studied) -> list[Block]:
    return [f"{result.markdown}\nRun {result.run_id}. The table as Markdown, CSV and LaTeX: {result.tables}"]


@layout.register
def _(result: Comparison) -> list[Block]:
    from rashomon.reports.terminal import comparison_table  # SciPy is slow to import.

    return [comparison_table(result)]


@layout.register
def _(result: results.Compared) -> list[Block]:
    return [*layout(result.comparison), f"Report: {result.report}"]


@layout.register
def _(result: results.Decision) -> list[Block]:
    outcome = f"would be {result.outcome}" if result.dry_run else result.outcome
    lines = [f"{result.model}: {outcome}.", *(f"- {reason}" for reason in result.reasons)]
    if result.times_gated_before:
        lines.append(f"Earlier decisions that used the same held-out split: {result.times_gated_before}.")
    if result.report:
        lines.append(f"Report: {result.report}")
    return ["\n".join(lines)]


@layout.register
def _(result: results.Demo) -> list[Block]:
    return [
        *layout(replace(result.decision, report=None)),
        *layout(result.compared.comparison),
        f"The corpus is synthetic. Open {result.compared.report} in a browser, or run `rashomon ui`.",
    ]


@layout.register
def _(result: results.Models) -> list[Block]:
    if not result.versions:
        return ["No model is registered yet. Train with --register NAME."]
    rows = []
    cautions = []
    for entry in result.versions:
        aliases = " ".join(f"@{alias}" for alias in entry.aliases)
        means = [entry.metrics.get(f"{split}/{entry.metric}") for split in ("validation", "test")]
        metric = heading(entry.metric) if any(mean is not None for mean in means) else ""
        scores = [score_text(mean, entry.metric) for mean in means]
        rows.append([entry.model, aliases, entry.recipe, entry.seeds, metric, *scores, entry.decision or ""])
        if caution := _seen_caution(entry.metrics):
            cautions.append(f"{printable(entry.model)}: {caution}")
    headers = ["version", "aliases", "recipe", "seeds", "metric", "validation", "test", "last decision"]
    return [PrintedTable(headers, rows), "\n".join(cautions)]


@layout.register
def _(result: results.Checked) -> list[Block]:
    kind = result.task.replace("_", "-")
    return [
        f"The recipe is valid: {kind} labels, {result.loss} loss, scored by {result.metric}.",
        _by_split(result.splits, ""),
        _by_split(result.labels, "label"),
        _agreement(result.agreement) if result.agreement else "",
        "\n".join(map(printable, result.notes)),
    ]


def _by_split(counts: Mapping[str, Mapping[str, int]], corner: str) -> PrintedTable:
    names = dict.fromkeys(name for split in counts.values() for name in split)
    rows = [[name, *(split.get(name, "") for split in counts.values())] for name in names]
    return PrintedTable([corner, *counts], rows)


def _agreement(agreement: results.Agreement) -> str:
    lines = []
    for whose, counts in (
        ("text", agreement.ratings_per_text),
        ("annotator", agreement.ratings_per_annotator),
    ):
        if counts is None:
            continue
        if counts.fewest == counts.most:
            lines.append(f"Ratings for each {whose}: {counts.most:,}.")
        else:
            lines.append(
                f"Ratings for each {whose}: from {counts.fewest:,} to {counts.most:,}, "
                f"with a median of {counts.median:,g}."
            )
    if agreement.krippendorff_alpha is None:
        lines.append("Agreement cannot be measured: it needs texts with several ratings, and several labels.")
    else:
        which = "a sample of" if agreement.is_sample else "the"
        lines.append(
            f"Krippendorff's alpha ({agreement.level}) is {agreement.krippendorff_alpha:.3f}, on {which} "
            f"{agreement.texts:,} texts with several ratings. 1 is full agreement, and 0 is chance."
        )
    return "\n".join(lines)


@layout.register
def _(result: results.Written) -> list[Block]:
    return [result.message]


def heading(metric: str) -> str:
    """A metric's name, with its unit and direction."""
    known = _metric(metric)
    return text.heading(metric, known.unit, known.higher_is_better) if known else metric


def score_text(value: float | None, metric: str) -> str:
    return "" if value is None else text.score(value, unit_of(metric))


def unit_of(metric: str) -> Unit:
    known = _metric(metric)
    return known.unit if known else "distance"


def _metric(name: str) -> Metric | None:
    """None for one that only another process has registered. Its scores are shown as they are."""
    load_extensions()
    return next((metric for metric in METRICS if metric.name == name), None)


def _seen_caution(metrics: Mapping[str, float]) -> str:
    from rashomon.reports.statements import seen_caution  # SciPy is slow to import.

    return seen_caution({split: metrics.get(key, 0.0) for split, key in SEEN_SHARES.items()})
