"""The fork tree, as seen from inside. measure/workers/client.py drives it.

    root      imports torch once, then forks on request
    └ warden  reports how its host ended, and adopts what the host leaves running
      └ host  imports one benchmark's file and warms up
        └ sample

Messages are lines of JSON on a socket. Each host gets its own socket, passed through the root's.
"""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import json
import os
import resource
import socket
import sys
import tempfile
from collections.abc import Callable
from typing import Any, NoReturn

from ..collect import loader
from ..collect.decorator import Benchmark
from ..errors import WORKER_FOLDER, UncountableBenchmark, UnsupportedEnvironment, describe
from ..processes import adopt_orphans, kill_descendants
from ..sampling import sample
from ..sampling.background_work import other_threads
from ..sampling.cold_imports import forget_own_imports, once_imported
from ..sampling.memory_layout import install_allocator
from ..sampling.seeds import pin_random, pin_seeds

_ours = [os.getpid()]
"""The processes of the tree down to this one. Any other is a fork that the project made."""


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.socket = socket.socket(fileno=descriptor)
        self.socket.setblocking(True)
        self._lines = self.socket.makefile("rb")

    def receive(self) -> Any:
        line = self._lines.readline()
        return json.loads(line) if line else None

    def send(self, message: dict[str, Any]) -> None:
        self.socket.sendall(json.dumps(message).encode() + b"\n")


def main(descriptor: str) -> NoReturn:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(all_threads=False)
    gc.disable()
    adopt_orphans()
    channel = Channel(int(descriptor))
    _reporting(channel, lambda: _root(channel))
    os._exit(0)


def enter_project(first: list[str], last: list[str]) -> None:
    """Put the side's own tree on the import path, for child processes too."""
    inherited = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    sys.path[:] = [*first, *sys.path, *last]
    if first:
        os.environ["PYTHONPATH"] = os.pathsep.join(first + inherited)


def _root(channel: Channel) -> None:
    start = channel.receive()
    enter_project(start["first"], start["last"])
    pin_seeds()  # Libraries make generators of their own as they are imported.
    if start["torch"]:
        from .. import torch_adapter

        torch_adapter.prepare_root()
    channel.send({"ready": True})
    try:
        while descriptors := socket.recv_fds(channel.socket, 1, 2)[1]:
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            if _fork():
                for descriptor in descriptors:
                    os.close(descriptor)
            else:
                os.close(channel.socket.detach())
                _warden(*descriptors)
    finally:
        # The driver has gone, perhaps killed. A hung sample would never notice.
        kill_descendants(os.getpid())


def _warden(connection: int, output: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        adopt_orphans()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        channel = Channel(connection)
        channel.send({"warden": os.getpid()})
        if not (host := _fork()):
            _reporting(channel, lambda: _host(channel))
            os._exit(0)
        # On the pid, not the socket: a crashed process's own child may hold that open.
        while (ended := os.wait())[0] != host:
            pass
        channel.send({"exit": os.waitstatus_to_exitcode(ended[1])})
        kill_descendants(os.getpid())
    finally:
        os._exit(0)


def _host(channel: Channel) -> None:
    request = channel.receive()
    file, name = request["file"], request["name"]
    os.environ.update(request["variables"])
    tempfile.tempdir = None
    sys.argv = [file]
    if name is None:
        channel.send({**loader.describe_file(file), "torch": "torch" in sys.modules})
        return
    if request.get("allocator"):
        install_allocator(request["allocator"], request["seed"])
    if request.get("profiled"):
        # A later import would load standard modules that a cold benchmark has to pay for.
        from ..profiling import passes  # noqa: F401
    loader.provide_api()
    if request.get("cold"):
        forget_own_imports()

    def serve(benchmark: Benchmark) -> None:
        steps = _steps(channel, benchmark, request["folder"])
        sample.run(benchmark, steps, benchmark.warm_up, benchmark.set_up)

    with once_imported("random", pin_random):
        loader.use(file, name, serve)


def _steps(channel: Channel, benchmark: Benchmark, folder: str) -> sample.Steps:
    """Warm up, and then take each sample in a fork that goes on from here, inside any loop."""

    def pause() -> None:
        """Let the driver note the files that have been written so far."""
        channel.send({"set_up": True})
        channel.receive()

    channel.send({"imported": True})
    written = []
    if benchmark.warm_up:
        written = yield from sample.warm_up(benchmark, folder, pause)
    else:
        pause()
    # A fork loses the other threads, and hangs on any lock that one of them held.
    answer = {"forkable": not other_threads(), "inherits_warm_up": benchmark.inherits_warm_up}
    channel.send({**answer, "written": written})
    while order := channel.receive():
        if order["fork"] and (pid := _fork()):
            channel.send({"exit": os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])})
            continue
        result = yield from sample.take(benchmark, order)
        if os.getpid() in _ours:
            channel.send({**result, "modules": _module_files()})
        break
    os._exit(0)


def _module_files() -> dict[str, str]:
    """Where each module came from, but for the standard library's and the worker's own."""
    files = {}
    for name, module in list(sys.modules.items()):
        # Not getattr: lazy modules import on any lookup.
        with contextlib.suppress(AttributeError):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and os.path.isabs(file) and not _is_shared(name, file):
                files[name] = file
    return files


def _is_shared(name: str, file: str) -> bool:
    if name == "drcompile" or name.startswith("drcompile.worker"):
        return file.startswith(os.path.dirname(WORKER_FOLDER))
    return name.partition(".")[0] in sys.stdlib_module_names or file.startswith(WORKER_FOLDER)


def _fork() -> int:
    if not (pid := os.fork()):
        _ours.append(os.getpid())
    return pid


def _reporting(channel: Channel, work: Callable[[], None]) -> None:
    try:
        work()
    except BaseException as error:
        if os.getpid() not in _ours:
            # The project's own fork has ended. That is for its parent to judge, not for us.
            code = error.code if isinstance(error, SystemExit) else 1
            os._exit(code & 0xFF if isinstance(code, int) else int(code is not None))
        kinds = {
            "fatal": isinstance(error, UnsupportedEnvironment),
            "refused": isinstance(error, UncountableBenchmark),
        }
        with contextlib.suppress(OSError):
            channel.send({"error": describe(error), **kinds})
