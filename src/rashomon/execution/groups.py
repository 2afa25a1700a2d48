"""Training seed groups: choose the rows, train the seeds that are missing, summarise, register."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from rashomon.data.upsampling import upsampled_rows
from rashomon.execution.group_runs import log_end, log_start, name_apart, spelled_out
from rashomon.execution.kept_weights import claim_checkpoints, discard_weights, remove_checkpoints
from rashomon.execution.keys import effect
from rashomon.execution.pool import Job, Progress
from rashomon.execution.progress import showing_progress
from rashomon.execution.registration import card_of, present, register_trained
from rashomon.execution.seeds import (
    SeedsJob,
    finished_seeds,
    write_off_damaged_seeds,
)
from rashomon.execution.workbench import Workbench
from rashomon.reports.card import group_description
from rashomon.reports.statements import broad_upsampling_note
from rashomon.spec.errors import DivergedError, LostError, UserError
from rashomon.spec.recipe import Recipe, digest
from rashomon.spec.records import Corpus, GroupSummary, SeedGroup, Selection
from rashomon.tasks import Answers, make_task
from rashomon.tracking import formats, logged_models, registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.runs import Run, find_runs
from rashomon.tracking.store import require_supported_registry
from rashomon.training.schedule import steps_per_epoch
from rashomon.training.setup import TrainingSetup

log = logging.getLogger(__name__)

KEY_VERSION = 1
"""Part of the hash that stored groups are found by. It does not follow the stored format's version."""


@dataclass(frozen=True)
class Request:
    """A seed group that a command wants."""

    recipe: Recipe
    register: str | None = None
    parent: Run | None = None
    """A study, sweep or demo. Within one, a finished group is not trained again; nor is a pilot, anywhere."""
    is_pilot: bool = False
    selections: Sequence[Selection] | None = None
    """Why the recipe lists the labels that it does, where a sweep's pilot chose them."""

    def __post_init__(self) -> None:
        if self.register is not None:
            check_registration(self.register)


def check_registration(name: str) -> None:
    """Refuses, before any training, a model that could not be registered afterwards."""
    require_supported_registry()
    registry.check_name(name)


@dataclass(eq=False)
class _OpenGroup:
    """A group whose run has begun."""

    request: Request
    setup: TrainingSetup
    rows: np.ndarray
    """The training rows, with upsampled ones repeated."""
    run: Run
    hold: ExitStack
    """Closing it ends the run."""
    display: ExitStack
    """Closing it stops the run's page from showing progress."""
    jobs: list[Job] = field(default_factory=list)
    """Those that have not finished."""


def train_groups(bench: Workbench, requests: Sequence[Request], description: str) -> list[GroupSummary]:
    """Train each request's missing seeds, then sum the group up and register it.

    A group opens when the workers have room for its first seed, so none waits for another group to end.
    `description` labels the progress bar.
    """
    # Both are by the request's position.
    summaries: dict[int, GroupSummary] = {}
    open_groups: dict[int, _OpenGroup] = {}

    def jobs() -> Iterator[Job]:
        for index, request in enumerate(requests):
            opened = _open(bench, request, stack)
            if isinstance(opened, GroupSummary):
                summaries[index] = opened
                progress.skip(request.recipe.train.seeds)
                continue
            open_groups[index] = opened
            progress.skip(request.recipe.train.seeds - sum(job.size for job in opened.jobs))
            yield from list(opened.jobs)

    def close_finished() -> None:
        # In order, so that version numbers do not depend on which worker was faster.
        for index in sorted(open_groups):
            if open_groups[index].jobs:
                return
            summaries[index] = _close(bench, open_groups.pop(index))

    total = sum(request.recipe.train.seeds for request in requests)
    with ExitStack() as stack, closing(Progress(description, total, "seeds")) as progress:
        for finished_job, _ in stack.enter_context(closing(bench.pool.run(jobs(), progress))):
            for group in open_groups.values():
                group.jobs = [job for job in group.jobs if job is not finished_job]
            close_finished()
        close_finished()
    return [summaries[index] for index in range(len(requests))]


def select_labels(bench: Workbench, recipe: Recipe, pilot: Recipe | None = None) -> list[Selection]:
    """The outputs to upsample: those listed, or those that a pilot run learns badly."""
    if recipe.upsampling is None or recipe.upsampling.factor == 1:
        return []
    if recipe.upsampling.labels is not None:
        return [Selection(label, "listed in the recipe") for label in recipe.upsampling.labels]
    group = run_pilot(bench, pilot or recipe)
    corpus = group.corpus
    answers = Answers.on(corpus.splits["validation"], group.seeds[0].predictions["validation"])
    selections = make_task(corpus.task, corpus.labels).weak_labels(answers, recipe.upsampling.threshold)
    if note := broad_upsampling_note(len(selections), len(corpus.labels)):
        log.warning(note)
    return selections


def run_pilot(bench: Workbench, recipe: Recipe) -> SeedGroup:
    """One seed with no upsampling and no test split, whose decisions are at 0.5, as in the paper."""
    plain = {"name": f"{recipe.name} pilot", "upsampling": None, "train.seeds": 1, "train.thresholds": False}
    request = Request(recipe.replace(plain), is_pilot=True)
    setup = bench.setup(request.recipe, with_test=False)
    key = _key(request, setup, training_rows(setup, request.recipe, []))
    try:
        summary = _finished(bench, request, setup, key) or train_groups(bench, [request], "pilot")[0]
    except DivergedError as error:
        raise UserError(f"The pilot run, which has the recipe's own settings, diverged. {error}") from None
    return formats.read_group(Run.get(bench.store, summary.run_id), "pilot")


