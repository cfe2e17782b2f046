"""Real probes of small projects. In each trap the count rises, though no changed function runs."""

from textwrap import dedent

import pytest

from tests.support.repos import SETTINGS, benchmark
from tests.support.stand_in_counter import compare_natively, verdicts

SPIN = "def spin(turns):\n    for _ in range(turns * 1000):\n        pass\n"
WORK = "def work():\n    spin(10)\n"
LISTING_METACLASS = """
    class Rules(type):
        def __init__(cls, name, bases, namespace):
            cls.turns = 10 * len(namespace)
    class Base(metaclass=Rules): ...
    class Checks(Base):
        pass
    work = lambda: spin(Checks.turns)
"""
PROTOCOL = """
    import boxes, typing
    @typing.runtime_checkable
    class Audited(typing.Protocol):
        def audit_trail(self): ...
    n = 20 if isinstance(boxes.Box(), Audited) else 10
    work = lambda: spin(n)
"""
RESOLVED = """
    import pkgutil
    try:
        n = pkgutil.resolve_name("conf:TURNS")
    except AttributeError:
        n = 10
    work = lambda: spin(n)
"""


def compare(make_repo, base, head, **fields):
    base = base | {"shapes.py": SPIN + dedent(base.get("shapes.py", WORK))}
    if "shapes.py" in head:
        head = head | {"shapes.py": SPIN + dedent(head["shapes.py"])}
    repo = make_repo(base)
    repo.branch(head)
    return compare_natively(repo, **fields)


def edited(source, **others):
    """A project in which head turns each `SOME` from 10 into 20."""
    files = {"shapes.py": source} | {name.replace("_", "."): text for name, text in others.items()}
    return [
        {path: dedent(text).replace("SOME", number) for path, text in files.items()}
        for number in ("10", "20")
    ]


