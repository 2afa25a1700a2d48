"""`rashomon export`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from rashomon.interop.prediction_tables import split_as_csv
from rashomon.reports.outputs import output_folder
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.records import SPLITS
from rashomon.spec.results import Written
from rashomon.tasks import make_task
from rashomon.tracking import registry
from rashomon.tracking.formats import read_group
from rashomon.tracking.store import open_store


def export(version: str, *, to: str, out: str | Path) -> Written:
    """Write a part of a registered version for other tools.

    Args:
        version: `NAME/3`, `NAME@champion` or a `models:/` URI.
        to: What to write. `splits` gives `train.csv`, `validation.csv` and any `test.csv`, each with the
            columns `id`, `text`, `annotator` and `label`. `onnx` gives the whole model, to be run without
            Rashomon or torch. `onnx-int8` gives a faster and less exact one, and says by how much.
        out: The folder to write into. A file there that Rashomon did not write is never replaced.

    >>> import pandas as pd, rashomon
    >>> written = rashomon.export("tone/1", to="splits", out="splits")
    >>> list(pd.read_csv("splits/test.csv"))
    ['id', 'text', 'annotator', 'label']
    """
    if to not in EXPORTS:
        raise UserError(f"A version cannot be exported --to {to!r}. {nearest(to, EXPORTS)}")
    return EXPORTS[to](registry.resolve(open_store(create=False), version), Path(out))


def _export_splits(version: registry.Version, out: Path) -> Written:
    folder = output_folder(out, [f"{split}.csv" for split in SPLITS])
    assert folder is not None
    corpus = read_group(version.run, str(version)).corpus
    task = make_task(corpus.task, corpus.labels)
    folder.write({f"{name}.csv": split_as_csv(corpus, split, task) for name, split in corpus.splits.items()})

    files = ", ".join(f"{name}.csv ({len(split.rows):,} rows)" for name, split in corpus.splits.items())
    message = (
        f"Wrote the splits of {version} into {out}: {files}.\n"
        f"To compare another model's predictions: rashomon import FILE --like {version} --register NAME"
    )
    return Written(message, str(folder.path), str(version))


def _export_onnx(version: registry.Version, out: Path, *, int8: bool) -> Written:
    from rashomon.execution.onnx_export import export_onnx  # It imports torch, which splits do not need.

    return export_onnx(version, out, int8=int8)


EXPORTS: dict[str, Callable[[registry.Version, Path], Written]] = {
    "splits": _export_splits,
    "onnx": partial(_export_onnx, int8=False),
    "onnx-int8": partial(_export_onnx, int8=True),
}
"""What `--to` may name."""
