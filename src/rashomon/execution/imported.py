"""Another model's results, stored and registered as a seed group that has no weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rashomon.execution.registration import register_imported
from rashomon.reports.text import counted
from rashomon.spec.records import Corpus, Predictions, SeedSummary
from rashomon.spec.results import Written
from rashomon.tasks import Task
from rashomon.tasks.scoring import score_splits
from rashomon.tracking import formats
from rashomon.tracking.attempts import attempt, ending
from rashomon.tracking.runs import Run
from rashomon.tracking.store import open_store


@dataclass(frozen=True, eq=False)
class ImportedSeed:
    number: int
    predictions: Mapping[str, Predictions]
    epochs: Sequence[np.ndarray] = ()
    """The logits of the training rows in each epoch, if they were recorded."""


def import_group(
    name: str, corpus: Corpus, task: Task, seeds: Sequence[ImportedSeed], source: str
) -> Written:
    """Store the seeds as a group, and make it a version of the model `name`."""
    with attempt(open_store(), "import", f"{name} (imported)") as run:
        formats.log_corpus(run, corpus, source)
        summaries = [_log_seed(run, corpus, task, seed) for seed in seeds]
        # An imported model has no recipe, but `models` should list it by the score of those it is like.
        has_default_metric = task.headline.name == task.default_metric
        settings = {} if has_default_metric else {"train.metric": task.headline.name}
        manifest = formats.log_manifest(run, corpus, settings, summaries, list(seeds[0].predictions))
        version = register_imported(run, name, manifest, corpus)
    count = counted(len(seeds), "seed")
    return Written(f"Registered {version}, with {count}.", model=str(version), run_id=run.id)


def _log_seed(parent: Run, corpus: Corpus, task: Task, seed: ImportedSeed) -> SeedSummary:
    targets = corpus.splits["train"].targets
    assert targets is not None
    name = f"imported seed {seed.number}"
    run = Run.create(parent.store, kind="seed", name=name, parent=parent.id, seed=seed.number)
    with ending(run):
        for epoch, logits in enumerate(seed.epochs):
            dynamics = task.dynamics(logits, targets, rows=np.arange(len(targets)))
            formats.log_epoch(run, corpus, epoch, dynamics, metrics={})
        scores = score_splits(task, corpus, seed.predictions)
        summary = SeedSummary(seed.number, run.id, len(seed.epochs), scores, curves={})
        formats.log_seed(run, corpus, summary, seed.predictions)
    return summary
