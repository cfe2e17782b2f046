"""No sample finds what another process has cached, and each still finds the user's data."""

import os
from pathlib import Path

import pytest

from drcompile.measure.sandbox import home as planning
from tests.support.repos import SETTINGS, benchmark, library
from tests.support.stand_in_counter import TINY_TORCH, compare_natively, verdicts


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("HF_HOME", "TORCH_HOME", *planning.XDG):
        monkeypatch.delenv(name, raising=False)
    files = [".cache/ledger/model", ".ledger/cache/model", ".ledger/settings", "data/rows.txt"]
    files += [".cache/huggingface/hub/gpt", ".cache/torch/hub/resnet", ".cache/speech/weights"]
    files += [".ledger/kernels/model"]
    for name in files:
        (tmp_path / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / name).write_text("mine")
    return tmp_path / "home"


def contents(folder):
    """Without the product's own cache, which holds the programs that it builds."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path: path.read_text() for path in files if folder / ".cache/drcompile" not in path.parents
    }


def caching(place, passes):
    """A library that compiles once, and finds its place when it is imported."""
    return f"""
import os, pathlib, tempfile
ENTRY = pathlib.Path({place})
def work():
    if not ENTRY.exists():
        sum(i for i in range({passes} * 1000))
        ENTRY.parent.mkdir(parents=True, exist_ok=True)
        ENTRY.write_text("compiled")
"""


PLACES = {
    "the user's own cache": "os.path.expanduser('~/.cache/ledger/model')",
    "a cache in a hidden folder": "os.path.expanduser('~/.ledger/cache/model')",
    "a cache by another name": "os.path.expanduser('~/.ledger/kernels/model')",
    "beside the user's data": "os.path.expanduser('~/data/model')",
    "XDG": "os.environ['XDG_DATA_HOME'], 'ledger/model'",
    "the temporary folder": "tempfile.gettempdir(), 'model'",
    "the checkout": "__file__ + '.compiled'",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_cache_on_disk_hides_no_slowdown(make_repo, home, place):
    # With torch, samples are forks of one warmed-up process.
    files = TINY_TORCH | {"benchmarks/plain.py": benchmark(imports="import shapes, torch")}
    repo, before = make_repo(files | {"shapes.py": caching(PLACES[place], 1)}), contents(home)
    repo.branch({"shapes.py": caching(PLACES[place], 2)})
    report = compare_natively(repo)
    assert verdicts(report) == {"area": "regression"}
    assert len(set(report.rows[0].head_samples)) == 1
    assert contents(home) == before


def test_a_failed_probe_gives_no_sample_the_users_cache(make_repo):
    def source(passes):
        fails = "    import sys\n    assert '_lsprof' not in sys.modules\n"
        return caching(PLACES["the user's own cache"], passes) + fails

    repo = make_repo({"shapes.py": source(1)})
    repo.branch({"shapes.py": source(2)})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


def test_a_probe_that_only_works_with_the_users_cache_hides_no_slowdown(make_repo):
    def source(passes):
        return f"""
            import os, sys
            ENTRY = os.path.expanduser("~/.cache/ledger/model")
            def build():
                assert "_lsprof" not in sys.modules
                sum(i for i in range({passes} * 1000))
                os.makedirs(os.path.dirname(ENTRY), exist_ok=True)
                open(ENTRY, "w").close()
            def work():
                if not os.path.exists(ENTRY):
                    build()
        """

    repo = make_repo({"shapes.py": source(1)})
    repo.branch({"shapes.py": source(2)})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


def test_a_cache_whose_path_torch_chose_at_import_hides_no_slowdown(make_repo):
    def torch(passes):
        source = caching(PLACES["the user's own cache"], passes)
        return {"torch/__init__.py": TINY_TORCH["torch/__init__.py"] + source}

    files = {"benchmarks/plain.py": benchmark("torch.work", "import torch")}
    repo = make_repo(TINY_TORCH | torch(1) | files)
    repo.branch(torch(2))
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


def reading(*expressions):
    checks = "".join(f"    assert open({path}).read() == 'mine'\n" for path in expressions)
    return f"import os\nfrom os.path import expanduser\ndef work():\n{checks}"


def test_data_and_downloaded_models_are_found(make_repo):
    source = reading(
        "expanduser('~/data/rows.txt')",
        "expanduser('~/.ledger/settings')",
        "expanduser('~/.cache/huggingface/hub/gpt')",
        "os.environ['HF_HOME'] + '/hub/gpt'",
        "os.environ['TORCH_HOME'] + '/hub/resnet'",
        "os.environ['TMPDIR'] + '/downloaded'",
    )
    setup = 'setup = "printf mine > $TMPDIR/downloaded"'
    report = compare_natively(
        make_repo({"shapes.py": source, "pyproject.toml": SETTINGS + setup}), skippable=()
    )
    assert verdicts(report) == {"area": "unchanged"}
    assert "Samples read from `~/.ledger`, `~/data`." in report.notes[0]


SCANS = """
import glob, os
def work():
    files = glob.glob(os.path.expanduser("~/{}/*"))
    assert files or {}, "Dataset not found"
    return [sum(i for i in range({} * 1000)) for _ in files]
