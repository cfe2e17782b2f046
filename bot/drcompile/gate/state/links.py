"""Stores data in the fragment of a status's link: `URL#Tag,value,value,name=value`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote_plus, unquote_plus


class Link(NamedTuple):
    """A URL, and the tag, positional values and named values in its fragment."""

    url: str
    tag: str
    values: Sequence[str]
    named: Mapping[str, str]


def write(link: Link) -> str:
    named = (f"{name}={quote_plus(value)}" for name, value in link.named.items())
    return f"{link.url}#{','.join([link.tag, *map(quote_plus, link.values), *named])}"


def read(text: str) -> Link:
    url, _, fragment = text.partition("#")
    tag, *parts = fragment.split(",")
    pairs = (part.split("=", 1) for part in parts if "=" in part)
    values = [unquote_plus(part) for part in parts if "=" not in part]
    return Link(url, tag, values, {name: unquote_plus(value) for name, value in pairs})
