"""What one seed group's stored predictions show, on their own."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Literal

import numpy as np
import pandas as pd

from rashomon.data.seen import rated_in_training, seen_in_training
from rashomon.spec.comparison import Collapse, Profile
from rashomon.spec.records import Corpus, SeedGroup
from rashomon.tasks import Answers, Task, make_task
from rashomon.tasks.calibration import BINS, equal_count_bins, forecasts


def task_of(group: SeedGroup) -> Task:
    return make_task(group.corpus.task, group.corpus.labels, group.metric)


def is_scored(group: SeedGroup, split: str) -> bool:
    """Whether the split has gold labels, and predictions from every seed."""
    labelled = split in group.corpus.splits and group.corpus.splits[split].targets is not None
    return labelled and bool(group.seeds) and all(split in seed.predictions for seed in group.seeds)


def has_probabilities(group: SeedGroup) -> bool:
    predictions = [predicted for seed in group.seeds for predicted in seed.predictions.values()]
    return all(predicted.probabilities is not None for predicted in predictions)


def seed_scores(group: SeedGroup, split: str, metric: str, rows: np.ndarray | None = None) -> list[float]:
    """Each seed's score on some rows of a scored split, by default all."""
    task = task_of(group)
    scores = []
    for seed in group.seeds:
        answers = Answers.on(group.corpus.splits[split], seed.predictions[split])
        chosen = answers if rows is None else answers.where(rows)
        scores.append(task.score(chosen, [task.metric(metric)])[metric])
    return scores


def collapses(group: SeedGroup, split: str) -> tuple[Collapse, ...]:
    task = task_of(group)
    found = []
    for seed in group.seeds:
        predicted = seed.predictions.get(split)
        if predicted is not None and task.collapse(predicted.decisions):
            answer = np.flatnonzero(task.present(predicted.decisions)[0])
            found.append(Collapse(seed.seed, tuple(task.scored_labels[index] for index in answer)))
    return tuple(found)


def trained_on_text(group: SeedGroup, rows: pd.DataFrame) -> np.ndarray:
    """(rows,) booleans. What a model's encoder learned in an earlier version counts as its own training."""
    return np.any([seen_in_training(rows, corpus) for corpus in _trainings(group)], axis=0)


def trained_on_rating(group: SeedGroup, rows: pd.DataFrame) -> np.ndarray:
    """The same for the very rating, and not only its text."""
    return np.any([rated_in_training(rows, corpus) for corpus in _trainings(group)], axis=0)


def unknown_training(group: SeedGroup) -> Literal["registered_encoder", "no_texts"] | None:
    """Why a model may have trained on texts that its stored examples do not show."""
    if str(group.recipe.get("model.encoder", "")).startswith("models:/") and not group.inherited:
        return "registered_encoder"
    if (group.corpus.splits["train"].rows["text"] == "").all():
        return "no_texts"
    return None


def profile(group: SeedGroup, split: str, task: Task, scored: Sequence[Answers]) -> Profile:
    """`scored` has each seed's answers on the rows that the comparison scores, or is empty."""
    graded = has_probabilities(group)
    return Profile(
        headline=task_of(group).headline.name if group.recipe else None,
        steps=_mean_if_known([seed.steps for seed in group.seeds]),
        seconds=_mean_if_known([seed.seconds for seed in group.seeds]),
        has_probabilities=graded,
        has_dynamics=all(seed.epochs for seed in group.seeds),
        collapses=collapses(group, split),
        unknown_training=unknown_training(group),
        reliability=_reliability(task, scored) if scored and graded else None,
    )


def _trainings(group: SeedGroup) -> list[Corpus]:
    earlier = [replace(group.corpus, splits={"train": split}) for split in group.inherited or ()]
    return [group.corpus, *earlier]


def _mean_if_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _reliability(task: Task, seeds: Sequence[Answers]) -> pd.DataFrame:
    """Each seed has bins of its own, as in `calibration_error`. Their first bins are pooled, and so on."""
    counts = np.zeros(BINS)
    staked = np.zeros(BINS)
    came_true = np.zeros(BINS)
    for answers in seeds:
        confidence, outcome = forecasts(task, answers)
        bins = equal_count_bins(confidence).ravel()
        counts += np.bincount(bins, minlength=BINS)
        staked += np.bincount(bins, confidence.ravel(), minlength=BINS)
        came_true += np.bincount(bins, outcome.ravel(), minlength=BINS)
    used = counts > 0
    return pd.DataFrame(
        {
            "confidence": staked[used] / counts[used],
            "observed": came_true[used] / counts[used],
            "forecasts": counts[used] / len(seeds),
        }
    )
