"""Compare two seed groups: is B better than A, on which examples, and for whom?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from rashomon.comparison.alignment import Alignment, align, relabel
from rashomon.comparison.annotators import service, who_loses
from rashomon.comparison.held_out import HELD_OUT, HeldOut, choose_split, hold_out, unknown_training
from rashomon.comparison.maps import data_maps
from rashomon.comparison.seed_scores import describe_collapses, task_of
from rashomon.comparison.significance import Trial, differences, measure
from rashomon.data.grouping import joined_groups
from rashomon.reports.statements import claim, counted, grounds, rests_on
from rashomon.spec.comparison import Basis, Comparison, Difference
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.records import SeedGroup
from rashomon.statistics.bootstrap import draws_for
from rashomon.statistics.seed_test import MIN_SEEDS
from rashomon.tasks import confusion, make_task


def compare_groups(
    a: SeedGroup,
    b: SeedGroup,
    *,
    metric: str = "f1",
    alpha: float = 0.05,
    split: str | None = None,
    count_seen: bool | None = None,
    maps: bool = True,
) -> Comparison:
    """Compare as much as the two have in common, and say what they do not.

    Scores come from `split`: by default the test split if both have labelled predictions for it, else
    validation. They cover the rows that both hold out, and with `count_seen=False` only those whose text
    neither trained on. That is the default, unless both were split by annotator. With `maps=False`,
    training dynamics are never read.
    """
    _check(a, b, metric, alpha, split)
    alignment = align(a, b)
    split, obstacle = choose_split(a, b, alignment, split)
    held_out = hold_out(a, b, split, alignment.splits[split], count_seen) if split else None
    basis = held_out.basis if held_out else None
    if basis and not basis.scored_rows:
        obstacle = f"one or the other trained on the text of every {split} row that they share"
        split = None
    comparison = Comparison(
        a=a,
        b=b,
        alpha=alpha,
        metric=metric,
        verdict="inconclusive",
        summary=f"There is no verdict on {b.name} against {a.name}: {obstacle}.",
        split=split,
        basis=basis,
        mismatches=alignment.mismatches + tuple(_what_holds(alignment, split)),
        notes=tuple(_cautions(a, b, split, basis)),
        recipe_changes=_recipe_changes(a.recipe, b.recipe),
        metrics={},
        labels={},
        slices={},
        maps=None,
    )
    served = None
    if split and held_out:
        shared = _trial(a, b, alignment, split)
        scored = shared.where(held_out.scored)
        comparison = _with_scores(comparison, scored, held_out)
        comparison = replace(comparison, slices=_slices(comparison, shared, held_out.seen))
        served = service(scored, held_out.shared.rows[held_out.scored], alpha)
        if served is not None:
            comparison = replace(comparison, notes=(*comparison.notes, who_loses(served, b.name)))
    return _with_maps(comparison, alignment, served) if maps else comparison


def _check(a: SeedGroup, b: SeedGroup, metric: str, alpha: float, split: str | None) -> None:
    for group in (a, b):
        if not group.seeds:
            raise UserError(f"{group.name} has no finished seed to compare. Train it again.")
    if a.corpus.task == b.corpus.task:
        task_of(a).metric(metric)
    if not 0 < alpha < 0.5:
        raise UserError(f"alpha must be between 0 and 0.5, such as 0.05, not {alpha}.")
    if split not in (None, *HELD_OUT):
        raise UserError(f"Scores come from a held-out split, not {split!r}. {nearest(str(split), HELD_OUT)}")


def _what_holds(alignment: Alignment, split: str | None) -> Iterator[str]:
    if split and not alignment.splits[split].whole:
        examples = counted(len(alignment.splits[split].rows), f"{split} example")
        yield f"Scores cover only the {examples} that both have with the same gold labels."
    elif split and alignment.mismatches:
        yield f"The scores hold, since both have the same {split} examples and gold labels."
    if (train := alignment.splits.get("train")) and not train.whole:
        shared = (
            f"the {counted(len(train.rows), 'training example')} that both have with the same gold labels"
        )
        yield (
            f"Maps cover only {shared}." if len(train.rows) else "No training example is shared, so no maps."
        )


def _cautions(a: SeedGroup, b: SeedGroup, split: str | None, basis: Basis | None) -> Iterator[str]:
    if a.run_id == b.run_id:
        yield f"{a.name} and {b.name} are the same seed group, so nothing can differ."
    if split == "validation":
        yield "Scores are from the validation split, which also chose each seed's epoch, so they run high."
    if split and basis and basis.seen_rows and not basis.counts_seen:
        yield (
            f"The verdict leaves out {basis.seen_rows:,} of {counted(basis.shared_rows, f'{split} row')}, "
            "whose texts one model or both trained on."
        )
    if split:
        yield from dict.fromkeys(filter(None, map(unknown_training, (a, b))))
    yield from dict.fromkeys(filter(None, (describe_collapses(x, split or "validation") for x in (a, b))))


def _recipe_changes(a: Mapping[str, object], b: Mapping[str, object]) -> dict[str, tuple[object, object]]:
    keys = sorted({*a, *b} - {"name"}) if a and b else []
    return {key: (a.get(key), b.get(key)) for key in keys if a.get(key) != b.get(key)}


def _trial(a: SeedGroup, b: SeedGroup, alignment: Alignment, split: str) -> Trial:
    shared = alignment.splits[split]
    assert shared.targets is not None
    decisions = (
        [
            relabel(seed.predictions[split].decisions[rows], x.corpus.labels, alignment.labels)
            for seed in x.seeds
        ]
        for x, rows in zip((a, b), shared.positions, strict=True)
    )
    groups = pd.factorize(joined_groups(shared.rows), sort=True)[0]
    return Trial(make_task(a.corpus.task, alignment.labels), shared.targets, groups, *decisions)


def _with_scores(comparison: Comparison, trial: Trial, held_out: HeldOut) -> Comparison:
    """The headline is the one test chosen in advance. Other metrics, labels and slices are three families."""
    task, metric, alpha = trial.task, comparison.metric, comparison.alpha
    names, labels = list(trial.scores(trial.counts(trial.a[0]))), task.scored_labels

    def score(counts: np.ndarray) -> np.ndarray:
        return np.concatenate([np.stack([*trial.scores(counts).values()], -1), confusion.f1(counts)], -1)

    draws = draws_for(max(len(names), len(labels)), alpha)
    outcomes = measure(trial, score, draws)
    others = dict(zip(names, outcomes, strict=False))
    headline = differences({metric: others.pop(metric)}, alpha)[metric]
    coarse = (
        f"{draws:,} bootstrap draws are too few to single out one of {len(labels)} labels at alpha {alpha:g}."
    )
    return replace(
        comparison,
        verdict=headline.verdict,
        summary=f"{claim(headline.verdict, comparison.a.name, comparison.b.name)} on {comparison.split} "
        f"{metric}, over {rests_on(held_out.basis)}: {grounds(headline, alpha)}.",
        notes=comparison.notes + (coarse,) * (2 * len(labels) > alpha * (draws + 1)),
        metrics={metric: headline} | differences(others, alpha),
        labels=differences(dict(zip(labels, outcomes[len(names) :], strict=True)), alpha),
    )


def _slices(comparison: Comparison, trial: Trial, seen: np.ndarray) -> dict[str, Difference]:
    if seen.all() or not seen.any():
        return {}

    def score(counts: np.ndarray) -> np.ndarray:
        return trial.scores(counts)[comparison.metric][..., None]

    slices, draws = {"seen texts": seen, "unseen texts": ~seen}, draws_for(2, comparison.alpha)
    outcomes = {name: measure(trial.where(rows), score, draws)[0] for name, rows in slices.items()}
    return differences(outcomes, comparison.alpha)


def _with_maps(comparison: Comparison, alignment: Alignment, served: pd.DataFrame | None) -> Comparison:
    a, b, train, notes = comparison.a, comparison.b, alignment.splits.get("train"), list(comparison.notes)
    if train is None or train.rows.empty:
        return comparison
    epochs = [seed.epochs for seed in (*a.seeds, *b.seeds)]
    if not min(epochs):
        return replace(
            comparison, notes=(*notes, "There are no maps, since a seed has no training dynamics.")
        )
    maps = data_maps(a, b, train, alignment.labels, comparison.alpha)
    if maps.annotators is not None and served is not None:
        annotators = maps.annotators.merge(served, on="annotator", how="left")
        annotators = annotators.fillna({"held_out": 0, "served": "inconclusive"}).astype({"held_out": int})
        maps = replace(maps, annotators=annotators)
    if max(epochs) > maps.epochs:
        notes.append(
            f"Runs lasted from {maps.epochs} to {max(epochs)} epochs. Maps cut each to its first "
            f"{maps.epochs}, so that stopping early does not pass for a difference."
        )
    if maps.epochs == 1:
        notes.append("Over one epoch, variability is 0 for every example.")
    if min(len(a.seeds), len(b.seeds)) < MIN_SEEDS:
        notes.append(f"Nothing is marked as moved: telling change from noise takes {MIN_SEEDS} seeds a side.")
    return replace(comparison, maps=maps, notes=tuple(notes))
