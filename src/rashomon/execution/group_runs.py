"""What a seed group's run is told, before its seeds train and after."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from rashomon.execution.seeds import finished_seeds, recipe_params
from rashomon.reports.descriptions import SEPARATOR, group_name
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Recipe, digest
from rashomon.spec.records import Selection
from rashomon.tracking import formats
from rashomon.tracking.registry import Version
from rashomon.tracking.runs import Run, find_runs
from rashomon.training.setup import TrainingSetup

log = logging.getLogger(__name__)


def spelled_out(setup: TrainingSetup, recipe: Recipe, encoder_version: Version | None) -> Recipe:
    """With what could mean something else later: the task's default loss and metric, and an alias."""
    task = setup.task(recipe)
    settings = {"train.loss": task.loss(recipe.train.loss).name, "train.metric": task.headline.name}
    if encoder_version is not None:
        settings["model.encoder"] = f"models:/{encoder_version}"
    return recipe.replace(settings)


def log_start(
    run: Run, setup: TrainingSetup, recipe: Recipe, selections: Sequence[Selection], rows: np.ndarray
) -> None:
    """Log the recipe, which is `spelled_out`, the examples, and what is upsampled."""
    run.tag(**setup.tags)
    truncated = {f"count.{name}_truncated": inputs.truncated for name, inputs in setup.inputs.items()}
    run.log_params(recipe_params(recipe) | truncated)
    run.log_text("recipe.yaml", recipe.to_yaml())
    formats.log_corpus(run, setup.corpus, str(recipe.data.path))
    if total := sum(truncated.values()):
        log.info("%d texts are cut to %d tokens.", total, setup.pretrained.config.max_length)
    if recipe.upsampling:
        _log_upsampling(run, setup, selections, rows)


def _log_upsampling(
    run: Run, setup: TrainingSetup, selections: Sequence[Selection], rows: np.ndarray
) -> None:
    from rashomon.reports.upsampling import label_distribution  # Bokeh is slow to import.

    chosen = "; ".join(f"{selection.label} ({selection.reason})" for selection in selections) or "no label"
    log.info("Upsampling %s.", chosen)
    run.tag(upsampled=chosen)
    run.log_params({"count.train_rows_upsampled": len(rows), "count.labels_upsampled": len(selections)})
    gold = setup.targets.numpy() > 0  # (training rows, labels)
    page = label_distribution(setup.corpus.labels, gold.sum(axis=0), gold[rows].sum(axis=0), selections)
    run.log_text("upsampling.html", page)


def name_apart(run: Run, recipe: Recipe, parent: Run | None) -> None:
    """Name a group, whose recipe is logged, by how it differs from the first of that recipe's name."""
    family = digest(recipe.name, parent.id if parent else None)
    relatives = find_runs(run.store, family=family)
    if any(relative.run.id == run.id for relative in relatives):  # It was named before it was interrupted.
        return
    settings = _settings(run.params())
    first = _settings(relatives[0].params) if relatives else settings
    taken = {
        relative.tags.get("given_name", "").removeprefix(relative.tags.get("model", "") + SEPARATOR)
        for relative in relatives
    }
    run.rename(group_name(recipe.name, recipe.train.seeds, settings, first, taken), formerly=recipe.name)
    run.tag(family=family)


def _settings(params: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix("recipe."): value for key, value in params.items() if key.startswith("recipe.")}


def log_end(
    run: Run, setup: TrainingSetup, recipe: Recipe, encoder_version: Version | None
) -> tuple[formats.Manifest, list[str]]:
    """Sum up the finished seeds. Gives the manifest, and a warning for each seed that collapsed."""
    finished = finished_seeds(run)
    if missing := sorted(set(recipe.seed_numbers) - finished.keys()):
        raise UserError(f"The runs of seeds {missing} were deleted meanwhile. Run the same command to go on.")
    seeds = [formats.read_seed(finished[number].run) for number in recipe.seed_numbers]
    encoder_run_id = encoder_version.run_id if encoder_version else None
    manifest = formats.log_manifest(
        run, setup.corpus, recipe.settings(), seeds, encoder_run_id=encoder_run_id
    )
    paths = "; ".join(sorted({seed.tags["path"] for seed in finished.values()}))
    run.tag(path=paths)
    log.info("%s was trained on: %s.", recipe.name, paths)  # Workers' own logs do not reach the user.

    warnings = []
    for number in recipe.seed_numbers:
        if how := finished[number].tags.get("collapsed"):
            warnings.append(f"Seed {number} collapsed: it {how}.")
            log.warning("%s: %s", recipe.name, warnings[-1])
    return manifest, warnings
