import pytest
from hypothesis import given
from hypothesis import strategies as st

from drcompile.config import Settings
from drcompile.gate.commands.command_types import (
    AnchorCommand,
    BenchmarkCommand,
    CancelMergeCommand,
    ForceMergeCommand,
    HelpCommand,
    MergeCommand,
    OverrideCommand,
    RevertCommand,
    SelectionCommand,
)
from drcompile.gate.commands.parser import ParseError, parse
from drcompile.render.markdown import messages

RUN, FORCE = BenchmarkCommand(), OverrideCommand("worth it")


@pytest.mark.parametrize(
    ("comment", "command"),
    [
        ("@bot benchmark", RUN),
        ("Thanks!\r\n  @Bot\xa0BENCHMARK \r\nBye", RUN),
        ("\ufeff@bot, benchmark please.", RUN),
        ("> quoted\n\n@bot benchmark", RUN),
        ("> quoted\n@bot benchmark", None),
        ("```\ncode\n```\n@bot benchmark", RUN),
        ('<img width="80" src="plot.png" />\n@bot benchmark', RUN),
        ("<details>\n\nA log\n\n</details>\n@bot benchmark", RUN),
        ("`<!--`\n\n@bot benchmark", RUN),
        ("@bot benchmark <!-- -f no reason -->", RUN),
        ("@bot benchmark\n@bot benchmark", RUN),
        ("@bot benchmark ABCDEF1", BenchmarkCommand("abcdef1")),
        ("@bot benchmark `abcdef1`", BenchmarkCommand("abcdef1")),
        ("@bot benchmark -k a_* -k 'b c'", SelectionCommand(("a_*", "b c"))),
        ('@bot benchmark -k "a" -k="b"', SelectionCommand(("a", "b"))),
        ('@bot benchmark -f "worth it"', FORCE),
        ("@bot benchmark –f “worth it”", FORCE),
        ("@bot benchmark —force ‘worth it’", FORCE),
        ("@bot benchmark -F worth it", FORCE),
        ('@bot benchmark -f "worth it', FORCE),
        ("@bot benchmark -f it's worth it", OverrideCommand("it's worth it")),
        ('@bot benchmark -f "a "fair" price"', OverrideCommand('a "fair" price')),
        ('@bot benchmark -f "drops -h and -k"', OverrideCommand("drops -h and -k")),
        ('@bot merge -f "worth it" abcdef1', ForceMergeCommand("worth it", "abcdef1")),
        ("@bot merge", MergeCommand()),
        ("@bot merge –i", MergeCommand(ignore_current=True)),
        ("@bot merge abcdef1 --ignore-current", MergeCommand("abcdef1", ignore_current=True)),
        ("@bot merge —cancel", CancelMergeCommand()),
        ("@bot benchmark -f drops -i and -m=1", OverrideCommand("drops -i and -m=1")),
        ("@bot revert -m “breaks it” -c weird", RevertCommand("breaks it", "weird")),
        ("@bot revert -c=LandRace. --message='breaks it'", RevertCommand("breaks it", "landrace")),
        ("@bot revert -m it's too slow -c nosignal", RevertCommand("it's too slow", "nosignal")),
        ("@bot", HelpCommand()),
        ("@bot help", HelpCommand()),
        ("@bot merge --help", HelpCommand()),
    ],
)
def test_commands_read_as_meant(comment, command):
    assert parse(comment, "@bot") == command


@pytest.mark.parametrize(
    "comment",
    [
        "Try @bot benchmark",
        "@botx benchmark",
        "@bot-2 benchmark",
        "> @bot benchmark",
        "- > @bot benchmark",
        "`@bot benchmark`",
        "`a\n@bot benchmark\nb`",
        "    @bot benchmark",
        "```sh\n@bot benchmark",
        "~~~\n```\n@bot benchmark\n~~~",
        "<!-- @bot benchmark -->",
        "text <!--\n\n@bot benchmark\n\n-->",
        "<blockquote>\n\n@bot benchmark\n\n</blockquote>",
        "<img src=a>\n```\n@bot benchmark\n```",
        "> quoted\n<br>\n@bot benchmark",
        "<pre>\n@bot benchmark\n</pre>",
        messages.usage(Settings()),
    ],
)
def test_quotes_code_and_hidden_text_are_not_commands(comment):
    assert parse(comment, "@bot") is None


@pytest.mark.parametrize(
    ("comment", "advice"),
    [
        ("@bot bench", 'Did you mean "benchmark"?'),
        ("@bot mrege", 'Did you mean "merge"?'),
        ("@bot benchmark --forse a b", 'Did you mean "--force"?'),
        ("@bot benchmark -f", "two words or more"),
        ('@bot benchmark -f "ok !"', "two words or more"),
        ("@bot benchmark -k", "needs a name or a glob"),
        ("@bot benchmark partitioner", '`@bot benchmark -k "partitioner"`'),
        ("@bot benchmark abc12", "7 or more characters"),
        ('@bot benchmark -k a -f "worth it"', "sets no status"),
        ("@bot merge -k a", "sets no status"),
        ("@bot benchmark" + " -k a" * 21, "at most 20"),
        ("@bot benchmark\n@bot merge", "more than one command"),
    ],
)
def test_a_mistake_says_what_to_do(comment, advice):
    assert advice in parse(comment, "@bot").message


PIECES = [
    "@bot ",
    "benchmark ",
    "-f ",
    "-k ",
    '"',
    "“",
    "'",
    "`",
    "<!--",
    "-->",
    "\n",
    "\r",
    ">",
    "\0",
    "a ",
]
COMMENTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)


@given(COMMENTS)
def test_a_command_is_read_whatever_follows_it(rest):
    """Later paragraphs can only add a second command, and never hide or alter the first."""
    expected = {RUN} | ({ParseError(messages.ONE_COMMAND)} if "@bot" in rest.lower() else set())
    assert parse(f"@bot benchmark\n\n{rest}", "@bot") in expected


@given(COMMENTS)
def test_no_comment_is_a_command_once_quoted(comment):
    quoted = "".join(f"> {line}\n" for line in comment.replace("\r", "\n").split("\n"))
    assert parse(quoted, "@bot") is None


@pytest.mark.parametrize("piece", ["`", "` ``", "<!-- -->\n", "> ", '" ', "<pre ", "@bot -h\n"])
def test_the_longest_comment_is_read(piece):
    """A pattern that backtracks without bound would never get to the end of these."""
    filler = piece * (65000 // len(piece))
    assert parse(f"@bot help {filler}", "@bot") == HelpCommand()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("@bot anchor", AnchorCommand()),
        ("@bot Anchor please.", AnchorCommand()),
        ("@bot anchor “worth it” -k a*", AnchorCommand(None, ("a*",), "worth it")),
        ("@bot anchor ABCDEF0 it is worth it", AnchorCommand("abcdef0", (), "it is worth it")),
        ('@bot anchor -k a -f "worth it"', AnchorCommand(None, ("a",), "worth it")),
    ],
)
def test_anchor_takes_a_commit_patterns_and_a_reason_in_any_order(line, expected):
    assert parse(line, "@bot") == expected
