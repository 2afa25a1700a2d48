"""What is said of a trained or imported seed group: its model card, and the short forms for the UI."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from rashomon.data.seen import count_texts, seen_share
from rashomon.reports import text
from rashomon.reports.descriptions import link_line, literal, paragraphs
from rashomon.reports.page import render
from rashomon.reports.statements import seen_caution
from rashomon.spec.records import SPLITS, Corpus, Split, keys_after_adapting
from rashomon.tasks import Metric, Task, make_task

SHORT_CARD_LENGTH = 2800
"""A version's description holds 5,000 characters, and its status and the user's notes need room too."""
KINDS = {
    "multi_class": "multi-class",
    "multi_label": "multi-label",
    "attained_constrained": "attained/constrained",
    "ordinal": "ordinal",
}
SECTIONS = {"model": "Model", "train": "Training", "upsampling": "Upsampling", "data": "Data"}
SCORED_ROWS = {"validation": "Validation", "test": "Test", "test_unseen": "Test, new texts only,"}


@dataclass(frozen=True)
class Card:
    """The facts, from which each form is written."""

    recipe: Mapping[str, Any]
    """Dotted keys and their values. An imported group has at most `train.metric`."""
    corpus: Corpus
    seed_metrics: Mapping[int, Mapping[str, float]]
    served_seed: int | None = None
    warnings: Sequence[str] = ()
    is_personalized: bool = False
    """Whether the registered model reads the annotator."""

    @property
    def task(self) -> Task:
        return make_task(self.corpus.task, self.corpus.labels, self.recipe.get("train.metric"))

    @property
    def is_imported(self) -> bool:
        return "model.encoder" not in self.recipe

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.warnings, *self.corpus.notes]))


def model_card(card: Card, name: str) -> str:
    """The whole card of the registered model `name`, in Markdown."""
    corpus = card.corpus
    splits = [_split_row(split, corpus.splits[split]) for split in SPLITS if split in corpus.splits]
    settings = [[literal(key), literal(text.setting(value))] for key, value in card.recipe.items()]
    return render(
        "card.md",
        name=name,
        card=card,
        literal=literal,
        introduction=_introduction(card),
        personalized=card.is_personalized,
        scores=_scores(card, list(card.task.metrics.values())),
        splits=text.markdown_table(["Split", "Rows", "Texts", "Annotators", "Fingerprint"], splits),
        settings="" if card.is_imported else text.markdown_table(["Key", "Value"], settings),
    )


def short_card(card: Card, links: Mapping[str, str | None]) -> str:
    """For a version's description. It has lists, since the UI sets a table's cells with no space between."""
    parts = [
        "---",
        _introduction(card),
        _scores(card, [card.task.headline]),
        link_line(links),
        *([] if card.is_imported else _settings(card.recipe)),
        *map(literal, card.warnings),
    ]
    if len(paragraphs(*parts)) <= SHORT_CARD_LENGTH:
        return paragraphs(*parts)
    while len(paragraphs(*parts)) > SHORT_CARD_LENGTH:
        parts.pop()
    return paragraphs(*parts, "The rest is in the whole model card.")


def group_description(card: Card, links: Mapping[str, str | None]) -> str:
    """For the run of a finished group."""
    scores = _scores(card, [card.task.headline])
    opening = [link_line(links), *map(literal, card.warnings)]
    return paragraphs(*opening, scores, _introduction(card), *map(literal, card.corpus.notes))


def _introduction(card: Card) -> str:
    kind = KINDS[card.corpus.task]
    seeds = text.counted(len(card.seed_metrics), "seed")
    if card.is_imported:
        return f"The results of a text classifier with {kind} labels, imported with {seeds}."
    architecture = literal(card.recipe.get("model.architecture", "baseline"))
    encoder = literal(card.recipe["model.encoder"])
    sentence = f"The {architecture} architecture on {encoder}, trained on {kind} labels with {seeds}."
    if card.served_seed is None:
        return sentence
    chosen = ", the best on validation" if len(card.seed_metrics) > 1 else ""
    return f"{sentence} The registered model is that of seed {card.served_seed}{chosen}."


def _scores(card: Card, metrics: Sequence[Metric]) -> str:
    """A list, with what it rests on. Empty if nothing was scored."""
    lines = []
    for metric in metrics:
        heading = literal(text.heading(metric.name, metric.unit, metric.higher_is_better))
        for rows, words in SCORED_ROWS.items():
            if figures := _figures(card, metric, rows):
                lines.append(f"- {words} {heading}: {figures}")
    lines += _adaptation_lines(card)
    if not lines:
        return ""

    legend = "These are means ± standard deviations over seeds." if len(card.seed_metrics) > 1 else ""
    splits = card.corpus.splits
    scored = [name for name, split in splits.items() if name != "train" and split.targets is not None]
    caution = seen_caution({name: seen_share(card.corpus, name) for name in scored})
    if caution:
        caution = f"**{caution}** They overstate how the model does on new texts."
    return paragraphs(caution, "\n".join(lines), legend)


def _figures(card: Card, metric: Metric, rows: str) -> str:
    scores = {
        seed: found[metric.key(rows)]
        for seed, found in card.seed_metrics.items()
        if metric.key(rows) in found
    }
    if not scores:
        return ""
    figures = f"**{text.spread(list(scores.values()), unit=metric.unit)}**"
    if len(scores) > 1 and card.served_seed is not None and card.served_seed in scores:
        figures += f" (seed {card.served_seed} has {text.score(scores[card.served_seed], metric.unit)})"
    return figures


def _adaptation_lines(card: Card) -> list[str]:
    """In a split with new annotators, the headline after a few ratings from each: `test_after_5/f1`."""
    metric = card.task.headline
    seeds = list(card.seed_metrics.values())
    lines = []
    for split in ("validation", "test"):
        steps = []
        for ratings, key in keys_after_adapting(seeds[0], split, metric.name).items():
            mean = fmean(seed[key] for seed in seeds if key in seed)
            steps.append(f"{text.score(mean, metric.unit)} after {ratings}")
        if steps:
            lines.append(
                f"- {SCORED_ROWS[split]} {literal(metric.name)}, by the number of ratings from each new "
                f"annotator that the model was fitted to: {text.listing(steps)}"
            )
    return lines


def _settings(recipe: Mapping[str, Any]) -> list[str]:
    """A paragraph for each section of the recipe."""
    found = []
    for section, title in SECTIONS.items():
        settings = [
            f"{key.removeprefix(f'{section}.')} {text.shortened(text.setting(value), 60)}"
            for key, value in recipe.items()
            if key.startswith(f"{section}.")
        ]
        if settings:
            found.append(f"**{title}:** {literal(', '.join(settings))}.")
    return found


def _split_row(name: str, split: Split) -> list[str]:
    texts = count_texts(split.rows["text"][split.rows["text"] != ""])
    annotators = len(set(split.rows["annotator"].unique()) - {""})
    counts = [f"{count:,}" if count else text.UNKNOWN for count in (len(split.rows), texts, annotators)]
    return [name if split.targets is not None else f"{name} (no labels)", *counts, split.fingerprint]
