"""Training seed groups: choose the rows, train the seeds that are missing, summarise, register."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from rashomon.analysis.tasks import make_task
from rashomon.data.upsampling import upsampled_rows
from rashomon.spec.errors import DivergedError, UserError
from rashomon.spec.recipe import Recipe, digest
from rashomon.spec.records import Corpus, GroupSummary, Selection
from rashomon.tracking import formats, registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.runs import Run, find_runs
from rashomon.training.schedule import steps_per_epoch
from rashomon.training.setup import Setup
from rashomon.workflows.group_runs import log_end, log_start
from rashomon.workflows.keys import effect
from rashomon.workflows.pool import Job, Progress
from rashomon.workflows.registration import register_trained
from rashomon.workflows.seeds import SeedsJob, finished_seeds, remove_checkpoints
from rashomon.workflows.workbench import Workbench


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    register: str | None = None
    parent: Run | None = None
    """A study, sweep or demo. Within one, a finished group is not trained again; nor is a pilot, anywhere."""
    is_pilot: bool = False
    selections: Sequence[Selection] | None = None
    """Why the recipe lists the labels that it does, where a sweep's pilot chose them."""

    def __post_init__(self) -> None:
        if self.register is not None:
            registry.check_name(self.register)


@dataclass(eq=False)
class _Group:
    request: Request
    setup: Setup
    run: Run
    stack: ExitStack
    jobs: list[Job]


def train_groups(bench: Workbench, requests: Sequence[Request], description: str) -> list[GroupSummary]:
    """A group opens when the workers have room for its first seed, so none waits for a group to end."""
    summaries: dict[int, GroupSummary] = {}
    groups: dict[int, _Group] = {}

    def close_finished() -> None:
        # In order, so that version numbers do not depend on which worker was faster.
        while groups and not groups[index := min(groups)].jobs:
            summaries[index] = _close(bench, groups.pop(index))

    def jobs() -> Iterator[Job]:
        for index, request in enumerate(requests):
            opened = _open(bench, request, stack)
            if isinstance(opened, GroupSummary):
                summaries[index] = opened
                progress.skip(request.recipe.train.seeds)
                continue
            groups[index] = opened
            progress.skip(request.recipe.train.seeds - sum(job.size for job in opened.jobs))
            yield from list(opened.jobs)

    total = sum(request.recipe.train.seeds for request in requests)
    with ExitStack() as stack, closing(Progress(description, total, "seeds")) as progress:
        for job, _ in stack.enter_context(closing(bench.pool.run(jobs(), progress))):
            for group in groups.values():
                group.jobs = [other for other in group.jobs if other is not job]
            close_finished()
        close_finished()
    return [summaries[index] for index in range(len(requests))]


def select_labels(bench: Workbench, recipe: Recipe, pilot: Recipe | None = None) -> list[Selection]:
    """The outputs to upsample: those listed, or those that a pilot run learns badly."""
    if recipe.upsampling is None or recipe.upsampling.factor == 1:
        return []
    if recipe.upsampling.labels is not None:
        return [Selection(label, "listed in the recipe") for label in recipe.upsampling.labels]
    corpus, decisions = run_pilot(bench, pilot or recipe)
    targets = corpus.splits["validation"].targets
    assert targets is not None
    return make_task(corpus.task, corpus.labels).weak_labels(targets, decisions, recipe.upsampling.threshold)


def run_pilot(bench: Workbench, recipe: Recipe) -> tuple[Corpus, np.ndarray]:
    """Validation decisions at 0.5, as in the paper, of one seed with no upsampling and no test split."""
    plain = {"name": f"{recipe.name} pilot", "upsampling": None, "train.seeds": 1, "train.thresholds": False}
    request = Request(recipe.replace(plain), is_pilot=True)
    setup = bench.setup(request.recipe, with_test=False)
    key = _key(request, setup, training_rows(setup, request.recipe, []))
    try:
        summary = _finished(bench, request, key) or train_groups(bench, [request], "pilot")[0]
    except DivergedError as error:
        raise UserError(f"The pilot run, which has the recipe's own settings, diverged. {error}") from None
    group = formats.read_group(Run.get(bench.store, summary.run_id), "pilot")
    return group.corpus, group.seeds[0].predictions["validation"].decisions


def training_rows(setup: Setup, recipe: Recipe, selections: Sequence[Selection]) -> np.ndarray:
    factor = recipe.upsampling.factor if recipe.upsampling else 1
    return upsampled_rows(setup.corpus, [selection.label for selection in selections], factor)


def _key(request: Request, setup: Setup, rows: np.ndarray) -> str:
    scope = request.parent and (request.parent.id, request.recipe.name)
    return digest(
        formats.FORMAT, effect(setup, request.recipe, rows), request.register, request.is_pilot, scope
    )


def _finished(bench: Workbench, request: Request, key: str) -> GroupSummary | None:
    done = find_runs(bench.store, "FINISHED", key=key) if request.parent or request.is_pilot else []
    return _summary(done[0].run, request) if done else None


def _open(bench: Workbench, request: Request, outer: ExitStack) -> _Group | GroupSummary:
    recipe, kind = request.recipe, "pilot" if request.is_pilot else "group"
    setup = bench.setup(recipe, with_test=not request.is_pilot)
    selections = request.selections or select_labels(bench, recipe)
    rows = training_rows(setup, recipe, selections)
    key = _key(request, setup, rows)
    if summary := _finished(bench, request, key):
        return summary

    stack = outer.enter_context(ExitStack())
    run = stack.enter_context(attempt(bench.store, kind, recipe.name, key, request.parent))
    log_start(run, setup, recipe, selections, rows)
    missing = sorted(set(recipe.seed_numbers) - finished_seeds(run).keys())
    steps = steps_per_epoch(recipe, rows) * recipe.train.epochs
    jobs = []
    for seeds in bench.pool.share_out(missing):
        work = SeedsJob(run, recipe, rows, seeds, keep_weights=request.register is not None)
        jobs.append(Job(work, setup, len(seeds), len(seeds) * steps))
    return _Group(request, setup, run, stack, jobs)


def _close(bench: Workbench, group: _Group) -> GroupSummary:
    run, recipe, name = group.run, group.request.recipe, group.request.register
    with group.stack:
        manifest, warnings = log_end(run, group.setup, recipe)
        if name:
            if not registry.version_of(run, name):
                register_trained(run, name, manifest, group.setup, recipe, bench.encoder(recipe), warnings)
            for seed in find_runs(run.store, parent=run.id, kind="seed"):
                seed.run.delete_file(formats.WEIGHTS)
        remove_checkpoints(run)
    return _summary(run, group.request)


def _summary(run: Run, request: Request) -> GroupSummary:
    manifest = formats.read_manifest(run)
    version = registry.version_of(run, request.register) if request.register else None
    return GroupSummary(run.id, str(version) if version else None, manifest.means, manifest.seeds)
