"""What rules that read no text would score. A model's score means little until it is set beside theirs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from rashomon.comparison.alignment import relabel
from rashomon.comparison.held_out import HeldOut
from rashomon.spec.comparison import TrivialRule
from rashomon.spec.records import Corpus


def trivial_scores(
    held_out: HeldOut, corpora: Iterable[Corpus], metrics: Iterable[str]
) -> dict[TrivialRule, dict[str, float]]:
    """Each rule's metrics. The rules are fitted on the training split that has the most ratings."""
    task, annotator = held_out.task, held_out.rows["annotator"]
    corpus = max(corpora, key=_richness)
    train = corpus.splits["train"]
    if train.targets is None or train.rows.empty:
        return {}
    targets = relabel(train.targets, corpus.labels, task.labels).astype(np.float64)
    overall = targets.mean(axis=0)
    chosen = [task.metric(name) for name in metrics]

    def scores(shares: np.ndarray, threshold: float = 0.5) -> dict[str, float]:
        """From (rows, outputs) shares of training labels. Only metrics of probabilities see the shares."""
        if task.has_thresholds:
            decisions = task.decide(shares, threshold)
        else:
            decisions = np.eye(len(task.labels))[shares.argmax(axis=1)]
        sure = replace(held_out.a[0], decisions=decisions, probabilities=None)
        found = task.score(sure, [metric for metric in chosen if not metric.needs_probabilities])
        if threshold:
            graded = replace(sure, probabilities=shares)
            found |= task.score(graded, [metric for metric in chosen if metric.needs_probabilities])
        return found

    for_everybody = np.tile(overall, (len(annotator), 1))
    rules: dict[TrivialRule, dict[str, float]] = {"majority": scores(for_everybody)}
    if task.has_thresholds:
        rules["every_label"] = scores(for_everybody, threshold=0)

    by_annotator = pd.DataFrame(targets).groupby(train.rows["annotator"].to_numpy())
    known = annotator.isin(train.rows["annotator"]) & (annotator != "")
    if known.any():
        # One more rating, by the crowd, breaks ties and gives no label a probability of 0.
        own = (by_annotator.sum() + overall).div(by_annotator.size() + 1, axis=0)
        shares = np.where(known.to_numpy()[:, None], own.reindex(annotator).to_numpy(), overall)
        rules["annotator_majority"] = scores(shares)
    return rules


def _richness(corpus: Corpus) -> tuple[int, int, str]:
    train = corpus.splits["train"]
    return int((train.rows["annotator"] != "").sum()), len(train.rows), train.fingerprint
