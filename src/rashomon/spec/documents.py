"""Reading YAML into a schema, with errors that name the file, the line and the key."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from rashomon.spec.errors import UserError, nearest

MAX_BYTES = 1_000_000
_EXPECTATIONS = {
    **dict.fromkeys(("tuple_type", "list_type"), "a list in square brackets, such as [a, b]"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    "dict_type": "a section of `key: value` lines",
    "string_type": "one word or phrase",
    "string_too_short": "at least {min_length} characters long",
    "too_short": "a list of at least {min_length}",
    "too_long": "a list of at most {max_length}",
    "greater_than_equal": "at least {ge:,}",
    "less_than_equal": "at most {le:,}",
}


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


S = TypeVar("S", bound=Section)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert: `2e-5` is a rate, the label `no` a word."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{origin} is not YAML text; save it as UTF-8. ({error})") from None


def read_mapping(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES:,} bytes, the limit for a YAML file. Is it a data file?")
    content = parse(path.read_bytes(), str(path))
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines.")
    return content


def validate(schema: type[S], content: Mapping[str, Any], path: Path | None = None) -> S:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        messages: dict[tuple[str, ...], str] = {}
        # Each member of a union complains; the one that got deepest says the most.
        deepest_first = sorted(error.errors(), key=lambda problem: -len(_keys(content, problem)))
        for problem in deepest_first:
            keys = _keys(content, problem)
            is_explained = any(keys == deeper[: len(keys)] for deeper in messages)
            if not is_explained:
                place = _place(path, keys, was_given=problem["type"] != "missing")
                messages[keys] = place + _explain(schema, keys, problem)
        raise UserError("\n".join(messages.values())) from None


def _keys(content: Any, problem: Mapping[str, Any]) -> tuple[str, ...]:
    """The problem's location in the user's own keys, without the names of union members."""
    keys = []
    for part in problem["loc"]:
        is_key = isinstance(content, Mapping) and part in content
        is_position = isinstance(content, list) and isinstance(part, int)
        if is_key or is_position:
            keys.append(str(part))
            content = content[part]
    if problem["type"] == "missing":
        keys.append(str(problem["loc"][-1]))
    return tuple(keys)


def _explain(schema: type[Section], keys: tuple[str, ...], problem: Mapping[str, Any]) -> str:
    key = ".".join(keys)
    if keys[:1] == ("search",) and len(keys) > 2 and problem["type"] in ("extra_forbidden", "missing"):
        return f"{key}: write a search as `train.epochs: {{low: 2, high: 6}}` or `train.epochs: [2, 6]`."
    if problem["type"] == "model_type":
        return f"{key} is a section of `key: value` lines, not {problem['input']!r}."
    if problem["type"] == "extra_forbidden":
        parent = "".join(f"{part}." for part in keys[:-1] if not part.isdigit())
        known = list(dotted_keys(schema))
        misplaced = [name for name in known if name.rpartition(".")[2] == keys[-1]]
        siblings = {name.removeprefix(parent).split(".")[0] for name in known if name.startswith(parent)}
        hint = f"Did you mean {misplaced[0]!r}?" if misplaced else nearest(keys[-1], sorted(siblings))
        return f"unknown key {key!r}. {hint}"
    if problem["type"] == "missing":
        if keys[-1].isdigit():
            return f"{'.'.join(keys[:-1])} has too few values."
        return f"the key {key!r} is required."
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    return f"{key} must be {_expectation(problem)}, not {problem['input']!r}."


def _expectation(problem: Mapping[str, Any]) -> str:
    """What pydantic wanted, in the words of someone who writes YAML."""
    if problem["type"] in _EXPECTATIONS:
        return _EXPECTATIONS[problem["type"]].format(**problem.get("ctx", {}))
    return re.sub(r"^\w+ should (be )?", "", problem["msg"])


def _place(path: Path | None, keys: tuple[str, ...], was_given: bool) -> str:
    """The file and line of a key. One that was given, but is not in the file, came from an override."""
    if path is None:
        return ""
    node = yaml.compose(path.read_bytes(), _TextLoader)
    place = f"{path}: "
    for key in keys:
        children = _children(node)
        if key not in children:
            return f"{path} with its overrides: " if was_given else f"{path}: "
        line, node = children[key]
        place = f"{path}, line {line}: "
    return place


def _children(node: yaml.Node | None) -> dict[str, tuple[int, yaml.Node]]:
    """The values inside a mapping or list, by key or position, each with the line where it begins."""
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): (key.start_mark.line + 1, value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return {str(index): (item.start_mark.line + 1, item) for index, item in enumerate(node.value)}
    return {}


def dotted_keys(annotation: Any, prefix: str = "") -> Iterator[str]:
    """Every key of a schema and of the schemas inside it, such as `train.epochs`."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        for name, field in annotation.model_fields.items():
            yield prefix + (field.alias or name)
            yield from dotted_keys(field.annotation, f"{prefix}{name}.")
    for member in get_args(annotation):
        yield from dotted_keys(member, prefix)


def flatten(content: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one mapping with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in content.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat
