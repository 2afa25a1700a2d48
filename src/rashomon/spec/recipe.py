"""The recipe: what to train, on what, and what a sweep may change."""

import copy
import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from rashomon.spec.data import Data
from rashomon.spec.documents import Section, dotted_keys, flatten, parse, read_mapping, validate
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.secrets import redact

Share = Annotated[float, Field(ge=0, le=1)]
Overrides = Mapping[str, Any]

MAX_SEEDS = 1000


class Model(Section):
    encoder: str = "FacebookAI/roberta-base"
    """A Hugging Face encoder by name or folder, or the encoder of a registered version (`models:/NAME/3`)."""
    architecture: str = "baseline"
    """How the model takes the annotator into account: `baseline` (not at all), `personal`, `user_id`,
    `user_identifier`, `hubi_medium`, or one that you [add](extending.md)."""
    max_length: int = Field(default=512, ge=16)
    """Tokens kept of each input, capped by the encoder's own limit."""
    frozen: bool = False
    """Train only the head, on text vectors computed once. For `baseline`, `personal` and `hubi_medium`."""
    frozen_layers: PositiveInt | None = None
    """Train only the layers above this many. The embeddings and the lower layers then run once for all epochs
    and seeds, which is [much faster](encoders.md#frozen-layers). For the same architectures as `frozen`."""

    @model_validator(mode="after")
    def _frozen_one_way(self) -> Self:
        if self.frozen and self.frozen_layers:
            raise ValueError("frozen already holds every layer, so take out either it or frozen_layers.")
        return self


class Train(Section):
    seeds: int = Field(default=10, ge=1, le=MAX_SEEDS)
    """How many times to train. `--seeds` overrides it."""
    seed: int = Field(default=42, ge=0, lt=2**31)
    """The first seed; the others count up from it."""
    fixed_order: bool = False
    """Give every seed the same data order, so that only initial weights and dropout vary."""
    epochs: PositiveInt = 4
    """The most epochs. The best on validation is kept."""
    patience: PositiveInt = 10
    """Stop after this many epochs without a better validation score."""
    batch_size: PositiveInt = 32
    """Ratings per optimizer step."""
    batching: Literal["texts", "ratings"] = "texts"
    """`texts` puts a text's ratings into a batch together, where they share one pass of the encoder; they
    fill at most a quarter of it. `ratings` shuffles them one by one, as is always done if texts have fewer
    than 1.5 ratings on average."""
    learning_rate: PositiveFloat = 5e-5
    """AdamW's peak rate for the encoder. It rises linearly, then falls linearly to 0."""
    head_learning_rate: PositiveFloat | None = None
    """The peak rate for the head. By default 8e-3 for `hubi_medium` or a frozen encoder, 1e-3 for
    `personal`, and else the encoder's."""
    offset_learning_rate: PositiveFloat | None = None
    """The peak rate for the annotators' own numbers in `personal`, and for the cut points of ordinal labels.
    By default 2e-2."""
    weight_decay: float = Field(default=0.01, ge=0)
    """AdamW's decay, on matrices only."""
    warmup_ratio: Share = 0.1
    """The share of steps over which the rate rises."""
    warmup_steps: NonNegativeInt | None = None
    """A number of steps that replaces `warmup_ratio`."""
    max_grad_norm: PositiveFloat = 1.0
    """Gradients are clipped to this norm."""
    loss: str | None = None
    """`cross_entropy` for one class a row. For several labels, `bce+f1` (the default), `bce` or `f1`."""
    class_weights: Literal["balanced"] | None = None
    """`balanced` weights the loss so that rare and common labels count alike: an alternative to upsampling
    that adds no steps. The probabilities then overstate rare labels."""
    metric: str | None = None
    """The headline metric. It picks epochs, trials and the served seed, and gives the verdict. By default
    `f1`, or `absolute_distance` for ordinal labels."""
    thresholds: bool = True
    """Fit a decision threshold for each label on validation, instead of 0.5. Not for multi-class labels."""
    precision: Literal["auto", "fp32"] = "auto"
    """`auto` trains in bf16 or fp16, with fp32 master weights, on hardware that is faster at it."""


class Upsampling(Section):
    factor: int = Field(default=4, ge=1, le=100)
    """A training row with a selected label appears this many times in all."""
    threshold: Share = 0.15
    """Select labels whose validation F1 in a pilot run is at most this."""
    labels: tuple[str, ...] | None = None
    """The labels to upsample, instead of a pilot run."""


class Range(Section):
    low: float
    """The least value."""
    high: float
    """The greatest value."""
    log: bool = False
    """Sample on a logarithmic scale."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("a search range needs low <= high, and low above 0 on a log scale.")
        return self


class Sweep(Section):
    trials: int = Field(default=20, ge=1, le=10_000)
    """How many trials the sweep has in all. `--trials` overrides it."""
    seeds: int = Field(default=1, ge=1, le=MAX_SEEDS)
    """Seeds per trial; the trial's value is their mean."""
    wave: PositiveInt = 4
    """Trials proposed together, and so the most that run at once."""
    prune: bool = True
    """Stop a trial that falls below the median of earlier waves at the same epoch."""


