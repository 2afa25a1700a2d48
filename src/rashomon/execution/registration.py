"""A finished seed group as a model version, and as the UI shows it: its page, its name and its card."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from rashomon.reports import descriptions
from rashomon.reports.card import Card, group_description, model_card, short_card
from rashomon.spec.errors import LostError
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Corpus, SeedSummary
from rashomon.tasks import make_task
from rashomon.tracking import formats, logged_models, registry
from rashomon.tracking.formats import Manifest
from rashomon.tracking.registry import Version
from rashomon.tracking.runs import NAME, Run, state_of

if TYPE_CHECKING:
    from rashomon.training.setup import TrainingSetup

CARD_FILE = "model_card.md"
PAGE_FILE = "group.html"


def register_trained(
    run: Run,
    name: str,
    manifest: Manifest,
    setup: "TrainingSetup",
    recipe: Recipe,
    rows: np.ndarray,
    encoder: str,
    warnings: Sequence[str],
) -> Version:
    """Register the seed that is best on validation.

    `rows` are those that it trained on, and `encoder` is where the pretrained one was loaded from.
    """
    from rashomon.execution.served_model import log_checked_model  # Importing runs needs no torch.

    best = best_seed(manifest)
    card = card_of(manifest, setup.corpus, best.seed, warnings)
    card = replace(card, is_personalized=bool(setup.pretrained.config.annotators))
    whole_card = model_card(card, name)
    run.log_text(CARD_FILE, whole_card)
    model_id = log_checked_model(run, best, setup, recipe, rows, encoder, whole_card)
    tags = _tags(manifest) | {
        "served_seed": best.seed,
        "recipe": recipe.name,
        "encoder_revision": setup.snapshot.revision,
    }
    return registry.register(run, name, descriptions.NOT_GATED, short_card(card, _links(run)), tags, model_id)


def register_imported(run: Run, name: str, manifest: Manifest, corpus: Corpus) -> Version:
    card = card_of(manifest, corpus)
    run.log_text(CARD_FILE, model_card(card, name))
    summary = short_card(card, _links(run))
    version = registry.register(run, name, descriptions.IMPORTED, summary, _tags(manifest), model_id=None)
    present(run, manifest, corpus, version)
    return version


def present(
    run: Run, manifest: Manifest, corpus: Corpus, version: Version | None, warnings: Sequence[str] = ()
) -> None:
    """Give a finished group its page and description, and tie it to its version. It is safe to repeat."""
    from rashomon.reports.group import group_page  # Bokeh is slow to import.

    state = state_of(run.store, run.id)
    if state is None:
        raise LostError(f"Run {run.id} was deleted while this command was working on it. Run it again.")
    name = state.tags.get("given_name", state.tags[NAME])
    links = {"Study this model": run.link(PAGE_FILE)}
    served = None
    if version is not None:
        links[f"Registered as {version}"] = version.link
        prefix = f"{version}{descriptions.SEPARATOR}"
        name = prefix + name.removeprefix(prefix)
        run.tag(model=version)
        run.rename(name)
        if version.is_served:
            served = best_seed(manifest)
            _present_logged_model(run, version, manifest, served)
    run.log_text(PAGE_FILE, group_page(formats.read_group(run, name)))
    run.describe(
        group_description(card_of(manifest, corpus, served.seed if served else None, warnings), links)
    )


def best_seed(manifest: Manifest) -> SeedSummary:
    """On validation, by the headline metric."""
    headline = make_task(manifest.task, manifest.labels, manifest.metric).headline
    seeds = {seed.seed: seed for seed in manifest.seeds}
    scores = {number: seed.metrics[headline.key("validation")] for number, seed in seeds.items()}
    return seeds[headline.best(scores)]


def card_of(
    manifest: Manifest, corpus: Corpus, served_seed: int | None = None, warnings: Sequence[str] = ()
) -> Card:
    seed_metrics = {seed.seed: seed.metrics for seed in manifest.seeds}
    return Card(manifest.recipe, corpus, seed_metrics, served_seed, warnings)


def shortened_old_card(version: Version) -> str | None:
    """In format 1 a description was the whole card, cut to fit, which leaves no room for a status.

    Gives the short card to put in its place, or None if it is not such a description, or has been edited.
    """
    if not version.description.startswith("# "):
        return None
    try:
        run = version.run
        with run.file(CARD_FILE) as file:
            if version.description != file.read_text(encoding="utf-8")[: registry.LONGEST_DESCRIPTION]:
                return None
        manifest = formats.read_manifest(run)
        corpus = formats.read_corpus(run, manifest)
    except LostError:
        return None
    card = card_of(manifest, corpus, best_seed(manifest).seed if version.is_served else None)
    return short_card(card, {"Read the whole model card": run.link(CARD_FILE)})


def _present_logged_model(run: Run, version: Version, manifest: Manifest, served: SeedSummary) -> None:
    links = descriptions.link_line({f"Open {version}": version.link, "Study this model": run.link(PAGE_FILE)})
    description = descriptions.paragraphs(
        f"These are the files of {descriptions.literal(str(version))}, which needs them to make predictions. "
        f"The weights and the scores are those of seed {served.seed}.",
        links,
    )
    scores = {key: value for key, value in served.metrics.items() if key.startswith(("validation/", "test/"))}
    scores |= {
        key: served.metrics[key] for key in formats.headline_keys(manifest.metric) if key in served.metrics
    }
    seed_run = Run.get(run.store, served.run_id)
    logged_models.tie_to_version(run, version, description, seed_run, scores)


def _links(run: Run) -> dict[str, str | None]:
    return {"Study this model": run.link(PAGE_FILE), "Read the whole model card": run.link(CARD_FILE)}


def _tags(manifest: Manifest) -> dict[str, object]:
    """Enough to list and rank versions without opening their runs."""
    scores = {key: f"{mean:.4f}" for key, mean in manifest.headline.items()}
    validation = manifest.fingerprints.get("validation")
    return {"seeds": len(manifest.seeds), "metric": manifest.metric, **scores, "validation_rows": validation}
