"""What a seed group's parent run is told, before its seeds train and after."""

import logging
from collections.abc import Sequence

import numpy as np

from rashomon.execution.seeds import finished_seeds, recipe_params
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Selection
from rashomon.tracking import formats
from rashomon.tracking.runs import Run
from rashomon.training.setup import TrainingSetup

log = logging.getLogger(__name__)


def log_start(
    run: Run, setup: TrainingSetup, recipe: Recipe, selections: Sequence[Selection], rows: np.ndarray
) -> None:
    run.tag(**setup.tags)
    recipe = _resolved(setup, recipe)
    truncated = {f"count.{name}_truncated": inputs.truncated for name, inputs in setup.inputs.items()}
    run.log_params(recipe_params(recipe) | truncated)
    run.log_text("recipe.yaml", recipe.to_yaml())
    formats.log_corpus(run, setup.corpus, str(recipe.data.path))
    if total := sum(truncated.values()):
        log.info("%d texts are cut to %d tokens.", total, setup.pretrained.config.max_length)
    if recipe.upsampling:
        from rashomon.reports.upsampling import label_distribution  # Bokeh is slow to import.

        gold = setup.targets.numpy() > 0
        chosen = "; ".join(f"{chosen.label} ({chosen.reason})" for chosen in selections) or "no label"
        log.info("Upsampling %s.", chosen)
        run.tag(upsampled=chosen)
        run.log_params({"count.train_rows_upsampled": len(rows), "count.labels_upsampled": len(selections)})
        page = label_distribution(setup.corpus.labels, gold.sum(0), gold[rows].sum(0), selections)
        run.log_text("upsampling.html", page)


def log_end(run: Run, setup: TrainingSetup, recipe: Recipe) -> tuple[formats.Manifest, list[str]]:
    """Gives the manifest, and a warning for each seed that collapsed."""
    found, numbers = finished_seeds(run), recipe.seed_numbers
    if missing := sorted(set(numbers) - found.keys()):
        raise UserError(f"The runs of seeds {missing} were deleted meanwhile. Run the same command to go on.")
    seeds = [formats.read_seed(found[seed].run) for seed in numbers]
    manifest = formats.log_manifest(run, setup.corpus, _resolved(setup, recipe).settings(), seeds)
    collapses = {seed: found[seed].tags.get("collapsed") for seed in numbers}
    warnings = [f"Seed {seed} collapsed: it {how}." for seed, how in collapses.items() if how]
    for warning in warnings:
        log.warning("%s: %s", recipe.name, warning)
    scores = ", ".join(f"{key} {mean:.4f}" for key, mean in manifest.headline.items())
    headline = f"{recipe.model.architecture} on {recipe.model.encoder}, mean of {len(seeds)} seeds: {scores}."
    run.tag(
        description="\n\n".join([headline, *warnings, *setup.corpus.notes]),
        path="; ".join(sorted({seed.tags["path"] for seed in found.values()})),
    )
    return manifest, warnings


def _resolved(setup: TrainingSetup, recipe: Recipe) -> Recipe:
    """With the task's default loss and metric spelled out, since a later release may have others."""
    task = setup.task(recipe)
    return recipe.replace(
        {"train.loss": task.loss(recipe.train.loss).name, "train.metric": task.headline.name}
    )
