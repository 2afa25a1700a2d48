"""Every score that a run logs, from its predictions."""

from collections.abc import Mapping

from rashomon.data.seen import seen_in_training
from rashomon.spec.records import SEEN_SHARES, Corpus, Predictions
from rashomon.tasks import Answers, Task


def score_splits(task: Task, corpus: Corpus, predictions: Mapping[str, Predictions]) -> dict[str, float]:
    """`SPLIT/METRIC` and `SPLIT_METRIC_by_label/LABEL`, for each split that has gold labels.

    If training texts recur, also `SPLIT_seen/share` and, on the other rows, `SPLIT_unseen/METRIC`.
    """
    logged: dict[str, float] = {}
    for name, predicted in predictions.items():
        split = corpus.splits[name]
        if split.targets is None:
            continue
        answers = Answers.on(split, predicted)
        logged |= under(name, task.score(answers))
        for score, values in task.label_scores(answers).items():
            by_label = dict(zip(task.scored_labels, values.tolist(), strict=True))
            logged |= under(f"{name}_{score}_by_label", by_label)

        seen = seen_in_training(split.rows, corpus)
        if seen.any() and name in SEEN_SHARES:
            logged[SEEN_SHARES[name]] = float(seen.mean())
        if seen.any() and not seen.all():
            logged |= under(f"{name}_unseen", task.score(answers.where(~seen)))
    return logged


def under(section: str, scores: Mapping[str, float]) -> dict[str, float]:
    """The scores under the keys `SECTION/NAME`, by which MLflow's UI groups them."""
    return {f"{section}/{name}": score for name, score in scores.items()}
