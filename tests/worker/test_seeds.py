import subprocess
import sys

PROGRAM = """
import random, sympy
from drcompile.worker.sampling.seeds import pin_seeds
pin_seeds()
import numpy

asked = []
class Odd(sympy.Expr):
    pass
for fact in ("positive", "negative", "zero", "integer", "rational", "finite", "even", "real"):
    Odd._prop_handler[fact] = lambda _, fact=fact: asked.append(fact)
Odd().is_prime
print(len(asked), asked)
print(random.random(), random.Random().random(), numpy.random.default_rng().random())
"""


def test_two_processes_get_the_same_random_numbers_and_sympy_rule_order():
    first, second = (subprocess.check_output([sys.executable, "-c", PROGRAM]) for _ in range(2))
    assert int(first.split()[0]) >= 6
    assert first == second
