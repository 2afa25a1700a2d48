"""A sweep's history, the importance of its parameters, and the score against each."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from bokeh.models import AdaptiveTicker
from bokeh.plotting import figure

from rashomon.reports import plots, text
from rashomon.spec.trials import FEWEST_FOR_IMPORTANCE, Trial

SCORE = "Validation f1 (%)"
MARKS = {
    "complete": ("circle", plots.BLUE),
    "repeated": ("diamond", plots.GREEN),
    "pruned": ("inverted_triangle", plots.ORANGE),
    "failed": ("x", plots.VERMILION),
}


def sweep_report(
    name: str, trials: Sequence[Trial], importances: Mapping[str, float] | None, caution: str = ""
) -> str:
    """A self-contained page. `importances` is None where trials are too few, and empty if none stands out."""
    trials = sorted(trials, key=lambda trial: trial.number)
    complete = [trial for trial in trials if trial.state == "COMPLETE" and trial.value is not None]
    keys = list(dict.fromkeys(key for trial in trials for key in trial.params))
    figures = {"history": _history(trials, complete)} if trials else {}
    figures |= {f"parameter-{index}": _parameter(key, trials) for index, key in enumerate(keys)}
    if importances:
        figures["importance"] = _importance(importances)
    best = max(complete, key=_score, default=None)
    kinds = [_kind(trial) for trial in trials]
    # Long choices, such as encoders' names, would leave a narrow plot no room.
    wide = {
        key for trial in trials for key, value in trial.params.items() if len(text.setting(value, 3)) > 12
    }
    return plots.page(
        "sweep",
        figures,
        name=name,
        trials=trials,
        kinds=kinds,
        best=best,
        keys=keys,
        wide=wide,
        caution=caution,
        too_few=importances is None,
        fewest=FEWEST_FOR_IMPORTANCE,
    )


def _kind(trial: Trial) -> str:
    if trial.state == "FAIL" or (trial.value is None and not trial.curve):
        return "pruned" if trial.state == "PRUNED" else "failed"
    return "repeated" if trial.same_as is not None else trial.state.lower()


def _score(trial: Trial, default: float = 0.0) -> float:
    scores = trial.curve if trial.value is None else (trial.value,)
    return 100 * max(scores) if scores else default


def _history(trials: Sequence[Trial], complete: Sequence[Trial]) -> figure:
    plot = plots.frame("Trial", SCORE, legend=True)
    plot.xaxis.ticker = AdaptiveTicker(min_interval=1)
    if complete:
        best = list(accumulate(map(_score, complete), max))
        numbers = [trial.number for trial in (*complete, trials[-1])]
        plot.step(numbers, [*best, best[-1]], mode="after", line_color=plots.GREY, legend_label="best so far")
    _mark(plot, trials, [trial.number for trial in trials])
    return plot


def _parameter(key: str, trials: Sequence[Trial]) -> figure:
    trials = [trial for trial in trials if key in trial.params]
    values = [trial.params[key] for trial in trials]
    if all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        is_rate = key.endswith("rate") and min(values) > 0
        plot = plots.frame("", SCORE, height=240, x_axis_type="log" if is_rate else "linear")
        if is_rate:
            digits = (1, 3) if max(values) < 100 * min(values) else (1,)  # More labels would collide.
            ticks = [digit * 10.0**power for power in range(-12, 3) for digit in digits]
            plot.xaxis[0].update(ticker=ticks, major_label_overrides={tick: f"{tick:.0e}" for tick in ticks})
            plot.x_range.update(start=min(values) / 2, end=max(values) * 2)
        elif all(isinstance(value, int) for value in values):
            plot.xaxis.ticker = AdaptiveTicker(min_interval=1)
        _mark(plot, trials, values)
    else:
        choices = sorted(set(map(text.setting, values)))
        plot = plots.named_rows(SCORE, choices)
        _mark(plot, trials, [-choices.index(text.setting(value)) for value in values], axes=("score", "at"))
    return plot


def _mark(
    plot: figure, trials: Sequence[Trial], at: Sequence[Any], axes: tuple[str, str] = ("at", "score")
) -> None:
    # A trial with no score is drawn level with the worst, so that a failing region shows.
    floor = min((_score(trial) for trial in trials if trial.value is not None or trial.curve), default=0.0)
    for kind, (marker, colour) in MARKS.items():
        chosen = [(trial, place) for trial, place in zip(trials, at, strict=True) if _kind(trial) == kind]
        if not chosen:
            continue
        data = {
            "at": [place for _, place in chosen],
            "score": [_score(trial, floor) for trial, _ in chosen],
            "trial": [f"{trial.number}, {kind}" for trial, _ in chosen],
            "value": [text.points(trial.value) for trial, _ in chosen],
            "params": [
                ", ".join(f"{key} = {text.setting(value, 4)}" for key, value in trial.params.items())
                for trial, _ in chosen
            ],
        }
        key: dict[str, Any] = {"legend_label": kind} if plot.legend else {}
        marks = plot.scatter(
            *axes, source=data, marker=marker, color=colour, size=9, line_width=1.5, fill_alpha=0.6, **key
        )
        plots.hover(plot, [marks], [("trial", "@trial"), ("f1", "@value"), ("with", "@params")])


def _importance(importances: Mapping[str, float]) -> figure:
    keys = list(importances)
    plot = plots.named_rows("Variance explained (%)", keys, x_range=(0, 102))
    rows = [-row for row in range(len(keys))]
    plot.hbar(rows, 0.7, right=[100 * importances[key] for key in keys], color=plots.BLUE)
    return plot
