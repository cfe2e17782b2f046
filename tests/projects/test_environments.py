"""Several environments under one verdict."""

import pytest

from drcompile.config_file import parse_settings
from drcompile.errors import UserError
from drcompile.git.settings_files import settings_at
from drcompile.history.record import measure_record
from drcompile.history.store import Store
from drcompile.measure.environment.workspace import workspace
from drcompile.measure.progress import Progress
from drcompile.measure.reach.mentions import environments_to_run
from drcompile.render.context import RenderContext
from drcompile.render.markdown.comment import comment
from drcompile.trend.records import combined
from tests.support.repos import SETTINGS, benchmark, library
from tests.support.stand_in_counter import compare_natively, standing_in, verdicts


def table(name, more=""):
    return f"[tool.drcompile.environments.{name}]\n{more}\n"


def folder(name, more=""):
    return table(name, f'directory = "pkgs/{name}"\n{more}')


def project(name):
    return {
        f"pkgs/{name}/pyproject.toml": f'[project]\nname = "acme-{name}"',
        f"pkgs/{name}/{name}_lib.py": library(),
        f"pkgs/{name}/benchmarks/plain.py": benchmark(f"{name}_lib.work", f"import {name}_lib"),
    }


MONOREPO = {
    "pyproject.toml": SETTINGS + folder("vision") + folder("audio") + folder("core"),
    "benchmarks/plain.py": None,
    "shapes.py": None,
    "README.md": "pkgs/vision, pkgs/audio and pkgs/core",
    **project("vision"),
    **project("audio"),
    **project("core"),
}
SLOWER = library(23_000)


def test_a_change_to_one_project_runs_only_that_one(make_repo):
    repo = make_repo(MONOREPO)
    repo.branch({"pkgs/vision/vision_lib.py": SLOWER})
    report = compare_natively(repo)
    assert (report.outcome, verdicts(report)) == ("blocked", {"vision/area": "regression"})
    assert "did not need to run: `audio`, `core`" in comment(report, RenderContext())


EVERY = {"vision", "audio", "core"}
CORE = {"pkgs/core/core_lib.py": SLOWER}


@pytest.mark.parametrize(
    ("before", "change", "needed"),
    [
        ({}, {"pkgs/core/requirements.txt": "numpy"}, {"core"}),
        ({}, {"uv.lock": ""}, EVERY),
        ({}, {"shared/io.py": ""}, EVERY),
        ({"pkgs/audio/x.py": "import os, core_lib"}, CORE, {"core", "audio"}),
        ({"pkgs/audio/x.py": "from pkgs.core import y"}, CORE, {"core", "audio"}),
        ({"pkgs/audio/x.py": "load('core_lib.work')"}, CORE, {"core", "audio"}),
        ({"pkgs/audio/x.py": "ROOT / 'core' / 'data'"}, CORE, {"core", "audio"}),
        ({"pkgs/audio/requirements.txt": "Acme_Core>=1"}, CORE, {"core", "audio"}),
        ({"pkgs/audio/Makefile": "\tpip install ../core"}, CORE, {"core", "audio"}),
        (
            {"pkgs/audio/x.py": "import core_lib", "pkgs/vision/x.py": "import audio_lib"},
            CORE,
            EVERY,
        ),
        ({"shared/io.py": "import core_lib"}, CORE, EVERY),
        ({"pkgs/audio/x.py": "glob('../*/data')"}, CORE, {"core", "audio"}),
        ({"pkgs/audio/x.py": "os.listdir('..')"}, CORE, {"core", "audio"}),
        ({"pkgs/audio/x.py": "for each in ROOT.parent.iterdir():"}, CORE, {"core", "audio"}),
        ({"pkgs/audio/a/x.py": "ALL = Path(__file__).parents[2]"}, CORE, {"core", "audio"}),
        ({"pkgs/audio/a/x.py": "Path(__file__).parent.parent.glob('*.json')"}, CORE, {"core"}),
        ({"requirements.txt": "-e pkgs/core"}, CORE, EVERY),
        ({"pkgs/audio/conf.yaml": "_target_: core_lib.work"}, CORE, {"core", "audio"}),
        (
            {
                "pkgs/core/src/acme/base/x.py": "",
                "pkgs/audio/src/acme/y.py": "from acme import base",
            },
            CORE,
            {"core", "audio"},
        ),
        ({"pkgs/core/examples/train.py": "", "pkgs/audio/x.py": "mode = 'train'"}, CORE, {"core"}),
        ({"pkgs/audio/x.py": "# The core idea.\nfrom benchmarks import plain"}, CORE, {"core"}),
        (
            {"pyproject.toml": SETTINGS + folder("core") + folder("audio", "setup = 'x ../core'")},
            CORE,
            {"core", "audio"},
        ),
        (
            {"pyproject.toml": SETTINGS + folder("core") + folder("audio", "paths = ['../core']")},
            CORE,
            {"core", "audio"},
        ),
        ({"pyproject.toml": SETTINGS + folder("core") + table("root")}, CORE, {"core", "root"}),
    ],
)
def test_an_environment_runs_if_it_may_use_what_changed(make_repo, before, change, needed):
    repo = make_repo(MONOREPO | before)
    repo.branch(change)
    with workspace(repo.path, "main", "HEAD") as space:
        assert environments_to_run(space, settings_at(repo.path, "main", "")) == needed


