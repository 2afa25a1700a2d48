"""A small synthetic corpus in which each text has several ratings."""

import numpy as np
from tiny import CUES, ratings

from rashomon.spec.records import ROW_COLUMNS, Corpus, Split

LEANINGS = {"a0": 1, "a1": 1, "a2": 0, "a3": 0, "a4": 0, "a5": -1}


def rated_by(leanings, texts, seed):
    """Everyone rates every text: by its last word, moved along the scale by their own leaning."""
    table = ratings(texts, seed).drop_duplicates("text").assign(annotator=None)
    table["annotator"] = [list(leanings)] * len(table)
    table = table.explode("annotator", ignore_index=True).astype("str")
    cue = table["text"].str.split().str[-1].map(CUES.index)
    classes = (cue + table["annotator"].map(leanings)).clip(0, 2).to_numpy()
    rows = table.assign(id=[f"{seed}-{row}" for row in table.index], group=table["text"], context="")
    return Split(rows[list(ROW_COLUMNS)], np.eye(3, dtype=np.float32)[classes], str(seed))


def shared_corpus(task="multi_class"):
    sizes = {"train": 90, "validation": 20, "test": 20}
    splits = {name: rated_by(LEANINGS, size, seed) for seed, (name, size) in enumerate(sizes.items())}
    return Corpus(task, tuple(CUES), splits)
