"""`rashomon study`."""

from pathlib import Path

from rashomon.execution.groups import Request, check_registration, train_groups
from rashomon.execution.studies import log_tables, metrics_by_column, with_equal_steps
from rashomon.execution.workbench import open_workbench
from rashomon.reports.outputs import output_folder
from rashomon.reports.study import STUDY_FILES
from rashomon.spec.recipe import Overrides, digest, with_option
from rashomon.spec.results import Studied, StudiedCell
from rashomon.spec.study import Cell, Study, load_study
from rashomon.tracking.attempts import attempt


def study(
    file: str | Path,
    *,
    seeds: int | None = None,
    overrides: Overrides | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
) -> Studied:
    """Train every cell of a study, or those that an unfinished attempt lacks, and write its table.

    Args:
        file: The study's YAML file.
        seeds: How many times to train each cell, instead of its recipe's `train.seeds`.
        overrides: Recipe keys to set in every cell, such as `{"train.epochs": 2}`.
        workers: How many trainings to run at once on this machine.
        scheduler: The address of a Dask scheduler, to train on its workers instead.
        out: A folder for `table.md`, `table.csv` and `table.tex`.

    >>> import pathlib, rashomon
    >>> _ = pathlib.Path("study.yaml").write_text("models: [recipe.yaml]")
    >>> studied = rashomon.study("study.yaml", seeds=1, overrides={"train.epochs": 1})
    >>> [cell.row for cell in studied.cells]
    ['recipe']
    """
    plan, cells = load_study(file, with_option(overrides, "train.seeds", seeds))
    for cell in cells:
        if name := _registered_name(plan, cell):
            check_registration(name)
    folder = output_folder(out, STUDY_FILES)

    with open_workbench(workers, scheduler) as bench:
        metrics = metrics_by_column(bench, plan, cells)
        # Each cell has its own key, so mending one that failed keeps the others.
        with attempt(bench.store, "study", plan.name, digest(plan.name, plan.register_as)) as run:
            cells = with_equal_steps(bench, plan, cells)
            requests = [Request(cell.recipe, _registered_name(plan, cell), run) for cell in cells]
            groups = train_groups(bench, requests, plan.name)
            done = [
                StudiedCell(cell.row, cell.column, group) for cell, group in zip(cells, groups, strict=True)
            ]
            tables = log_tables(run, plan, done, metrics)
            if folder:
                folder.write(tables)
    return Studied(run.id, done, tables["table.md"], str(folder.path) if folder else run.location("tables"))


def _registered_name(plan: Study, cell: Cell) -> str | None:
    if plan.register_as and cell.column:
        return f"{plan.register_as}-{cell.column}"
    return plan.register_as
