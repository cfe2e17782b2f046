"""`paths` never lets a change to the suite's own files go without a run."""

import pytest

PATHS = 'paths = ["src/**"]\n'
SUITE = {"benchmarks/compile/models.py": "", "benchmarks/common.py": "", "benchmarks/data.json": 1}


def trees_read(world):
    return sum("/git/trees/" in each for each in world.server.requests)


def test_a_glob_with_two_double_stars_is_watched(make_world):
    world = make_world('paths = ["**/models/**/*.py"]')
    assert world.state(world.open({"src/models/gpt.py": "slower"})) == "pending"


@pytest.mark.parametrize(
    ("more", "files", "state", "trees"),
    [
        ("", {"benchmarks/common.py": "broken"}, "pending", 1),
        ("", {"benchmarks/common.py": None}, "pending", 1),
        ("", {"benchmarks/data.json": 2}, "pending", 1),
        ("", {"benchmarks/new/data.json": 2}, "pending", 1),
        ("", {"README.md": "words"}, "success", 1),
        ("", {"benchmarks/compile/new.py": ""}, "pending", 0),
        ("", {"src/a": 106}, "pending", 0),
        ('helpers = ["tools"]', {"tools/shapes.py": ""}, "pending", 1),
        ('helpers = ["tools"]', {"benchmarks/data.json": 2}, "success", 1),
    ],
)
def test_helpers_and_data_are_watched_and_the_tree_is_read_only_to_tell_that(
    make_world, more, files, state, trees
):
    world = make_world(f'{PATHS}suite = ["benchmarks/compile/*.py"]\n{more}', SUITE)
    assert (world.state(world.open(files)), trees_read(world)) == (state, trees)


@pytest.mark.parametrize("trouble", ["truncated", "502"])
def test_without_the_whole_tree_a_run_is_needed(make_world, trouble):
    world = make_world(f'{PATHS}suite = ["benchmarks/compile/*.py"]', SUITE)
    world.hub.truncates_trees = trouble == "truncated"
    world.server.on("/git/trees/", "502", times=99 * (trouble == "502"))
    assert world.state(world.open({"README.md": "words"})) == "pending"


@pytest.mark.parametrize(
    ("file", "state"),
    [
        ("benchmarks/compile/models.py", "pending"),
        ("benchmarks/common.py", "pending"),
        ("README.md", "success"),
    ],
)
def test_a_release_branchs_own_suite_is_watched_after_the_default_branch_moved_it(
    make_world, file, state
):
    world = make_world(f'{PATHS}suite = ["benchmarks/compile/*.py"]', SUITE)
    world.hub.branches["release/2.6"] = world.hub.branches["main"]
    world.hub.land(dict.fromkeys(SUITE) | {"perf/models.py": ""})
    world.configure(f'{PATHS}suite = ["perf/*.py"]')
    assert world.state(world.open({file: "edited"}, base="release/2.6")) == state


def test_a_change_that_is_older_than_the_suite_is_watched_by_the_target_branchs(make_world):
    world = make_world(f'{PATHS}suite = ["perf/*.py"]', {"perf/data.json": 1})
    head = world.hub.origin.commit(world.hub.branches["main"], {"perf/data.json": 2})
    world.hub.land({"perf/models.py": ""})
    assert world.state(world.open(head=head)) == "pending"


def test_a_pattern_that_matches_no_file_is_an_error_and_not_a_green_for_all(make_world):
    world = make_world('paths = ["scr/**"]')
    pulls = [world.open({"src/a": 106}), world.open({"README.md": "words"})]
    assert [world.state(pull) for pull in pulls] == ["error", "error"]
    assert world.status(pulls[0])[1].startswith('`paths` has "scr/**", which matches no file')
    world.change_settings(PATHS)
    assert [world.state(pull) for pull in pulls] == ["pending", "success"]


@pytest.mark.parametrize("base", ["main", "release/2.6"])
def test_code_is_watched_in_its_old_place_after_the_default_branch_moved_it(make_world, base):
    world = make_world(PATHS)
    hub = world.hub
    old = hub.branches["release/2.6"] = hub.branches["main"]
    hub.land({"src/a": None, "src/b": None, "lib/a": 100, "lib/b": 100})
    world.configure('paths = ["lib/**"]')
    heads = [hub.origin.commit(old, files) for files in ({"src/a": 106}, {"README.md": "words"})]
    states = [world.state(world.open(head=head, base=base)) for head in heads]
    assert states == ["pending", "success"]


def test_a_change_of_thousands_of_files_is_told_apart_in_two_requests(make_world):
    world = make_world(PATHS)
    pull = world.open({f"docs/{n}": "" for n in range(3001)})
    assert (world.state(pull), trees_read(world)) == ("success", 2)
    docs = pull.head
    for files in ({"src/a": 106}, {"src/a": None, "moved": 100}, {"uv.lock": "torch"}):
        world.hub.set_head(pull, world.hub.origin.commit(docs, files))
        world.drain()
        assert world.state(pull) == "pending"
    world.hub.truncates_trees = True
    world.hub.set_head(pull, docs)
    world.drain()
    assert world.state(pull) == "pending"
