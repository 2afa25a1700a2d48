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
    encoder, head = own["train.learning_rate"], own["train.head_learning_rate"]
    listed = recipe.upsampling is not None and recipe.upsampling.labels is not None
    defaults = {
        "train.learning_rate": None
        if recipe.model.frozen
        else Range(low=encoder / 5, high=encoder * 5, log=True),
        "train.head_learning_rate": Range(low=head / 5, high=max(head * 5, 1e-2), log=True),
        "upsampling.threshold": None if listed else Range(low=0, high=0.5),
        "upsampling.factor": Range(low=1, high=8),
    }
    space: dict[str, BaseDistribution] = {}
    for key, choices in (defaults | recipe.search).items():
        if isinstance(choices, Range):
            space[key] = _numeric(recipe, key, choices, own[key])
        elif choices is not None:
            typed = [own[key], *(_values(recipe.replace({key: choice}))[key] for choice in choices)]
            space[key] = CategoricalDistribution(list(dict.fromkeys(typed)))
    if not space:
        raise UserError("The search section takes out every key, so there is nothing to tune.")
    return space, {key: own[key] for key in space}


def _numeric(recipe: Recipe, key: str, bounds: Range, own: Any) -> BaseDistribution:
    low, high = (_values(recipe.replace({key: bound}))[key] for bound in (bounds.low, bounds.high))
    if type(low) not in (int, float) or own is None or (bounds.log and own <= 0):
        raise UserError(
            f"search: {key} is {own!r} in the recipe, which no range holds. List choices instead."
        )
    kind = IntDistribution if isinstance(low, int) else FloatDistribution
    return kind(min(low, own), max(high, own), log=bounds.log)


def _values(recipe: Recipe) -> dict[str, Any]:
    """By dotted key, with what is implicit spelled out: no upsampling is a factor of 1."""
    upsampling = recipe.upsampling or Upsampling(factor=1)
    values = flatten(recipe.model_dump() | {"upsampling": upsampling.model_dump()})
    return values | {"train.head_learning_rate": head_rate(recipe)}


def with_params(recipe: Recipe, params: dict[str, Any]) -> Recipe:
    """Tuning the threshold alone does not switch upsampling on."""
    return recipe.replace(({} if recipe.upsampling else {"upsampling.factor": 1}) | params)
