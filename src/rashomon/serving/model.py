"""A stored classifier at work: for `rashomon predict`, and as the pyfunc model that MLflow loads."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from rashomon.models.cpu_layers import adapt_to_cpu
from rashomon.models.inference import best_device, predict_logits
from rashomon.models.storage import load_classifier
from rashomon.models.tokens import tokenise
from rashomon.serving.requests import read_request
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import Predictions
from rashomon.tasks import make_task

CLASSIFIER = "artifacts/classifier"
"""Where a model's folder holds its classifier."""


@dataclass(frozen=True, eq=False)
class Answers:
    predictions: Predictions
    unseen_annotator: np.ndarray | None
    """Which rows have an annotator who was not in training, if the model is personalized."""
    truncated: int
    """How many texts lost tokens to the length limit."""


class Predictor:
    def __init__(self, folder: Path) -> None:
        self.classifier, self.tokenizer, self.description = load_classifier(folder)
        if self.classifier.to(best_device()).device.type == "cpu":
            adapt_to_cpu(self.classifier)
        self.config = self.description.design
        self.data = Data.model_validate(self.description.data)
        self.task = make_task(self.description.task, tuple(self.description.labels))

    def predict(self, rows: pd.DataFrame) -> Answers:
        """`rows` has the columns `text`, `context` and `annotator`."""
        if rows.empty:
            logits = np.zeros((0, len(self.task.labels)), np.float32)
            truncated = 0
        else:
            inputs = tokenise(self.tokenizer, self.config, rows)
            logits = predict_logits(self.classifier, inputs)
            truncated = inputs.truncated
        probabilities = self.task.probabilities(logits)
        decisions = self.task.decide(probabilities, np.array(self.description.thresholds))
        unseen = self.config.annotator_indices(rows["annotator"]) < 0 if self.config.annotators else None
        return Answers(Predictions(probabilities, decisions), unseen, truncated)


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self.predictor = Predictor(folder / CLASSIFIER)

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """A row for each text. docs/serving.md lists the forms that `model_input` may take."""
        try:
            rows = read_request(model_input, self.predictor.data, self.predictor.config.annotators)
        except UserError as error:
            # The caller cannot catch this copy's UserError, and MLflow's server passes this one's text on.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        answers = self.predictor.predict(rows)
        task = self.predictor.task
        columns = [f"p({label})" for label in task.labels]
        table = pd.DataFrame(answers.predictions.probabilities.astype(float), rows.index, columns)
        table.insert(0, "prediction", task.names(answers.predictions.decisions))
        if answers.unseen_annotator is not None:
            table["unseen_annotator"] = answers.unseen_annotator
        return table


def _load_pyfunc(folder: str) -> ServedModel:
    """MLflow calls this, by this name, in the model's own copy of the package."""
    return ServedModel(Path(folder))
