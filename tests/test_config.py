import pytest

from drcompile.config_file import MAX_BYTES, parse_settings
from drcompile.errors import UserError
from drcompile.name_patterns import check_patterns

CLEAN = """[tool.drcompile]
threshold = "2%"
block-on = ["graph_breaks"]
[tool.drcompile.benchmarks."symint_*"]
threshold = "3%"
unstable = true
[tool.drcompile.benchmarks.symint_sum]
threshold = "4%"
"""


def parse(lines):
    return parse_settings(f"[tool.drcompile]\n{lines}".encode())


@pytest.mark.parametrize(("typed", "read"), [("1%", 1), ("1 %", 1), ("1,5%", 1.5), (" .5% ", 0.5)])
def test_percentages_allow_spaces_and_decimal_commas(typed, read):
    assert parse(f'threshold = "{typed}"').threshold == read


@pytest.mark.parametrize("typed", ["0.5", '"0.5"'])
def test_a_bare_number_is_refused_with_both_readings(typed):
    with pytest.raises(UserError, match=r'Write "0.5%" or "50%"'):
        parse(f"threshold = {typed}")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('treshold = "1%"', 'no setting "treshold". Did you mean "threshold"'),
        ("[tool.drcompile.benchmarks.a]\nunstabel = true", 'Did you mean "unstable"'),
        ('threshold = "0%"', "above 0%"),
        ('threshold = "-1%"', "not a percentage"),
        ("threshold = nan", "not a percentage"),
        ('block-on = ["breaks"]', "'recompiles', 'repeat_compiles'"),
        ('mode = "warn"', "'block' or 'report'"),
        ("timeout = 0", "greater than 0"),
        ("timeout = true", "number of seconds"),
        pytest.param(f"timeout = {'9' * 5000}", "not valid TOML", id="5,000 digits"),
        ('env = {"A=B" = "x"}', "'A=B' cannot name a variable"),
        ('env = ["=x"]', "'' cannot name a variable"),
        (r'python = "a\u0000"', "NUL"),
        ("suite = 3", "list of strings"),
        ("suite = [", "not valid TOML"),
        ("block_on = []\nblock-on = []", "twice"),
    ],
)
def test_a_bad_setting_says_what_is_wrong(lines, message):
    with pytest.raises(UserError, match=message):
        parse(lines)


def test_a_misspelt_table_is_not_silently_ignored():
    with pytest.raises(UserError, match=r"Rename it to \[tool.drcompile\]"):
        parse_settings(b'[tool.dr-compile]\nthreshold = "1%"')


def test_a_file_over_the_limit_is_refused():
    with pytest.raises(UserError, match="1 MiB"):
        parse_settings(b"#" * (MAX_BYTES + 1))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "  \n\n").encode(),
        CLEAN.replace(" = ", "\xa0= ").encode(),
        CLEAN.replace("threshold", "Threshold").replace("block-on", "BLOCK_ON").encode(),
        f"# café\n{CLEAN}".encode("cp1252"),
    ],
)
def test_encoding_spacing_and_key_spelling_do_not_matter(saved):
    assert parse_settings(saved) == parse_settings(CLEAN.encode())


def test_later_tables_win_and_the_rest_is_inherited():
    settings = parse_settings(CLEAN.encode())
    rules = [settings.rules(name) for name in ("other", "symint_loop", "symint_sum")]
    assert [(r.threshold, r.unstable) for r in rules] == [(2, False), (3, True), (4, True)]
    assert {r.block_on for r in rules} == {("graph_breaks",)}


def test_a_pattern_that_matches_nothing_gets_a_suggestion():
    with pytest.raises(UserError, match='Did you mean "symint_sum"'):
        check_patterns(["symnit_sum*"], ["symint_sum", "add_loop"], "-k")


def test_the_tables_of_other_tools_are_left_alone():
    assert parse("[tool.setuptools_scm]\n[tool.setuptools-scm]").threshold == 1


def test_swapping_two_tables_is_a_change_of_settings():
    tables = [f'[tool.drcompile.benchmarks."{p}"]\nthreshold = "{len(p)}%"\n' for p in ("*", "a*")]
    assert parse("".join(tables)).differences(parse("".join(tables[::-1]))) == ["benchmarks"]
