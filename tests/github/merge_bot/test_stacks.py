"""Stacks of pull requests, ghstack's and plain ones."""

import contextlib

import pytest

from drcompile.errors import UserError
from tests.support.fake_github import ghstack
from tests.support.fake_github.ci import PASS, PENDING, failing
from tests.support.fake_github.model import Rules
from tests.support.fake_github.origin import git

CHANGES = {"src/a": 100.6}, {"src/a": 101.2}, {"src/b": 100.3}
FORCE = '@bot merge -f "fixes the release"'


@pytest.fixture
def world(merge_bot):
    return merge_bot


@pytest.fixture
def stack(world):
    world.start_of_main = world.hub.branches["main"]
    pulls = ghstack.submit(world.hub, *CHANGES, author="maintain")
    world.drain()
    return pulls


def landed(world):
    """The subject of each commit that the bot has put on main."""
    origin = world.hub.origin
    commits = origin.commits(world.start_of_main, world.hub.branches["main"])
    return [x.partition("\n")[0] for x in map(origin.message, commits) if x.startswith("Layer")]


def plain_stack(world, *changes):
    pulls = []
    for files in changes:
        pulls.append(world.open(files, base=pulls[-1].branch if pulls else "main"))
    return pulls


@pytest.mark.parametrize("kind", ["ghstack", "plain"])
def test_each_pays_for_its_own_change_and_shows_those_below_and_the_total(make_world, kind):
    world = make_world()
    changes = {"src/a": 106}, {"src/a": 106.5}, {"src/a": 107}
    low, middle, top = (
        ghstack.submit(world.hub, *changes) if kind == "ghstack" else plain_stack(world, *changes)
    )
    world.drain()
    world.say(top, "@bot benchmark")
    assert "`a` +0.5%. That leaves out 2 PRs with no result." in world.report(top)
    world.say(middle, "@bot benchmark")
    world.say(low, "@bot benchmark")
    assert [world.state(each) for each in (low, middle, top)] == ["failure", "success", "success"]
    assert f"| #1 | `{low.head[:7]}` | ❌ 1 regression: +6.0% in a |" in world.report(top)
    assert "**Total** of the stack, with this PR: `a` +7.0%.\n" in world.report(top) + "\n"


def test_merge_lands_those_below_in_order_as_their_author_and_not_those_above(world, stack):
    low, middle, top = stack
    world.hub.land({"other.txt": 1})
    world.say(middle, "@bot merge")
    world.ignore_replies()
    assert landed(world) == ["Layer 1 (#1)", "Layer 2 (#2)"]
    assert git(world.hub.origin.path, "log", "-1", "--format=%an", "main") == "maintain"
    assert [each.state for each in stack] == ["closed", "closed", "open"]
    assert f"| #2 | `{middle.head[:7]}` | Merged |" in world.report(top)
    world.say(top, "@bot merge")
    assert landed(world)[2:] == ["Layer 3 (#3)"]
    assert world.hub.origin.read(world.hub.branches["main"], "other.txt") == "1"
    assert (world.hub.merges, low.labels) == ([], ["Merged"])


def edit_head(hub, pull):
    hub.push(pull, {"sneaked.txt": 1})


@pytest.mark.parametrize(
    ("trouble", "phrase"),
    [
        (lambda hub, low: hub.ci(low, {"test": failing("test_sum")}), "1 new failure on #1"),
        (lambda _, low: low.reviews.update(admin="CHANGES_REQUESTED"), "requested changes on #1"),
        (lambda _, low: setattr(low, "draft", True), "#1 is a draft"),
        (lambda hub, low: hub.close(low), "#1 is in the stack, but is closed"),
        (lambda hub, low: hub.merge(low), "#1 counts as merged, but the default branch does not"),
        (lambda hub, low: (hub.merge(low), hub.land({"src/a": 99})), "#1 counts as merged"),
        (edit_head, "#1 does not show the same change as ghstack's `orig` branch"),
        (lambda hub, _: hub.land({"src/b": 99}), "#3 conflicts with the default branch in `src/b`"),
        (lambda hub, _: hub.rules.update(main=Rules()), "Protected branch update failed"),
        (lambda hub, _: hub.rules.update(main=Rules(approvals=1)), "#1 has 0 approvals"),
        (lambda hub, _: hub.rules.update(main=Rules(code_owners=True)), "a code owner's review"),
    ],
)
def test_nothing_lands_unless_all_may(world, stack, trouble, phrase):
    trouble(world.hub, stack[0])
    world.drain()
    world.say(stack[-1], "@bot merge")
    world.expect_replies(stack[-1], phrase)
    assert (landed(world), stack[-1].labels) == ([], [])


