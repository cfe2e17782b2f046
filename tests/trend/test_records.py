import pytest

from drcompile.models.report import Cause
from drcompile.trend.records import main_cause

CALLEE, CALLER = ("deepcopy", "/lib/copy.py", 128), ("Graph.lint", "torch/fx/graph.py", 40)


@pytest.mark.parametrize(
    ("changed", "caller_changed", "named"),
    [(False, True, CALLER), (True, True, CALLEE), (True, False, CALLEE), (False, False, CALLEE)],
)
def test_a_step_names_the_caller_if_the_commit_edits_only_that(changed, caller_changed, named):
    fields = "function", "file", "line", "caller", "caller_file", "caller_line"
    cause = Cause(
        **dict(zip(fields, CALLEE + CALLER, strict=True)),
        instructions=5,
        kind="new_call",
        base_calls=0,
        head_calls=1,
        changed=changed,
        caller_changed=caller_changed,
    )
    found = main_cause(cause)
    assert (found.function, found.file, found.line, found.instructions) == (*named, 5)
