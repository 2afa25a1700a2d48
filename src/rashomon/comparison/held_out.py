"""Which held-out rows a comparison scores, and what each seed answered on them.

By default they are the rows that both models hold out and whose text neither trained on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from rashomon.comparison.alignment import Alignment, SharedRows, relabel
from rashomon.comparison.seed_scores import is_scored, trained_on_rating, trained_on_text
from rashomon.data.grouping import joined_groups
from rashomon.data.seen import count_texts, seen_share
from rashomon.spec.comparison import Basis, Obstacle
from rashomon.spec.records import Predictions, SeedGroup, Split
from rashomon.statistics.variance import Measurement, Scorer, measure
from rashomon.tasks import Answers, Task

SPLITS_TO_SCORE = ("test", "validation")
"""In the order in which they are tried."""
MAX_RELABELLED = 0.1
"""Past this share the two answer different questions, and the rows on which they agree are no fair sample."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Some held-out rows, with both models' answers on them."""

    task: Task
    rows: pd.DataFrame
    """A split's columns, and `seen`: whether either model trained on the row's text."""
    units: np.ndarray
    """(rows,) whole numbers, equal for rows that were sampled together, such as the ratings of one text."""
    a: Sequence[Answers]
    b: Sequence[Answers]
    """One for each seed."""

    @property
    def targets(self) -> np.ndarray:
        return self.a[0].targets

    @cached_property
    def is_grouped(self) -> bool:
        """Whether some unit holds several texts."""
        return len(np.unique(self.units)) < count_texts(self.rows["text"])

    def where(self, rows: np.ndarray) -> "HeldOut":
        if rows.all():
            return self
        a = [answers.where(rows) for answers in self.a]
        b = [answers.where(rows) for answers in self.b]
        return HeldOut(self.task, self.rows[rows].reset_index(drop=True), self.units[rows], a, b)

    def measure(
        self, terms: Callable[[Task, Answers], np.ndarray], score: Scorer, parts: np.ndarray | None = None
    ) -> Measurement:
        a = (terms(self.task, answers) for answers in self.a)
        b = (terms(self.task, answers) for answers in self.b)
        return measure(a, b, score, self.units, parts)

    def measure_headline(self, parts: np.ndarray) -> Measurement:
        """On each part of the rows, such as each slice or annotator. A row of part -1 is in none."""
        headline = self.task.headline
        return self.measure(headline.terms, lambda sums: headline.value(sums)[..., None], parts)


def choose_split(
    a: SeedGroup, b: SeedGroup, alignment: Alignment, asked: str | None
) -> tuple[tuple[str, ...], Obstacle | None]:
    """The split to score, as a tuple of one. Or else those that were tried, and why they will not do."""
    candidates = (asked,) if asked else SPLITS_TO_SCORE
    if alignment.kind is None:
        return candidates, "other_task"
    split = next((name for name in candidates if is_scored(a, name) and is_scored(b, name)), None)
    if split is None:
        return candidates, "no_predictions"
    shared = alignment.splits[split]
    if shared.relabelled > MAX_RELABELLED * (len(shared.rows) + shared.relabelled):
        return (split,), "other_gold_labels"
    if shared.rows.empty:
        return (split,), "no_shared_rows"
    return (split,), None


def hold_out(
    a: SeedGroup, b: SeedGroup, task: Task, split: str, shared: SharedRows, count_seen: bool | None
) -> tuple[HeldOut, Basis]:
    """All the shared rows of a split, and an account of which of them are to be scored."""
    seen_by_a = trained_on_text(a, shared.rows)
    seen_by_b = trained_on_text(b, shared.rows)
    seen = seen_by_a | seen_by_b
    if count_seen is None:
        count_seen = _asks_about_seen_texts(a, split) and _asks_about_seen_texts(b, split)

    def rated_by(group: SeedGroup) -> int:
        # Only a row whose text was seen can have been rated in training.
        return int(trained_on_rating(group, shared.rows[seen]).sum()) if seen.any() else 0

    basis = Basis(
        shared_rows=len(shared.rows),
        whole=shared.differences is None,
        seen_rows=int(seen.sum()),
        seen_by=(int(seen_by_a.sum()), int(seen_by_b.sum())),
        rated_by=(rated_by(a), rated_by(b)),
        new_texts=count_texts(shared.rows["text"][~seen]),
        counts_seen=count_seen and bool(seen.any()),
    )

    assert shared.targets is not None
    gold = Answers.on(Split(shared.rows, shared.targets, ""), Predictions(None, shared.targets))
    answers_a = _answers(a, split, shared.positions[0], task, gold)
    answers_b = _answers(b, split, shared.positions[1], task, gold)
    units = pd.factorize(joined_groups(shared.rows), sort=True)[0]
    return HeldOut(task, shared.rows.assign(seen=seen), units, answers_a, answers_b), basis


def number_values(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's value as a number from 0, or -1 if it is blank, and the values in sorted order."""
    return pd.factorize(column.where(column != ""), sort=True)


def _answers(group: SeedGroup, split: str, rows: np.ndarray, task: Task, gold: Answers) -> list[Answers]:
    answers = []
    for seed in group.seeds:
        predicted = seed.predictions[split]
        decisions = relabel(predicted.decisions[rows], group.corpus.labels, task.labels)
        probabilities = None
        if predicted.probabilities is not None:
            probabilities = relabel(predicted.probabilities[rows], group.corpus.labels, task.labels)
        answers.append(replace(gold, decisions=decisions, probabilities=probabilities))
    return answers


def _asks_about_seen_texts(group: SeedGroup, split: str) -> bool:
    """Its recipe divides each annotator's ratings, or its splits look as if they had been divided so."""
    return group.recipe.get("data.split") == "annotator" or seen_share(group.corpus, split) > 0.5
