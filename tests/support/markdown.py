"""Markdown as GitHub's own parser renders it."""

import re

import cmarkgfm
from cmarkgfm.cmark import Options


def rendered(markdown):
    return cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)


def tags(page):
    return set(re.findall(r"<(\w+)", page))