@pytest.mark.parametrize("command", ["@bot merge", FORCE])
def test_a_regression_below_needs_its_own_override(world, command):
    low, top = ghstack.submit(world.hub, {"src/a": 106}, {"notes.txt": 1})
    world.drain()
    assert "merge normally" not in world.report(top)
    world.say(top, command)
    world.expect_replies(top, "The status `drcompile` of #1 is not green")
    world.say(low, '@bot benchmark -f "worth it"')
    world.say(top, command)
    world.ignore_replies()
    assert low.labels == ["benchmark -f", "Merged"]


def test_it_waits_for_the_checks_and_benchmarks_below(world):
    world.configure('other-checks = true\nmerge = "squash"')
    low, top = ghstack.submit(world.hub, *CHANGES[:2])
    tests = world.hub.ci(low, {"test": PENDING})
    world.drain()
    world.say(top, "@bot merge")
    world.expect_replies(top, "The benchmarks of #1, which need the comment `@bot benchmark` there")
    world.say(low, "@bot benchmark")
    assert top.state == "open"
    world.hub.finish(tests, {"test": PASS})
    world.drain()
    world.ignore_replies()
    assert top.labels == low.labels == ["Merged"]


@pytest.mark.parametrize("fault", ["502", "502 after", "another commit", "another job"])
def test_a_stack_lands_once_whatever_meets_its_push(world, stack, fault):
    effects = {
        "another commit": lambda: world.hub.land({"other.txt": 1}),
        "another job": lambda: world.say(stack[1], "@bot merge"),
    }
    world.server.on("git push", effects.get(fault, fault))
    world.say(stack[-1], "@bot merge")
    assert landed(world) == ["Layer 1 (#1)", "Layer 2 (#2)", "Layer 3 (#3)"]
    for each in stack:
        assert sum("this pull request is closed" in x for x in world.replies(each)) == 1
        assert not any("failed" in reply for reply in world.replies(each))


@pytest.mark.parametrize("failing_query", ["OnePull", "Ghstack"])
def test_an_outage_just_after_the_push_is_made_up_for(world, stack, failing_query):
    world.server.on("git push", lambda: world.server.on(failing_query, "502", times=1000))
    world.hub.comment(stack[-1], "@bot merge")
    with contextlib.suppress(UserError):
        world.start()
    assert not any(each.labels == ["Merged"] for each in stack)
    world.server.traps.clear()
    world.say(stack[-1], "@bot help")
    assert len(landed(world)) == 3
    assert not any("Merge failed" in reply for reply in world.replies(stack[-1]))
    assert all("has landed as" in "".join(world.replies(each)) for each in stack)


def test_a_push_at_the_last_moment_does_not_land_and_is_told_so(world, stack):
    world.server.on("git push", lambda: edit_head(world.hub, stack[-1]))
    world.say(stack[-1], "@bot merge")
    world.ignore_replies()
    assert world.hub.origin.read(world.hub.branches["main"], "sneaked.txt") is None
    assert "was pushed too late for that, and has not landed" in "".join(world.replies(stack[-1]))
    assert "Merged" not in stack[-1].labels


@pytest.mark.parametrize("settings", ['merge = "squash"', 'merge = "squash"\nother-checks = true'])
def test_a_plain_stack_is_never_merged_into_the_parents_branch(world, settings):
    world.configure(f"{settings}\nauto = true")
    parent, child = plain_stack(world, *CHANGES[:2])
    world.say(child, "@bot merge")
    world.expect_replies(child, "Merge #1 first")
    world.say(parent, "@bot merge")
    world.expect_replies(parent, "It is merged.")
    assert "#1 is merged. **Rebase** this PR on `main`" in world.report(child)
    world.say(child, "@bot merge")
    world.expect_replies(child, "This would go into the branch of #1")
    assert world.hub.merges == [parent.head]


@pytest.mark.parametrize("how", ["closed", "from a fork's branch of the same name"])
def test_no_parents_branch_is_taken_for_a_trunk(world, how):
    parent = world.open({"a.txt": 1}, branch="feature")
    if how == "closed":
        child = world.open({"b.txt": 1}, base="feature")
        world.hub.close(parent)
    else:
        child = world.open({"b.txt": 1}, base="feature", branch="feature", fork=True)
    world.say(child, "@bot merge")
    world.expect_replies(child, "This would go into the branch of #1")
    assert "merge normally" not in world.report(child)


