"""`rashomon score`."""

from pathlib import Path

from rashomon.analysis.evaluate_metric import TaskMetric
from rashomon.data.readers import lewidi
from rashomon.data.readers.run_files import read_run
from rashomon.interop import submissions


def score(truth_dir: str | Path, run_file: str | Path) -> dict[str, float]:
    """Score a submission to ValueEval or LeWiDi with the task's own metrics.

    Args:
        truth_dir: The file of gold labels, or the folder that holds it.
        run_file: The submission, as `predict` writes it.

    >>> import pathlib, rashomon
    >>> _ = pathlib.Path("gold.json").write_text('{"7": {"text": "Sure.", "annotations": {"a": 0, "b": 1}}}')
    >>> _ = pathlib.Path("mine_pe.tsv").write_text("7\\t[1, 1]")
    >>> rashomon.score("gold.json", "mine_pe.tsv")
    {'error_rate': 0.5}
    """
    truth = Path(truth_dir)
    submission = Path(run_file)
    if gold_file := submissions.lewidi_truth(truth, submission):
        return _score_lewidi(gold_file, submission)
    kind, labels, targets, values = read_run(truth, submission)
    return TaskMetric(kind, labels).compute(predictions=values, references=targets)


def _score_lewidi(truth: Path, submission: Path) -> dict[str, float]:
    items = lewidi.read_items(truth)
    if items[0].edition == 2023:
        return submissions.scores_of_2023(submission, items, truth)

    ratings = submissions.LewidiRatings.of(items, truth)
    lists = submissions.read_lists(submission, items, truth)
    kind = submissions.named_kind(submission) or submissions.guess_kind(lists, ratings.classes)
    if kind == "soft":
        return submissions.soft_scores(lists, ratings)
    names = ["absolute_distance", "error_rate"] if len(ratings.classes) > 2 else ["error_rate"]
    predicted = submissions.predicted_classes(lists, ratings)
    metric = TaskMetric("ordinal", ratings.classes)
    return metric.compute(predictions=predicted, references=ratings.gold, texts=ratings.texts, names=names)
