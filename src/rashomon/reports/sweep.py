"""A sweep's page: its history, the importance of its parameters, and the score against each."""

from collections.abc import Mapping, Sequence
from typing import Any

from bokeh.models import AdaptiveTicker
from bokeh.plotting import figure

from rashomon.reports import plots, text
from rashomon.spec.trials import FEWEST_FOR_IMPORTANCE, Trial, best_trial
from rashomon.tasks import Metric

MARKS = {
    "complete": ("circle", plots.BLUE),
    "repeated": ("diamond", plots.GREEN),
    "pruned": ("inverted_triangle", plots.ORANGE),
    "failed": ("x", plots.VERMILION),
}
LONG_CHOICE = 12
"""Characters. Longer choices, such as encoders' names, would leave a narrow plot no room."""


def sweep_report(
    name: str,
    trials: Sequence[Trial],
    metric: Metric,
    importances: Mapping[str, float] | None,
    caution: str = "",
) -> str:
    """A self-contained page. `importances` is None where trials are too few, and empty if none stands out."""
    trials = sorted(trials, key=lambda trial: trial.number)
    keys = list(dict.fromkeys(key for trial in trials for key in trial.params))
    figures = {"history": _history(trials, metric)} if trials else {}
    for index, key in enumerate(keys):
        figures[f"parameter-{index}"] = _parameter(key, trials, metric)
    if importances:
        figures["importance"] = _importance(importances)
    settings = [(key, text.setting(value, 3)) for trial in trials for key, value in trial.params.items()]
    return plots.page(
        "sweep",
        figures,
        name=name,
        trials=trials,
        metric=metric,
        score_heading=text.heading(metric.name, metric.unit, metric.higher_is_better),
        best=best_trial(trials, metric.higher_is_better),
        keys=keys,
        wide={key for key, setting in settings if len(setting) > LONG_CHOICE},
        caution=caution,
        too_few=importances is None,
        fewest=FEWEST_FOR_IMPORTANCE,
    )


def _axis(metric: Metric) -> str:
    return f"Validation {text.heading(metric.name, metric.unit, metric.higher_is_better)}"


def _heights(trials: Sequence[Trial], metric: Metric) -> list[float]:
    """Each trial's score as drawn. One with no score is level with the worst, so a failing region shows."""
    scores = [trial.value for trial in trials if trial.value is not None]
    worst = min(scores, key=lambda score: metric.sign * score, default=0.0)
    return [text.scale(metric.unit) * (worst if trial.value is None else trial.value) for trial in trials]


def _history(trials: Sequence[Trial], metric: Metric) -> figure:
    plot = plots.frame("Trial", _axis(metric), legend=True)
    plot.xaxis.ticker = AdaptiveTicker(min_interval=1)
    heights = _heights(trials, metric)
    complete: list[float] = []
    best_so_far = {}
    for trial, height in zip(trials, heights, strict=True):
        if trial.state == "COMPLETE":
            complete.append(height)
        if complete:
            best_so_far[trial.number] = metric.best_of(complete)
    if best_so_far:
        line: dict[str, Any] = {"mode": "after", "line_color": plots.GREY, "legend_label": "best so far"}
        plot.step(list(best_so_far), list(best_so_far.values()), **line)
    _mark(plot, trials, metric, x=[trial.number for trial in trials], y=heights)
    return plot


def _parameter(key: str, trials: Sequence[Trial], metric: Metric) -> figure:
    trials = [trial for trial in trials if key in trial.params]
    values = [trial.params[key] for trial in trials]
    heights = _heights(trials, metric)
    if not all(type(value) in (int, float) for value in values):
        choices = sorted(set(map(text.setting, values)))
        plot = plots.named_rows(_axis(metric), choices)
        _mark(plot, trials, metric, x=heights, y=[-choices.index(text.setting(value)) for value in values])
        return plot

    is_rate = key.endswith("rate") and min(values) > 0
    plot = plots.frame("", _axis(metric), height=240, x_axis_type="log" if is_rate else "linear")
    if is_rate:
        digits = (1, 3) if max(values) < 100 * min(values) else (1,)  # More labels would collide.
        ticks = [digit * 10.0**power for power in range(-12, 3) for digit in digits]
        plot.xaxis[0].update(ticker=ticks, major_label_overrides={tick: f"{tick:.0e}" for tick in ticks})
        plot.x_range.update(start=min(values) / 2, end=max(values) * 2)
    elif all(isinstance(value, int) for value in values):
        plot.xaxis.ticker = AdaptiveTicker(min_interval=1)
    _mark(plot, trials, metric, x=values, y=heights)
    return plot


def _mark(plot: figure, trials: Sequence[Trial], metric: Metric, x: Sequence[Any], y: Sequence[Any]) -> None:
    """Draws each trial with the marker of its outcome."""
    for outcome, (marker, colour) in MARKS.items():
        chosen = [index for index, trial in enumerate(trials) if trial.outcome == outcome]
        if not chosen:
            continue
        data = {
            "x": [x[index] for index in chosen],
            "y": [y[index] for index in chosen],
            "trial": [f"{trials[index].number}, {outcome}" for index in chosen],
            "score": [text.score(trials[index].value, metric.unit) for index in chosen],
            "params": [_settings(trials[index]) for index in chosen],
        }
        look: dict[str, Any] = {"marker": marker, "color": colour, "size": 9, "line_width": 1.5}
        if plot.legend:
            look["legend_label"] = outcome
        marks = plot.scatter("x", "y", source=data, fill_alpha=0.6, **look)
        plots.hover(plot, [marks], [("trial", "@trial"), ("score", "@score"), ("with", "@params")])


def _settings(trial: Trial) -> str:
    return ", ".join(f"{key} = {text.setting(value, 4)}" for key, value in trial.params.items())


def _importance(importances: Mapping[str, float]) -> figure:
    keys = list(importances)
    plot = plots.named_rows("Variance explained (%)", keys, x_range=(0, 102))
    rows = [-row for row in range(len(keys))]
    plot.hbar(rows, 0.7, right=[100 * importances[key] for key in keys], color=plots.BLUE)
    return plot
