import pytest

from drcompile.models.report import Cause
from drcompile.trend.records import main_cause

CALLEE, CALLER = ("deepcopy", "/lib/copy.py", 128), ("Graph.lint", "torch/fx/graph.py", 40)


@pytest.mark.parametrize(
    ("changed", "caller_changed", "named"),
    [(False, True, CALLER), (True, True, CALLEE), (True, False, CALLEE), (False, False, CALLEE)],
)
def test_a_record_names_the_caller_if_only_the_caller_was_edited(changed, caller_changed, named):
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
    recorded = main_cause(cause)
    assert (recorded.function, recorded.file, recorded.line, recorded.instructions) == (*named, 5)
