"""What every architecture must do, and what `personal` does besides."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from corpora import LEANINGS, shared_corpus
from scipy.special import expit, logit
from tiny import tiny_corpus

from rashomon.models.adaptation import LabelWeights, with_new_annotators
from rashomon.models.architectures import ARCHITECTURES
from rashomon.models.architectures.links import CumulativeLink
from rashomon.models.encoders.loading import load_tokenizer
from rashomon.models.inference import predict_logits
from rashomon.models.tokens import tokenise
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Model
from rashomon.tasks import make_task
from rashomon.training.setup import prepare

NAMES = [architecture.name for architecture in ARCHITECTURES]


def opinionated(encoder, architecture, task):
    """An untrained classifier whose annotators differ widely."""
    model = prepare(shared_corpus(task), Model(encoder=encoder, architecture=architecture)).pretrained
    generator = torch.Generator().manual_seed(0)
    for parameter in (*model.head.parameters(), model.encoder.get_input_embeddings().weight):
        parameter.data = 0.4 * torch.randn(parameter.shape, generator=generator)
    return model.eval()


@pytest.mark.parametrize("task", ["multi_class", "ordinal", "multi_label"])
@pytest.mark.parametrize("architecture", NAMES)
def test_an_unknown_annotator_gets_the_mean_of_the_known_ones_probabilities(encoder, architecture, task):
    model = opinionated(encoder, architecture, task)
    people = ["stranger", *LEANINGS, ""]
    rows = pd.DataFrame([(text, "", name) for text in ("w1 good", "w2 w3 bad") for name in people])
    rows.columns = ["text", "context", "annotator"]
    logits = predict_logits(model, tokenise(load_tokenizer(encoder)[0], model.config, rows))
    probabilities = make_task(task, "abc").probabilities(logits).reshape(2, len(people), 3)
    known = probabilities[:, 1:-1]
    np.testing.assert_allclose(probabilities[:, 0], known.mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(probabilities[:, -1], known.mean(axis=1), atol=1e-5)
    assert (known.std(axis=1).max() > 1e-3) == (architecture != "baseline")


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_the_cumulative_link_is_the_proportional_odds_model(classes):
    scores = np.array([[-2.0], [0.0], [0.7]])
    cuts = logit(np.arange(1, classes) / classes)
    at_most = np.column_stack([np.zeros(3), expit(cuts - scores), np.ones(3)])
    found = CumulativeLink(classes)(torch.tensor(scores)).exp().detach()
    np.testing.assert_allclose(found, np.diff(at_most), atol=1e-6)


def test_no_bias_or_extreme_score_gives_the_link_a_negative_or_impossible_step():
    bias = 3 * torch.randn(50, 5, generator=torch.Generator().manual_seed(0))
    log_probabilities = CumulativeLink(6)(torch.linspace(-200, 200, 50)[:, None], bias)
    assert log_probabilities.isfinite().all()
    torch.testing.assert_close(log_probabilities.exp().sum(dim=1), torch.ones(50), atol=1e-3, rtol=0)


def test_an_epoch_counts_each_annotators_prior_once(encoder):
    setup = prepare(tiny_corpus(), Model(encoder=encoder, architecture="personal"))
    people = setup.pretrained.head.people
    people.weight.data.normal_()
    penalties = people.penalty(torch.from_numpy(setup.inputs["train"].annotator))
    torch.testing.assert_close(penalties.sum(), (people.prior * people.weight.square()).sum())


@pytest.mark.parametrize("task", ["multi_class", "ordinal", "multi_label"])
def test_a_new_annotator_is_fitted_alone_and_changes_nobody_else(encoder, task):
    model = opinionated(encoder, "personal", task)
    vectors = 0.2 * torch.randn(20, model.hidden, generator=torch.Generator().manual_seed(1))
    names = pd.Series(["harsh"] * 10 + ["kind"] * 10)
    targets = np.eye(3, dtype=np.float32)[[0] * 10 + [2] * 10]
    both = with_new_annotators(model, names, vectors, targets)
    alone = with_new_annotators(model, names[:10], vectors[:10], targets[:10])

    def answers(classifier, name):
        number = classifier.config.annotators.index(name)
        return classifier.logits(vectors, torch.tensor([number])).detach()

    assert answers(both, "harsh").mean(dim=0).argmax() == 0
    assert answers(both, "kind").mean(dim=0).argmax() == 2
    torch.testing.assert_close(answers(both, "harsh"), answers(alone, "harsh"), atol=2e-3, rtol=0)
    assert torch.equal(answers(both, "a3"), answers(model, "a3"))
    assert model.config.annotators == list(LEANINGS)


@pytest.mark.parametrize("task", ["multi_class", "ordinal", "multi_label"])
def test_a_new_annotators_rating_of_weight_three_counts_as_three_ratings(encoder, task):
    model = opinionated(encoder, "personal", task)
    vectors = 0.2 * torch.randn(6, model.hidden, generator=torch.Generator().manual_seed(1))
    classes = np.array([0, 1, 1, 1, 2, 2])
    targets = np.eye(3, dtype=np.float32)[classes]
    weights = LabelWeights(given=[3, 1, 1], withheld=[1, 1, 1])
    if task == "multi_label":  # A row can be repeated only whole, so all its labels must weigh alike.
        targets = np.tile(classes[:, None] == 0, 3).astype(np.float32)
        weights = LabelWeights(given=[3, 3, 3], withheld=[1, 1, 1])

    def offsets(rows, label_weights):
        names = pd.Series(["new"] * len(rows))
        adapted = with_new_annotators(model, names, vectors[rows], targets[rows], label_weights)
        return adapted.head.people.weight[-1].detach()

    once, repeated = [0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 2, 3, 4, 5]
    torch.testing.assert_close(offsets(once, weights), offsets(repeated, None), atol=5e-3, rtol=0)
    assert (offsets(once, None) - offsets(repeated, None)).abs().max() > 0.05


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"architecture": "personel"}, "Did you mean 'personal'"),
        ({"architecture": "user_id", "frozen": True}, "model.frozen must be false"),
        ({"architecture": "personal"}, "name their column in data.annotator"),
    ],
)
def test_an_architecture_that_cannot_work_is_refused(encoder, settings, message):
    corpus = tiny_corpus()
    anonymous = replace(corpus.splits["train"], rows=corpus.splits["train"].rows.assign(annotator=""))
    with pytest.raises(UserError, match=message):
        prepare(replace(corpus, splits={"train": anonymous}), Model(encoder=encoder, **settings))
