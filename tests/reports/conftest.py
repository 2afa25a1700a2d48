from dataclasses import replace

import numpy as np
import pytest
from simulated import simulated_group

from rashomon.comparison.compare import compare_groups


def with_genres(group):
    """Every split gets the slice `genre`, with `news` for a third of its texts and `chat` for the rest."""
    splits = {}
    for name, split in group.corpus.splits.items():
        genres = np.where(np.arange(len(split.rows)) // 3 % 3 == 0, "news", "chat")
        splits[name] = replace(split, rows=split.rows.assign(**{"slice:genre": genres}))
    return replace(group, corpus=replace(group.corpus, splits=splits))


@pytest.fixture(scope="session")
def compared():
    """Compares two simulated groups. B gains a little for all, and loses much for every fourth annotator."""

    def compared(names=("m/1", "m/2"), *, metric=None, traits=None, maps=True, gain=0.1, **options):
        options = {"seeds": 6} | options
        a = simulated_group(names[0], **options)
        b = simulated_group(names[1], gain=gain, minority_gain=-0.5, seed=1, **options)
        return compare_groups(with_genres(a), with_genres(b), metric=metric, traits=traits, maps=maps)

    return compared