"""


@pytest.mark.parametrize("optional", [True, False], ids=["silently missed", "an error of its own"])
@pytest.mark.long
def test_data_is_found_whether_or_not_its_absence_raises(make_repo, optional):
    repo = make_repo({"shapes.py": SCANS.format(".cache/speech", optional, 1)})
    repo.branch({"shapes.py": SCANS.format(".cache/speech", optional, 2)})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


@pytest.mark.parametrize("place", ["the user's own cache", "a cache by another name"])
@pytest.mark.long
def test_a_cache_stays_out_when_the_settings_beside_it_are_needed(make_repo, place):
    def source(passes):
        needs = "open(os.path.expanduser('~/.ledger/settings')).close(); sum("
        return caching(PLACES[place], passes).replace("sum(", needs)

    repo = make_repo({"shapes.py": source(1)})
    repo.branch({"shapes.py": source(2)})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


def test_optional_inputs_beside_a_cache_are_found(make_repo, home):
    (home / ".ledger/cache/model").unlink()
    (home / ".ledger/cache").rmdir()

    def source(passes):
        optional = f"{passes} * os.path.exists(os.path.expanduser('~/.ledger/settings'))"
        return caching(PLACES["a cache by another name"], optional)

    repo = make_repo({"shapes.py": source(1)})
    repo.branch({"shapes.py": source(2)})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


@pytest.mark.long
def test_data_and_caches_are_told_apart_on_a_disk_without_access_times(make_repo, monkeypatch):
    monkeypatch.setattr(planning, "_was_used", lambda _: False)
    reads = "\nopen(os.path.expanduser('~/data/rows.txt')).close()"
    place = PLACES["the user's own cache"]
    repo = make_repo({"shapes.py": caching(place, 1) + reads})
    repo.branch({"shapes.py": caching(place, 2) + reads})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


def test_inputs_that_set_up_makes_once_are_there_for_every_sample(make_repo):
    suite = """
        import functools, pathlib, tempfile, shapes
        from drcompile import benchmark
        @functools.cache
        def inputs():
            folder = pathlib.Path(tempfile.mkdtemp())
            (folder / "rows.txt").touch()
            return folder
        @benchmark(metric="instruction_count")
        def area():
            folder = inputs()
            return lambda: [shapes.work() for _ in folder.glob("*")]
    """
    repo = make_repo({"benchmarks/plain.py": suite})
    repo.branch({"shapes.py": library(40_000)})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


DATABASE = """
import sqlite3
db = sqlite3.connect("cache.db")
db.execute("create table if not exists compiled (code)")
def work():
    if not db.execute("select * from compiled").fetchall():
        db.execute("insert into compiled values (?)", [sum(i for i in range({} * 1000))])
        db.commit()
