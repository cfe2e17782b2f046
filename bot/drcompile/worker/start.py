"""The script that the project's interpreter runs: `python start.py ENTRY ARGUMENTS...`.

It loads the worker under a private name, so that `drcompile` itself can be the code under test.
"""

import os
import sys

if __name__ == "__main__":
    HERE = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != os.path.realpath(HERE)]

    AT_START = frozenset(sys.modules)

    import importlib
    import types

    package = types.ModuleType("_drcompile_worker")
    package.__path__ = [HERE]
    vars(package)["MODULES_AT_START"] = AT_START
    sys.modules[package.__name__] = package
    importlib.import_module(f"{package.__name__}.entry.{sys.argv[1]}").main(*sys.argv[2:])
