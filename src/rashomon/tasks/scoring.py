"""Every score that a run logs, from its predictions."""

from collections.abc import Mapping

from rashomon.analysis.tasks import Scores, make_task
from rashomon.data.seen import seen_in_training
from rashomon.spec.records import SEEN_SHARES, Corpus, Predictions


def score_splits(corpus: Corpus, predictions: Mapping[str, Predictions]) -> dict[str, float]:
    """`SPLIT/METRIC` and `SPLIT_METRIC_by_label/LABEL`.

    If training texts recur, also `SPLIT_seen/share` and, on the other rows, `SPLIT_unseen/METRIC`.
    """
    task = make_task(corpus.task, corpus.labels)
    metrics: Scores = {}
    for name, predicted in predictions.items():
        split = corpus.splits[name]
        if split.targets is None:
            continue
        counts = task.counts(split.targets, predicted.decisions)
        metrics |= {f"{name}/{metric}": value for metric, value in task.scores(counts.sum(axis=0)).items()}
        for metric, values in task.label_scores(counts.sum(axis=0)).items():
            labelled = zip(task.scored_labels, values, strict=True)
            metrics |= {f"{name}_{metric}_by_label/{label}": value for label, value in labelled}
        seen = seen_in_training(split.rows, corpus)
        if seen.any() and name in SEEN_SHARES:
            metrics[SEEN_SHARES[name]] = seen.mean()
        if seen.any() and not seen.all():
            scores = task.scores(counts[~seen].sum(axis=0))
            metrics |= {f"{name}_unseen/{metric}": value for metric, value in scores.items()}
    return {key: float(value) for key, value in metrics.items()}
