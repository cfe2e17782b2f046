from pathlib import Path
from types import SimpleNamespace

from drcompile.measure.sampling.source_merge import source_profile


def statements_of(source, lines, folder):
    """The texts of the statements in a stack that passes through these lines."""
    file = folder / "model.py"
    file.write_text(source)
    side = SimpleNamespace(owns=lambda _: True, source_of=lambda path: Path(path).name)
    profile = source_profile([([(str(file), line, "f") for line in lines], "steps", 1)], side)
    ((stack, _, _),) = profile.stacks
    return [profile.statements[index].text for index in stack]


def test_a_comprehension_is_part_of_its_statement(tmp_path):
    source = "def f(xs):\n    return [\n        g(x) for x in xs]\ndef g(x):\n    return x\n"
    assert statements_of(source, [2, 3, 5], tmp_path) == ["return [g(x) for x in xs]", "return x"]


def test_a_statement_too_long_to_print_is_still_listed(tmp_path):
    source = f"def f(x):\n    return {' + '.join(['x'] * 900)}\n"
    assert statements_of(source, [2], tmp_path) == ["a very long statement"]
