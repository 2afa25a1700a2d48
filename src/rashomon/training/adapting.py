"""In a split with new annotators: what a model predicts for them after a few of their ratings."""

from dataclasses import replace

import numpy as np

from rashomon.models.adaptation import with_new_annotators
from rashomon.models.devices import fp32_products
from rashomon.models.inference import predict_logits, text_vectors
from rashomon.spec.recipe import Recipe
from rashomon.training.schedule import label_weights
from rashomon.training.steps.step import Step

RATINGS_GIVEN = (0, 5, 10, 20)
"""A model that can fit new annotators is scored after this many ratings from each."""
AdaptedLogits = dict[int, dict[str, np.ndarray]]
"""For each of `RATINGS_GIVEN`, the logits of each labelled held-out split."""


@fp32_products(tf32=False)
def logits_after_adapting(step: Step, recipe: Recipe, rows: np.ndarray) -> AdaptedLogits:
    """For the weights that the step holds, which were trained on `rows`."""
    setup = step.setup
    given = setup.corpus.adaptation
    assert given is not None and given.targets is not None and setup.adaptation is not None
    given_vectors = text_vectors(step.model, setup.adaptation)[setup.adaptation.sequence]
    rating_numbers = given.rows.groupby("annotator").cumcount().to_numpy()
    weights = label_weights(setup, recipe, rows)
    encoded = {
        name: replace(inputs, vectors=text_vectors(step.model, inputs))
        for name, inputs in setup.inputs.items()
        if name != "train" and setup.corpus.splits[name].targets is not None
    }

    logits: AdaptedLogits = {}
    for count in RATINGS_GIVEN:
        model = step.model
        used = rating_numbers < count
        if used.any():
            names = given.rows["annotator"][used]
            model = with_new_annotators(model, names, given_vectors[used], given.targets[used], weights)
        logits[count] = {}
        for name, inputs in encoded.items():
            annotators = model.config.annotator_indices(setup.corpus.splits[name].rows["annotator"])
            logits[count][name] = predict_logits(model, replace(inputs, annotator=annotators))
    return logits
