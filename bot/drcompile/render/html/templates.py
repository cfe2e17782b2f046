"""Loads the templates and assets of the HTML report and the dashboard."""

import json
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

D3 = "vendor/d3-7.9.2.min.js"


def asset(name: str) -> str:
    """Read a file from the assets folder."""
    return files("drcompile.render.html").joinpath("assets", *name.split("/")).read_text("utf-8")


def template(name: str) -> jinja2.Template:
    """Load a Jinja template that escapes its values."""
    return _templates().get_template(name)


def script_json(value: object) -> Markup:
    """Serialise a value as JSON that is safe inside a script element."""
    # Without a "<", no text can close the script element.
    return Markup(json.dumps(value, separators=(",", ":")).replace("<", r"\u003c"))


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
