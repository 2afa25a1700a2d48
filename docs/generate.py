"""Writes docs/reference.md from the schemas: `python -m docs.generate`."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from rashomon.spec import data, policy, recipe, study

SECTIONS = {
    "Recipe": recipe.Recipe,
    "`data`": data.Data,
    "`data.path`, with a file for each split": data.SplitPaths,
    "`model`": recipe.Model,
    "`train`": recipe.Train,
    "`upsampling`": recipe.Upsampling,
    "A range in `search`": recipe.Range,
    "`sweep`": recipe.Sweep,
    "Study": study.Study,
    "A study's row or column": study.Variant,
    "Policy": policy.Policy,
}
INTRODUCTION = """# Recipes, studies and policies

Generated from the schemas by `python -m docs.generate`. Each is a YAML file of at most 1 MB. An unknown or
repeated key is an error. `--set KEY=VALUE` changes a recipe key, such as `train.epochs=3` or
`upsampling.labels=[Face, Humility]`; a path given so is relative to the caller's folder.
"""


def reference() -> str:
    parts = [INTRODUCTION]
    for title, schema in SECTIONS.items():
        rows = [f"## {title}\n", "| Key | Default | Meaning |", "|---|---|---|"]
        for name, field in schema.model_fields.items():
            meaning = " ".join((field.description or "See below.").split())
            kinds = (field.annotation, *get_args(field.annotation))
            if choices := [f"`{c}`" for kind in kinds if get_origin(kind) is Literal for c in get_args(kind)]:
                meaning += f" One of {', '.join(choices)}."
            rows.append(f"| `{name}` | {_default(name, field)} | {meaning} |")
        parts.append("\n".join(rows) + "\n")
    return "\n".join(parts)


def _default(name, field) -> str:
    if name in ("name", "columns") and "default" in field.description:
        return ""
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    plain = isinstance(value, str | int | float) or (
        isinstance(value, tuple) and value and not isinstance(value[0], study.Variant)
    )
    return f"`{json.dumps(value).replace(chr(34), '')}`" if plain else ""


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference())
