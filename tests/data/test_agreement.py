import numpy as np
import pandas as pd
import pytest

from rashomon.data import agreement
from rashomon.data.identity import make_split
from rashomon.spec.records import Corpus
from rashomon.spec.results import RatingCounts

# The worked example of Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability": four observers.
OBSERVERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def corpus_of(kind, observers=OBSERVERS):
    ratings = [
        (f"text {unit}", f"observer {who}", int(value))
        for who, values in enumerate(observers)
        for unit, value in enumerate(values)
        if value != "."
    ]
    rows = pd.DataFrame(ratings, columns=["text", "annotator", "value"])
    return Corpus(kind, tuple("12345"), {"train": make_split(rows, np.eye(5)[rows["value"] - 1], "12345")})


@pytest.mark.parametrize(("kind", "published"), [("multi_class", 0.743), ("ordinal", 0.815)])
def test_alpha_is_that_of_krippendorffs_own_example(kind, published):
    found = agreement.measure_agreement(corpus_of(kind))
    assert round(found.krippendorff_alpha, 3) == published
    assert (found.texts, found.is_sample) == (11, False)
    assert (found.ratings_per_text, found.ratings_per_annotator) == (
        RatingCounts(1, 4, 4),
        RatingCounts(9, 10.5, 11),
    )


def test_multi_label_alpha_is_the_mean_over_the_labels_that_vary():
    # Of four values 1 and four values 2, one text's pair differs each way: 1 - (7 * 2) / (4 * 4).
    found = agreement.measure_agreement(corpus_of("multi_label", ["1122", "1212"]))
    assert (found.krippendorff_alpha, found.level) == (pytest.approx(0.125), "mean over labels")


@pytest.mark.parametrize("observers", [["12..", "..12"], ["11", "11"]])
def test_alpha_is_not_given_where_it_is_undefined(observers):
    assert agreement.measure_agreement(corpus_of("multi_class", observers)).krippendorff_alpha is None


def test_a_large_corpus_says_that_its_alpha_is_of_a_sample(monkeypatch):
    monkeypatch.setattr(agreement, "MOST_RATINGS", 20)
    monkeypatch.setattr(agreement, "FEWEST_SAMPLED", 20)
    found = agreement.measure_agreement(corpus_of("multi_class", ["12" * 50, "12" * 50]))
    assert (found.krippendorff_alpha, found.texts, found.is_sample) == (1, 10, True)
