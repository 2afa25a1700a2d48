"""The MLflow pyfunc model. A registered version carries this file as its entry point."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from rashomon.analysis.tasks import make_task
from rashomon.models.cpu_layers import adapt_to_cpu
from rashomon.models.inference import best_device, predict_logits
from rashomon.models.storage import load_classifier
from rashomon.models.tokens import tokenise
from rashomon.spec.cells import tidy
from rashomon.spec.records import Predictions


class Predictor:
    def __init__(self, folder: Path) -> None:
        self.classifier, self.tokenizer, self.description = load_classifier(folder)
        if self.classifier.to(best_device()).device.type == "cpu":
            adapt_to_cpu(self.classifier)
        self.task = make_task(self.description.task, tuple(self.description.labels))

    def predict(self, rows: pd.DataFrame) -> tuple[Predictions, np.ndarray | None]:
        """Also which rows have an unseen annotator, if the model is personalized."""
        design, logits = self.description.design, np.zeros((0, len(self.task.labels)), np.float32)
        if len(rows):
            logits = predict_logits(self.classifier, tokenise(self.tokenizer, design, rows))
        probabilities = self.task.probabilities(logits)
        decisions = self.task.decide(probabilities, np.array(self.description.thresholds))
        unseen = design.annotator_indices(rows["annotator"]) < 0 if design.annotators else None
        return Predictions(probabilities, decisions), unseen


class ServedModel(PythonModel):
    _skip_type_hint_validation = True  # The logged signature says more than the hints.

    def load_context(self, context: Any) -> None:
        self.predictor = Predictor(Path(context.artifacts["classifier"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        rows = model_input.reindex(columns=["text", "annotator", "context"]).astype("str").fillna("")
        rows = rows.apply(tidy).reset_index(drop=True)
        predictions, unseen = self.predictor.predict(rows)
        task = self.predictor.task
        columns = [f"p({label})" for label in task.labels]
        answer = pd.DataFrame(predictions.probabilities.astype(float), model_input.index, columns)
        answer.insert(0, "prediction", task.names(predictions.decisions))
        return answer if unseen is None else answer.assign(unseen_annotator=unseen)


set_model(ServedModel())
