"""Fitting new annotators to a few of their ratings, with the encoder and the shared head untouched."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rashomon.models.classifier import Classifier
from rashomon.tasks import multi_class, multi_label

STEPS = 200
RATE = 0.1


@dataclass(frozen=True)
class LabelWeights:
    """What a rating counted in training, on average, once class weights and upsampling had favoured some.

    New annotators' ratings must count the same. Otherwise their offsets would undo that favour.
    """

    given: list[float]
    """For each output, a rating that gives this label."""
    withheld: list[float]
    """For each output, a rating that does not. Only where a row may have several labels does it count."""


def fits_new_annotators(model: Classifier) -> bool:
    """Whether an annotator is nothing but a row of offsets to this model."""
    return model.head.people is not None and not model.config.asks_panel


@torch.enable_grad()
def with_new_annotators(
    model: Classifier,
    names: pd.Series,
    vectors: Tensor,
    targets: np.ndarray,
    label_weights: LabelWeights | None = None,
) -> Classifier:
    """A copy of the model that also knows these people. It shares the model's encoder.

    Each person gets the offsets that are likeliest given their ratings and the prior of training.

    Args:
        model: One that `fits_new_annotators`.
        names: (ratings,): who gave each rating. None is known to the model.
        vectors: (ratings, hidden): the vector of each rating's text.
        targets: (ratings, outputs): the labels that they gave.
        label_weights: None if all ratings counted alike in training.
    """
    adapted = copy.deepcopy(model, memo={id(model.encoder): model.encoder}).eval()
    ratings = names.value_counts().sort_index()
    adapted.config = replace(model.config, annotators=[*model.config.annotators, *ratings.index])
    people = adapted.head.people
    assert people is not None
    people.add_people(ratings.tolist())

    annotators = torch.tensor(adapted.config.annotator_indices(names), device=model.device)
    vectors = vectors.to(model.device)
    gold = torch.tensor(targets, device=model.device)
    weights = _rating_weights(gold, label_weights, model.config.is_multi_label)
    total_weight = weights.mean(dim=1).sum()  # From the mean loss back to a sum, in which people are apart.
    mean_loss = multi_label.binary_cross_entropy if model.config.is_multi_label else multi_class.cross_entropy

    # Adam treats each number alone, so a person's result does not depend on who is fitted beside them.
    # The rows of known people have no gradient, and stay as they are.
    optimizer = torch.optim.Adam([people.weight], RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for _ in range(STEPS):
        loss = mean_loss(adapted.logits(vectors, annotators), gold, weights) * total_weight
        (people.weight.grad,) = torch.autograd.grad(loss + people.penalty(annotators).sum(), people.weight)
        optimizer.step()
        schedule.step()
    return adapted


def _rating_weights(gold: Tensor, label_weights: LabelWeights | None, is_multi_label: bool) -> Tensor:
    """(ratings, outputs) where a row may have several labels, and else (ratings, 1)."""
    if label_weights is None:
        return torch.ones_like(gold[:, :1])
    given = gold * gold.new_tensor(label_weights.given)
    if is_multi_label:
        return given + (1 - gold) * gold.new_tensor(label_weights.withheld)
    return given.sum(dim=1, keepdim=True)
