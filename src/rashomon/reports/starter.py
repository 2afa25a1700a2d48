"""What `init` says of the recipe that it wrote: what is left to choose, or else a few examples."""

import shlex
from pathlib import Path

from rashomon.data.answers import label_cells
from rashomon.data.corpus import load_corpus
from rashomon.data.starter.draft import Draft, choice_lines
from rashomon.data.starter.layout import ROWS_READ
from rashomon.data.starter.unused import notes_on_unused_columns
from rashomon.reports.text import printable
from rashomon.spec.cells import split_parts
from rashomon.spec.errors import UserError
from rashomon.spec.records import Corpus
from rashomon.tasks import make_task

EXAMPLES_SHOWN = 3
CHARACTERS_SHOWN = 160


def starter_message(draft: Draft, target: Path) -> str:
    """`target` is the file that the draft was written to."""
    findings = _doubts(draft) if draft.doubts else _trial(draft)
    state = ", but it is not ready" if draft.doubts else ""
    step = "Choose in the file" if draft.doubts else "Read the recipe"
    lines = [f"Wrote {target}{state}.", "", *findings, ""]
    lines.append(f"{step}, then run: rashomon check {shlex.quote(str(target))}")
    return "\n".join(map(printable, lines))


def _doubts(draft: Draft) -> list[str]:
    lines = []
    for doubt in draft.doubts:
        lines.append(f"data.{doubt.key} is yours to choose: {doubt.reason}.")
        lines += [f"  {line}" for line in choice_lines(doubt)]
    return lines


def _trial(draft: Draft) -> list[str]:
    """Reads the data as the recipe says, so that a wrong guess is seen at once."""
    try:
        examples = _examples(load_corpus(draft.data(), rows=ROWS_READ))
        return [*examples, *notes_on_unused_columns(draft.data())]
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
