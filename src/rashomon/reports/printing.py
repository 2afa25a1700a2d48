"""Each command's result as text for people and as JSON for programs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import singledispatch
from statistics import stdev
from typing import Any

from tabulate import tabulate

from rashomon.reports.text import printable
from rashomon.spec import results
from rashomon.spec.records import HEADLINE_SCORES, SEEN_SHARES, GroupSummary


@singledispatch
def as_json(result: Any) -> dict[str, Any]:
    return result if isinstance(result, dict) else asdict(result)


@as_json.register
def _(result: results.Compared) -> dict[str, Any]:
    from rashomon.reports.statements import difference_fields, mismatches, notes, summary

    found = result.comparison
    plain = ("verdict", "metric", "split", "recipe_changes")
    words = {"summary": summary(found), "mismatches": mismatches(found), "notes": notes(found)}
    tests = {
        part: {name: difference_fields(one, found.alpha) for name, one in getattr(found, part).items()}
        for part in ("metrics", "labels", "slices")
    }
    heading = {"a": found.a.name, "b": found.b.name, "run_id": result.run_id, "report": result.report}
    basis = {"basis": asdict(found.basis) if found.basis else None}
    return heading | {name: getattr(found, name) for name in plain} | words | basis | tests


@as_json.register
def _(result: results.Demo) -> dict[str, Any]:
    return as_json(result.compared) | {"promotion": asdict(result.decision)}


@singledispatch
def as_text(result: Any) -> str:
    return _table([(name, f"{value:.4f}") for name, value in result.items()])


@as_text.register
def _(result: GroupSummary) -> str:
    rows = [
        (key, f"{mean:.4f}", f"{stdev(s.metrics[key] for s in result.seeds):.4f}" if result.seeds[1:] else "")
        for key, mean in result.metrics.items()
        if key.startswith(("validation/", "test/", "test_unseen/"))
    ]
    registered = f", registered as {result.model}" if result.model else ""
    table = _table(rows, "", f"mean of {len(result.seeds)}", "deviation")
    parts = table, _seen_caution(result.metrics), f"Run {result.run_id}{registered}."
    return "\n\n".join(filter(None, parts))


@as_text.register
def _(result: results.Swept) -> str:
    keys = list(result.trials[0].params)
    rows = [
        (trial.number, trial.state, _brief(trial.value), *(_brief(trial.params[key]) for key in keys))
        for trial in result.trials
    ]
    best = f"Trial {result.best_trial} is best on validation. Its recipe: {result.best_recipe}"
    parts = [_table(rows, "trial", "state", "validation/f1", *keys), best]
    return "\n\n".join(parts + ([as_text(result.retrained)] if result.retrained else []))


@as_text.register
def _(result: results.Studied) -> str:
    return f"{result.markdown}\nRun {result.run_id}. The table as Markdown, CSV and LaTeX: {result.tables}"


@as_text.register
def _(result: results.Compared) -> str:
    from rashomon.reports.terminal import comparison_table

    return f"{comparison_table(result.comparison)}\n\nReport: {result.report}"


@as_text.register
def _(result: results.Decision) -> str:
    outcome = f"would be {result.outcome}" if result.dry_run else result.outcome
    lines = [f"{result.model}: {outcome}.", *(f"- {reason}" for reason in result.reasons)]
    if result.times_gated_before:
        lines.append(f"Decisions gated by this held-out split before: {result.times_gated_before}.")
    return "\n".join(lines + ([f"Report: {result.report}"] if result.report else []))


@as_text.register
def _(result: results.Demo) -> str:
    from rashomon.reports.terminal import comparison_table

    return (
        f"{as_text(replace(result.decision, report=None))}\n\n"
        f"{comparison_table(result.compared.comparison)}\n"
        f"The corpus is synthetic. Open {result.compared.report} in a browser, or run `rashomon ui`."
    )


@as_text.register
def _(result: results.Models) -> str:
    rows = [
        (
            *(entry.model, " ".join(f"@{alias}" for alias in entry.aliases), entry.recipe, entry.seeds),
            *(_brief(entry.metrics.get(key)) for key in HEADLINE_SCORES),
            entry.decision or "",
        )
        for entry in result.versions
    ]
    headers = "version", "aliases", "recipe", "seeds", *HEADLINE_SCORES, "last decision"
    if not rows:
        return "No model is registered yet. Train with --register NAME."
    cautions = {entry.model: _seen_caution(entry.metrics) for entry in result.versions}
    captions = [f"{printable(model)}: {caution}" for model, caution in cautions.items() if caution]
    return "\n".join([_table(rows, *headers), *captions])


@as_text.register
def _(result: results.Checked) -> str:
    def by_split(facts: Mapping[str, Mapping[str, Any]], heading: str) -> str:
        names = dict.fromkeys(name for split in facts.values() for name in split)
        return _table(
            [(name, *(split.get(name, "") for split in facts.values())) for name in names], heading, *facts
        )

    heading = f"The recipe is valid: {result.task.replace('_', '-')} labels, {result.loss} loss."
    parts = heading, by_split(result.splits, ""), by_split(result.labels, "label"), "\n".join(result.notes)
    return "\n\n".join(filter(None, parts))


@as_text.register
def _(result: results.Written) -> str:
    return result.message


def _seen_caution(metrics: Mapping[str, float]) -> str:
    from rashomon.reports.statements import seen_caution  # SciPy is slow to import.

    return seen_caution({split: metrics.get(key, 0.0) for split, key in SEEN_SHARES.items()})


def _brief(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _table(rows: Sequence[Sequence[Any]], *headers: str) -> str:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, headers, "simple" if headers else "plain", disable_numparse=True)
