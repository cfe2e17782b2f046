"""Each side runs its own library, and both run one suite."""

import pytest

from drcompile.cli.commands.compare import request_for
from drcompile.cli.options import open_project
from drcompile.judge.report import judge
from drcompile.measure.compare import measure
from drcompile.render.context import RenderContext
from drcompile.render.markdown.comment import comment
from tests.support.projects import environment, package, use_index
from tests.support.repos import SETTINGS, benchmark, library, settings
from tests.support.stand_in_counter import compare_natively, standing_in, verdicts

SLOW = library(40_000)


def unmeasured(report):
    return {file.path: file.reason for file in report.unmeasured}


def test_a_first_benchmark_under_tests_removes_no_fixture_from_either_side(make_repo):
    uses_fixtures = benchmark("shapes.work", "import shapes\nfrom tests import fixtures")
    files = {"pyproject.toml": settings("**/bench_*.py"), "perf/bench_area.py": uses_fixtures}
    repo = make_repo(files | {"tests/fixtures.py": ""})
    repo.branch({"shapes.py": SLOW, "tests/bench_more.py": benchmark(name="more")})
    report = compare_natively(repo)
    assert verdicts(report) == {"area": "regression", "more": "regression"}
    assert "Not measured" not in comment(report, RenderContext())


def test_a_library_folder_named_perf_is_measured(make_repo):
    files = {
        "pyproject.toml": settings("acme/perf/tests/*.py"),
        "acme/__init__.py": "",
        "acme/perf/core.py": library(),
        "acme/perf/tests/speed.py": benchmark("core.work", "from acme.perf import core"),
    }
    repo = make_repo(files)
    repo.branch({"acme/perf/core.py": SLOW})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


@pytest.mark.parametrize(
    ("new", "uses"),
    [
        ("benchmarks/tables.py", "import benchmarks.tables"),
        ("benchmarks/tables.txt", "open('benchmarks/tables.txt').close()"),
    ],
)
def test_a_new_file_among_the_helpers_stays_for_the_library_that_needs_it(make_repo, new, uses):
    repo = make_repo()
    repo.branch({new: "", "shapes.py": f"{uses}\n{SLOW}"})
    report = compare_natively(repo)
    assert (verdicts(report), report.unmeasured) == ({"area": "regression"}, [])


def test_a_new_file_that_a_benchmark_finds_by_glob_is_left_out(make_repo):
    call = "lambda: [shapes.work() for f in glob.glob('benchmarks/*.txt') if open(f).read()]"
    repo = make_repo({"benchmarks/plain.py": benchmark(call, "import glob, shapes")})
    repo.commit({"benchmarks/a.txt": "a"})
    repo.branch({"benchmarks/b.txt": "b"})
    report = compare_natively(repo, skippable=())
    assert verdicts(report) == {"area": "unchanged"}
    assert unmeasured(report) == {"benchmarks/b.txt": "suite"}
    assert (
        report.rows[0].base_count
        < 1.5 * compare_natively(make_repo(name="one"), skippable=()).rows[0].base_count
    )


def test_a_new_helper_cannot_shadow_the_library(make_repo):
    repo = make_repo()
    repo.branch({"shapes.py": SLOW, "benchmarks/shapes.py": library()})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


@pytest.fixture
def with_helpers(make_repo):
    call = "lambda: (shapes.work(), engine.work(), open('benchmarks/size.txt').close())"
    files = {"benchmarks/plain.py": benchmark(call, "import engine, shapes")}
    files |= dict.fromkeys(("benchmarks/size.txt", "benchmarks/unused.txt"), "1")
    return make_repo(files | {"benchmarks/engine.py": library()})


EDITS = {"benchmarks/engine.py": SLOW, "benchmarks/size.txt": "2", "benchmarks/unused.txt": "2"}


def test_an_edited_file_that_was_replaced_and_loaded_is_named(with_helpers):
    with_helpers.branch(EDITS)
    report = compare_natively(with_helpers)
    assert verdicts(report) == {"area": "unaffected"}
    message = "**Not measured**: `benchmarks/size.txt`, `benchmarks/engine.py`."
    assert message in comment(report, RenderContext())


def test_helpers_can_leave_library_code_out(with_helpers):
    with_helpers.commit(
        {"pyproject.toml": settings("benchmarks/plain.py", 'helpers = ["**/*.txt"]')}
    )
    with_helpers.branch(EDITS)
    report = compare_natively(with_helpers)
    assert verdicts(report) == {"area": "regression"}
    assert unmeasured(report) == {"benchmarks/size.txt": "suite"}


def test_a_change_cannot_land_helpers_that_match_nothing(make_repo):
    repo = make_repo({"data/sizes.json": "{}"})
    repo.branch({"pyproject.toml": SETTINGS + 'helpers = ["data/size.json"]'})
    assert 'Did you mean "data/sizes.json"' in compare_natively(repo).error


def test_an_installed_copy_of_a_helper_is_the_merge_bases_too(make_repo, tmp_path, monkeypatch):
    use_index(tmp_path, monkeypatch)
    helper = "src/shapes/perf/sizes.py"
    call = "lambda: [core.work() for _ in range(sizes.TURNS)]"
    files = package("uv pip install .") | {"benchmarks/plain.py": None, helper: "TURNS = 2\n"}
    files["pyproject.toml"] = files["pyproject.toml"].replace(
        "benchmarks/*", "src/shapes/perf/speed"
    )
    files["src/shapes/core.py"] = library()
    imports = "from shapes import core\nfrom shapes.perf import sizes"
    repo = make_repo(files | {"src/shapes/perf/speed.py": benchmark(call, imports)})
    repo.branch({helper: "TURNS = 1\n", "src/shapes/core.py": SLOW})
    report = compare_natively(repo)
    assert (verdicts(report), unmeasured(report)) == ({"area": "regression"}, {helper: "suite"})


