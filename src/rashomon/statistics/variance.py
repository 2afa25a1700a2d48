"""Two models' scores on the same held-out rows, and how much other seeds and other texts would change them.

A score is a function of terms that add over rows. Taking one text's terms out of the sums and scoring again
shows that text's influence, and the influences give the variance that comes from sampling texts. This is
the jackknife. It takes one pass over the rows, whether they are scored whole, by slice or by annotator.

A "text" here is whatever is sampled as one: a text with all its ratings, or a document with its sentences.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import sparse

Scorer = Callable[[np.ndarray], np.ndarray]
"""From summed terms (..., *shape) to several scores at once, (..., scores)."""

DECIMALS = 12
"""Scores that agree to this many decimals differ only by rounding."""
HALVINGS = 32
BLOCK_NUMBERS = 250_000
"""How many terms are scored at a time, which bounds memory and keeps the work in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """Some scores of two models. The last axis of every array runs over the scores."""

    a: np.ndarray
    b: np.ndarray
    """(seeds, scores)."""
    texts: np.ndarray
    """How many independent texts each score rests on."""
    text_variance: np.ndarray
    """The variance of the difference that comes from sampling texts, and that all seeds share."""
    text_freedom: np.ndarray
    """Its degrees of freedom, which are few if a handful of texts make up most of it."""
    luck_a: np.ndarray
    luck_b: np.ndarray
    """The part of a model's variance over seeds that is luck on single texts. More texts would shrink it."""
    bias: np.ndarray
    """How far so few texts may shift the difference even on average. It is 0 for a plain mean."""

    @property
    def difference(self) -> np.ndarray:
        return (self.b.mean(axis=0) - self.a.mean(axis=0)).round(DECIMALS)

    def take(self, scores: np.ndarray | slice | list[int]) -> "Measurement":
        """Some of the scores, given as a mask or as positions."""
        return Measurement(*(getattr(self, field.name)[..., scores] for field in fields(self)))

    def resting_on(self, texts: np.ndarray) -> "Measurement":
        """For scores that rest on only some of the texts, as a label's F1 rests on those that have it."""
        return replace(self, texts=texts)


def measure(
    a: Iterable[np.ndarray],
    b: Iterable[np.ndarray],
    score: Scorer,
    texts: np.ndarray,
    parts: np.ndarray | None = None,
) -> Measurement:
    """Score two models, on all rows or on each part of them.

    Args:
        a: For each seed of model A, the (rows, *shape) terms, boolean or float. They are read one at a time.
        b: The same for model B, which may have another number of seeds.
        score: Turns sums of terms into scores.
        texts: (rows,) whole numbers from 0, equal for the rows that were sampled together.
        parts: (rows,) each row's slice or annotator, numbered from 0 with no gaps, or -1 for none.
            The result then has the first part's scores, then the second's, and so on.

    >>> right = np.array([[1, 1], [1, 1], [0, 1], [0, 1]])  # For each row: is it right, and a 1 to count it.
    >>> accuracy = lambda sums: sums[..., :1] / sums[..., 1:]
    >>> measure([right], [np.ones((4, 2))], accuracy, texts=np.arange(4)).difference
    array([0.5])
    """
    sample = _Sample(texts, np.zeros(len(texts), int) if parts is None else parts)
    model_a = _measure_model(a, score, sample)
    model_b = _measure_model(b, score, sample)

    squares = (model_b.influence - model_a.influence) ** 2  # (cells, scores)
    variance = sample.sum_by_part(squares)
    # Seeds' luck on single texts is already in their variance over seeds, so it must not count here too.
    luck_of_means = model_a.luck / len(model_a.scores) + model_b.luck / len(model_b.scores)
    shared_variance = (variance - luck_of_means).clip(min=0)

    # Satterthwaite's degrees of freedom for a sum of squares: twice its square over its own variance.
    counts = np.broadcast_to(sample.texts_of_part[:, None], variance.shape)
    unsteadiness = sample.sum_by_part(squares**2) - variance**2 / counts
    freedom = np.full(variance.shape, np.inf)
    np.divide(2 * variance**2, unsteadiness, out=freedom, where=unsteadiness > 0)

    return Measurement(
        a=model_a.scores.reshape(len(model_a.scores), -1),
        b=model_b.scores.reshape(len(model_b.scores), -1),
        texts=counts.ravel(),
        text_variance=shared_variance.ravel(),
        text_freedom=np.minimum(freedom, counts - 1).ravel(),
        luck_a=model_a.luck.ravel(),
        luck_b=model_b.luck.ravel(),
        bias=(model_b.bias - model_a.bias).ravel(),
    )


