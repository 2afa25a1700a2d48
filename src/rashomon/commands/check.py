"""`rashomon check`."""

from pathlib import Path

import numpy as np

from rashomon.commands.tables import with_table
from rashomon.data.agreement import measure_agreement
from rashomon.data.corpus import load_corpus
from rashomon.data.frames import Frames
from rashomon.data.starter.unused import notes_on_unused_columns
from rashomon.execution.workbench import check_against_data, encoder_folder
from rashomon.models.tokens import Inputs
from rashomon.spec.recipe import Overrides, Recipe, load_recipe
from rashomon.spec.records import Split
from rashomon.spec.results import Checked
from rashomon.sweeps.search_space import search_space
from rashomon.training.setup import prepare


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
    with encoder_folder(recipe.model.encoder) as encoder:
        # Preparing a frozen encoder would run it over every text, and find no further mistake.
        setup = prepare(corpus, recipe.model.model_copy(update={"encoder": encoder, "frozen": False}))
    check_against_data(recipe, setup)
    if recipe.search:
        search_space(recipe)
    task = setup.task(recipe)
    return Checked(
        task=corpus.task,
        loss=task.loss(recipe.train.loss).name,
        splits={name: _sizes(split, setup.inputs[name]) for name, split in corpus.splits.items()},
        labels={
            name: dict(zip(corpus.labels, (split.targets > 0).sum(axis=0).tolist(), strict=True))
            for name, split in corpus.splits.items()
            if split.targets is not None
        },
        notes=(*setup.corpus.notes, *notes_on_unused_columns(recipe.data)),
        metric=task.headline.name,
        agreement=measure_agreement(corpus),
    )


def _sizes(split: Split, inputs: Inputs) -> dict[str, int]:
    median, most, longest = np.percentile(inputs.lengths[inputs.sequence], [50, 99, 100])
    return {
        "rows": len(split.rows),
        "texts": split.rows["text"].nunique(),
        "annotators": len(set(split.rows["annotator"].unique()) - {""}),
        "tokens, median": int(median),
        "tokens, 99th percentile": int(most),
        "tokens, longest": int(longest),
        "rows truncated": inputs.truncated,
    }
