import subprocess
import sys

# In a process of its own, since it renumbers every type.
PROGRAM = """
import os
from drcompile.worker.sampling.memory_layout import redraw
for seed in (1, 1, 2, 3, 4):
    if not os.fork():
        ballast = redraw(seed)
        objects = [bytes(size) for size in range(20, 400)]
        print(hash(tuple(map(id, objects))), flush=True)
        os._exit(0)
    os.wait()
"""


def test_forks_of_one_process_get_different_addresses():
    layouts = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split()
    assert len(set(layouts[1:])) == 4
