"""`rashomon study`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from rashomon.comparison.compare import compare_groups
from rashomon.comparison.differences import corrected
from rashomon.data.seen import seen_share
from rashomon.execution.groups import Request, check_registration, train_groups
from rashomon.execution.workbench import open_workbench
from rashomon.reports.outputs import output_folder
from rashomon.reports.statements import summary
from rashomon.reports.study import StudyCell, study_tables
from rashomon.spec.recipe import Overrides, digest, with_option
from rashomon.spec.results import Studied, StudiedCell
from rashomon.spec.study import Study, load_study
from rashomon.tracking.attempts import attempt
from rashomon.tracking.formats import read_group
from rashomon.tracking.runs import Run

log = logging.getLogger(__name__)

ALPHA = 0.05
STUDY_FILES = ("table.md", "table.csv", "table.tex")


def study(
    file: str | Path,
    *,
    seeds: int | None = None,
    overrides: Overrides | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
) -> Studied:
    """Train every cell of a study, or those that an unfinished attempt lacks, and write its table."""
    plan, cells = load_study(file, with_option(overrides, "train.seeds", seeds))
    names = [plan.register_as and "-".join(filter(None, (plan.register_as, cell.column))) for cell in cells]
    for name in filter(None, names):
        check_registration(name)
    folder = output_folder(out, STUDY_FILES)
    with open_workbench(workers, scheduler) as bench:
        # Loading every cell first finds a mistake in the last before hours are spent on the others.
        for cell in cells:
            for metric in plan.metrics:
                bench.setup(cell.recipe).task(cell.recipe).metric(metric)
        # Each cell has its own key, so mending one that failed keeps the others.
        with attempt(bench.store, "study", plan.name, digest(plan.name, plan.register_as)) as run:
            requests = [Request(cell.recipe, name, run) for cell, name in zip(cells, names, strict=True)]
            groups = train_groups(bench, requests, plan.name)
            done = [
                StudiedCell(cell.row, cell.column, group) for cell, group in zip(cells, groups, strict=True)
            ]
            tables = _tabulate(run, plan, done)
            for name, text in tables.items():
                run.log_text(f"tables/{name}", text)
            run.tag(description=tables["table.md"])
            if folder:
                folder.write(tables)
    return Studied(run.id, done, tables["table.md"], str(folder.path) if folder else run.location("tables"))


def _tabulate(run: Run, plan: Study, cells: Sequence[StudiedCell]) -> dict[str, str]:
    rows, baseline = [model.name for model in plan.models], plan.baseline or plan.models[0].name
    entries, split = {}, "test" if all("test/f1" in cell.group.metrics for cell in cells) else "validation"
    for column in plan.columns:
        groups = {cell.row: cell.group for cell in cells if cell.column == column.name}
        stored = {row: read_group(Run.get(run.store, group.run_id), row) for row, group in groups.items()}
        # The table gives scores on all held-out rows, so its marks rest on all of them too.
        against = {
            row: compare_groups(
                stored[baseline], group, split=split, alpha=ALPHA, count_seen=True, maps=False
            )
            for row, group in stored.items()
            if row != baseline
        }
        for comparison in against.values():
            if not comparison.metrics:
                log.warning(summary(comparison))
        seen = {row: seen_share(group.corpus, split) for row, group in stored.items()}
        for metric in plan.metrics:
            # Trying many rows against one baseline finds a winner by luck, so the rows are one family.
            tests = corrected(
                {row: c.metrics[metric] for row, c in against.items() if metric in c.metrics}, ALPHA
            )
            for row, group in groups.items():
                scores = tuple(seed.metrics[f"{split}/{metric}"] for seed in group.seeds)
                entries[row, column.name, metric] = StudyCell(scores, tests.get(row), seen[row])
    return study_tables(rows, [column.name for column in plan.columns], baseline, entries, split)
