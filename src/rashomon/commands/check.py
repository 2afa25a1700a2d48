"""`rashomon check`."""

from pathlib import Path

import numpy as np

from rashomon.data.corpus import load_corpus
from rashomon.execution.workbench import check_against_data, encoder_folder
from rashomon.models.tokens import Inputs
from rashomon.spec.recipe import Overrides, Recipe, load_recipe
from rashomon.spec.records import Split
from rashomon.spec.results import Checked
from rashomon.sweeps.search_space import search_space
from rashomon.training.setup import prepare


def check(recipe: str | Path | Recipe, *, overrides: Overrides | None = None) -> Checked:
    """Do all that `train` does before its first step, and describe the data."""
    recipe = load_recipe(recipe, overrides)
    corpus = load_corpus(recipe.data)
    with encoder_folder(recipe.model.encoder) as encoder:
        setup = prepare(corpus, recipe.model.model_copy(update={"encoder": encoder, "frozen": False}))
    check_against_data(recipe, setup)
    if recipe.search:
        search_space(recipe)
    return Checked(
        task=corpus.task,
        loss=setup.task(recipe).loss(recipe.train.loss).name,
        splits={name: _sizes(split, setup.inputs[name]) for name, split in corpus.splits.items()},
        labels={
            name: dict(zip(corpus.labels, (split.targets > 0).sum(axis=0).tolist(), strict=True))
            for name, split in corpus.splits.items()
            if split.targets is not None
        },
        notes=setup.corpus.notes,
    )


def _sizes(split: Split, inputs: Inputs) -> dict[str, int]:
    median, most, longest = np.percentile(inputs.lengths[inputs.sequence], [50, 99, 100])
    return {
        "rows": len(split.rows),
        "texts": split.rows["text"].nunique(),
        "annotators": len(set(split.rows["annotator"]) - {""}),
        "tokens, median": int(median),
        "tokens, 99th percentile": int(most),
        "tokens, longest": int(longest),
        "rows truncated": inputs.truncated,
    }
