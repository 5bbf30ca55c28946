"""Renders the templates. Every value is escaped, so a record's contents stay text."""

from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from worker.authoring.render import printable

STATIC = Path(__file__).with_name("static")


def _link(**place: object) -> str:
    return "#" + urlencode(place, errors="replace")


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals["link"] = _link
_TEMPLATES.filters |= {"count": "{:,}".format, "printable": printable}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
