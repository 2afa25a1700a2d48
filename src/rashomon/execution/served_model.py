"""Making the model that a version serves, and proving that it answers as the seed that was scored."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.torch import load_file

from rashomon.data.readers.sources import with_defaults
from rashomon.execution.kept_weights import kept_weights
from rashomon.models.architectures import files_to_carry
from rashomon.models.storage import Description, save_classifier
from rashomon.models.tokens import Inputs, token_ids_of_row, tokenise
from rashomon.serving import model as serving
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Recipe
from rashomon.spec.records import CLASSIFIER, Predictions, SeedSummary
from rashomon.tracking import formats, packaging
from rashomon.tracking.runs import Run
from rashomon.training.schedule import label_weights
from rashomon.training.setup import TrainingSetup

ROWS_OF_EACH_KIND = 16
TOLERANCE = 1e-3  # In probability. Another batch or device rounds otherwise, but by far less than this.


def log_checked_model(
    run: Run,
    seed: SeedSummary,
    setup: TrainingSetup,
    recipe: Recipe,
    rows: np.ndarray,
    encoder: str,
    card: str,
) -> str:
    """Gives the id of the logged model. Nothing is logged unless it gives the seed's own predictions."""
    description = _describe(seed, setup, recipe, rows)
    outputs = _output_types(setup, recipe)
    example = _input_example(description)
    extensions = files_to_carry(recipe.model.architecture)
    logged = next(found for found in formats.read_group(run, recipe.name).seeds if found.seed == seed.seed)

    with packaging.empty_model(serving.__name__, outputs, example, card, extensions) as folder:
        classifier = folder / CLASSIFIER
        with kept_weights(run, seed.run_id) as file:
            # A seed keeps only what it trained, and a head may have weights that are fixed.
            weights = {**setup.pretrained.head.state_dict(prefix="head."), **load_file(file)}
            try:
                save_classifier(classifier, description, encoder, setup.snapshot, setup.token_ids, weights)
            except (OSError, SafetensorError) as error:
                raise UserError(
                    f"Cannot save the model: {error}\nMake room in the temporary folder, or set TMPDIR to "
                    "another, and run the same command to go on."
                ) from None
        require_same_answers(classifier, setup, logged.predictions)
        return packaging.log_model(run, folder)


def _describe(seed: SeedSummary, setup: TrainingSetup, recipe: Recipe, rows: np.ndarray) -> Description:
    data = recipe.data.model_dump(mode="json") | {"path": "."}
    if setup.pretrained.config.text_parts > 1:
        data["text"] = list(setup.corpus.text_columns)  # A format may name them where the recipe does not.
    return Description(
        design=setup.pretrained.config,
        labels=list(setup.corpus.labels),
        thresholds=list(seed.thresholds),
        decision=setup.task(recipe).decision,
        data=data,
        label_weights=label_weights(setup, recipe, rows),
        adapted_thresholds=list(seed.adapted_thresholds),
    )


def _output_types(setup: TrainingSetup, recipe: Recipe) -> dict[str, type]:
    outputs: dict[str, type] = {"prediction": list if setup.task(recipe).has_thresholds else str}
    outputs |= {f"p({label})": float for label in setup.corpus.labels}
    if setup.pretrained.config.annotators:
        outputs["unseen_annotator"] = bool
    return outputs


def _input_example(description: Description) -> pd.DataFrame:
    """Made up, so that no training text travels with the model."""
    data = Data.model_validate(description.data)
    example = dict.fromkeys(data.text_columns, "Thank you, that is very kind.")
    if description.design.annotators:
        example[with_defaults(data).annotator or "annotator"] = "someone"
    return pd.DataFrame([example])


def require_same_answers(classifier: Path, setup: TrainingSetup, logged: Mapping[str, Predictions]) -> None:
    """Loads the saved classifier afresh, and tries it on a sample of each split."""
    predictor = serving.Predictor(classifier)
    for name, split in setup.corpus.splits.items():
        chosen = telling_rows(split.rows, setup.inputs[name])
        rows = split.rows.iloc[chosen]
        fresh = tokenise(predictor.tokenizer, predictor.config, rows)
        for place, row in enumerate(chosen):
            if token_ids_of_row(fresh, place) != token_ids_of_row(setup.inputs[name], row):
                raise _refusal(f"its tokenizer gives other ids for {rows['text'].iloc[place][:80]!r}")
        if name not in logged:
            continue
        served = predictor.predict(rows).predictions.probabilities
        scored = logged[name].probabilities
        assert served is not None and scored is not None
        gap = np.abs(served - scored[chosen]).max()
        if not gap <= TOLERANCE:  # NaN fails too.
            raise _refusal(f"its probabilities on the {name} split are up to {gap:.3f} from the logged ones")


def telling_rows(rows: pd.DataFrame, inputs: Inputs) -> np.ndarray:
    """Positions of the longest texts, the oddest, those with the rarest tokens, and an even spread."""
    texts = rows["text"].reset_index(drop=True).drop_duplicates()
    length = texts.str.len()
    unusual_characters = texts.str.count(r"[^A-Za-z0-9 .,]")

    ids = inputs.sequences.ids.numpy()
    frequency = np.bincount(ids).astype(np.int32)
    starts = inputs.sequences.starts.numpy()
    has_tokens = inputs.lengths > 0  # GPT-2's tokenizer makes none of an empty text, which is rarest of all.
    rarest_token = np.zeros(len(starts), np.int32)  # (sequences,)
    rarest_token[has_tokens] = np.minimum.reduceat(frequency[ids], starts[has_tokens])
    first_example = inputs.row.searchsorted(texts.index)
    rarity = pd.Series(-rarest_token[inputs.sequence[first_example]], texts.index)

    extremes = [measure.nlargest(ROWS_OF_EACH_KIND).index for measure in (length, unusual_characters, rarity)]
    spread = np.linspace(0, len(rows) - 1, ROWS_OF_EACH_KIND).astype(int)
    return np.unique(np.concatenate([*extremes, spread]))


def _refusal(difference: str) -> UserError:
    return UserError(
        f"Nothing was registered, since the saved model is not the one that was scored: {difference}. "
        "The seeds' results are kept. If this happens again, set model.encoder to another encoder."
    )