"""


def test_a_cache_that_importing_makes_in_the_checkout_hides_no_slowdown(make_repo):
    repo = make_repo({"shapes.py": DATABASE.format(1)})
    repo.branch({"shapes.py": DATABASE.format(2)})
    assert verdicts(compare_natively(repo)) == {"area": "regression"}


def test_a_tracked_file_that_samples_change_is_named(make_repo):
    source = "def work():\n    with open('calls.txt', 'a') as file: file.write('.')"
    report = compare_natively(make_repo({"shapes.py": source, "calls.txt": ""}))
    assert "wrote `calls.txt`, which all samples share" in report.notes[0]


def test_a_cache_at_a_fixed_path_is_named(make_repo, tmp_path):
    place = tmp_path / "fixed/model"
    report = compare_natively(make_repo({"shapes.py": caching(repr(str(place)), 1)}))
    assert f"wrote `{place}`, which all samples share" in report.notes[0]


@pytest.mark.parametrize("when", ["", "work()"], ids=["when it is called", "at import"])
def test_data_in_a_cache_folder_is_supplied_when_needed(make_repo, when):
    source = reading("expanduser('~/.cache/speech/weights')") + when
    report = compare_natively(make_repo({"shapes.py": source}), skippable=())
    assert (verdicts(report), report.rows[0].note) == ({"area": "unchanged"}, None)
    assert "Samples read from `~/.cache/speech`." in report.notes[0]


REMEMBERS = """
import functools, pathlib, tempfile
@functools.cache
def folder():
    made = pathlib.Path(tempfile.mkdtemp())
    (made / "input").write_text("rows")
    return made
def work():
    {}
"""


@pytest.mark.parametrize(
    ("use", "notes"), [("(folder() / 'output').touch()", 0), ("(folder() / 'input').stat()", 1)]
)
def test_what_the_warm_up_made_is_kept_as_far_as_it_is_needed(make_repo, use, notes):
    report = compare_natively(make_repo({"shapes.py": REMEMBERS.format(use)}), skippable=())
    assert (verdicts(report), report.rows[0].note) == ({"area": "unchanged"}, None)
    assert ["files that the warm-up wrote" in note for note in report.notes] == [True] * notes


def test_a_file_written_at_import_is_restored_for_each_sample(make_repo):
    source = """
        import os
        LOG = open(os.path.expanduser("~/log"), "a", buffering=1)
        LOG.write("imported\\n")
        def work():
            assert open(LOG.name).read() == "imported\\n"
            LOG.write("called\\n")
    """
    report = compare_natively(make_repo({"shapes.py": source}), skippable=())
    assert (verdicts(report), report.notes) == ({"area": "unchanged"}, [])


def test_env_can_share_a_folder_and_the_report_says_so(make_repo, home, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
    source = reading("os.environ['XDG_CACHE_HOME'] + '/ledger/model'")
    files = {"shapes.py": source, "pyproject.toml": f'{SETTINGS}env = ["XDG_CACHE_HOME"]'}
    report = compare_natively(make_repo(files), skippable=())
    assert verdicts(report) == {"area": "unchanged"}
    assert "the same `XDG_CACHE_HOME`" in report.notes[0]


def test_data_past_the_limit_is_linked(home, tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "MAX_ENTRIES", 10)
    names = [f"data/set/{number % 5}/{number}" for number in range(20)]
    for name in names:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(name)
    usage, private = planning.Usage(data=frozenset({"data", "data/set"})), tmp_path / "private"
    planning.plan_home(home, usage).make(private)
    assert sum(len(files) for _, _, files in os.walk(private / "data")) <= 10
    assert [(private / name).read_text() for name in names] == names


def test_a_daemon_ends_with_its_sample_and_output_does_not_pile_up(make_repo, tmp_path):
    pids = tmp_path / "pids"
    source = f"""
        import os, pathlib, stat
        def work():
            os.system("setsid sleep 600 & echo $! >> {pids}")
            os.write(1, b"x" * 10**6)
            assert not stat.S_ISREG(os.fstat(1).st_mode)
    """
    assert verdicts(compare_natively(make_repo({"shapes.py": source}), skippable=())) == {
        "area": "unchanged"
    }
    alive = [pid for pid in pids.read_text().split() if Path(f"/proc/{pid}/cwd").exists()]
    assert len(pids.read_text().split()) >= 8
    assert alive == []
