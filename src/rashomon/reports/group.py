"""A seed group's own page, on which one model is studied without a rival."""

import numpy as np
import pandas as pd
from bokeh.models import AdaptiveTicker, HoverTool, LinearColorMapper
from bokeh.models.annotations.legends import ColorBar
from bokeh.plotting import figure
from bokeh.transform import transform

from rashomon.comparison.maps import data_map
from rashomon.comparison.seed_scores import is_scored, seed_scores, task_of
from rashomon.data.seen import seen_share
from rashomon.reports import plots, text
from rashomon.reports.statements import seen_caution
from rashomon.spec.comparison import MEASURES, NO_LABEL
from rashomon.spec.records import SeedGroup
from rashomon.tasks import Answers
from rashomon.tasks.metric import Unit

MOST_POINTS = 4000
HARDEST_EXAMPLES = 60
MOST_LABELS = 40
"""In a confusion matrix. More are given a row each, as the labels of a multi-label model are."""
TOOLTIP_LENGTH = 160

_TOOLTIP = """<div style="max-width: 250px; overflow-wrap: anywhere; color: #1f262e">
<div style="font-weight: 600">@text</div><div style="color: #59636e">@labels</div>
<div>confidence @confidence{0.0}%</div><div>variability @variability{0.0}%</div>
<div>correctness @correctness{0.0}%</div></div>"""


def group_page(group: SeedGroup) -> str:
    """HTML that stands alone. It leaves out whatever an imported group does not have."""
    task = task_of(group)
    headline = task.headline
    heading = text.heading(headline.name, headline.unit, headline.higher_is_better)
    figures = {
        "score": _curves(group, headline.key("validation"), headline.unit),
        "loss": _curves(group, "train/loss", "nats"),
    }

    examples = None
    hardest = None
    if all(seed.epochs for seed in group.seeds):
        examples = data_map(group)
        examples["labels"] = ["; ".join(labels) or NO_LABEL for labels in examples["labels"]]
        hardest = _hardest(examples)
        figures["map"] = _map(examples, hardest)

    # What is learned here shapes the next model, so the test split is shown only where there is no other.
    split = next((name for name in ("validation", "test") if is_scored(group, name)), None)
    scores = _held_out(group, split) if split else {}
    drawn = {name: plot for name, plot in figures.items() if plot is not None}
    return plots.page(
        "group",
        drawn,
        group=group,
        drawn=list(drawn),
        heading=heading,
        examples=0 if examples is None else len(examples),
        most_points=MOST_POINTS,
        hardest=[] if hardest is None else list(hardest.itertuples()),
        split=split,
        **scores,
    )


def _held_out(group: SeedGroup, split: str) -> dict[str, object]:
    task = task_of(group)
    headline = task.headline
    answers = [Answers.on(group.corpus.splits[split], seed.predictions[split]) for seed in group.seeds]
    scores = seed_scores(group, split, headline.name)
    gold = task.present(answers[0].targets).astype(float)  # (rows, labels)
    # The share of seeds that gave each label, so that every count below is a mean over seeds.
    given = np.mean([task.present(of_seed.decisions) for of_seed in answers], axis=0)
    found = (gold * given).sum(axis=0)
    outcomes = np.column_stack([found, gold.sum(axis=0) - found, given.sum(axis=0) - found])
    has_matrix = not task.has_thresholds and len(task.labels) <= MOST_LABELS
    return {
        "score": text.spread(scores, unit=headline.unit),
        "rows": len(gold),
        "caution": seen_caution({split: seen_share(group.corpus, split)}),
        "labels": task.scored_labels,
        "matrix": (gold.T @ given).tolist() if has_matrix else None,
        "outcomes": outcomes.tolist(),
    }


def _hardest(examples: pd.DataFrame) -> pd.DataFrame:
    """The least confident of each label. Taken over all labels, they would just be the rarest one's."""
    ranked = examples.sort_values("confidence", kind="stable")
    ranked["rank"] = ranked.groupby("labels").cumcount()
    # Most combinations of several labels are rare, so the common ones have the first turn.
    ranked["rarity"] = -ranked.groupby("labels")["labels"].transform("size")
    return ranked.sort_values(["rank", "rarity"], kind="stable").head(HARDEST_EXAMPLES)


def _map(examples: pd.DataFrame, hardest: pd.DataFrame) -> figure:
    if len(examples) > MOST_POINTS:
        others = examples.drop(hardest.index).sample(MOST_POINTS - len(hardest), random_state=0)
        examples = examples.loc[[*others.index, *hardest.index]]
    source = {
        "text": [_cut(words or name) for words, name in zip(examples["text"], examples["id"], strict=True)],
        "labels": [_cut(labels) for labels in examples["labels"]],
        **{measure: 100 * examples[measure].to_numpy(np.float32) for measure in MEASURES},
    }
    plot = plots.frame(
        "Variability (%)",
        "Confidence (%)",
        height=440,
        y_range=(-2, 102),
        tools="box_zoom,reset",
        toolbar_location="above",
    )
    scale = LinearColorMapper(palette=plots.SEQUENTIAL, low=0, high=100)
    points = plot.scatter(
        "variability",
        "confidence",
        source=source,
        name="points",
        size=5,
        fill_alpha=0.7,
        fill_color=transform("correctness", scale),
        line_color=None,
    )
    plot.add_layout(ColorBar(color_mapper=scale, title="Correctness (%)"), "below")
    plot.add_tools(HoverTool(renderers=[points], tooltips=_TOOLTIP, limit=1, visible=False))
    return plot


def _curves(group: SeedGroup, key: str, unit: Unit) -> figure | None:
    """A line for each seed, or None if no seed has this curve."""
    seeds = [seed for seed in group.seeds if len(seed.curves.get(key, ()))]
    if not seeds:
        return None
    values = [text.scale(unit) * np.array(seed.curves[key]) for seed in seeds]
    epochs = [1 + np.arange(len(curve)) for curve in values]
    plot = plots.frame("Epoch", height=240)
    plot.xaxis.ticker = AdaptiveTicker(min_interval=1)
    plot.multi_line(
        "epochs", "values", source={"epochs": epochs, "values": values}, color=plots.BLUE, alpha=0.5
    )
    dots = {
        "seed": np.repeat([seed.seed for seed in seeds], [len(curve) for curve in values]),
        "epoch": np.concatenate(epochs),
        "value": np.concatenate(values),
    }
    drawn = plot.scatter("epoch", "value", source=dots, color=plots.BLUE, size=5, alpha=0.7)
    plots.hover(plot, [drawn], [("seed", "@seed"), ("epoch", "@epoch"), ("value", "@value{0.000}")])
    return plot


def _cut(words: str) -> str:
    return words if len(words) <= TOOLTIP_LENGTH else words[:TOOLTIP_LENGTH] + "…"
