"""`rashomon predict`."""

import logging
from pathlib import Path
from typing import overload

import pandas as pd

from rashomon.data.frames import Frame, PathOrFrame
from rashomon.data.readers.valueeval import EDITIONS
from rashomon.interop import submissions
from rashomon.models.devices import describe_device
from rashomon.reports.outputs import require_writable_folder
from rashomon.serving import files
from rashomon.serving.columns import spelled_as_in_training
from rashomon.serving.model import Labelled, Predictor
from rashomon.spec.errors import UserError
from rashomon.spec.results import Written
from rashomon.tracking import registry
from rashomon.tracking.store import open_store

log = logging.getLogger(__name__)


@overload
def predict(
    model: str, input: PathOrFrame, *, out: str | Path, ratings: PathOrFrame | None = None
) -> Written: ...
@overload
def predict(
    model: str, input: PathOrFrame, *, out: None = None, ratings: PathOrFrame | None = None
) -> pd.DataFrame: ...
def predict(
    model: str, input: PathOrFrame, *, out: str | Path | None = None, ratings: PathOrFrame | None = None
) -> Written | pd.DataFrame:
    """Label every row of a table. All its columns come back with the answers.

    Args:
        model: `NAME/3`, `NAME@champion` or a `models:/` URI.
        input: A file, a DataFrame or a Dataset with the texts, and optionally their annotators.
        out: The file to write. For a shared task's input, a name that ends in `.tsv` gives a submission.
            Without it, the result is a DataFrame.
        ratings: A few labelled texts from each new annotator, which a `personal` model learns them from.
            The registered model does not change.

    >>> import pandas as pd, rashomon
    >>> labelled = rashomon.predict("tone/1", pd.DataFrame({"text": ["Thanks!"], "ticket": [7]}))
    >>> labelled["ticket"].tolist(), labelled["prediction"].isin(["bad", "plain", "good"]).tolist()
    ([7], [True])
    """
    source = _as_path(input)
    if out is not None:
        _require_free(Path(out), [source, _as_path(ratings)])
    version = registry.resolve(open_store(), model)
    with version.classifier() as folder:
        predictor = Predictor(folder)
    inputs = files.read_inputs(source, predictor.data)
    log.info("Predicting on %s.", describe_device(predictor.classifier.device))
    remarks = [] if ratings is None else _learn_annotators(predictor, _as_path(ratings))
    labelled = predictor.predict(spelled_as_in_training(inputs.rows, predictor.config.annotators))
    remarks += _cautions(labelled, predictor)

    table = files.labelled_table(inputs, predictor.task, labelled.predictions, labelled.unseen_annotator)
    if files.RENAMED_PREFIX + "prediction" in table:
        remarks.append(
            f"The input's own predictions are kept, with {files.RENAMED_PREFIX} before their names."
        )
    if out is None:
        for remark in remarks:
            log.warning("%s", remark)
        return table

    target = Path(out)
    submission = _submission(target, inputs, predictor, labelled)
    if submission is None:
        files.write_table(target, table, predictor.data.label_separator)
    else:
        files.write_whole(target, lambda draft: draft.write_text(submission, encoding="utf-8"))
    message = "\n".join([f"{version} labelled {len(table):,} rows: {target}", *remarks])
    return Written(message, str(target.resolve()), str(version))


def _as_path(table: PathOrFrame | None) -> Path | Frame:
    return Path(table) if isinstance(table, str) else table


def _require_free(target: Path, sources: list[Path | Frame]) -> None:
    files.require_writable(target)
    require_writable_folder(target.parent)
    for source in sources:
        if not (isinstance(source, Path) and source.exists() and target.exists()):
            continue
        is_inside = source.resolve() in target.resolve().parents
        is_corpus_file = is_inside and target.name.startswith(("sentences", "arguments", "labels"))
        if target.samefile(source) or is_corpus_file:
            raise UserError(f"--out {target} would overwrite the input. Name another file.")


def _learn_annotators(predictor: Predictor, source: Path | Frame) -> list[str]:
    rows, targets = files.read_ratings(source, predictor.data, predictor.task)
    fitted = predictor.fit_annotators(spelled_as_in_training(rows, predictor.config.annotators), targets)
    remarks = [f"New annotators learned from their ratings: {len(fitted.new):,}."]
    if fitted.known:
        remarks.append(f"Annotators who were in training, and so stay as they were: {len(fitted.known):,}.")
    return remarks


def _cautions(labelled: Labelled, predictor: Predictor) -> list[str]:
    cautions = []
    if labelled.truncated:
        cautions.append(
            f"The model reads at most {predictor.config.max_length:,} tokens, so {labelled.truncated:,} "
            "of the texts were truncated, and labelled by what was left of them."
        )
    if labelled.unseen_annotator is not None and labelled.unseen_annotator.any():
        cautions.append(
            f"Rows with no annotator, or an unknown one: {labelled.unseen_annotator.sum():,}. They got the "
            "mean of the known annotators' probabilities."
        )
    return cautions


def _submission(
    target: Path, inputs: files.InputTable, predictor: Predictor, labelled: Labelled
) -> str | None:
    """The content of a shared task's submission, if that is what `target` asks for."""
    if target.suffix.lower() != ".tsv":
        return None
    if inputs.items:
        kind = submissions.named_kind(target) or "soft"
        return submissions.lewidi_submission(inputs.items, predictor.task, labelled.predictions, kind)
    edition = EDITIONS.get(predictor.data.format)
    if edition and edition.keys[0] in inputs.rows:
        ids = inputs.rows[list(edition.keys)]
        return submissions.valueeval_run(ids, predictor.task.labels, labelled.predictions.decisions)
    return None
