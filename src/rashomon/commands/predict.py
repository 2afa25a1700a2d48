"""`rashomon predict`."""

from pathlib import Path

from rashomon.reports.outputs import require_writable_folder
from rashomon.serving.files import read_inputs, require_writable, spelled_as_in_training, write_predictions
from rashomon.serving.model import Predictor
from rashomon.spec.errors import UserError
from rashomon.spec.results import Written
from rashomon.tracking import registry
from rashomon.tracking.store import open_store


def predict(model: str, input: str | Path, *, out: str | Path) -> Written:
    """Label every row of a file. ValueEval's files give a run file, if `out` ends in `.tsv`."""
    source, target = Path(input), Path(out)
    require_writable(target)
    require_writable_folder(target.parent)
    if target.exists() and source.exists() and (target.samefile(source) or _is_corpus_file(target, source)):
        raise UserError(f"--out {target} would overwrite the input. Name another file.")
    version = registry.resolve(open_store(), model)
    with version.classifier() as folder:
        predictor = Predictor(folder)
    rows = read_inputs(source, predictor.data)
    answers = predictor.predict(spelled_as_in_training(rows, predictor.config.annotators))
    predictions, unseen = answers.predictions, answers.unseen_annotator
    names = predictor.task.names(predictions.decisions)
    write_predictions(target, predictor.data, rows, predictor.task.labels, names, predictions, unseen)
    message = f"{version} labelled {len(rows):,} rows: {target}"
    if answers.truncated:
        message += (
            f"\nThe model reads at most {predictor.config.max_length:,} tokens, so {answers.truncated:,} "
            "of the texts were truncated and labelled by their beginning alone."
        )
    if unseen is not None and unseen.any():
        message += (
            f"\n{unseen.sum():,} have no annotator seen in training, and got a typical annotator's label."
        )
    return Written(message, str(target.resolve()), str(version))


def _is_corpus_file(target: Path, source: Path) -> bool:
    return source.resolve() in target.resolve().parents and target.name.startswith(
        ("sentences", "arguments", "labels")
    )
