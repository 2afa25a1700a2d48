"""The steps of `predict` around the model itself: new annotators, cautions and submissions."""

from pathlib import Path

from rashomon.data.frames import Frame
from rashomon.data.readers.valueeval import EDITIONS
from rashomon.interop import submissions
from rashomon.serving import files
from rashomon.serving.columns import AnnotatorNames
from rashomon.serving.model import Labelled, Predictor


def learn_annotators(predictor: Predictor, source: Path | Frame) -> list[str]:
    """Fit the predictor to a table of ratings. Gives sentences that say whom it learned."""
    rows, targets = files.read_ratings(source, predictor.data, predictor.task)
    annotators = AnnotatorNames(predictor.config.annotators)
    fitted = predictor.fit_annotators(annotators.spelled_as_in_training(rows), targets)
    remarks = [f"New annotators learned from their ratings: {len(fitted.new):,}."]
    if fitted.known:
        remarks.append(f"Annotators who were in training, and so stay as they were: {len(fitted.known):,}.")
    return remarks


def cautions_about(labelled: Labelled, predictor: Predictor) -> list[str]:
    """Sentences on the rows that were truncated, or had an unknown annotator."""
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


def submission_for(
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