def test_the_headline_does_not_vouch_past_a_failure_below_or_an_unread_stack(world, stack):
    tests = world.hub.ci(stack[0], {"test": failing("test_sum")})
    world.drain()
    assert "One of its other checks has a new failure" in world.report(stack[-1])
    assert "merge normally" not in world.report(stack[-1])
    world.hub.finish(tests, {"test": PASS})
    world.drain()
    assert "merge normally" in world.report(stack[-1])
    world.server.on("Ghstack", "502", times=1000)
    world.hub.ci(stack[-1], {"test": PASS})
    world.drain()
    assert "merge normally" not in world.report(stack[-1])


def test_cancel_below_stops_the_merge_above(world, stack):
    world.hub.ci(stack[-1], {"test": PENDING})
    world.say(stack[-1], "@bot merge")
    world.say(stack[0], "@bot merge --cancel")
    world.expect_replies(stack[0], "Any that was waiting above")
    world.expect_replies(stack[-1], "Merge started", "cancelled on #1")


def test_a_regression_after_a_forced_landing_gets_a_new_comment(world):
    (pull,) = ghstack.submit(world.hub, {"src/a": 106})
    run = world.start()
    world.say(pull, FORCE)
    run.finish()
    world.drain()
    assert "A blocking result arrived after the merge" in world.replies(pull)[-1]
    world.ignore_replies()


def test_a_token_that_cannot_see_the_protection_that_it_bypasses_lands_nothing(world, stack):
    world.hub.rules["main"] = Rules(approvals=1, bypass=(world.bot,))
    world.say(stack[0], "@bot merge")
    world.expect_replies(stack[0], "`administration: read`")
    world.extra_rights["administration"] = "read"
    world.say(stack[0], "@bot merge")
    world.expect_replies(stack[0], "has 0 approvals")
    assert not landed(world)


def test_only_ghstacks_commit_counts_as_a_landing(world, stack):
    world.hub.land({"z": 1}, subject=f"Other\n\nDrcompile-Landed: 1 {stack[0].head}")
    world.poke(stack[0])
    assert stack[0].state == "open"


def test_a_protected_branch_with_a_pull_request_of_its_own_is_no_parent(world):
    world.open({"notes.txt": 1}, branch="develop")
    world.hub.rules["develop"] = Rules(("drcompile",))
    pull = world.open({"more.txt": 1}, base="develop")
    world.say(pull, "@bot merge")
    world.expect_replies(pull, "It is merged into `develop`.")


@pytest.mark.parametrize("method", ["squash", "rebase", "merge"])
@pytest.mark.parametrize("base", ["the parent's branch", "main"])
def test_a_child_is_not_blamed_for_a_parent_that_was_merged(world, method, base):
    hub = world.hub
    parent = world.open({"src/a": 106})
    head = hub.origin.commit(parent.head, {"src/b": 100.2})
    child = world.open(head=head, base="main" if base == "main" else parent.branch)
    hub.merge(parent, method)
    hub.delete_branch(parent)
    world.poke(child)
    if method != "merge":
        assert world.status(child)[1].startswith("#1 was squashed or rebased")
        assert "## 🔁 Rebase needed" in world.report(child)
        hub.set_head(child, hub.origin.replay(head, hub.branches["main"], since=parent.head))
        world.drain()
    assert world.status(child) == ("success", "No regression in 2 benchmarks")


def test_a_forks_child_is_told_as_soon_as_the_bot_squashes_its_parent(world):
    parent = world.open({"src/a": 106}, author="stranger", fork=True)
    head = world.hub.origin.commit(parent.head, {"notes.txt": 1})
    child = world.open(head=head, author="stranger", fork=True)
    world.say(parent, FORCE)
    world.expect_replies(parent, "It is merged.")
    assert "## 🔁 Rebase needed" in world.report(child)


def test_merging_main_into_the_child_does_as_well_as_a_rebase(world):
    hub = world.hub
    parent, child = plain_stack(world, {"src/a": 106}, {"src/b": 100.2})
    hub.merge(parent)
    hub.delete_branch(parent)
    hub.set_head(child, hub.origin.amend(child.head, child.head, hub.branches["main"]))
    world.drain()
    assert world.state(child) == "success"
