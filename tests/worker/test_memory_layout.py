"""Forks of one process must not share a memory layout."""

import subprocess
import sys

# It runs in a process of its own, since it renumbers every type.
PROGRAM = """
import ctypes, os, sys
from drcompile.worker.sampling.memory_layout import randomize_layout

def addresses():
    objects = [bytes(size) for size in range(20, 400)]
    return hash(tuple(map(id, objects)))

def padding_size():
    return sum(map(len, padding))

def version_tag(cls):
    # tp_version_tag comes after 48 pointer-sized fields of PyTypeObject.
    return ctypes.c_uint.from_address(id(cls) + 48 * ctypes.sizeof(ctypes.c_void_p)).value

def order_of_version_tags():
    assert len({version_tag(cls) for cls in classes} - {0}) == len(classes)
    return ",".join(cls.__name__ for cls in sorted(classes, key=version_tag))

classes = [type(f"C{number}", (), {}) for number in range(30)]
for cls in classes:
    cls.__init__  # As in a fork server, the types have their tags before the fork.
describe = globals()[sys.argv[1]]
for seed in sys.argv[2:]:
    if not os.fork():
        padding = randomize_layout(int(seed))
        print(describe(), flush=True)
        os._exit(0)
    assert os.wait()[1] == 0
"""


def in_forks(function, *seeds):
    """What a function of the program returns in one fork for each seed."""
    command = [sys.executable, "-c", PROGRAM, function, *map(str, seeds)]
    return subprocess.check_output(command, text=True).split()


def test_each_seed_gives_new_objects_other_addresses():
    assert len(set(in_forks("addresses", 1, 2, 3, 4))) == 4


def test_each_seed_holds_another_amount_of_memory():
    assert len(set(in_forks("padding_size", 1, 2, 3, 4))) == 4


def test_each_seed_gives_types_their_version_tags_in_another_order():
    assert len(set(in_forks("order_of_version_tags", 1, 2, 3, 4))) == 4
