"""`rashomon import`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rashomon.data.frames import Frame, PathOrFrame
from rashomon.execution.imported import ImportedSeed, import_group
from rashomon.interop.prediction_tables import read_runs
from rashomon.interop.recordings import read_recordings
from rashomon.spec.errors import UserError
from rashomon.spec.records import Predictions
from rashomon.spec.results import Written
from rashomon.tasks import make_task
from rashomon.tracking import formats, registry
from rashomon.tracking.store import open_store


def import_runs(
    run_dirs: PathOrFrame | Sequence[PathOrFrame], *, register: str, like: str | None = None
) -> Written:
    """Register another model's results as a version that can be compared, but cannot label new texts.

    Args:
        run_dirs: One source for each seed. With `like`, each is a table of predictions: a file, a DataFrame
            or a Dataset with `id` (or `text` and `annotator`), and `prediction` or a `probability_LABEL`
            for each label. Without it, each is a folder of cartography dynamics.
        register: The name of the model that gets the new version.
        like: The version whose validation or test rows were predicted. It supplies the gold labels.

    >>> import pandas as pd, rashomon
    >>> written = rashomon.export("tone/1", to="splits", out="splits")
    >>> answers = pd.read_csv("splits/test.csv").assign(prediction="good")
    >>> rashomon.import_runs(answers, like="tone/1", register="always-good").model
    'always-good/1'
    """
    registry.check_name(register)
    given = run_dirs if isinstance(run_dirs, list | tuple) else [run_dirs]
    sources = [Path(source) if isinstance(source, str) else source for source in given]
    if not sources:
        raise UserError("Give at least one table of predictions, or one run's folder.")
    if like is None:
        return _import_recordings(sources, register)
    return _import_tables(sources, register, like)


def _import_tables(sources: Sequence[Path | Frame], name: str, like: str) -> Written:
    version = registry.resolve(open_store(create=False), like)
    group = formats.read_group(version.run, str(version))
    corpus = group.corpus
    if list(corpus.splits) == ["train"]:
        raise UserError(f"{version} has no validation or test rows. Name another version with --like.")
    task = make_task(corpus.task, corpus.labels, group.metric)
    runs = read_runs(sources, corpus, task, group.recipe.get("data.label_separator"))
    if task.headline.needs_probabilities and not runs[0].has_probabilities:
        task = make_task(corpus.task, corpus.labels)

    seeds = [ImportedSeed(number, run.predictions) for number, run in enumerate(runs)]
    written = import_group(name, corpus, task, seeds, source=f"models:/{version}")
    answers = "probabilities" if runs[0].has_probabilities else "labels, but no probabilities,"
    message = (
        f"{written.message} It has {answers} for the {' and '.join(runs[0].predictions)} rows of {version}.\n"
        f"To get a verdict: rashomon compare {written.model} {version}"
    )
    return Written(message, model=written.model, run_id=written.run_id)


def _import_recordings(sources: Sequence[Any], name: str) -> Written:
    if any(not isinstance(source, Path) or source.is_file() for source in sources):
        raise UserError("To import a table of predictions, name the version that it is for with --like.")
    recordings = read_recordings(sources)
    corpus = recordings[0].corpus
    task = make_task(corpus.task, corpus.labels)

    own_numbers = [recording.seed for recording in recordings if recording.seed is not None]
    numbers = own_numbers if len(set(own_numbers)) == len(recordings) else range(len(recordings))
    seeds = []
    for number, recording in zip(numbers, recordings, strict=True):
        predictions = {}
        for split, logits in recording.held_out.items():
            probabilities = task.probabilities(logits).astype(np.float32)
            predictions[split] = Predictions(probabilities, task.decide(probabilities))
        seeds.append(ImportedSeed(number, predictions, recording.epochs))
    return import_group(name, corpus, task, seeds, source=str(sources[0]))
