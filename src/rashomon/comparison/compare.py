"""Compare two seed groups: is B better than A, on which examples, and for whom?"""

from collections.abc import Mapping, Sequence

import pandas as pd

from rashomon.comparison.alignment import Alignment, align
from rashomon.comparison.differences import label_differences, metric_differences
from rashomon.comparison.examples import held_out_examples
from rashomon.comparison.for_whom import annotator_scores, column_slices, seen_slices, slice_columns
from rashomon.comparison.held_out import SPLITS_TO_SCORE, choose_split, hold_out
from rashomon.comparison.maps import data_maps
from rashomon.comparison.seed_scores import has_probabilities, profile, task_of
from rashomon.comparison.trivial import trivial_scores
from rashomon.spec.comparison import Comparison, Maps
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.records import SeedGroup
from rashomon.tasks import Task, make_task


def compare_groups(
    a: SeedGroup,
    b: SeedGroup,
    *,
    metric: str | None = None,
    alpha: float = 0.05,
    split: str | None = None,
    count_seen: bool | None = None,
    by: Sequence[str] = (),
    traits: pd.DataFrame | None = None,
    maps: bool = True,
) -> Comparison:
    """Compare as much as the two have in common, and record what they do not.

    Args:
        a: The model to compare against.
        b: The model that every verdict is said of.
        metric: The headline. By default the models' `train.metric`, or the task's own if theirs differ.
        alpha: The significance level.
        split: By default `test` if both have labelled predictions for it, else `validation`.
        count_seen: Whether to score rows whose text a model trained on. By default they are left out,
            unless both models were split by annotator.
        by: The stored slices and traits to score by. By default, all of them.
        traits: A row for each annotator, who is named in the column `annotator`.
        maps: If false, training dynamics are never read.
    """
    _check(a, b, alpha, split)
    alignment = align(a.corpus, b.corpus)
    task = _common_task(a, b, alignment, metric)
    candidates, obstacle = choose_split(a, b, alignment, split)

    # `shared` has the held-out rows of both models, and `scored` those of them that the verdict rests on.
    # Without any, `obstacle` says why, and all that needs scores is left empty.
    shared = scored = basis = None
    if obstacle is None:
        shared, basis = hold_out(a, b, task, candidates[0], alignment.splits[candidates[0]], count_seen)
        if not basis.scored_rows:
            obstacle = "all_seen"
        else:
            scored = shared if basis.counts_seen else shared.where(~shared.rows["seen"].to_numpy())
    scored_split = candidates[0] if scored else None

    # Mistakes in `by` and `traits` are found here, before the slow parts.
    columns = slice_columns(scored.rows, by, traits) if scored else None
    metrics = metric_differences(scored, alpha) if scored else {}
    slices = {}
    if shared and scored and columns:
        slices = seen_slices(shared, alpha) | column_slices(scored, columns, alpha)
    return Comparison(
        a=a,
        b=b,
        profile_a=profile(a, scored_split or "validation", task, scored.a if scored else ()),
        profile_b=profile(b, scored_split or "validation", task, scored.b if scored else ()),
        alpha=alpha,
        metric=task.headline.name,
        recipe_changes=_recipe_changes(a.recipe, b.recipe),
        mismatches=alignment.mismatches,
        obstacle=obstacle,
        candidate_splits=candidates,
        split=scored_split,
        basis=basis,
        metrics=metrics,
        labels=label_differences(scored, alpha) if scored else {},
        trivial=trivial_scores(scored, (a.corpus, b.corpus), list(metrics)) if scored else {},
        slices=slices,
        omitted_values=columns.omitted_values if columns else {},
        annotators=annotator_scores(scored, alpha) if scored else None,
        annotators_without_traits=columns.annotators_without_traits if columns else 0,
        held_out=held_out_examples(scored, columns.values) if scored and columns else None,
        maps=_maps(a, b, alignment, alpha) if maps else None,
    )


def _check(a: SeedGroup, b: SeedGroup, alpha: float, split: str | None) -> None:
    for group in (a, b):
        if not group.seeds:
            raise UserError(f"{group.name} has no finished seed to compare. Train it again.")
    if not 0 < alpha < 0.5:
        raise UserError(f"alpha must be between 0 and 0.5, such as 0.05, not {alpha}.")
    if split not in (None, *SPLITS_TO_SCORE):
        raise UserError(
            f"Scores come from a held-out split, not {split!r}. {nearest(str(split), SPLITS_TO_SCORE)}"
        )


def _common_task(a: SeedGroup, b: SeedGroup, alignment: Alignment, metric: str | None) -> Task:
    """The task that both are scored on, with the headline that gives the verdict."""
    if alignment.kind is None:
        return task_of(b)
    without_probabilities = [group.name for group in (a, b) if not has_probabilities(group)]
    if metric:
        task = make_task(alignment.kind, alignment.labels, metric)
        if task.headline.needs_probabilities and without_probabilities:
            raise UserError(
                f"{metric} scores probabilities, and {without_probabilities[0]} has only labels. "
                "Import it with a probability for each label, or choose another metric."
            )
        return task

    # An imported model has no recipe, and so was trained for no metric of ours.
    trained_for = {task_of(group).headline.name for group in (a, b) if group.recipe}
    if len(trained_for) == 1:
        task = make_task(alignment.kind, alignment.labels, trained_for.pop())
        if not (task.headline.needs_probabilities and without_probabilities):
            return task
    return make_task(alignment.kind, alignment.labels)


def _recipe_changes(a: Mapping[str, object], b: Mapping[str, object]) -> dict[str, tuple[object, object]]:
    keys = sorted({*a, *b} - {"name"}) if a and b else []
    return {key: (a.get(key), b.get(key)) for key in keys if a.get(key) != b.get(key)}


def _maps(a: SeedGroup, b: SeedGroup, alignment: Alignment, alpha: float) -> Maps | None:
    train = alignment.splits.get("train")
    if train is None or train.rows.empty or not all(seed.epochs for seed in (*a.seeds, *b.seeds)):
        return None
    return data_maps(a, b, train, alignment.labels, alpha)