def training_rows(setup: TrainingSetup, recipe: Recipe, selections: Sequence[Selection]) -> np.ndarray:
    factor = recipe.upsampling.factor if recipe.upsampling else 1
    return upsampled_rows(setup.corpus, [selection.label for selection in selections], factor)


def _key(request: Request, setup: TrainingSetup, rows: np.ndarray) -> str:
    """What a group's run is found by, to be continued or used again."""
    scope = (request.parent.id, request.recipe.name) if request.parent else None
    return digest(KEY_VERSION, effect(setup, request.recipe, rows), request.register, request.is_pilot, scope)


def _finished(bench: Workbench, request: Request, setup: TrainingSetup, key: str) -> GroupSummary | None:
    """An earlier group that answers the request, unless part of it has been deleted since."""
    if not (request.parent or request.is_pilot):
        return None
    for found in find_runs(bench.store, "FINISHED", key=key):
        if _is_whole(found.run, request, setup.corpus):
            return _summary(found.run, request)
        log.info("Part of run %s or its model has been deleted, so it is not used.", found.run.id)
    return None


def _is_whole(run: Run, request: Request, corpus: Corpus) -> bool:
    try:
        seed_runs = [Run.get(run.store, seed.run_id) for seed in formats.read_manifest(run).seeds]
    except LostError:
        return False
    if not {f"examples/{split}.parquet" for split in corpus.splits} <= run.files_in("examples"):
        return False
    if not all(formats.has_results(seed_run, formats.held_out(corpus)) for seed_run in seed_runs):
        return False
    if request.register is None:
        return True
    version = registry.version_of(run, request.register)
    return version is not None and logged_models.is_whole(version)


def _open(bench: Workbench, request: Request, outer: ExitStack) -> _OpenGroup | GroupSummary:
    """Begin or continue the request's run, unless a finished group already answers it."""
    recipe = request.recipe
    setup = bench.setup(recipe, with_test=not request.is_pilot)
    selections = request.selections or select_labels(bench, recipe)
    rows = training_rows(setup, recipe, selections)
    key = _key(request, setup, rows)
    if summary := _finished(bench, request, setup, key):
        return summary

    hold = outer.enter_context(ExitStack())
    kind = "pilot" if request.is_pilot else "group"
    run = hold.enter_context(attempt(bench.store, kind, recipe.name, key, request.parent))
    claim_checkpoints(run)
    log_start(run, setup, spelled_out(setup, recipe, bench.encoder_version(recipe)), selections, rows)
    if not request.is_pilot:
        name_apart(run, recipe, request.parent)
    for unfinished in find_runs(run.store, "KILLED", parent=run.id, kind="seed"):
        discard_weights(run, unfinished.run)
    display = hold.enter_context(ExitStack())
    display.enter_context(showing_progress(run, recipe, setup.task(recipe).headline))

    group = _OpenGroup(request, setup, rows, run, hold, display)
    group.jobs = _jobs_for_missing_seeds(bench, group)
    return group


def _jobs_for_missing_seeds(bench: Workbench, group: _OpenGroup) -> list[Job]:
    recipe = group.request.recipe
    missing = sorted(set(recipe.seed_numbers) - finished_seeds(group.run).keys())
    steps = steps_per_epoch(recipe, group.rows) * recipe.train.epochs
    keep_weights = group.request.register is not None
    jobs = []
    for seeds in bench.pool.share_out(missing):
        work = SeedsJob(group.run, recipe, group.rows, seeds, keep_weights, bench.pool.is_remote)
        jobs.append(Job(work, group.setup, len(seeds), len(seeds) * steps))
    return jobs


def _train_lost_seeds(bench: Workbench, group: _OpenGroup, needs_weights: bool) -> None:
    """On a GPU a seed scores a little differently the second time, so another may become the best."""
    recipe = group.request.recipe
    headline = group.setup.task(recipe).headline
    for _ in range(recipe.train.seeds + 1):
        write_off_damaged_seeds(group.run, group.setup.corpus, headline, needs_weights)
        jobs = _jobs_for_missing_seeds(bench, group)
        if not jobs:
            return
        with closing(Progress(recipe.name, sum(job.size for job in jobs), "seeds")) as progress:
            list(bench.pool.run(jobs, progress))


def _close(bench: Workbench, group: _OpenGroup) -> GroupSummary:
    run = group.run
    setup = group.setup
    recipe = group.request.recipe
    name = group.request.register
    with group.hold:
        version = registry.version_of(run, name) if name else None
        _train_lost_seeds(bench, group, needs_weights=name is not None and version is None)
        group.display.close()
        source = bench.encoder_version(recipe)
        manifest, warnings = log_end(run, setup, spelled_out(setup, recipe, source), source)
        if name is not None:
            if version is None:
                version = register_trained(
                    run, name, manifest, setup, recipe, group.rows, bench.encoder(recipe), warnings
                )
            for seed in find_runs(run.store, parent=run.id, kind="seed"):
                discard_weights(run, seed.run)
        if group.request.is_pilot:
            run.describe(group_description(card_of(manifest, setup.corpus, warnings=warnings), links={}))
        else:
            present(run, manifest, setup.corpus, version, warnings)
        remove_checkpoints(run)
    return _summary(run, group.request)


def _summary(run: Run, request: Request) -> GroupSummary:
    manifest = formats.read_manifest(run)
    version = registry.version_of(run, request.register) if request.register else None
    model = str(version) if version else None
    return GroupSummary(run.id, model, manifest.means, manifest.seeds, manifest.metric)
