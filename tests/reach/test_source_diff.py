import pytest

from drcompile.reach.introspection import TOP_LEVEL, introspection_in
from drcompile.reach.source_diff import SourceChange, diff_source

F, G = "def f(x):\n    return x\n", "def g():\n    return 2\n"


def diff(base, head):
    return diff_source(base.encode(), head.encode())


@pytest.mark.parametrize(
    "head",
    [
        f"# A comment.\n\n\n{F}{G}",
        G + F,
        "def f(\n    x,\n):\n    return (x)\n" + G,
        (F + G).replace("\n", "\r\n"),
        "\ufeff" + F + G,
        "if TYPE_CHECKING:\n    import numpy\n" + F + G,
    ],
)
def test_the_same_code_is_no_change(head):
    assert diff(F + G, head) == SourceChange()


def test_a_docstring_is_told_apart_from_code():
    assert diff(F, 'def f(x):\n    "Return x."\n    return x\n') == SourceChange(docstrings=True)


def test_an_edit_belongs_to_the_outermost_function_and_has_each_sides_lines():
    base = "class A:\n    def m(self):\n        return lambda: 1\n"
    change = diff(base, "\n" + base.replace("1", "2"))
    (function,) = change.functions
    assert (function.name, function.spans) == ("A.m", {"base": [(2, 3)], "head": [(3, 4)]})
    assert not change.top_level
    assert not change.names


def test_a_new_parameter_changes_only_the_signature():
    change = diff("def f(x=dict()): ...\n", "def f(x=dict(), y=1): ...\n")
    assert not change.top_level
    assert [function.signature_changed for function in change.functions] == [True]


@pytest.mark.parametrize(
    ("added", "name"), [(G, "g"), ("LIMIT = 3\n", "LIMIT"), ("from os import path\n", "path")]
)
def test_a_new_name_has_no_other_effect(added, name):
    change = diff(F, F + added)
    assert (change.names, change.top_level) == ({name}, False)


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ("N = 1\n", "N = 2\n"),
        ("", "N = compute()\n"),
        (F, "@register\n" + F),
        ("", "@register\n" + F),
        (F, F.replace("(x)", "(x=compute())")),
        ("class A:\n    pass\n", "class A(B):\n    pass\n"),
        ("class A:\n    pass\n", "class A:\n    size = 1\n"),
        ("class A:\n    pass\n", "class A:\n    def __eq__(self, other): ...\n"),
        ("from a import f\n", "from b import f\n"),
        ("", "from a import *\n"),
        (F, "def f(:\n"),
    ],
)
def test_other_module_and_class_code_changes_the_top_level(base, head):
    assert diff(base, head).top_level


@pytest.mark.parametrize(
    ("source", "kind", "expected"),
    [
        ("def f(o, n):\n    return getattr(o, n)\n", "names", {(1, 2)}),
        ("def f(o):\n    return getattr(o, 'size', 0), o.eval()\n", "names", set()),
        ("ALL = dir()\n", "names", {TOP_LEVEL}),
        ("def f(o):\n    return o.__doc__\n", "docstrings", {(1, 2)}),
        ("def f():\n    return hash('a') % 2\n", "hashes", {(1, 2)}),
        ("def __hash__(self):\n    return hash(self.key)\n", "hashes", set()),
        ("def f():\n    return has_avx512()\n", "processor", {(1, 2)}),
    ],
)
def test_introspection_is_found_by_function(source, kind, expected):
    assert introspection_in(source.encode())[kind] == expected


def test_a_set_is_found_at_the_start_of_a_very_long_expression():
    source = f"def f():\n    return list({{1, 2}}{' | other' * 1200})\n"
    assert introspection_in(source.encode())["hashes"] == {(1, 2)}
