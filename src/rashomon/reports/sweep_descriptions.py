"""What a sweep and its trials say of themselves in MLflow's UI, as Markdown."""

from collections.abc import Mapping, Sequence

from rashomon.reports import text
from rashomon.reports.descriptions import link_line, literal, paragraphs
from rashomon.spec.trials import Trial
from rashomon.tasks import Metric


def trial_name(trial: Trial) -> str:
    if trial.outcome == "complete":
        return f"trial {trial.number}"
    return f"trial {trial.number} {trial.outcome}"


def trial_description(trial: Trial, metric: Metric) -> str:
    if trial.value is None:
        result = f"This trial failed: {literal(trial.error or '')}"
    elif trial.same_as is not None:
        result = f"This trial would train just as trial {trial.same_as} did, so it took that one's result."
    elif trial.state == "PRUNED":
        epochs = text.counted(len(trial.curve), "epoch")
        result = f"This trial was pruned after {epochs}: {_score(trial, metric)} was behind earlier trials."
    else:
        result = f"This trial reached {_score(trial, metric)}."
    return f"{result}\n\n{_settings(trial)}"


def sweep_description(
    trials: Sequence[Trial], best: Trial, metric: Metric, caution: str, links: Mapping[str, str]
) -> str:
    """`links` leads from words to the pages that they name."""
    headline = f"Trial {best.number} is the best of {len(trials)}, with {_score(best, metric)}."
    return paragraphs(
        f"{headline} {link_line(links)}",  # A run's page shows only the first lines until it is unfolded.
        caution,
        _settings(best),
        "The best of many trials is flattered by luck, so report the score of fresh seeds.",
    )


def _score(trial: Trial, metric: Metric) -> str:
    assert trial.value is not None
    return f"a validation {metric.name} of {text.amount(trial.value, metric.unit)}"


def _settings(trial: Trial) -> str:
    values = [f"{key} to {literal(text.setting(value, 3))}" for key, value in trial.params.items()]
    sentence = f"It set {text.listing(values)}."
    if trial.upsampled is None:
        return sentence
    labels = text.listing([literal(label) for label in trial.upsampled]) if trial.upsampled else "no label"
    return f"{sentence} It upsampled {labels}."
