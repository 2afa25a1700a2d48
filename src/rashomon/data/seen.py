"""When two texts are one text, and when a text was seen in training. Nothing else defines either."""

import re
import unicodedata

import numpy as np
import pandas as pd

from rashomon.spec.cells import PART_SEPARATOR, split_parts
from rashomon.spec.records import Corpus

# The soft hyphen, zero-width spaces and joiners, marks of direction, and variation selectors.
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")


def text_keys(texts: pd.Series) -> pd.Series:
    """What the forms of one text share, whatever their case, spacing and Unicode form. "" for no text."""
    codes, distinct = pd.factorize(texts)
    keys = pd.array([_key(text) for text in distinct.tolist()], dtype="str")
    return pd.Series(keys.take(codes), texts.index)


def text_numbers(texts: pd.Series) -> np.ndarray:
    """(rows,): a number that the forms of one text share, and -1 for no text. Faster to compare than keys.

    >>> text_numbers(pd.Series(["Thank you", "No", "", "thank  you"])).tolist()
    [0, 1, -1, 0]
    """
    codes, distinct = pd.factorize(texts)
    keys = np.array([_key(text) or None for text in distinct.tolist()], dtype=object)
    return pd.factorize(keys)[0][codes]


def is_seen(numbers: np.ndarray, in_training: np.ndarray) -> np.ndarray:
    """(rows,) booleans: one of the rows that are `in_training` has the same number from `text_numbers`."""
    return np.isin(numbers, numbers[in_training]) & (numbers >= 0)


def one_form(texts: pd.Series) -> pd.Series:
    """Each text as the first of its forms in sorted order. A text with one form stays as it is."""
    codes, forms = pd.factorize(texts, sort=True)
    first = pd.Series(np.arange(len(forms))).groupby(text_numbers(pd.Series(forms))).transform("min")
    return pd.Series(forms.take(first.to_numpy()[codes]), texts.index)


def count_texts(texts: pd.Series) -> int:
    """A row without a text, as in some imported runs, counts as a text of its own."""
    keys = text_keys(texts)
    return int(keys[keys != ""].nunique() + (keys == "").sum())


def seen_in_training(rows: pd.DataFrame, corpus: Corpus) -> np.ndarray:
    """(rows,) booleans: a training row has the same text, whoever rated it and whatever its context."""
    training_texts = corpus.splits["train"].rows["text"]
    numbers = text_numbers(pd.concat([rows["text"], training_texts], ignore_index=True))
    return is_seen(numbers, np.arange(len(numbers)) >= len(rows))[: len(rows)]


def seen_share(corpus: Corpus, split: str) -> float:
    """The share of a held-out split's rows whose text was seen in training."""
    return float(seen_in_training(corpus.splits[split].rows, corpus).mean())


def rated_in_training(rows: pd.DataFrame, corpus: Corpus) -> np.ndarray:
    """(rows,) booleans: not only the text was seen in training, but this annotator's rating of it.

    A training row with no annotator, such as a majority vote, may hold anybody's rating.
    """
    train = corpus.splits["train"].rows
    ratings = set(zip(text_keys(train["text"]), train["annotator"], strict=True))
    rated = [
        key != "" and ((key, annotator) in ratings or (key, "") in ratings)
        for key, annotator in zip(text_keys(rows["text"]), rows["annotator"], strict=True)
    ]
    return np.array(rated, dtype=bool)


def _key(text: str) -> str:
    if PART_SEPARATOR in text:
        # The same words in another column make another text.
        return PART_SEPARATOR.join(map(_key, split_parts(text)))
    if not text.isascii():
        # Folding can undo a normal form, so Unicode's caseless match normalises before and after it.
        folded = unicodedata.normalize("NFKD", _INVISIBLE.sub("", text)).casefold()
        text = unicodedata.normalize("NFKD", folded)
    return "".join(text.lower().split())
