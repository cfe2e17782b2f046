"""Checked against GitHub's own Markdown parser."""

import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from drcompile.render.markdown.syntax import block, code, escape, escape_keeping_code, table
from drcompile.text import one_line
from tests.support.markdown import rendered, tags

PIECES = [*"\\`*_[]()<>|~$&#!@:-+=. \n\r\x1b", "a", "1", "http://x.y", "www.x.y", "&amp;", "</b>"]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def shown(page):
    return html.unescape(re.sub(r"<[^>]*>", "", page)).replace("\u2060", "").strip()


@given(hostile)
@example("mail a@x.y, @team or #1")
def test_text_shows_as_typed_and_makes_no_markup(raw):
    page = rendered(escape(raw))
    assert tags(page) <= {"p"}
    assert shown(page) == one_line(raw)
    assert not re.search(r"@\w|#\d", html.unescape(page))


@given(hostile, st.sampled_from([escape, code]))
def test_a_cell_stays_one_cell(raw, write):
    page = rendered(table(["a", "b"], [[write(raw), "end"]]))
    first, last = re.findall(r"<td[^>]*>(.*?)</td>", page, re.S)
    assert (shown(first), last) == (one_line(raw), "end")
    assert tags(first) <= {"code"}


@given(hostile)
def test_a_message_makes_only_code(raw):
    assert tags(rendered(escape_keeping_code(raw))) <= {"p", "code"}


@given(hostile)
@example("```\n# heading")
def test_nothing_escapes_a_block(raw):
    page = rendered(block(raw) + "\n\nafter")
    assert tags(page) == {"pre", "code", "p"}
    assert page.endswith("<p>after</p>\n")


@pytest.mark.parametrize("plain", ["add_loop_eager", "It failed (twice), on x86-64: sorry."])
def test_ordinary_text_stays_readable_in_the_source(plain):
    assert escape(plain) == plain
