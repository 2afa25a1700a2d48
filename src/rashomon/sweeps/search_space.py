"""What a sweep tunes, as Optuna distributions."""

from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rashomon.spec.documents import flatten
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Range, Recipe, Upsampling
from rashomon.training.schedule import head_rate


def search_space(recipe: Recipe) -> tuple[dict[str, BaseDistribution], dict[str, Any]]:
    """The distributions, and the recipe's own values. Each distribution is widened to hold its own value."""
    own = _values(recipe)
    space: dict[str, BaseDistribution] = {}
    for key, choices in (_default_ranges(recipe) | recipe.search).items():
        if isinstance(choices, Range):
            space[key] = _numeric(recipe, key, choices, own[key])
        elif choices is not None:
            values = [own[key], *(_as_read(recipe, key, choice) for choice in choices)]
            space[key] = CategoricalDistribution(list(dict.fromkeys(values)))
    if not space:
        raise UserError("The search section takes out every key, so there is nothing to tune.")
    return space, {key: own[key] for key in space}


def with_params(recipe: Recipe, params: dict[str, Any]) -> Recipe:
    """The recipe with a trial's values."""
    if recipe.upsampling is None:
        params = {"upsampling.factor": 1} | params  # Tuning the threshold alone does not switch it on.
    return recipe.replace(params)


def _default_ranges(recipe: Recipe) -> dict[str, Range | None]:
    """None for a key that would change nothing in this recipe."""
    rate = recipe.train.learning_rate
    head = head_rate(recipe)
    lists_labels = recipe.upsampling is not None and recipe.upsampling.labels is not None
    return {
        "train.learning_rate": None if recipe.model.frozen else Range(low=rate / 5, high=rate * 5, log=True),
        "train.head_learning_rate": Range(low=head / 5, high=max(head * 5, 1e-2), log=True),
        "upsampling.threshold": None if lists_labels else Range(low=0, high=0.5),
        "upsampling.factor": Range(low=1, high=8),
    }


def _numeric(recipe: Recipe, key: str, bounds: Range, own: Any) -> BaseDistribution:
    low = _as_read(recipe, key, bounds.low)
    high = _as_read(recipe, key, bounds.high)
    is_number = type(low) in (int, float)
    if not is_number or own is None or (bounds.log and own <= 0):
        raise UserError(
            f"search: {key} is {own!r} in the recipe, which no range holds. List choices instead."
        )
    distribution = IntDistribution if isinstance(low, int) else FloatDistribution
    return distribution(min(low, own), max(high, own), log=bounds.log)


def _as_read(recipe: Recipe, key: str, value: Any) -> Any:
    """The value in the type that the key has. A value that the key cannot take is refused."""
    return _values(recipe.replace({key: value}))[key]


def _values(recipe: Recipe) -> dict[str, Any]:
    """By dotted key, with what is implicit spelled out: no upsampling is a factor of 1."""
    upsampling = recipe.upsampling or Upsampling(factor=1)
    values = flatten(recipe.model_dump() | {"upsampling": upsampling.model_dump()})
    return values | {"train.head_learning_rate": head_rate(recipe)}
