"""Training seed groups: choose the rows, train the seeds that are missing, summarise, register."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from rashomon.data.upsampling import upsampled_rows
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Recipe, digest
from rashomon.spec.records import GroupSummary, Selection
from rashomon.tracking import formats, registry
from rashomon.tracking.attempts import attempt
from rashomon.tracking.runs import Run, find_runs
from rashomon.training.schedule import steps_per_epoch
from rashomon.training.setup import Setup
from rashomon.workflows.pool import Job, Progress
from rashomon.workflows.registration import register_trained
from rashomon.workflows.seeds import SeedsJob, finished_seeds, recipe_params, remove_checkpoints
from rashomon.workflows.workbench import Workbench

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    register: str | None = None
    parent: Run | None = None
    """A study, sweep or demo. Within one, a finished group is not trained again; nor is a pilot, anywhere."""
    is_pilot: bool = False

    def __post_init__(self) -> None:
        if self.register is not None:
            registry.check_name(self.register)


@dataclass(eq=False)
class _Group:
    request: Request
    setup: Setup
    run: Run
    stack: ExitStack
    jobs: list[Job] = field(default_factory=list)


def train_groups(bench: Workbench, requests: Sequence[Request], description: str) -> list[GroupSummary]:
    """A group opens when the workers have room for its first seed, so none waits for a group to end."""
    summaries: dict[int, GroupSummary] = {}
    groups: dict[int, _Group] = {}

    def close_finished() -> None:
        for index in [index for index, group in groups.items() if not group.jobs]:
            with groups[index].stack:
                summaries[index] = _summarise(bench, groups.pop(index))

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
    # One seed with no upsampling and no test split, decided at 0.5 as in the paper.
    plain = {"upsampling": None, "train.seeds": 1, "train.thresholds": False}
    request = Request((pilot or recipe).replace(plain | {"name": f"{recipe.name} pilot"}), is_pilot=True)
    setup = bench.setup(request.recipe, with_test=False)
    key = _key(request, setup, training_rows(setup, request.recipe, []))
    summary = _finished(bench, request, key) or train_groups(bench, [request], "pilot")[0]
    group = formats.read_group(Run.get(bench.store, summary.run_id), "pilot")
    targets, decisions = (
        group.corpus.splits["validation"].targets,
        group.seeds[0].predictions["validation"].decisions,
    )
    assert targets is not None
    return setup.task.weak_labels(targets, decisions, recipe.upsampling.threshold)


def training_rows(setup: Setup, recipe: Recipe, selections: Sequence[Selection]) -> np.ndarray:
    factor = recipe.upsampling.factor if recipe.upsampling else 1
    return upsampled_rows(setup.corpus, [selection.label for selection in selections], factor)


def effect(setup: Setup, recipe: Recipe, rows: np.ndarray) -> str:
    """Equal for recipes that train the same way, whatever their names, paths and upsampling thresholds."""
    resolved = {"loss": setup.task.loss(recipe.train.loss), "head_learning_rate": recipe.head_rate}
    return digest(setup.key, recipe.train.model_dump() | resolved, rows.tolist())


def training_key(setup: Setup, recipe: Recipe) -> str:
    """The same before any pilot has run. It also checks the labels that the recipe lists."""
    listed = recipe.upsampling.labels if recipe.upsampling else None
    rows = upsampled_rows(setup.corpus, listed or (), 2)
    return digest(effect(setup, recipe, rows), recipe.upsampling and recipe.upsampling.model_dump())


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
    selections = select_labels(bench, recipe)
    rows = training_rows(setup, recipe, selections)
    key = _key(request, setup, rows)
    if summary := _finished(bench, request, key):
        return summary

    stack = outer.enter_context(ExitStack())
    run = stack.enter_context(attempt(bench.store, kind, recipe.name, key, request.parent))
    run.log_params(recipe_params(recipe))
    run.log_text("recipe.yaml", recipe.to_yaml())
    formats.log_corpus(run, setup.corpus, str(recipe.data.path))
    truncated = {name: inputs.truncated for name, inputs in setup.inputs.items()}
    run.log_params({f"count.{name}_truncated": count for name, count in truncated.items()})
    if total := sum(truncated.values()):
        log.info("%d texts are cut to %d tokens.", total, setup.pretrained.design.max_length)
    if recipe.upsampling:
        _log_upsampling(run, setup, selections, rows)

    missing = sorted(set(recipe.seed_numbers) - finished_seeds(run).keys())
    steps = steps_per_epoch(recipe, rows) * recipe.train.epochs
    jobs = [
        Job(
            SeedsJob(run, recipe, rows, seeds, request.register is not None),
            setup,
            len(seeds),
            len(seeds) * steps,
        )
        for seeds in bench.pool.share_out(missing)
    ]
    return _Group(request, setup, run, stack, jobs)


def _log_upsampling(run: Run, setup: Setup, selections: list[Selection], rows: np.ndarray) -> None:
    from rashomon.reports.upsampling import label_distribution

    gold = setup.targets.numpy() > 0
    chosen = "; ".join(f"{selection.label} ({selection.reason})" for selection in selections) or "no label"
    log.info("Upsampling %s.", chosen)
    run.tag(upsampled=chosen)
    run.log_params({"count.train_rows_upsampled": len(rows), "count.labels_upsampled": len(selections)})
    run.log_text(
        "upsampling.html", label_distribution(setup.corpus.labels, gold.sum(0), gold[rows].sum(0), selections)
    )


def _summarise(bench: Workbench, group: _Group) -> GroupSummary:
    run, recipe, found = group.run, group.request.recipe, finished_seeds(group.run)
    if missing := sorted(set(recipe.seed_numbers) - found.keys()):
        raise UserError(f"The runs of seeds {missing} were deleted meanwhile. Run the same command to go on.")
    seeds = [formats.read_seed(found[seed].run) for seed in recipe.seed_numbers]
    manifest = formats.log_manifest(run, group.setup.corpus, recipe.settings(), seeds)
    warnings = [
        f"Seed {seed} collapsed: it {found[seed].tags['collapsed']}."
        for seed in recipe.seed_numbers
        if "collapsed" in found[seed].tags
    ]
    for warning in warnings:
        log.warning("%s: %s", recipe.name, warning)
    scores = ", ".join(
        f"{key} {manifest.means[key]:.4f}" for key in ("validation/f1", "test/f1") if key in manifest.means
    )
    headline = f"{recipe.model.architecture} on {recipe.model.encoder}, mean of {len(seeds)} seeds: {scores}."
    run.tag(
        description="\n\n".join([headline, *warnings, *group.setup.corpus.notes]),
        path="; ".join(sorted({seed.tags["path"] for seed in found.values()})),
    )
    if (name := group.request.register) and not registry.version_of(run, name):
        register_trained(run, name, manifest, group.setup, recipe, bench.encoder(recipe), warnings)
    for seed in find_runs(run.store, parent=run.id, kind="seed") if name else ():
        seed.run.delete_file(formats.WEIGHTS)
    remove_checkpoints(run)
    return _summary(run, group.request)


def _summary(run: Run, request: Request) -> GroupSummary:
    manifest = formats.read_manifest(run)
    version = registry.version_of(run, request.register) if request.register else None
    return GroupSummary(run.id, str(version) if version else None, manifest.means, manifest.seeds)
