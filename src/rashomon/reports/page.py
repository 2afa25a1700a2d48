"""Fills the templates. Whatever goes into an HTML page is escaped unless it is marked as markup."""

import json
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from rashomon.reports import text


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
_templates.filters.update(
    amount=text.amount,
    change=text.change,
    counted=text.counted,
    heading=text.heading,
    interval=text.interval,
    level=text.level,
    markdown=text.markdown,
    p_clause=text.p_clause,
    p_value=text.p_value,
    score=text.score,
    script_json=script_json,
    setting=text.setting,
    spread=text.spread,
)


def render(template: str, /, **context: Any) -> str:
    """The file `templates/TEMPLATE.jinja`, filled."""
    return _templates.get_template(f"{template}.jinja").render(context)
