"""Which held-out rows a comparison scores: by default, those that both hold out and neither trained on."""

from dataclasses import dataclass

import numpy as np

from rashomon.comparison.alignment import Alignment, Shared
from rashomon.comparison.seed_scores import is_scored
from rashomon.data.seen import count_texts, rated_in_training, seen_in_training, seen_share
from rashomon.spec.comparison import Basis
from rashomon.spec.records import SeedGroup

HELD_OUT = ("test", "validation")
MAX_RELABELLED = 0.1
"""Past this share the two answer different questions, and the rows on which they agree are no fair sample."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    split: str
    shared: Shared
    seen: np.ndarray
    """For each shared row, whether either model trained on its text."""
    basis: Basis

    @property
    def scored(self) -> np.ndarray:
        return np.ones_like(self.seen) if self.basis.counts_seen else ~self.seen


def choose_split(
    a: SeedGroup, b: SeedGroup, alignment: Alignment, asked: str | None
) -> tuple[str | None, str]:
    """The split to score, or why there is none."""
    if a.corpus.task != b.corpus.task:
        return None, "their tasks differ"
    candidates = (asked,) if asked else HELD_OUT
    split = next((name for name in candidates if is_scored(a, name) and is_scored(b, name)), None)
    if split is None:
        return None, f"they do not both have predictions for a labelled {' or '.join(candidates)} split"
    shared = alignment.splits[split]
    if shared.relabelled > MAX_RELABELLED * (len(shared.rows) + shared.relabelled):
        return None, f"more than {MAX_RELABELLED:.0%} of their shared {split} examples have other gold labels"
    if shared.rows.empty:
        return None, f"their {split} splits share no example"
    return split, ""


def hold_out(a: SeedGroup, b: SeedGroup, split: str, shared: Shared, count_seen: bool | None) -> HeldOut:
    by_a, by_b = (seen_in_training(shared.rows, group.corpus) for group in (a, b))
    seen = by_a | by_b
    if count_seen is None:
        count_seen = _asks_about_seen_texts(a, split) and _asks_about_seen_texts(b, split)
    # Only a row whose text was seen can have been rated in training.
    rated_a, rated_b = (
        int(rated_in_training(shared.rows[seen], group.corpus).sum()) if seen.any() else 0 for group in (a, b)
    )
    basis = Basis(
        shared_rows=len(shared.rows),
        whole=shared.whole,
        seen_rows=int(seen.sum()),
        seen_by=(int(by_a.sum()), int(by_b.sum())),
        rated_by=(rated_a, rated_b),
        new_texts=count_texts(shared.rows["text"][~seen]),
        counts_seen=count_seen and bool(seen.any()),
    )
    return HeldOut(split, shared, seen, basis)


def unknown_training(group: SeedGroup) -> str | None:
    """A caution, where a model may have trained on texts that its stored examples do not show."""
    encoder = str(group.recipe.get("model.encoder", ""))
    if encoder.startswith("models:/"):
        return (
            f"{group.name} started from the encoder of {encoder}, whose own training texts are not checked. "
            "Texts are new to it only if that version held them out too."
        )
    if (group.corpus.splits["train"].rows["text"] == "").all():
        return f"{group.name} has no training texts on record, so it may have seen texts that count as new."
    return None


def _asks_about_seen_texts(group: SeedGroup, split: str) -> bool:
    """Its recipe divides each annotator's ratings, or its splits look as if they had been divided so."""
    return group.recipe.get("data.split") == "annotator" or seen_share(group.corpus, split) > 0.5
