"""Every command that the bot prints works when it is copied from the page and pasted."""

import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from drcompile.config import Settings
from drcompile.gate.commands.command_types import (
    Command,
    ForceMergeCommand,
)
from drcompile.gate.commands.parser import parse
from drcompile.render.markdown import history, messages
from tests.support.markdown import rendered

SLOWER = {"src/a": 106}


def printed(markdown, mention="@bot"):
    """As a browser would copy them, invisible characters included."""
    page = re.sub(r"<!--.*?-->", "", rendered(markdown), flags=re.S)
    address = f"{re.escape(mention[0])}\u2060?{mention[1:]} "
    found = re.findall(f"(<code>)?({address}[^<]*)", page)
    assert all(in_code for in_code, _ in found), found
    return [html.unescape(command) for _, command in found]


@pytest.mark.parametrize("fork", [False, True])
def test_after_a_push_the_comments_command_measures_the_new_commit(world, fork):
    pull = world.open(SLOWER, author="stranger" if fork else "write", fork=fork)
    world.say(pull, "@bot benchmark")
    world.push(pull, {"src/a": 100})
    (command,) = printed(world.report(pull))
    assert f'"{command}"' in world.status(pull)[1]
    assert world.say(pull, command)
    assert world.state(pull) == "success"


def test_the_workflow_drops_a_mention_with_an_invisible_character_in_it(world):
    pull = world.open(SLOWER)
    assert world.say(pull, "@\u2060bot benchmark") == []


@pytest.mark.parametrize("mention", ["@bot", "/perf"])
def test_every_printed_command_works_when_pasted(make_world, mention):
    world = make_world(f'mention = "{mention}"\nmerge = "squash"', mention=mention)
    pull, pages = world.open(SLOWER), []
    for said in (
        *("help", "bnchmark", "benchmark -x", "benchmark a", "benchmark -f", "benchmark -k"),
        *("benchmark 1234567 -k a", "merge", "benchmark", 'benchmark -f "worth it"'),
    ):
        world.say(pull, f"{mention} {said}")
        pages += [comment.body for comment in pull.comments if comment.by == world.bot]
    world.push(pull, {"src/a": 120})
    pages += [*world.replies(pull), history.usage(Settings(mention=mention))]
    commands = {command for page in pages for command in printed(page, mention)}
    assert len(commands) >= 10
    world.ignore_replies()
    for command in commands:
        assert isinstance(parse(command, mention), Command), command
        comment = world.hub.comment(pull, command, "read")
        world.drain()
        assert comment.reactions, command


PIECES = [*"\"“”»'`|\\ ", " -k ", " -f ", " abcdef0", "word", "<!--", "-->"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
@example(" -k <!--")
def test_a_command_that_repeats_a_reason_reads_back_as_the_same_command(middle):
    line = messages.command_line("@bot", "merge", "a" * 40, (), f"it is {middle} worth it")
    (command,) = printed(line)
    found = parse(command, "@bot")
    assert (type(found), found.commit) == (ForceMergeCommand, "a" * 12)
    assert found.reason.startswith("it is")
