"""Fills the templates. Whatever goes into an HTML page is escaped unless it is marked as markup."""

import json
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from rashomon.reports import text
from rashomon.reports.statements import counted, statement, why


def script_json(value: object) -> Markup:
    """JSON that no content can make end its script element. Half the size of `tojson` on non-Latin text."""
    encoded = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return Markup(encoded.replace("<", "\\u003c"))


_templates = Environment(
    loader=PackageLoader("rashomon.reports"),
    autoescape=select_autoescape(["html.jinja"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
for _filter in ("points", "spread", "interval", "level", "p_value", "setting", "markdown"):
    _templates.filters[_filter] = getattr(text, _filter)
_templates.filters.update(counted=counted, statement=statement, why=why, script_json=script_json)


def render(template: str, /, **context: Any) -> str:
    return _templates.get_template(f"{template}.jinja").render(context)
