"""`rashomon import`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rashomon.execution.registration import register_imported
from rashomon.interop.recordings import Recording, read_recording
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import digest
from rashomon.spec.records import Corpus, Predictions, SeedSummary
from rashomon.spec.results import Written
from rashomon.tasks import make_task
from rashomon.tasks.scoring import score_splits
from rashomon.tracking import formats
from rashomon.tracking.attempts import attempt, ending
from rashomon.tracking.registry import check_name
from rashomon.tracking.runs import Run
from rashomon.tracking.store import open_store


def import_runs(run_dirs: Sequence[str | Path], *, register: str) -> Written:
    """Register cartography runs, a folder for each seed, as a version that is compared but not served."""
    check_name(register)
    recordings = _read_all([Path(folder) for folder in run_dirs])
    corpus, seeds = recordings[0].corpus, [recording.seed for recording in recordings]
    numbers = [seed or 0 for seed in seeds] if len(set(seeds) - {None}) == len(seeds) else range(len(seeds))
    with attempt(open_store(), "import", f"{register} (imported)") as run:
        formats.log_corpus(run, corpus, str(run_dirs[0]))
        summaries = [_log_seed(run, corpus, *pair) for pair in zip(numbers, recordings, strict=True)]
        version = register_imported(run, register, formats.log_manifest(run, corpus, {}, summaries), corpus)
    return Written(f"Registered {version}, with {len(seeds)} seeds.", model=str(version), run_id=run.id)


def _read_all(folders: Sequence[Path]) -> list[Recording]:
    if not folders:
        raise UserError("Give at least one run's folder.")
    recordings, seen = [read_recording(folder) for folder in folders], dict[str, Path]()
    for folder, recording in zip(folders, recordings, strict=True):
        if _identity(recording.corpus) != _identity(recordings[0].corpus):
            raise UserError(f"{folder} has other examples or labels than {folders[0]}. Import it separately.")
        if (key := digest(recording.epochs[-1].tolist())) in seen:
            raise UserError(f"{folder} repeats {seen[key]}, and would count one seed twice. Leave one out.")
        seen[key] = folder
    return recordings


def _identity(corpus: Corpus) -> object:
    return corpus.labels, {name: (s.fingerprint, s.rows["id"].tolist()) for name, s in corpus.splits.items()}


def _log_seed(parent: Run, corpus: Corpus, seed: int, recording: Recording) -> SeedSummary:
    task, targets = make_task(corpus.task, corpus.labels), corpus.splits["train"].targets
    assert targets is not None
    probabilities = {name: task.probabilities(x).astype(np.float32) for name, x in recording.held_out.items()}
    predictions = {name: Predictions(values, task.decide(values)) for name, values in probabilities.items()}
    run = Run.create(parent.store, kind="seed", name=f"imported seed {seed}", parent=parent.id, seed=seed)
    with ending(run):
        for number, logits in enumerate(recording.epochs):
            formats.log_epoch(
                run, corpus, number, task.dynamics(logits, targets, np.arange(len(targets))), {}
            )
        summary = SeedSummary(
            seed, run.id, len(recording.epochs), score_splits(task, corpus, predictions), {}
        )
        formats.log_seed(run, corpus, summary, predictions)
    return summary