LIBRARIES = {
    "a namespace package": ("libs/acme/acme/ledger/__init__.py", "libs/acme", "acme.ledger"),
    "a lone module": ("tools/extra/ledger.py", "tools/extra", "ledger"),
}


@pytest.mark.parametrize("layout", LIBRARIES)
@pytest.mark.parametrize("where", ["the checkout", "another clone"])
def test_a_pth_file_to_a_shared_copy_is_an_error(make_repo, tmp_path, layout, where):
    path, root, module = LIBRARIES[layout]
    make_repo({path: library()}, "clone")
    folder = tmp_path / ("project" if where == "the checkout" else "clone") / root
    python = environment(tmp_path / "own", {"acme.pth": str(folder)})
    files = {"pyproject.toml": f'{SETTINGS}python = "{python}"', path: library()}
    repo = make_repo(files | {"shapes.py": f"from {module} import work"})
    repo.branch({path: SLOW})
    assert f"not from the checkout's {path}" in compare_natively(repo).error


def test_a_generated_file_in_the_users_checkout_is_named(make_repo, tmp_path):
    python = environment(tmp_path / "own", {"built.pth": str(tmp_path / "project/build")})
    files = {"pyproject.toml": f'{SETTINGS}python = "{python}"', ".gitignore": "build/"}
    files |= {"shapes.py": "from tables import work", "build/tables.py": library()}
    repo = make_repo(files)
    repo.branch({"generate.py": "print('Another table.')"})
    assert "loaded `build/tables.py` from your own checkout" in compare_natively(repo).notes[0]


def test_an_installed_module_that_only_shares_a_changed_files_name_is_named(make_repo, tmp_path):
    python = environment(tmp_path / "own", {"ledger.py": library(10)})
    files = {"pyproject.toml": f'{SETTINGS}python = "{python}"', "examples/ledger.py": library()}
    repo = make_repo(files | {"shapes.py": "from ledger import work"})
    repo.branch({"examples/ledger.py": SLOW})
    report = compare_natively(repo)
    assert (report.outcome, unmeasured(report)) == ("pass", {"examples/ledger.py": "other_copy"})


def test_a_copy_with_the_same_code_and_older_data_is_an_error(make_repo, tmp_path):
    files = {"acme/__init__.py": library(), "acme/size.txt": "1"}
    python = environment(tmp_path / "own", files)
    files = {f"libs/{path}": text for path, text in files.items()}
    files |= {"pyproject.toml": f'{SETTINGS}python = "{python}"'}
    repo = make_repo(files | {"shapes.py": "from acme import work"})
    repo.branch({"libs/acme/size.txt": "2"})
    assert "not from the checkout's libs/acme/__init__.py" in compare_natively(repo).error


@pytest.mark.long
def test_comments_cost_nothing_in_a_cold_import_of_a_namespace_package(make_repo):
    def module(note):
        return "".join(f"def f{n}(x):\n{note}    return x + {n}\n" for n in range(60))

    cold = benchmark("lambda: __import__('ns.pkg')", "", options="warmup=False")
    repo = make_repo({"benchmarks/plain.py": cold, "src/ns/pkg/__init__.py": module("")})
    repo.branch({"src/ns/pkg/__init__.py": module("    # Adds the offset to x.\n" * 6)})
    assert repo.compare("--all").verdicts == {"area": "unchanged"}


def test_what_setup_generates_is_byte_compiled_too(make_repo):
    repo = make_repo({"pyproject.toml": f'{SETTINGS}setup = "cp shapes.py made.py"'})
    check = "import made, os, shapes\nassert os.path.exists(made.__cached__)"
    # Finding benchmarks would write the byte code itself, so only a sample imports it.
    repo.commit({"benchmarks/plain.py": benchmark(f"lambda: exec({check!r})", "")})
    assert verdicts(compare_natively(repo, skippable=())) == {"area": "unchanged"}


def test_a_release_branch_runs_its_own_suite_after_main_has_moved_it(make_repo):
    repo = make_repo()
    repo.git("branch", "release")
    repo.git("mv", "benchmarks", "perf")
    main = repo.commit({"pyproject.toml": settings("perf/*.py"), "perf/plain.py": "import newer"})
    repo.git("checkout", "-q", "release")
    repo.branch({"shapes.py": SLOW})
    report = compare_natively(repo, "release", settings_from=main)
    assert verdicts(report) == {"area": "regression"}


@pytest.mark.parametrize("committed", [True, False])
def test_two_releases_older_than_the_suite_get_the_working_trees(make_repo, committed):
    repo = make_repo({"pyproject.toml": None, "benchmarks/plain.py": None})
    old, new = repo.git("rev-parse", "HEAD"), repo.commit({"shapes.py": SLOW})
    suite = {"pyproject.toml": SETTINGS, "benchmarks/plain.py": benchmark()}
    (repo.commit if committed else repo.write)(suite)
    request = request_for(open_project(None, repo.path), old, new, [])
    with standing_in():
        assert verdicts(judge([measure(request)], request.settings)) == {"area": "regression"}


def test_a_folder_of_tests_may_have_the_name_of_a_dependency(make_repo):
    files = {"tests/pydantic_core/__init__.py": "", "tests/pydantic_core/test_use.py": "x = 1"}
    repo = make_repo(files | {"shapes.py": f"import pydantic_core\n{library()}"})
    repo.branch({"tests/pydantic_core/test_use.py": "x = 2"})
    report = compare_natively(repo)
    assert (verdicts(report), report.unmeasured) == ({"area": "unaffected"}, [])
