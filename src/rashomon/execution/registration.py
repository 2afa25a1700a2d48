"""A seed group as a model version that serves its best seed on validation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rashomon.reports.card import model_card
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Corpus
from rashomon.tracking import registry
from rashomon.tracking.formats import Manifest
from rashomon.tracking.runs import Run

if TYPE_CHECKING:
    from rashomon.training.setup import TrainingSetup


def register_trained(
    run: Run,
    name: str,
    manifest: Manifest,
    setup: "TrainingSetup",
    recipe: Recipe,
    encoder: str,
    warnings: Sequence[str],
) -> None:
    """`encoder` is where the pretrained encoder was loaded from."""
    from rashomon.execution.served_model import log_checked_model  # Importing runs needs no torch.

    headline = setup.task(recipe).headline
    number = headline.best({seed.seed: seed.metrics[headline.key("validation")] for seed in manifest.seeds})
    best = next(seed for seed in manifest.seeds if seed.seed == number)
    card = _card(run, name, manifest, setup.corpus, best.seed, warnings)
    model_id = log_checked_model(run, best, setup, recipe, encoder, card)
    tags = {"served_seed": best.seed, "recipe": recipe.name, "encoder_revision": setup.snapshot.revision}
    registry.register(run, name, card, _tags(manifest) | tags, model_id)


def register_imported(run: Run, name: str, manifest: Manifest, corpus: Corpus) -> registry.Version:
    return registry.register(run, name, _card(run, name, manifest, corpus, None, ()), _tags(manifest), None)


def _card(
    run: Run, name: str, manifest: Manifest, corpus: Corpus, served: int | None, notes: Sequence[str]
) -> str:
    card = model_card(
        name, manifest.recipe, corpus, {s.seed: s.metrics for s in manifest.seeds}, served, notes
    )
    run.log_text("model_card.md", card)
    return card


def _tags(manifest: Manifest) -> dict[str, object]:
    scores = {key: f"{mean:.4f}" for key, mean in manifest.headline.items()}
    return {"seeds": len(manifest.seeds), "metric": manifest.metric, **scores}