TRAPS = {
    "run at import": edited(
        "def size():\n    return SOME\nn = size()\nwork = lambda: spin(n)\n",
    ),
    "run only in the warm-up": edited("""
        import functools
        @functools.cache
        def size():
            return SOME
        def work():
            spin(size())
    """),
    "a default": edited("def work(n=SOME):\n    spin(n)\n"),
    "a default that is only inspected": edited("""
        import inspect
        def other(n=SOME): ...
        n = inspect.signature(other).parameters["n"].default
        work = lambda: spin(n)
    """),
    "a default that is read directly": edited("""
        def other(n=SOME): ...
        def work():
            spin(other.__defaults__[0])
    """),
    "an annotation": edited("""
        def other(n: SOME): ...
        def work():
            spin(other.__annotations__["n"])
    """),
    "an annotation that the standard library reads": edited("""
        import functools
        types = {10: int, 20: float}
        dispatch = functools.singledispatch(print)
        def fast(x: types[SOME]): ...
        dispatch.register(fast)
        n = 10 if int in dispatch.registry else 20
        work = lambda: spin(n)
    """),
    "a method that a metaclass lists": (
        {"shapes.py": LISTING_METACLASS},
        {"shapes.py": LISTING_METACLASS.replace("pass", "def rule_b(self): ...")},
    ),
    "a method that a protocol asks for": (
        {"shapes.py": PROTOCOL, "boxes.py": "class Box:\n    pass\n"},
        {"boxes.py": "class Box:\n    def audit_trail(self): ...\n"},
    ),
    "a constant that moves past a circular import": (
        {
            "shapes.py": "import conf\nwork = lambda: spin(conf.user.TURNS)\n",
            "conf.py": "TURNS = 10\nimport user\n",
            "user.py": "import conf\nTURNS = getattr(conf, 'TURNS', 20)\n",
        },
        {"conf.py": "import user\nTURNS = 10\n"},
    ),
    "a name inside a dotted string": (
        {"shapes.py": RESOLVED, "conf.py": ""},
        {"conf.py": "TURNS = 20\n"},
    ),
    "a code object": edited("""
        def other():
            return SOME
        def work():
            spin(other.__code__.co_consts[-1])
    """),
    "a class attribute": edited("class A:\n    n = SOME\ndef work():\n    spin(A.n)\n"),
    "a thread": edited("""
        import threading
        found = []
        def size():
            found.append(SOME)
        thread = threading.Thread(target=size)
        thread.start()
        thread.join()
        work = lambda: spin(found[0])
    """),
    "a low-level thread": edited("""
        import _thread, time
        found = []
        def size():
            found.append(SOME)
        _thread.start_new_thread(size, ())
        while not found:
            time.sleep(0.01)
        work = lambda: spin(found[0])
    """),
    "a child Python": edited(
        """
        import subprocess, sys
        n = int(subprocess.check_output([sys.executable, "-c", "import sizes; sizes.show()"]))
        work = lambda: spin(n)
        """,
        sizes_py="def show():\n    print(SOME)\n",
    ),
    "a fork": edited("""
        import os
        def size():
            return SOME
        if not (child := os.fork()):
            os._exit(size())
        n = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        work = lambda: spin(n)
    """),
    "a docstring": edited('def other():\n    "SOME"\ndef work():\n    spin(int(other.__doc__))\n'),
    "a comment in a file that is read": edited(
        "n = int(open('sizes.py').read()[1:])\nwork = lambda: spin(n)\n", sizes_py="# SOME\n"
    ),
    "a function's source": edited("""
        import inspect
        def other():
            pass  # SOME
        n = int(inspect.getsource(other).split("#")[1])
        work = lambda: spin(n)
    """),
    "a data file": edited(
        "n = int(open('size.txt').read())\nwork = lambda: spin(n)\n", size_txt="SOME"
    ),
    "a data file that native code reads": edited(
        """
        import ctypes, os
        n = int(os.read(ctypes.CDLL(None).open(b"size.txt", 0), 9))
        work = lambda: spin(n)
        """,
        size_txt="SOME",
    ),
    "a data file that another program reads": edited(
        "import os\nn = int(os.popen('cat size.txt').read())\nwork = lambda: spin(n)\n",
        size_txt="SOME",
    ),
    "a new file that is tested for": (
        {"shapes.py": "import os\ndef work():\n    spin(10 + 10 * os.path.exists('slow'))\n"},
        {"slow": ""},
    ),
    "a new file that native code tests for": (
        {
            "shapes.py": """
                import ctypes
                n = 20 + 10 * ctypes.CDLL(None).access(b"./slow.flag", 0)
                work = lambda: spin(n)
            """
        },
        {"slow.flag": ""},
    ),
    "a new function that another library lists": (
        {
            "shapes.py": """
                import parts, sys
                sys.path.append("vendor/site-packages")
                import plugins
                n = plugins.count(parts)
                work = lambda: spin(n)
            """,
            "parts.py": "",
            "vendor/site-packages/plugins.py": "def count(module):\n    return len(dir(module))\n",
        },
        {"parts.py": "def extra(): ...\n"},
    ),
    "the order of __all__": (
        {
            "shapes.py": "import parts\nn = len(parts.__all__[0])\nwork = lambda: spin(n)\n",
            "parts.py": "__all__ = ['area', 'perimeter']\n",
        },
        {"parts.py": "__all__ = ['perimeter', 'area']\n"},
    ),
    "a new file in a listed folder": (
        {
            "shapes.py": "import glob\nn = len(glob.glob('d/*'))\nwork = lambda: spin(n)\n",
            "d/a": "",
        },
        {"d/b": ""},
    ),
    "a new plugin that is only found": (
        {
            "shapes.py": """
                import importlib.util
                n = 20 if importlib.util.find_spec("plugin") else 10
                work = lambda: spin(n)
            """
        },
        {"plugin.py": ""},
    ),
    **{
        f"a new constant that is imported if it exists, from {source}": (
            {
                "shapes.py": "import lib.user\nwork = lambda: spin(lib.user.SIZE)\n",
                "lib/__init__.py": "from lib.sizes import *\n",
                "lib/sizes.py": "",
                "lib/user.py": f"""
                    try:
                        from {source} import LARGE as SIZE
                    except ImportError:
                        SIZE = 10
                """,
            },
            {"lib/sizes.py": "LARGE = 20\n"},
        )
        for source in (".sizes", "lib")
    },
    **{
        f"a new function that is {how}": (
            {"shapes.py": f"import parts\nn = {size}\nwork = lambda: spin(n)\n", "parts.py": ""},
            {"parts.py": "def extra(): ...\n"},
        )
        for how, size in {
            "looked for": "10 + 10 * hasattr(parts, 'extra')",
            "looked for by a computed name": "10 + 10 * hasattr(parts, 'artxe'[::-1])",
            "listed": "len(dir(parts))",
        }.items()
    },
}

