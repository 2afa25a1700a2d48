"""Synthetic pairs of models whose true difference is known, for `simulation.py` and the tests.

A seed gets a rating right when its skill passes a bar. Skill is the sum of four terms: the text's ease, the
model's own strength on it, the seed's luck on it, and the seed's luck overall.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, ndtri

from rashomon.statistics.variance import Measurement, measure
from rashomon.tasks import Answers, Task, confusion, make_task

ACCURACY = 0.65
LUCK_ON_A_TEXT = 0.3
"""A standard deviation, where the texts' ease has 1."""


@dataclass(frozen=True)
class World:
    name: str
    gain: float = 0.0
    """In accuracy. With equally common classes, macro F1 gains as much."""
    metric: str = "f1"
    texts: int = 300
    ratings: int = 1
    """Of each text. They share its ease and each model's strength on it."""
    shares: tuple[float, ...] = (1 / 3, 1 / 3, 1 / 3)
    """Of the classes."""
    seeds: int = 5
    one_run: Literal["neither", "a", "both"] = "neither"
    seed_noise: float = 0.02
    """The standard deviation of a seed's luck overall."""
    skewed: Literal["neither", "b", "both"] = "neither"
    """Whose luck overall is exponential, with a tail of bad seeds, rather than normal."""
    collapse: float = 0.0
    """The chance that a seed answers with the first class throughout."""
    quirk: float = 0.3
    """The standard deviation of a model's own strength on a text, which all its seeds share."""

    @property
    def task(self) -> Task:
        return make_task("ordinal", [str(number) for number in range(len(self.shares))], self.metric)

    @property
    def sign(self) -> int:
        return self.task.headline.sign

    def measure(self, comparisons: int, rng: np.random.Generator) -> Measurement:
        """Independent comparisons, measured at once as the parts of one long test set."""
        texts = np.arange(comparisons * self.texts).repeat(self.ratings)
        comparison = texts // self.texts
        gold = self._classes(texts, rng)
        mistake = self._mistakes(gold, rng)
        ease = rng.normal(size=texts[-1] + 1)
        task, one_hot = self.task, np.eye(len(self.shares))
        targets, wrong_answers = one_hot[gold], one_hot[mistake]

        def seeds_of(model: str, accuracy: float) -> Iterator[np.ndarray]:
            is_one_run = self.one_run in (model, "both")
            # A single run is judged as it is, so for a true tie it must be a typical one.
            seed_noise = 0 if is_one_run else self.seed_noise
            # With normal luck, this bar gives exactly that accuracy over all texts and seeds.
            bar = ndtri(1 - accuracy) * np.linalg.norm([1, self.quirk, LUCK_ON_A_TEXT, seed_noise])
            strength = ease + rng.normal(0, self.quirk, len(ease))
            for _ in range(1 if is_one_run else self.seeds):
                is_skewed = self.skewed in (model, "both")
                luck = 1 - rng.exponential(size=comparisons) if is_skewed else rng.normal(size=comparisons)
                skill = strength[texts] + rng.normal(0, LUCK_ON_A_TEXT, len(texts))
                skill += seed_noise * luck[comparison]
                chance = expit(2 * (skill - bar))[:, None]
                probabilities = chance * targets + (1 - chance) * wrong_answers
                collapsed = rng.random(comparisons) < self.collapse
                probabilities[collapsed[comparison]] = one_hot[0]
                answers = Answers(targets, task.decide(probabilities), probabilities, texts)
                yield self._terms(task, answers, comparisons)

        a, b = seeds_of("a", ACCURACY), seeds_of("b", ACCURACY + self.gain)
        return measure(a, b, lambda sums: task.headline.value(sums)[..., None], texts, comparison)

    def _classes(self, texts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A text's ratings mostly agree."""
        of_text = rng.choice(len(self.shares), texts[-1] + 1, p=self.shares)
        dissent = rng.choice(len(self.shares), len(texts), p=self.shares)
        return np.where(rng.random(len(texts)) < 0.2, dissent, of_text[texts])

    def _mistakes(self, gold: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Another class for each row, a common one more often than a rare one."""
        chances = np.array(self.shares) * (1 - np.eye(len(self.shares))[gold])
        return (np.log(chances + 1e-30) + rng.gumbel(size=chances.shape)).argmax(axis=1)

    def _terms(self, task: Task, answers: Answers, comparisons: int) -> np.ndarray:
        if self.metric != "calibration_error":
            return task.headline.terms(task, answers)
        # Each comparison draws its own bins.
        each = np.split(np.arange(len(answers.targets)), comparisons)
        return np.concatenate([task.headline.terms(task, answers.where(rows)) for rows in each])


@dataclass(frozen=True)
class Calibrated(World):
    """Two perfectly calibrated models. B sees more and is surer, so noise adds less to its measured error."""

    def measure(self, comparisons: int, rng: np.random.Generator) -> Measurement:
        rows = comparisons * self.texts
        task, gold = self.task, rng.integers(2, size=rows)

        def seeds_of(separation: float) -> Iterator[np.ndarray]:
            shared = rng.normal(size=rows)
            for _ in range(self.seeds):
                noise = np.sqrt(0.9) * shared + np.sqrt(0.1) * rng.normal(size=rows)
                seen = separation * (2 * gold - 1) + noise
                chance = expit(2 * separation * seen)  # Bayes' rule, so the probabilities are true.
                probabilities = np.column_stack([1 - chance, chance])
                answers = Answers(np.eye(2)[gold], task.decide(probabilities), probabilities)
                yield self._terms(task, answers, comparisons)

        texts = np.arange(rows)
        value = task.headline.value
        return measure(
            seeds_of(0.3), seeds_of(2), lambda sums: value(sums)[..., None], texts, texts // self.texts
        )


@dataclass(frozen=True)
class RareLabel(World):
    """One label's F1. A is precise and B finds more, at the same true F1."""

    positives: float = 0.05

    def measure(self, comparisons: int, rng: np.random.Generator) -> Measurement:
        rows = comparisons * self.texts
        gold = rng.random((rows, 1)) < self.positives

        def seeds_of(precision: float, recall: float) -> Iterator[np.ndarray]:
            false_alarms = self.positives * recall * (1 / precision - 1) / (1 - self.positives)
            bar = ndtri(1 - np.where(gold, recall, false_alarms))
            shared = rng.normal(size=gold.shape)
            for _ in range(self.seeds):
                score = np.sqrt(0.9) * shared + np.sqrt(0.1) * rng.normal(size=gold.shape)
                yield confusion.count(gold, score > bar)

        texts = np.arange(rows)
        comparison = texts // self.texts
        measured = measure(seeds_of(0.9, 0.4), seeds_of(0.4, 0.9), confusion.f1, texts, comparison)
        return measured.resting_on(np.bincount(comparison, weights=gold[:, 0]).astype(int))


FIVE_STEPS = (0.2,) * 5
EQUAL_WORLDS = (
    World("Only seeds differ; 1,000 texts, 10 seeds", texts=1000, seeds=10, quirk=0),
    World("Each model has its own easy texts; likewise", texts=1000, seeds=10),
    World("Unstable seeds; 1,000 texts", texts=1000, seed_noise=0.1),
    World("4 seeds", seeds=4),
    World("4 unstable seeds", seeds=4, seed_noise=0.1),
    World("Skewed seeds", seed_noise=0.2, skewed="both"),
    World("One seed in five collapses", collapse=0.2),
    World("50 texts", texts=50),
    World("15 texts", texts=15),
    World("60 texts with 5 ratings each", texts=60, ratings=5),
    World("Classes of 90%, 9% and 1%", shares=(0.9, 0.09, 0.01)),
    RareLabel("A label's F1 on about 15 examples; A is precise, B finds more"),
    RareLabel("Likewise on about 6 examples", positives=0.02),
    World("One run against one run", one_run="both"),
    World("One run against 4 unstable seeds", one_run="a", seeds=4, seed_noise=0.1),
    World("`accuracy`", metric="accuracy"),
    World("`cross_entropy`", metric="cross_entropy"),
    World("`calibration_error`", metric="calibration_error"),
    Calibrated(
        "`calibration_error`; both calibrated, B surer", metric="calibration_error", shares=(0.5, 0.5)
    ),
    *(
        World(f"`{metric}`; 50 texts with 4 ratings", metric=metric, texts=50, ratings=4, shares=FIVE_STEPS)
        for metric in ("error_rate", "absolute_distance", "manhattan", "wasserstein")
    ),
    World("Skewed seeds for B alone", seed_noise=0.2, skewed="b"),
    World("Likewise, against one run", seed_noise=0.2, skewed="b", one_run="a"),
    World("Likewise, with 20 seeds", seed_noise=0.2, skewed="b", one_run="a", seeds=20),
)
GAINS = (
    World("B gains 0.5 points; 1,000 texts, 10 seeds", gain=0.005, texts=1000, seeds=10),
    World("B gains 1 point; likewise", gain=0.01, texts=1000, seeds=10),
    World("B gains 2 points; likewise", gain=0.02, texts=1000, seeds=10),
    World("B gains 1 point, and only seeds differ; likewise", gain=0.01, texts=1000, seeds=10, quirk=0),
)


@dataclass(frozen=True)
class People:
    """Annotators who are alike. They mark texts as hateful or not."""

    count: int
    ratings: int
    """Of each person."""
    hate: float = 0.4
    """The share of texts that they mark."""
    recall_a: tuple[float, float] = (0.75, 0.75)
    recall_b: tuple[float, float] = (0.75, 0.75)
    """How often a model is right about a text that they did not mark, and about one that they did."""

    @property
    def gain(self) -> float:
        """In macro F1 on endless texts, to the nearest point."""
        return round(self._macro_f1(self.recall_b) - self._macro_f1(self.recall_a), 2)

    def _macro_f1(self, recalls: tuple[float, float]) -> float:
        hits = np.array([1 - self.hate, self.hate]) * recalls
        mistakes = 1 - hits.sum()
        return float(np.mean(2 * hits / (2 * hits + mistakes)))


@dataclass(frozen=True)
class Crowd:
    name: str
    kinds: tuple[People, ...]
    seeds: int = 5
    seed_noise: float = 0.02
    quirk: float = 0.6

    @property
    def truth(self) -> np.ndarray:
        """For each annotator: 1 if B is truly better, -1 if it is worse, and otherwise 0."""
        signs = [np.sign(kind.gain) for kind in self.kinds]
        return np.repeat(signs, [kind.count for kind in self.kinds])

    def measure(self, rng: np.random.Generator) -> Measurement:
        """Each annotator's macro F1. About five people rate each text."""
        people = [kind for kind in self.kinds for _ in range(kind.count)]
        ratings = [person.ratings for person in people]
        annotator = np.repeat(np.arange(len(people)), ratings)
        text_count = max(len(annotator) // 5, *ratings)
        texts = np.concatenate([rng.choice(text_count, count, replace=False) for count in ratings])
        hate = np.array([person.hate for person in people])
        gold = (rng.random(len(texts)) < hate[annotator]).astype(int)
        ease = rng.normal(size=text_count)
        task = make_task("multi_class", ["fine", "hate"])

        def seeds_of(recalls: np.ndarray) -> Iterator[np.ndarray]:
            spread = np.linalg.norm([1, self.quirk, LUCK_ON_A_TEXT, self.seed_noise])
            bar = ndtri(1 - recalls[annotator, gold]) * spread
            strength = (ease + rng.normal(0, self.quirk, text_count))[texts]
            for _ in range(self.seeds):
                skill = strength + rng.normal(0, LUCK_ON_A_TEXT, len(texts)) + rng.normal(0, self.seed_noise)
                decisions = np.where(skill > bar, gold, 1 - gold)
                yield task.headline.terms(task, Answers(np.eye(2)[gold], np.eye(2)[decisions]))

        a = seeds_of(np.array([person.recall_a for person in people]))
        b = seeds_of(np.array([person.recall_b for person in people]))
        return measure(a, b, lambda sums: task.headline.value(sums)[..., None], texts, annotator)


FINDS_HATE = (0.95, 0.7)
PRECISE = (0.98, 0.4)
FINDS_MORE = (0.797, 0.9)
"""For people who mark 15% of the texts, these two have the same macro F1."""
CROWDS = (
    Crowd("No change; 100 people with 10 ratings", (People(100, 10),)),
    Crowd("No change; 50 people with 60 ratings", (People(50, 60),)),
    Crowd("No change; likewise, with unstable seeds", (People(50, 60),), seed_noise=0.3),
    Crowd("No change; 50 people who mark 8% of 60", (People(50, 60, 0.08, FINDS_HATE, FINDS_HATE),)),
    Crowd(
        "20 of 30 people with 10 ratings gain 43 points",
        (People(20, 10, recall_a=(0.5, 0.5), recall_b=(0.93, 0.93)), People(10, 10)),
    ),
    Crowd(
        "10 of 50 people with 100 ratings lose 20 points",
        (People(10, 100, recall_b=(0.55, 0.55)), People(40, 100)),
    ),
    Crowd(
        "2 people lose 20 points on 300 ratings, among 500 with 2 and 30 with 30",
        (People(2, 300, recall_b=(0.55, 0.55)), People(500, 2), People(30, 30)),
    ),
    Crowd(
        "B stops finding hate for 10 of 30 people, who mark 8% of 150",
        (People(10, 150, 0.08, FINDS_HATE, (0.999, 0.001)), People(20, 150)),
    ),
    Crowd(
        "Equal F1, but A is precise and B finds more; 50 people who mark 15% of 30",
        (People(50, 30, 0.15, PRECISE, FINDS_MORE),),
    ),
    Crowd("Likewise, of 60", (People(50, 60, 0.15, PRECISE, FINDS_MORE),)),
    Crowd(
        "No change; 10 people who mark 8% of 60, among 40 who mark 40%",
        (People(10, 60, 0.08, FINDS_HATE, FINDS_HATE), People(40, 60, 0.4, FINDS_HATE, FINDS_HATE)),
    ),
)


def noisy_labels(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Two models' confidence and correctness, the gold labels, and which of these were planted as wrong.

    The classes hold 80%, 15% and 5% of the examples, and one gold label in twenty of each is wrong. Both
    models apply Bayes' rule to a noisy view of the true class, so they are least sure of the rare one.
    """
    shares, examples, epochs = np.array([0.8, 0.15, 0.05]), 20_000, 5
    labels = rng.choice(3, examples, p=shares)
    is_wrong = rng.random(examples) < 0.05
    truth = np.where(is_wrong, (labels + rng.integers(1, 3, examples)) % 3, labels)
    view = 2 * np.eye(3)[truth] + rng.normal(size=(examples, 3))
    logits = np.log(shares) + 2 * view + rng.normal(0, 0.5, (2, epochs, examples, 3))
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)
    confidence = probabilities[..., np.arange(examples), labels].mean(axis=1)
    correctness = (logits.argmax(axis=-1) == labels).mean(axis=1)
    return confidence, correctness, labels, is_wrong
