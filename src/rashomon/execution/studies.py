"""A study's cells: their metrics and equal-steps controls before training, and their table after it."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from rashomon.comparison.compare import compare_groups
from rashomon.comparison.differences import corrected
from rashomon.comparison.seed_scores import collapses, seed_scores, task_of
from rashomon.data.seen import seen_share
from rashomon.execution.groups import select_labels, training_rows
from rashomon.execution.workbench import Workbench
from rashomon.reports.descriptions import link_line, paragraphs, spaced_table
from rashomon.reports.statements import summary
from rashomon.reports.study import ALPHA, Control, StudyCell, study_table, study_tables
from rashomon.reports.typesetting import MLFLOW_MARKDOWN
from rashomon.spec.comparison import Difference
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import SeedGroup
from rashomon.spec.results import StudiedCell
from rashomon.spec.study import Cell, Study
from rashomon.tracking.formats import read_group
from rashomon.tracking.runs import Run
from rashomon.training.schedule import steps_per_epoch

log = logging.getLogger(__name__)


def metrics_by_column(bench: Workbench, plan: Study, cells: Sequence[Cell]) -> dict[str, Sequence[str]]:
    """The metrics to tabulate. It loads every cell, so a mistake in the last is found before any trains."""
    tasks = {(cell.row, cell.column): bench.setup(cell.recipe).task(cell.recipe) for cell in cells}
    metrics: dict[str, Sequence[str]] = {
        column.name: plan.metrics or [tasks[plan.baseline_row, column.name].headline.name]
        for column in plan.columns
    }
    for (_, column), task in tasks.items():
        for metric in metrics[column]:
            task.metric(metric)
    return metrics


def with_equal_steps(bench: Workbench, plan: Study, cells: Sequence[Cell]) -> list[Cell]:
    """Each control gets the fewest epochs that give it as many optimizer steps as the row that it names."""

    def steps_an_epoch(recipe: Recipe) -> int:
        # If a pilot chooses the labels to upsample, it runs now, and the row's training finds it finished.
        rows = training_rows(bench.setup(recipe), recipe, select_labels(bench, recipe))
        return steps_per_epoch(recipe, rows)

    by_place = {(cell.row, cell.column): cell for cell in cells}
    for column in plan.columns:
        for row, control_row in plan.controls.items():
            recipe = by_place[row, column.name].recipe
            control = by_place[control_row, column.name]
            ratio = steps_an_epoch(recipe) / steps_an_epoch(control.recipe)
            lengths = {
                "train.epochs": math.ceil(round(ratio * recipe.train.epochs, 9)),
                "train.patience": math.ceil(ratio * recipe.train.patience),
            }
            by_place[control_row, column.name] = replace(control, recipe=control.recipe.replace(lengths))
    return list(by_place.values())


def log_tables(
    run: Run, plan: Study, cells: Sequence[StudiedCell], metrics: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """Test the rows against their rivals, and log the table. Gives the content of each of its files."""
    have_test_scores = [any(key.startswith("test/") for key in cell.group.metrics) for cell in cells]
    split = "test" if all(have_test_scores) else "validation"
    entries = {}
    for column in plan.columns:
        groups = {
            cell.row: read_group(Run.get(run.store, cell.group.run_id), cell.row)
            for cell in cells
            if cell.column == column.name
        }
        for metric in metrics[column.name]:
            for row, entry in _score_rows(plan, groups, metric, split).items():
                entries[row, column.name, metric] = entry

    rows = [model.name for model in plan.models]
    columns = [column.name for column in plan.columns]
    tables = study_tables(rows, columns, plan.baseline_row, entries, split)
    for name, content in tables.items():
        run.log_text(f"tables/{name}", content)
    language = replace(MLFLOW_MARKDOWN, table=spaced_table)
    shown = study_table(rows, columns, plan.baseline_row, entries, split, language)
    # The link comes first, since a run's page shows only three lines until it is unfolded.
    links = {"The table as Markdown, CSV and LaTeX": run.link("tables/table.md")}
    run.describe(paragraphs(link_line(links), shown))
    return tables


def _score_rows(
    plan: Study, groups: Mapping[str, SeedGroup], metric: str, split: str
) -> dict[str, StudyCell]:
    """One metric of one column."""

    def tested(pairs: Mapping[str, str]) -> dict[str, Difference]:
        """Each row against its rival. Trying many rows finds a winner by luck, so they are one family."""
        family = {}
        for row, rival in pairs.items():
            # The table gives scores on all held-out rows, so its marks rest on all of them too.
            comparison = compare_groups(
                groups[rival],
                groups[row],
                metric=metric,
                split=split,
                alpha=ALPHA,
                count_seen=True,
                maps=False,
            )
            if comparison.headline:
                family[row] = comparison.headline
            else:
                log.warning(summary(comparison))
        return corrected(family, ALPHA)

    against_baseline = tested({row: plan.baseline_row for row in groups if row != plan.baseline_row})
    against_control = tested(plan.controls)
    scored = {}
    for row, group in groups.items():
        known = task_of(group).metric(metric)
        steps = [seed.steps for seed in group.seeds if seed.steps is not None]
        scored[row] = StudyCell(
            scores=tuple(seed_scores(group, split, metric)),
            against_baseline=against_baseline.get(row),
            seen_share=seen_share(group.corpus, split),
            unit=known.unit,
            higher_is_better=known.higher_is_better,
            collapsed=len(collapses(group, split)),
            steps=fmean(steps) if steps else None,
            control=Control(plan.controls[row], against_control[row]) if row in against_control else None,
            has_new_annotators=group.has_new_annotators,
        )
    return scored
