"""The recipe that `rashomon init` writes: guessed from a table's structure as well as from its names.

Each step adds to a `Draft`. Where two readings are likely it settles on neither, and the recipe is then
refused until its user picks one.
"""

from pathlib import Path

from rashomon.data.starter import labels, layout, roles
from rashomon.data.starter.columns import profile, without_partial_keys
from rashomon.data.starter.draft import Draft
from rashomon.spec.errors import UserError


def draft_recipe(source: Path | dict[str, Path]) -> Draft:
    """`source` is a file, a folder, or a file for each split."""
    if isinstance(source, Path):
        if draft := layout.shared_task(source):
            return draft
        source = layout.split_files(source) or source
    draft = Draft(source)
    cells = layout.one_rating_a_row(draft)
    if len(cells) < 2 or cells.shape[1] < 2:
        raise UserError(f"{draft.training_file} needs a column of texts, a column of labels and some rows.")

    # Each step takes the columns that it finds a role for out of `free`.
    free = without_partial_keys(profile(cells))
    draft.columns = list(free)
    texts = roles.find_texts(draft, free)
    annotators = roles.find_annotators(draft, free, texts)
    roles.find_split(draft, free)
    roles.find_rejected_rows(draft, free)
    labels.find_labels(draft, free, texts, annotators)
    roles.suggest_slices(draft, free, texts, annotators)
    return draft
