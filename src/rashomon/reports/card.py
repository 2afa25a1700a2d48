"""The model card that a registered version carries."""

from collections.abc import Mapping, Sequence
from typing import Any

from rashomon.data.seen import count_texts, seen_share
from rashomon.reports import text
from rashomon.reports.page import render
from rashomon.reports.statements import seen_caution
from rashomon.spec.records import SPLITS, Corpus, Split


def model_card(
    name: str,
    recipe: Mapping[str, Any],
    corpus: Corpus,
    seed_metrics: Mapping[int, Mapping[str, float]],
    served_seed: int | None,
    notes: Sequence[str],
) -> str:
    """Markdown. `recipe` has dotted keys; `served_seed` is None for an imported group."""
    splits = [_split_row(split, corpus.splits[split]) for split in SPLITS if split in corpus.splits]
    settings = [[text.markdown(key), text.markdown(text.setting(value))] for key, value in recipe.items()]
    scored = [name for name, split in corpus.splits.items() if name != "train" and split.targets is not None]
    return render(
        "card.md",
        name=name,
        recipe=recipe,
        corpus=corpus,
        seeds=len(seed_metrics),
        served_seed=served_seed,
        personalized=recipe.get("model.architecture", "baseline") != "baseline",
        notes=list(dict.fromkeys([*notes, *corpus.notes])),
        scores=_scores(seed_metrics, served_seed),
        seen_caution=seen_caution({split: seen_share(corpus, split) for split in scored}),
        splits=text.markdown_table(["Split", "Rows", "Texts", "Annotators", "Fingerprint"], splits),
        settings=text.markdown_table(["Key", "Value"], settings) if settings else "",
    )


def _scores(seed_metrics: Mapping[int, Mapping[str, float]], served_seed: int | None) -> str:
    served = [] if served_seed is None else [served_seed]
    rows = [
        [text.markdown(key), text.spread([scores[key] for scores in seed_metrics.values() if key in scores])]
        + [text.points(seed_metrics[seed].get(key)) for seed in served]
        for key in dict.fromkeys(key for scores in seed_metrics.values() for key in scores)
        if key.startswith(("validation/", "test/", "test_unseen/"))
    ]
    headers = ["Metric", "All seeds", *(f"Served seed ({seed})" for seed in served)]
    return text.markdown_table(headers, rows) if rows else ""


def _split_row(name: str, split: Split) -> list[str]:
    texts = count_texts(split.rows["text"][split.rows["text"] != ""])
    annotators = len(set(split.rows["annotator"]) - {""})
    counts = (f"{count:,}" if count else text.UNKNOWN for count in (len(split.rows), texts, annotators))
    return [name if split.targets is not None else f"{name} (no labels)", *counts, split.fingerprint]
