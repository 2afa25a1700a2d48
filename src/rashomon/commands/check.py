"""`rashomon check`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rashomon.data.agreement import measure_agreement
from rashomon.data.corpus import load_corpus
from rashomon.data.frames import Frames, with_table
from rashomon.data.starter.unused import notes_on_unused_columns
from rashomon.data.token_sample import token_sample
from rashomon.execution.workbench import check_against_data, encoder_folder
from rashomon.models.tokens import Inputs
from rashomon.spec.recipe import Overrides, Recipe, load_recipe
from rashomon.spec.records import Split
from rashomon.spec.results import Checked
from rashomon.sweeps.search_space import search_space
from rashomon.training.setup import tokenised_setup


def check(
    recipe: str | Path | Recipe, *, overrides: Overrides | None = None, data: Frames | None = None
) -> Checked:
    """Do all that `train` does before its first step, and describe the data.

    Args:
        recipe: A recipe, or its YAML file.
        overrides: Values for dotted recipe keys, as `--set` gives them.
        data: A DataFrame or Dataset, or one for each split, to use in place of `data.path`.

    >>> import rashomon
    >>> rashomon.check("recipe.yaml").task
    'multi_class'
    """
    recipe = load_recipe(recipe, with_table(overrides, data))
    corpus = load_corpus(recipe.data)
    samples = {name: token_sample(split) for name, split in corpus.splits.items()}
    # The first stratum goes by its split's name, so that preparing finds `train`.
    strata = {
        _stratum_name(name, number): stratum.split
        for name, sample in samples.items()
        for number, stratum in enumerate(sample)
    }
    with encoder_folder(recipe.model.encoder) as encoder:
        model = recipe.model.model_copy(update={"encoder": encoder})
        setup = tokenised_setup(replace(corpus, splits=strata), model)
    check_against_data(recipe, replace(setup, corpus=corpus))
    if recipe.search:
        search_space(recipe)

    splits = {}
    labels = {}
    for name, split in corpus.splits.items():
        inputs = [setup.inputs[_stratum_name(name, number)] for number in range(len(samples[name]))]
        splits[name] = _sizes(split) | _token_counts(inputs, [stratum.weight for stratum in samples[name]])
        if split.targets is not None:
            labels[name] = dict(zip(corpus.labels, (split.targets > 0).sum(axis=0).tolist(), strict=True))
    notes = [*setup.corpus.notes, *notes_on_unused_columns(recipe.data)]
    if sampled := [name for name, sample in samples.items() if len(sample) > 1]:
        notes.append(
            f"The token counts of {', '.join(sampled)} are estimated from the longest texts and a sample of "
            "the others."
        )
    task = setup.task(recipe)
    loss = task.loss(recipe.train.loss).name
    return Checked(corpus.task, loss, splits, labels, notes, task.headline.name, measure_agreement(corpus))


def _stratum_name(split: str, number: int) -> str:
    return f"{split} {number}" if number else split


def _sizes(split: Split) -> dict[str, int]:
    return {
        "rows": len(split.rows),
        "texts": split.rows["text"].nunique(),
        "annotators": len(set(split.rows["annotator"].unique()) - {""}),
    }


def _token_counts(strata: Sequence[Inputs], weights: Sequence[float]) -> dict[str, int]:
    lengths = [inputs.lengths[inputs.sequence] for inputs in strata]  # Of each row.
    row_weights = np.repeat(weights, [len(each) for each in lengths])
    median, most, longest = np.percentile(
        np.concatenate(lengths), [50, 99, 100], weights=row_weights, method="inverted_cdf"
    )
    return {
        "tokens, median": int(median),
        "tokens, 99th percentile": int(most),
        "tokens, longest": int(longest),
        "rows truncated": round(np.dot([inputs.truncated for inputs in strata], weights)),
    }
