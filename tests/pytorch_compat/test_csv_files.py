from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drcompile.errors import UserError
from drcompile.pytorch_compat.csv_files import (
    Expectation,
    read_expected,
    read_results,
    write_expected,
    write_results,
)
from drcompile.pytorch_compat.csv_reader import MAX_BYTES

PUBLISHED = Path(__file__).parents[2] / "../shared/data/pytorch"
CLEAN = "loop,count,3862000000,0.015\n\n\n\ndétaché,count,58000,0.1\n"
ROWS = {
    ("loop", "count"): Expectation(3862000000, Fraction(15, 1000)),
    ("détaché", "count"): Expectation(58000, Fraction(1, 10)),
}
SAVED = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "ansi": CLEAN.encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "filled blank rows": CLEAN.replace("\n\n", "\n,,,\n").encode(),
    "german": "Name;Metrik;Wert;Marge\nloop;count;3,862E+09;0,015\n;;;\ndétaché;count;58.000;0,1",
    "french": "sep=;\nloop;count;3\u202f862\u202f000\u202f000;1,5 %\ndétaché;count;58000,00;10 %",
    "swiss": "loop;count;3'862'000'000;0.015\ndétaché;count;58'000;.1",
    "formatted": 'loop,count,"3,862,000,000",1.50%\ndétaché,count,"58,000",10%',
    "quoted decimal commas": 'loop,count,"3,862E+09","0,015"\ndétaché,count,58000,"0,1"',
    "scientific": "loop,count,3.862E+09,1.5E-02\ndétaché,count,5.8e4,1e-1",
    "title and header": "Counts\n\nbenchmark name,metric name,expected value,noise margin\n"
    + CLEAN,
    "reordered": "Margin,Count,Name,Metric\n0.015,3862000000,loop,count\n0.1,58000,détaché,count",
    "indented, with notes": ",loop,count,3862000000,0.015,a note\n,détaché,count,58000,0.1,",
    "from a comment": f"```csv\n# Counts, by name\n{CLEAN}```\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(form):
    data = SAVED[form] if isinstance(SAVED[form], bytes) else SAVED[form].encode()
    assert read_expected(data, "e.csv") == ROWS
    assert read_results(data, "r.csv") == {key: row.count for key, row in ROWS.items()}


def test_it_is_written_as_pytorch_keeps_it():
    assert write_expected(ROWS) == CLEAN


@pytest.mark.skipif(not PUBLISHED.exists(), reason="PyTorch's published files are not here")
@pytest.mark.parametrize(("version", "rows"), [("00b30c5", 17), ("6430a5d", 23), ("d9c00e0", 31)])
def test_published_files_are_written_back_as_they_were(version, rows):
    data = (PUBLISHED / f"expected_results.{version}.csv").read_bytes()
    expected = read_expected(data, version)
    assert len(expected) == rows
    assert write_expected(expected).split() == data.decode().split()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "has no rows"),
        ("name,metric,count,margin\n", "has no rows"),
        ("a,m,100", "line 1 has no margin.*name it second"),
        ("a,m,1,0.1\n\na,m,2,0.1", "line 3: .* is on line 1 too"),
        ("a,m,12x,0.1", "line 1: the count '12x' is not a whole number"),
        ("a,instruction_count,n/a,n/a\nb,m,1,0.1", "line 1: the count 'n/a'"),
        ("a,m,-5,0.1", "not a whole number above 0"),
        ("a,m,2.5,0.1", "not a whole number"),
        ("a,m,1e999999999,0.1", "not a whole number"),
        ("a,m,0,0.1", "when it is not working"),
        (f"a,m,{2**64 - 1},0.1", "when it is not working"),
        ("a;m;58.000;10%", "could be 58 or 58000"),
        ("a,m,3,862,000,0.1", "split by its own commas"),
        ("a,m,3862000,0,1", "split by its own commas"),
        ("a,m,100,10", "would allow 1000%. Write 0.1 or 10%"),
        ("a,m,100,nan", "the margin 'nan'"),
        ("a,m,1,0.1\n<<<<<<< HEAD\nb,m,1,0.1", "line 2: this is a merge conflict"),
        ('a,m,1,0.1\n"b' + "," * 200_000, "Close its quotation mark"),
        ("PK\x03\x04", "Save it as CSV"),
        ("\n" * (MAX_BYTES + 1), "over the limit of 4 MiB"),
    ],
    ids=lambda text: repr(text[:24]),
)
def test_what_cannot_be_read_safely_is_refused_with_its_place(content, said):
    with pytest.raises(UserError, match=f"^e.csv.*{said}"):
        read_expected(content.encode(), "e.csv")


def test_a_name_that_looks_like_a_formula_stays_text():
    assert write_results({("=1+1", "m"): 5, ("@a", "m"): 6}) == "'=1+1,m,5\n'@a,m,6\n"


names = st.text("ab1 ,;|\"'=+-@#é\n", min_size=1, max_size=8).filter(lambda n: n == n.strip())


@given(st.dictionaries(st.tuples(names, st.just("count")), st.integers(1, 2**61), min_size=1))
def test_any_results_come_back_as_they_were_written(rows):
    assert read_results(write_results(rows).encode(), "r.csv") == rows


@given(st.binary(max_size=40) | st.text('a1,;.%"\n e-', max_size=40).map(str.encode))
def test_anything_gives_positive_counts_or_a_message(data):
    try:
        rows = read_expected(data, "e.csv")
    except UserError:
        return
    assert all(row.count > 0 and row.margin >= 0 for row in rows.values())
