import pytest
from hypothesis import given
from hypothesis import strategies as st

from drcompile.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["a,m,1", "£,m,1", "café", 'paths = ["€5"]', "# …\n", "a\xa0= 1"])
def test_short_files_are_decoded_exactly(text, encoding):
    assert decode(text.encode(encoding)) == text


@given(st.text().filter(lambda text: not text.startswith("\ufeff")))
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode()) == text


def test_a_comment_in_an_unknown_encoding_leaves_the_rest_intact():
    assert decode("# 日本語、\nshards = 2".encode("cp932")).endswith("\nshards = 2")


def test_an_empty_file_gives_no_warning(caplog):
    assert (decode(b""), caplog.records) == ("", [])
