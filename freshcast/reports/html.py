"""Self-contained HTML pages, in one look. Whatever goes into a template stays text."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("freshcast.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg_uri"] = _svg_uri
    return environment.get_template(template).render(values)


def _svg_uri(image: bytes) -> str:
    return f"data:image/svg+xml;base64,{b64encode(image).decode()}"