TWO = SETTINGS + table("stable", "env.TURNS = 0") + table("nightly", "env.TURNS = 3000")
BY_VARIABLE = "import os\n" + library("20_000 + int(os.environ['TURNS'])")


@pytest.mark.parametrize(
    ("more", "outcome", "verdict"),
    [("", "blocked", "regression"), ("unstable = true", "pass", "unstable")],
)
def test_one_project_runs_in_each_environment(make_repo, more, outcome, verdict):
    repo = make_repo({"pyproject.toml": TWO + more})
    repo.branch({"shapes.py": BY_VARIABLE})
    report = compare_natively(repo)
    assert report.outcome == outcome
    assert verdicts(report) == {"stable/area": "unchanged", "nightly/area": verdict}


@pytest.mark.parametrize(("more", "outcome"), [("", "error"), ("unstable = true", "pass")])
def test_an_environment_that_cannot_be_built_blocks_unless_quarantined(make_repo, more, outcome):
    repo = make_repo({"pyproject.toml": f"{TWO}python = '3.99'\n{more}"})
    repo.branch({"README.md": "More."})
    report = compare_natively(repo)
    assert (report.outcome, verdicts(report)["stable/area"]) == (outcome, "unaffected")
    text = comment(report, RenderContext())
    assert "nightly" in text
    assert "There is no Python at python3.99" in text


def test_a_pattern_must_match_in_some_environment(make_repo):
    repo = make_repo({"pyproject.toml": TWO})
    repo.branch({"shapes.py": SLOWER})
    report = compare_natively(repo, patterns=("nightly/*",), probe_only=True)
    assert verdicts(report) == {"nightly/area": "not_counted"}
    report = compare_natively(repo, patterns=("aera",), probe_only=True)
    assert report.error.startswith('-k "aera" matches no benchmark in any environment')
    listed = repo.run("run", "--no-count", "-k", "area").out
    assert "stable/area" in listed
    assert "nightly/area" in listed


def test_a_change_that_is_older_than_a_project_leaves_it_out(make_repo):
    repo = make_repo(project("vision") | {"pyproject.toml": SETTINGS + folder("vision")})
    repo.branch({"README.md": "More."})
    repo.git("checkout", "-q", "main")
    repo.commit(
        project("audio") | {"pyproject.toml": SETTINGS + folder("vision") + folder("audio")}
    )
    repo.git("checkout", "-q", "change")
    report = compare_natively(repo)
    assert (report.outcome, report.environments_left_out) == ("pass", ["audio"])


@pytest.mark.parametrize(
    ("pattern", "thresholds"),
    [
        ("test_vit[a]", [5, 5]),
        ("*/test_vit*", [5, 5]),
        ("nightly/test_vit[a]", [1, 5]),
        ("tests/test_models.py::*", [5, 5]),
    ],
)
def test_a_pattern_can_leave_out_the_environment(pattern, thresholds):
    names = [f"{name}/tests/test_models.py::test_vit[a]" for name in ("stable", "nightly")]
    text = f'{TWO}[tool.drcompile.benchmarks."{pattern}"]\nthreshold = "5%"'
    settings = parse_settings(text.encode()).for_names(names)
    assert [settings.rules(name).threshold for name in names] == thresholds


@pytest.mark.long
def test_history_has_every_environment_and_outlasts_a_broken_quarantined_one(make_repo):
    repo = make_repo({"pyproject.toml": TWO + "unstable = true\n"})
    store = Store(repo.path)

    def record(change):
        commit = repo.commit(change)
        settings = settings_at(repo.path, commit, "")
        with standing_in():
            parts = [
                measure_record(store, commit, settings, Progress(), environment=name)
                for name in settings.environments
            ]
        store.append(combined(parts))
        return {name: step.verdict for name, step in combined(parts).steps.items()}

    assert record({"README.md": "One."}) == {
        "stable/area": "unchanged",
        "nightly/area": "unchanged",
    }
    broken = record({"pyproject.toml": TWO + "unstable = true\npython = '3.99'"})
    assert broken == {"stable/area": "unaffected", "nightly/area": "broken_trunk"}
    assert store.summary().benchmarks["nightly/area"].count


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("a", "dir = 'x'"), r'environments\."a"\] has no setting "dir"'),
        (table('"a/b"'), "cannot name an environment"),
        (table("a") + table("A"), "differ only in case"),
        (table("a", "directory = '/home/x'"), "one folder of the repository"),
        (table("a", "directory = 'pkgs/*'"), "one folder of the repository"),
        ("directory = 'x'", "move the settings to its pyproject.toml"),
        ("shards = 200\n" + table("a") + table("b"), "256 jobs"),
    ],
)
def test_a_mistake_in_an_environment_is_named(text, message):
    with pytest.raises(UserError, match=message):
        parse_settings((SETTINGS + text).encode())


@pytest.mark.parametrize("directory", ["pkgs/visoin", "../outside"])
def test_a_change_cannot_add_an_environment_with_no_folder(make_repo, directory):
    repo = make_repo(project("vision"))
    repo.branch({"pyproject.toml": SETTINGS + table("a", f"directory = '{directory}'")})
    error = compare_natively(repo).error
    assert error.startswith(f'In the environment "a": `directory` has "{directory}"')
