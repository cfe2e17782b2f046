"""The fork tree, as seen from inside. measure/workers.py drives it.

    root      imports torch once, then forks on request
    └ warden  leads a process group, and reports how its host ended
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
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from . import discovery, sample
from .bystanders import other_threads
from .declaration import Benchmark
from .problem import Unmeasurable, describe
from .seeds import pin_seeds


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
        from . import torch_adapter

        torch_adapter.prepare_root()
    channel.send({"ready": True})
    wardens: set[int] = set()
    try:
        while descriptors := socket.recv_fds(channel.socket, 1, 1)[1]:
            wardens = {pid for pid in wardens if not os.waitpid(pid, os.WNOHANG)[0]}
            if pid := os.fork():
                wardens.add(pid)
                os.close(descriptors[0])
            else:
                os.close(channel.socket.detach())
                _warden(Channel(descriptors[0]))
    finally:
        # The driver has gone, perhaps killed. A hung sample would never notice.
        for pid in wardens:
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)


def _warden(channel: Channel) -> NoReturn:
    try:
        os.setpgid(0, 0)
        channel.send({"group": os.getpid()})
        _in_fork(channel, lambda: _host(channel))
    finally:
        os._exit(0)


def _host(channel: Channel) -> None:
    request = channel.receive()
    log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.argv = [request["file"]]
    if request["name"] is None:
        channel.send({**discovery.describe_file(request["file"]), "torch": "torch" in sys.modules})
        return
    folder = request["folder"]
    discovery.use(request["file"], request["name"], lambda found: _serve(channel, found, folder))


def _serve(channel: Channel, benchmark: Benchmark, folder: str) -> None:
    sample.warm_up(benchmark, folder)
    # A fork loses the other threads, and hangs on any lock that one of them held.
    channel.send({"forkable": not other_threads()})

    def take(order: dict[str, Any]) -> None:
        result = sample.take(benchmark, order)
        channel.send({**result, "modules": _module_files(set(order["packages"]))})

    while order := channel.receive():
        if not order["fork"]:
            take(order)
            return
        _in_fork(channel, lambda: take(order))


def _module_files(packages: set[str]) -> dict[str, str]:
    """Where the project's modules really came from."""
    files = {}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages:
            # Not getattr: lazy modules import on any lookup.
            with contextlib.suppress(AttributeError):
                file = object.__getattribute__(module, "__dict__").get("__file__")
                if isinstance(file, str) and os.path.isabs(file):
                    files[name] = file
    return files


def _in_fork(channel: Channel, work: Callable[[], None]) -> None:
    """Wait on the pid, not the socket: a crashed process's own child may hold that open."""
    pid = os.fork()
    if not pid:
        try:
            _reporting(channel, work)
        finally:
            os._exit(0)
    channel.send({"exit": os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])})


def _reporting(channel: Channel, work: Callable[[], None]) -> None:
    pid = os.getpid()
    try:
        work()
    except BaseException as error:
        if os.getpid() != pid:
            # The project's own fork has ended. That is for its parent to judge, not for us.
            code = error.code if isinstance(error, SystemExit) else 1
            os._exit(code & 0xFF if isinstance(code, int) else int(code is not None))
        with contextlib.suppress(OSError):
            channel.send({"error": describe(error), "fatal": isinstance(error, Unmeasurable)})
