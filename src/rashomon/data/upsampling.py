"""Repeating the training rows of chosen labels."""

from collections.abc import Sequence

import numpy as np

from rashomon.data.labels import label_key
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.records import Corpus


def upsampled_rows(corpus: Corpus, labels: Sequence[str], factor: int) -> np.ndarray:
    """Indices into the training split, in which a row with any of `labels` appears `factor` times in all."""
    targets = corpus.splits["train"].targets
    assert targets is not None
    outputs = [output for label in labels for output in _outputs(corpus, label)]
    chosen = (targets[:, outputs] > 0).any(axis=1)
    return np.repeat(np.arange(len(targets)), np.where(chosen, factor, 1))


def _outputs(corpus: Corpus, label: str) -> list[int]:
    """The outputs that a label stands for. A human value stands for its attained and its constrained one."""
    names = {name: [index] for index, name in enumerate(corpus.labels)}
    if corpus.task == "attained_constrained":
        values = (name.removesuffix(" attained") for name in corpus.labels[::2])
        names |= {value: [2 * index, 2 * index + 1] for index, value in enumerate(values)}
    by_key = {label_key(name): outputs for name, outputs in names.items()}
    outputs = names.get(label) or by_key.get(label_key(label))
    if outputs is None:
        raise UserError(f"upsampling.labels: the data has no label {label!r}. {nearest(label, names)}")
    return outputs
