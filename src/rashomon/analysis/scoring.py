"""Every score that a run logs, from its predictions."""

from collections.abc import Mapping

from rashomon.analysis.tasks import Scores, make_task
from rashomon.spec.records import Corpus, Predictions


def score_splits(corpus: Corpus, predictions: Mapping[str, Predictions]) -> dict[str, float]:
    """`SPLIT/METRIC`, `SPLIT_METRIC_by_label/LABEL` and, if training texts recur, `SPLIT_unseen/METRIC`."""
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
        unseen = ~split.rows["text"].isin(corpus.splits["train"].rows["text"]).to_numpy()
        if unseen.any() and not unseen.all():
            scores = task.scores(counts[unseen].sum(axis=0))
            metrics |= {f"{name}_unseen/{metric}": value for metric, value in scores.items()}
    return {key: float(value) for key, value in metrics.items()}
