"""What `predict` says of its answers."""

from types import SimpleNamespace

import numpy as np
import pytest

from rashomon.execution.labelling import cautions_about
from rashomon.models.config import ClassifierConfig
from rashomon.serving.model import Labelled


@pytest.mark.parametrize(
    ("people", "settings", "answer"),
    [
        (20, {}, "the mean probabilities of the known annotators"),
        (20, {"prefixes": [[99]] * 20}, "the mean probabilities of a panel of 8 known annotators"),
        (8, {"prefixes": [[99]] * 8}, "the mean probabilities of the known annotators"),
        (20, {"averages_logits": True}, "the mean logits of a panel of 8 known annotators"),
    ],
)
def test_predict_says_who_answered_for_an_unknown_annotator(people, settings, answer):
    annotators = [f"a{number}" for number in range(people)]
    config = ClassifierConfig("any", "multi_class", 2, 32, 1, annotators, panel=list(range(8)), **settings)
    labelled = Labelled(None, unseen_annotator=np.array([True, False]), truncated=0)
    assert cautions_about(labelled, SimpleNamespace(config=config)) == [
        f"Rows with no annotator, or an unknown one: 1. They got {answer}."
    ]
