"""What a root does once for all its hosts."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# Like a module that registers names as it runs, it fails in another way when run again.
BROKEN_INDUCTOR = """
import sys, types
errors = iter(["the typo", "a duplicate name"])
def find_spec(name, *rest):
    if name == "torch._inductor.lowering":
        raise NameError(next(errors))
sys.meta_path.insert(0, types.SimpleNamespace(find_spec=find_spec))

import torch
from drcompile.worker import torch_adapter
torch_adapter.prepare_root()
print(next(errors))
print(torch.compile(lambda x: x * 2, backend="eager")(torch.ones(1)).item())
try:
    torch.compile(lambda x: x * 3)(torch.ones(1))
except Exception as error:
    print(error)
"""


def test_a_broken_inductor_fails_only_its_users_and_with_its_first_error():
    printed = subprocess.check_output([sys.executable, "-c", BROKEN_INDUCTOR], text=True)
    unraised, eager, inductor = printed.split("\n", 2)
    assert (unraised, eager) == ("a duplicate name", "2.0")
    assert "the typo" in inductor