HARMLESS = {
    "a comment": ({}, {"shapes.py": "# Spin.\n" + WORK}),
    "a docstring": ({}, {"shapes.py": 'def work():\n    "Spin."\n    spin(10)\n'}),
    "a function that nothing calls": edited(WORK + "def other():\n    spin(SOME)\n"),
    "a method that nothing calls": edited(
        WORK + "class A:\n    def m(self):\n        spin(SOME)\n"
    ),
    "a new function": ({}, {"shapes.py": "def perimeter(): ...\n" + WORK}),
    "a new function whose name the probe uses": ({}, {"shapes.py": "def describe(): ...\n" + WORK}),
    "an import of a name that other modules use": (
        {
            "shapes.py": "from sizes import girth\nimport parts\n" + WORK,
            "sizes.py": "__all__ = ['girth']\ndef girth(): ...\n",
            "parts.py": "",
        },
        {"parts.py": "from sizes import girth\n"},
    ),
    "a new function and its entry in __all__": (
        {"shapes.py": "__all__ = ['work']\n" + WORK},
        {"shapes.py": "__all__ = ['work', 'perimeter']\ndef perimeter(): ...\n" + WORK},
    ),
    "a function beside a set whose order does not matter": edited("""
        KINDS = {"round", "square"}
        def other():
            return SOME
        def work():
            for kind in KINDS:
                spin(5 * (kind in KINDS) * len(sorted(KINDS)))
    """),
    "a module that nothing imports": edited(WORK, extra_py="SIZE = SOME\n"),
    "the README": edited(WORK, README_md="SOME"),
    "a new test": ({}, {"tests/test_shapes.py": "def test_work(): ...\n"}),
}


@pytest.mark.parametrize("name", TRAPS)
def test_skipping_hides_no_slowdown(make_repo, name):
    assert verdicts(compare(make_repo, *TRAPS[name])) == {"area": "regression"}


@pytest.mark.parametrize("name", HARMLESS)
def test_what_a_change_cannot_reach_is_not_counted(make_repo, name):
    report = compare(make_repo, *HARMLESS[name])
    (row,) = report.rows
    assert (row.verdict, row.gates, row.base_count, row.pairs) == ("unaffected", True, None, 0)
    assert (report.outcome, report.reach.benchmarks) == ("pass", 0)


def test_a_path_that_the_order_of_a_set_chooses_is_counted(make_repo):
    source = """
        KINDS = {"round", "square"}
        def rare():
            return SOME
        def work():
            spin(10)
            if next(iter(KINDS)) == "never":
                rare()
    """
    assert verdicts(compare(make_repo, *edited(source))) == {"area": "unchanged"}


def test_only_the_benchmark_that_opens_a_data_file_is_counted(make_repo):
    reader = "import ctypes\ndef read():\n    ctypes.CDLL(None).open(b'size.txt', 0)\n" + WORK
    base, head = edited(reader, size_txt="SOME")
    base["benchmarks/more.py"] = benchmark("shapes.read", name="reader")
    found = verdicts(compare(make_repo, base, head))
    assert found == {"area": "unaffected", "reader": "unchanged"}


@pytest.mark.parametrize("path", ["native.c", "requirements.txt"])
def test_native_code_and_dependencies_reach_everything(make_repo, path):
    assert verdicts(compare(make_repo, {path: "a"}, {path: "b"})) == {"area": "unchanged"}


@pytest.mark.parametrize(
    ("settings", "fields"),
    [("count-all = true", {}), ("", {"skippable": ()}), ("", {"patterns": ("area",)})],
)
def test_counting_can_be_asked_for(make_repo, settings, fields):
    report = compare(make_repo, {"pyproject.toml": SETTINGS + settings}, {"a.md": ""}, **fields)
    assert (verdicts(report), report.reach) == ({"area": "unchanged"}, None)


def test_what_head_adds_or_edits_in_the_suite_is_run(make_repo):
    head = {
        "benchmarks/plain.py": benchmark("lambda: 1 / 0"),
        "benchmarks/more.py": benchmark(name="more"),
    }
    assert verdicts(compare(make_repo, {}, head)) == {"area": "failure", "more": "unchanged"}


def test_the_report_lists_the_changed_functions_that_no_benchmark_runs(make_repo):
    base, head = edited("def work():\n    spin(SOME)\ndef other():\n    spin(SOME)\n")
    head["tests/test_shapes.py"] = "def test_work(): ...\n"
    reach = compare(make_repo, base, head).reach
    assert reach.benchmarks == 1
    assert [(f.file, f.function, f.line) for f in reach.not_run] == [("shapes.py", "other", 6)]