class _Sample:
    """The held-out rows, gathered into cells. A cell is the rows of one text within one part."""

    def __init__(self, texts: np.ndarray, parts: np.ndarray) -> None:
        rows = np.flatnonzero(parts >= 0)
        text_count = int(texts.max()) + 1
        keys = parts[rows].astype(np.int64) * text_count + texts[rows]
        cell_keys, cell_of_row = np.unique(keys, return_inverse=True)
        self.part_of_cell = cell_keys // text_count
        self.texts_of_part = np.bincount(self.part_of_cell)
        cells, part_count = len(cell_keys), len(self.texts_of_part)
        self._rows_to_cells = _adder(cell_of_row, rows, (cells, len(texts)))
        self._cells_to_parts = _adder(self.part_of_cell, np.arange(cells), (part_count, cells))

        # Neighbouring cells go to opposite halves of a shuffled order, so that the halves are equal in size.
        rng = np.random.default_rng(0)
        halves = []
        for _ in range(HALVINGS):
            chosen = np.argsort(self.part_of_cell + rng.random(cells))[::2]
            halves.append(_adder(self.part_of_cell[chosen], chosen, (part_count, cells)))
        self._cells_to_halves = sparse.vstack(halves, format="csr")

    def sum_by_cell(self, terms: np.ndarray) -> np.ndarray:
        return _add(self._rows_to_cells, terms)

    def sum_by_part(self, by_cell: np.ndarray) -> np.ndarray:
        return _add(self._cells_to_parts, by_cell)

    def sum_by_half(self, by_cell: np.ndarray) -> np.ndarray:
        """(halvings, parts, *shape): the sums over random halves of each part's texts."""
        return _add(self._cells_to_halves, by_cell).reshape(HALVINGS, -1, *by_cell.shape[1:])


@dataclass(frozen=True, eq=False)
class _Model:
    scores: np.ndarray
    """(seeds, parts, scores)."""
    influence: np.ndarray
    """(cells, scores): each text's influence on the mean over seeds."""
    luck: np.ndarray
    bias: np.ndarray
    """(parts, scores)."""


def _measure_model(seeds: Iterable[np.ndarray], score: Scorer, sample: _Sample) -> _Model:
    scores = []
    variances = []
    biases = []
    total_influence = np.zeros(())
    for terms in seeds:
        by_cell = sample.sum_by_cell(terms)
        sums = sample.sum_by_part(by_cell)
        influence = _influence(by_cell, sums, score, sample)
        total_influence = total_influence + influence
        scores.append(score(sums))
        variances.append(sample.sum_by_part(influence**2))
        biases.append(_bias(by_cell, sums, score, sample))

    count = len(scores)
    mean_influence = total_influence / count
    # What one seed's variance over texts has beyond that of the seeds' mean is its own luck.
    beyond_the_mean = np.mean(variances, axis=0) - sample.sum_by_part(mean_influence**2)
    luck = beyond_the_mean.clip(min=0) * count / max(count - 1, 1)
    return _Model(np.array(scores), mean_influence, luck, np.mean(biases, axis=0))


def _influence(by_cell: np.ndarray, sums: np.ndarray, score: Scorer, sample: _Sample) -> np.ndarray:
    """(cells, scores), scaled so that the squares of a part's cells add up to its jackknife variance."""
    step = max(BLOCK_NUMBERS // by_cell[0].size, 1)
    blocks = []
    for start in range(0, len(by_cell), step):
        block = slice(start, start + step)
        blocks.append(score(sums[sample.part_of_cell[block]] - by_cell[block]))
    without_text = np.concatenate(blocks)

    texts = sample.texts_of_part[:, None]
    centre = sample.sum_by_part(without_text) / texts
    scale = np.sqrt((texts - 1) / texts)
    return (centre[sample.part_of_cell] - without_text) * scale[sample.part_of_cell]


def _bias(by_cell: np.ndarray, sums: np.ndarray, score: Scorer, sample: _Sample) -> np.ndarray:
    """(parts, scores): how far the score lies, on average, from what endless texts would give.

    Noise adds to a calibration error, and a label with few examples has an F1 that is too low. Halving the
    texts shows how much. At worst such a bias falls with the square root of their number, so half of them
    have sqrt(2) times the bias of the whole.
    """
    half = sample.sum_by_half(by_cell)
    on_halves = (score(2 * half) + score(2 * (sums - half))).mean(axis=0) / 2
    return (on_halves - score(sums)) / (np.sqrt(2) - 1)


def _adder(totals: np.ndarray, items: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A matrix that adds each of `items` to its entry in `totals`."""
    return sparse.csr_array((np.ones(len(items)), (totals, items)), shape=shape)


def _add(adder: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    return (adder @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
