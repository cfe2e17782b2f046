"""What a fork server does once for all its benchmark processes."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# Like a module that registers names as it runs, it fails in another way when run again.
BROKEN_INDUCTOR = """
import sys, types
errors = ["a duplicate name"] * 9 + ["the typo"]
def find_spec(name, *rest):
    if name == "torch._inductor.kernel":
        raise NameError(errors.pop())
sys.meta_path.insert(0, types.SimpleNamespace(find_spec=find_spec))

import torch
from drcompile.worker import torch_adapter
torch_adapter.prepare_fork_server()
print("the typo" not in errors)
print(torch.compile(lambda x: x * 2, backend="eager")(torch.ones(1)).item())
for use in ("torch.compile(lambda x: x * 3)(torch.ones(1))", "import torch._inductor.lowering"):
    try:
        exec(use)
    except Exception as error:
        print("the typo" in str(error))
"""


def test_a_broken_inductor_fails_only_its_users_with_the_original_error():
    printed = subprocess.check_output([sys.executable, "-c", BROKEN_INDUCTOR], text=True)
    tried_in_server, eager, *first_error = printed.split()
    assert (tried_in_server, eager, first_error) == ("True", "2.0", ["True", "True"])
