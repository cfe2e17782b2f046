"""The three-way merge. Each letter here is a line."""

import pytest

from drcompile.scaffold.merge import merge


@pytest.mark.parametrize(
    ("edited", "new", "merged"),
    [
        ("abcd", "aXcYd", "aXcYd"),
        ("AbCd", "aXcd", "AXCd"),
        ("aUbVcd", "aXcd", "aUXVcd"),
        ("Uabcd", "abdX", "UabdX"),
        ("abcD", "Xabcd", "XabcD"),
        ("aXcD", "aXcd", "aXcD"),
        ("acD", "acd", "acD"),
        ("aXbcd", "aXbcd", "aXbcd"),
        ("aBcd", "aXcd", None),
        ("acd", "aXcd", None),
        ("abUcd", "aXd", None),
        ("abUcd", "abXcd", None),
        ("ad", "abXcd", None),
    ],
)
def test_changes_are_made_unless_the_same_lines_were_edited(edited, new, merged):
    found = merge(*("\n".join(text) for text in (edited, "abcd", new)))
    assert found == (merged and "\n".join(merged))
