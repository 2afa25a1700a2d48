"""`rashomon score`."""

from pathlib import Path

from rashomon.analysis.evaluate_metric import TaskMetric
from rashomon.data.readers.run_files import read_run


def score(truth_dir: str | Path, run_file: str | Path) -> dict[str, float]:
    """ValueEval's official scores for a run file."""
    kind, labels, targets, values = read_run(Path(truth_dir), Path(run_file))
    return TaskMetric(kind, labels).compute(predictions=values, references=targets)
