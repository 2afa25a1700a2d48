"""A seed group as a model version that serves its best seed on validation."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from rashomon.reports.card import model_card
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import Corpus, served_seed
from rashomon.tracking import registry
from rashomon.tracking.formats import Manifest
from rashomon.tracking.runs import Run
from rashomon.workflows.kept_weights import kept_weights

if TYPE_CHECKING:
    from rashomon.training.setup import Setup


def register_trained(
    run: Run,
    name: str,
    manifest: Manifest,
    setup: "Setup",
    recipe: Recipe,
    encoder: str,
    warnings: Sequence[str],
) -> None:
    from safetensors.torch import load_file

    from rashomon.models.storage import Description, save_classifier
    from rashomon.tracking.packaging import log_model

    number = served_seed({seed.seed: seed.metrics["validation/f1"] for seed in manifest.seeds})
    best = next(seed for seed in manifest.seeds if seed.seed == number)
    design, corpus = setup.pretrained.design, setup.corpus
    data = recipe.data.model_dump(mode="json") | {"path": "."}
    description = Description(design, corpus.task, list(corpus.labels), list(best.thresholds), data)
    outputs = {"prediction": type(setup.task.names(setup.targets[:1].numpy())[0])}
    outputs |= {f"p({label})": float for label in corpus.labels}
    outputs |= {"unseen_annotator": bool} if design.annotators else {}
    card = _card(run, name, manifest, corpus, best.seed, warnings)
    with TemporaryDirectory() as temporary, kept_weights(run, best.run_id) as weights:
        folder = Path(temporary, "classifier")
        save_classifier(folder, description, encoder, setup.token_ids, load_file(weights))
        model_id = log_model(run, folder, card, outputs, bool(design.annotators))
    registry.register(
        run, name, card, _tags(manifest) | {"served_seed": best.seed, "recipe": recipe.name}, model_id
    )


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
    return {"seeds": len(manifest.seeds), **manifest.headline}