class Recipe(Section):
    name: str = "recipe"
    """Names the runs. By default the file's name."""
    data: Data
    model: Model = Model()
    train: Train = Train()
    upsampling: Upsampling | None = None
    """Repeats the training rows of weak labels. Off unless the section is there, if only as `{}`."""
    search: dict[str, Range | Annotated[tuple[Any, ...], Field(min_length=1)] | None] = Field(
        default_factory=dict
    )
    """What a sweep tunes besides its defaults: a recipe key, then a range or a list of choices.
    `null` takes a default out."""
    sweep: Sweep = Sweep()

    @model_validator(mode="after")
    def _search_is_tunable(self) -> Self:
        fixed = ("train.seed", "train.seeds", "train.metric")
        sections = ("model.", "train.", "upsampling.", "data.context", "data.majority_vote")
        tunable = [key for key in dotted_keys(Recipe) if key.startswith(sections) and key not in fixed]
        for key in self.search.keys() - set(tunable):
            raise ValueError(
                f"search cannot tune {key!r}; all trials must share seeds, validation rows and metric. "
                + nearest(key, tunable)
            )
        return self

    @property
    def seed_numbers(self) -> range:
        return range(self.train.seed, self.train.seed + self.train.seeds)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def to_yaml(self) -> str:
        return redact(yaml.safe_dump(self.plain(), sort_keys=False, allow_unicode=True))

    def settings(self) -> dict[str, Any]:
        """What shapes one training, by dotted key, as it is logged."""
        content = self.model_dump_json(exclude={"name", "search", "sweep"}, exclude_none=True)
        sections = json.loads(redact(content))
        # These are keyed by the user's own columns and labels, which MLflow may not accept in a key.
        for key in ("wide", "keep", "drop", "label_names"):
            if isinstance(sections["data"].get(key), dict):
                sections["data"][key] = json.dumps(sections["data"][key], ensure_ascii=False)
        return flatten(sections)

    def replace(self, overrides: Overrides) -> "Recipe":
        """A copy with dotted keys, such as `train.epochs`, set."""
        return validate(Recipe, _override(self.plain(), overrides))


def load_recipe(path: str | Path | Recipe, overrides: Overrides | None = None) -> Recipe:
    """Read a recipe. Its paths are relative to it; those in `overrides`, to the current folder."""
    overrides = anchor(overrides or {}, Path.cwd())
    if isinstance(path, Recipe):
        return path.replace(overrides)
    path = Path(path)
    # A section whose keys are all commented out is as good as absent.
    content = {"name": path.stem} | {k: v for k, v in read_mapping(path).items() if v is not None}
    sections = {name: section for name, section in content.items() if isinstance(section, dict)}
    for name, section in sections.items():
        keyed = anchor({f"{name}.{key}": value for key, value in section.items()}, path.parent)
        content[name] = dict(zip(section, keyed.values(), strict=True))
    return validate(Recipe, _override(content, overrides), path)


def with_option(overrides: Overrides | None, key: str, value: object) -> Overrides:
    """Adds an option such as `--seeds` to the overrides, if it was given."""
    if value is None:
        return overrides or {}
    return {**(overrides or {}), key: value}


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, such as train.epochs=3, not {assignment!r}.")
        # Any other value stays text, colons and hashes included, for the schema to convert.
        is_yaml = value.lstrip().startswith(("[", "{", '"', "'")) or value.strip() in ("", "null", "~")
        overrides[key.strip()] = parse(value, f"--set {key}") if is_yaml else value
    return overrides


def anchor(overrides: Overrides, folder: Path) -> dict[str, Any]:
    """Make the paths among dotted settings absolute. What may be a Hub id, and is no file, is left."""

    def absolute(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: absolute(item) for key, item in value.items()}
        if isinstance(value, list):
            return [absolute(item) for item in value]
        if not isinstance(value, str) or ":/" in value:
            return value
        local = folder / os.path.expanduser(value)  # noqa: PTH111 (`Path.expanduser` can raise.)
        suffixes = (".csv", ".tsv", ".txt", ".jsonl", ".json", ".parquet", ".xlsx", ".gz")
        is_path = value.startswith((".", "/", "~")) or value.lower().endswith(suffixes) or local.exists()
        return str(local.resolve()) if is_path else value

    paths = ("data.path", "model.encoder", "search.model.encoder")
    anchored = {key: absolute(value) if key.startswith(paths) else value for key, value in overrides.items()}
    if isinstance(names_file := anchored.get("data.label_names"), str):
        anchored["data.label_names"] = absolute(names_file)
    return anchored


def _override(content: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    content = copy.deepcopy(content)
    for key, value in overrides.items():
        if key.startswith("search."):
            *parents, last = key.split(".", 1)  # The keys of this section have dots of their own.
        else:
            *parents, last = key.split(".")
        section = content
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        section[last] = value
    return content


def digest(*parts: Any) -> str:
    """A short, stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
