"""The study: recipes that are trained and tabulated against a baseline, like a paper's table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from rashomon.spec.documents import Section, flatten, read_mapping, validate
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.recipe import Overrides, Recipe, anchor, load_recipe


class Variant(Section):
    name: str
    """The heading of this row or column."""
    recipe: str | None = None
    """A recipe file that replaces the study's."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Recipe keys to change, such as `model.architecture: user_id`."""
    steps_of: str | None = None
    """Makes a row the control of another, which it names: its epochs are set so that it takes as many
    optimizer steps, and the table tests that row against it."""

    @model_validator(mode="before")
    @classmethod
    def _from_file_name(cls, value: Any) -> Any:
        return {"name": Path(value).stem, "recipe": value} if isinstance(value, str) else value


class Study(Section):
    name: str
    """Names the run. By default the file's name."""
    recipe: str | None = None
    """The recipe that every cell starts from. Relative to the study."""
    models: tuple[Variant, ...] = Field(min_length=1)
    """The rows: recipe files, or named changes to the study's recipe."""
    columns: tuple[Variant, ...] = Field((Variant(name=""),), min_length=1)
    """The columns, such as one for each label. Every row is trained for every column."""
    baseline: str | None = None
    """The row that the others are tested against. By default the first."""
    metrics: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The scores to tabulate. By default, the headline metric of each column's baseline."""
    register_as: str | None = None
    """Register each cell as a version of this model; columns add `-COLUMN` to the name."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        rows = [model.name for model in self.models]
        for names in (rows, [column.name for column in self.columns]):
            if len(set(names)) < len(names):
                raise ValueError(f"rows and columns need distinct names, not {names}.")
        if self.baseline is not None and self.baseline not in rows:
            raise ValueError(f"the baseline {self.baseline!r} is not a row. {nearest(self.baseline, rows)}")
        return self

    @model_validator(mode="after")
    def _controls_name_rows(self) -> Self:
        if any(column.steps_of for column in self.columns):
            raise ValueError("only a row can have steps_of. Move it to one of the models.")
        controlled = [model.steps_of for model in self.models if model.steps_of is not None]
        others = [model.name for model in self.models if model.steps_of is None]
        for name in controlled:
            if name not in others:
                raise ValueError(
                    f"steps_of must name a row that is no control itself, not {name!r}. "
                    + nearest(name, others)
                )
            if controlled.count(name) > 1:
                raise ValueError(f"two rows have the steps of {name!r}. Keep one control for it.")
        return self

    @property
    def baseline_row(self) -> str:
        return self.baseline or self.models[0].name

    @property
    def controls(self) -> dict[str, str]:
        """For each row that has a control, the control's name."""
        return {model.steps_of: model.name for model in self.models if model.steps_of is not None}


@dataclass(frozen=True)
class Cell:
    """One row in one column: a seed group to train."""

    row: str
    column: str
    recipe: Recipe


def load_study(path: str | Path, overrides: Overrides | None = None) -> tuple[Study, list[Cell]]:
    """The study, and its cells column by column. `overrides` are recipe keys to set in every cell."""
    path = Path(path)
    study = validate(Study, {"name": path.stem} | read_mapping(path), path)
    cells = [
        _load_cell(path, study, row, column, overrides or {})
        for column in study.columns
        for row in study.models
    ]
    return study, cells


def _load_cell(path: Path, study: Study, row: Variant, column: Variant, overrides: Overrides) -> Cell:
    if row.recipe and column.recipe:
        raise UserError(
            f"{path}: the row {row.name!r} and the column {column.name!r} each name a recipe. "
            "Write a column as `{name: insult, set: {data.label: insult}}`."
        )
    file = row.recipe or column.recipe or study.recipe
    if file is None:
        raise UserError(f"{path}: {row.name!r} has no recipe. Give it one, or the study as a whole.")

    changes = anchor(flatten(column.set) | flatten(row.set), path.parent)
    name = f"{column.name} {row.name}".strip()
    try:
        recipe = load_recipe(path.parent / file, {**changes, "name": name, **overrides})
    except UserError as error:
        raise UserError(f"{path}, cell {name!r}: {error}") from None
    return Cell(row.name, column.name, recipe)
