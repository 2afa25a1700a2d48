"""`rashomon init`."""

import os
import shlex
from pathlib import Path

from rashomon.data.answers import label_cells
from rashomon.data.corpus import load_corpus
from rashomon.data.frames import Frames, save_frames
from rashomon.data.starter import draft_recipe
from rashomon.data.starter.draft import Draft, choice_lines
from rashomon.data.starter.layout import ROWS_READ
from rashomon.reports.text import printable
from rashomon.spec.cells import split_parts
from rashomon.spec.errors import UserError
from rashomon.spec.records import Corpus
from rashomon.spec.results import Started
from rashomon.tasks import make_task

EXAMPLES_SHOWN = 3
CHARACTERS_SHOWN = 160


def init(data: str | Path | Frames, *, out: str | Path | None = None) -> Started:
    """Write a commented starter recipe. Where the data allows two readings, it is left for you to choose.

    Args:
        data: A table of texts and labels, a folder with a table for each split, or a shared task's folder.
            A DataFrame, Dataset or DatasetDict is saved as Parquet beside the recipe.
        out: The recipe's file: by default the data's name with `.yaml`, or else `recipe.yaml`. An existing
            file is never replaced.

    >>> import rashomon
    >>> rashomon.init("ratings.csv", out="starter.yaml").unsettled
    []
    """
    name = Path(data).resolve().stem if isinstance(data, str | Path) else "recipe"
    target = Path(out or f"{name}.yaml")
    if os.path.lexists(target):  # Writing through a broken link would make a file that nobody named.
        raise UserError(f"{target} already exists. Name another file with --out.")
    folder = target.resolve().parent
    source = data if isinstance(data, str | Path) else save_frames(data, folder, target.stem)
    if isinstance(source, dict):
        draft = draft_recipe({split: Path(path) for split, path in source.items()})
    else:
        draft = draft_recipe(Path(source).resolve())

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(draft.to_yaml(folder))
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}. Name another file with --out.") from None

    findings = _doubts(draft) if draft.doubts else _trial(draft)
    state = ", but it is not ready" if draft.doubts else ""
    step = "Choose in the file" if draft.doubts else "Read the recipe"
    lines = [f"Wrote {target}{state}.", "", *findings, ""]
    lines.append(f"{step}, then run: rashomon check {shlex.quote(str(target))}")
    unsettled = [f"data.{doubt.key}" for doubt in draft.doubts]
    return Started("\n".join(map(printable, lines)), str(target.resolve()), unsettled=unsettled)


def _doubts(draft: Draft) -> list[str]:
    lines = []
    for doubt in draft.doubts:
        lines.append(f"data.{doubt.key} is yours to choose: {doubt.reason}.")
        lines += [f"  {line}" for line in choice_lines(doubt)]
    return lines


def _trial(draft: Draft) -> list[str]:
    """Reads the data as the recipe says, so that a wrong guess is seen at once."""
    try:
        return _examples(load_corpus(draft.data(), rows=ROWS_READ))
    except UserError as error:
        return [f"The data cannot be read this way yet: {error}"]


def _examples(corpus: Corpus) -> list[str]:
    train = corpus.splits["train"]
    assert train.targets is not None
    names = label_cells(make_task(corpus.task, corpus.labels).names(train.targets))
    # Rows with different labels say more than the first few would.
    rows = train.rows.assign(label=names).drop_duplicates("text").drop_duplicates("label")

    kind = corpus.task.replace("_", "-")
    lines = [f"The {len(corpus.labels):,} labels are {kind}. The model will see examples such as these:"]
    for row in rows.head(EXAMPLES_SHOWN).itertuples():
        parts = split_parts(row.text) if len(corpus.text_columns) > 1 else [row.text]
        for column, part in zip(corpus.text_columns or ["text"], parts, strict=False):
            cut = "..." if len(part) > CHARACTERS_SHOWN else ""
            lines.append(f"  {column}: {part[:CHARACTERS_SHOWN]}{cut}")
        by = f" (from annotator {row.annotator})" if row.annotator else ""
        lines.append(f"    -> {row.label or 'no label'}{by}")
    return lines
