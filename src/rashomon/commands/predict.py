"""`rashomon predict`."""

import logging
from pathlib import Path
from typing import overload

import pandas as pd

from rashomon.data.frames import Frame, PathOrFrame
from rashomon.execution.labelling import cautions_about, learn_annotators, submission_for
from rashomon.models.devices import describe_device
from rashomon.reports.outputs import require_writable_folder
from rashomon.serving import files
from rashomon.serving.columns import AnnotatorNames
from rashomon.serving.model import Predictor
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
    version = registry.resolve(open_store(create=False), model)
    with version.classifier() as folder:
        predictor = Predictor(folder)
    inputs = files.read_inputs(source, predictor.data)
    log.info("Predicting on %s.", describe_device(predictor.classifier.device))
    remarks = [] if ratings is None else learn_annotators(predictor, _as_path(ratings), inputs.rows)
    annotators = AnnotatorNames(predictor.config.annotators)
    labelled = predictor.predict(annotators.spelled_as_in_training(inputs.rows))
    remarks += cautions_about(labelled, predictor)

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
    submission = submission_for(target, inputs, predictor, labelled)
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
