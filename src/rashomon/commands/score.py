"""`rashomon score`."""

from pathlib import Path

from rashomon.analysis.tasks import make_task
from rashomon.data.readers.run_files import read_run


def score(truth_dir: str | Path, run_file: str | Path) -> dict[str, float]:
    """ValueEval's official scores for a run file."""
    kind, labels, targets, values = read_run(Path(truth_dir), Path(run_file))
    return make_task(kind, labels).score(targets, values)
