"""What one seed group's stored predictions show, on their own."""

from statistics import fmean

import numpy as np

from rashomon.spec.records import SeedGroup
from rashomon.tasks import Answers, Task, make_task

ALL = slice(None)


def task_of(group: SeedGroup) -> Task:
    return make_task(group.corpus.task, group.corpus.labels, group.metric)


def is_scored(group: SeedGroup, split: str) -> bool:
    """Whether the split has gold labels, and predictions from every seed."""
    labelled = split in group.corpus.splits and group.corpus.splits[split].targets is not None
    return labelled and bool(group.seeds) and all(split in seed.predictions for seed in group.seeds)


def seed_scores(group: SeedGroup, split: str, metric: str, rows: np.ndarray | slice = ALL) -> list[float]:
    """Each seed's score on these rows; empty where the split is not scored."""
    task = task_of(group)
    task.metric(metric)
    targets = group.corpus.splits[split].targets if is_scored(group, split) else None
    if targets is None:
        return []
    return [
        task.score(
            Answers.on(group.corpus.splits[split], seed.predictions[split]).where(rows), [task.metric(metric)]
        )[metric]
        for seed in group.seeds
    ]


def mean_score(group: SeedGroup, split: str, metric: str, rows: np.ndarray | slice = ALL) -> float | None:
    scores = seed_scores(group, split, metric, rows)
    return fmean(scores) if scores else None


def collapses(group: SeedGroup, split: str) -> dict[int, str]:
    """How each collapsed seed collapsed, by its number."""
    task = task_of(group)
    return {
        seed.seed: how
        for seed in group.seeds
        if split in seed.predictions and (how := task.collapse(seed.predictions[split].decisions))
    }


def describe_collapses(group: SeedGroup, split: str) -> str | None:
    if not (found := collapses(group, split)):
        return None
    number, how = next(iter(found.items()))
    return (
        f"{len(found)} of {len(group.seeds)} seeds of {group.name} collapsed on {split}: seed {number} {how}."
    )
