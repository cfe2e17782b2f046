"""The fork server, and the processes that it forks. measure/workers/client.py drives them.

    fork server              imports torch once, then forks on request
    └ supervisor             reports how its child ended, and kills what that left running
      └ benchmark process    imports one benchmark's file and warms up
        └ sample             counts one call

In a batch, the benchmark process forks for each of many files, and that fork for each benchmark.

protocol.py has the messages. Each benchmark process gets its own socket, which the driver passes
through the fork server's.
"""

from __future__ import annotations

import contextlib
import dataclasses
import faulthandler
import gc
import json
import os
import resource
import socket
import sys
import tempfile
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from ..collect import loader, pytest_suite
from ..collect.decorator import Benchmark
from ..costs.startup import Startup
from ..errors import WORKER_FOLDER, UncountableBenchmark, UnsupportedEnvironment, describe
from ..processes import adopt_orphans, has_children, kill_descendants
from ..sampling import fork_safety, sample
from ..sampling.background_work import other_threads
from ..sampling.cold_imports import forget_own_imports, once_imported
from ..sampling.memory_layout import install_allocator
from ..sampling.seeds import choose_seed, pin_random, pin_seeds

if TYPE_CHECKING:
    from ..probing.recorder import Recorder
    from ..protocol import (
        Answer,
        BenchmarkRequest,
        CollectRequest,
        Failure,
        SampleRequest,
        StartRequest,
    )

_IMPORTING = "importing the benchmark's file"

_worker_pids = [os.getpid()]
"""The process IDs from the fork server down to here. Any other is a fork that the project made."""


class Channel:
    """The worker's end of a connection to the driver."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.socket = socket.socket(fileno=descriptor)
        self.socket.setblocking(True)
        self._lines = self.socket.makefile("rb")

    def receive(self) -> Any:
        """The next request, or None if the driver has closed the connection."""
        line = self._lines.readline()
        return json.loads(line) if line else None

    def send(self, message: Answer) -> None:
        self.socket.sendall(json.dumps(message).encode() + b"\n")


def main(descriptor: str) -> NoReturn:
    """Run a fork server on the socket with this file descriptor."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(all_threads=False)
    gc.disable()
    adopt_orphans()
    channel = Channel(int(descriptor))
    _report_errors(channel, lambda: _serve_forks(channel))
    os._exit(0)


def _extend_import_path(prepend: list[str], append: list[str]) -> None:
    """Put the side's own checkout on the import path, for child processes too."""
    inherited = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    sys.path[:] = [*prepend, *sys.path, *append]
    if prepend:
        os.environ["PYTHONPATH"] = os.pathsep.join(prepend + inherited)


def _serve_forks(channel: Channel) -> None:
    start: StartRequest = channel.receive()
    _extend_import_path(start["path_prepend"], start["path_append"])
    recorder = clocks = None
    if start["probe"]:
        # Loaded now, so that a probe's own imports are not taken for the project's.
        from ..costs.startup_clocks import StartupClocks
        from ..probing import probe  # noqa: F401
        from ..probing.recorder import Recorder

        recorder, clocks = Recorder(start["probe"]), StartupClocks()
        recorder.start()
    startup = Startup(start["startup"], clocks)
    startup.begin("preparing torch")
    choose_seed(start["seed"])
    pin_seeds()  # Libraries make generators of their own as they are imported.
    if start["torch"]:
        from .. import torch_adapter

        torch_adapter.prepare_fork_server()
    startup.end()
    channel.send({"ready": True})
    try:
        while descriptors := socket.recv_fds(channel.socket, 1, 2)[1]:
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            if _fork_worker():
                for descriptor in descriptors:
                    os.close(descriptor)
            else:
                os.close(channel.socket.detach())
                _supervise(recorder, startup, *descriptors)
    finally:
        # The driver has gone, perhaps killed. A hung sample would never notice.
        kill_descendants(os.getpid())


def _supervise(
    recorder: Recorder | None, startup: Startup, connection: int, output: int
) -> NoReturn:
    try:
        os.setpgid(0, 0)
        adopt_orphans()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        channel = Channel(connection)
        channel.send({"supervisor": os.getpid()})
        if not (child := _fork_worker()):
            _report_errors(channel, lambda: _serve_request(channel, recorder, startup))
            os._exit(0)
        # Wait for the process, not the socket, which a crashed process's child may hold open.
        while (ended := os.wait())[0] != child:
            pass
        channel.send({"exit": os.waitstatus_to_exitcode(ended[1])})
        kill_descendants(os.getpid())
    finally:
        os._exit(0)


def _serve_request(channel: Channel, recorder: Recorder | None, startup: Startup) -> None:
    request: CollectRequest | BenchmarkRequest = channel.receive()
    os.environ.update(request["variables"])
    tempfile.tempdir = None
    sys.argv = [request["file"]]
    if request["kind"] == "benchmark":
        _serve_benchmark(channel, request, recorder, startup)
    elif request["kind"] == "collect":
        channel.send(loader.describe_file(request["file"], request["pytest"]))
    else:
        channel.send({"files": pytest_suite.list_files(request["pytest"])})


def _serve_benchmark(
    channel: Channel, request: BenchmarkRequest, recorder: Recorder | None, startup: Startup
) -> None:
    options = request["options"]
    if options["allocator"]:
        install_allocator(options["allocator"], options["allocator_seed"])
    if options["profiled"]:
        # A later import would load standard modules that a cold benchmark has to pay for.
        from ..profiling import passes  # noqa: F401
    loader.provide_api()
    if options["cold"] and not recorder:  # New copies of modules would lack the recorder's hooks.
        forget_own_imports()
    own = fork_safety.shared_with_forks() if request["batch"] else ()

    def chosen(field: Literal["file", "pytest", "name"]) -> Any:
        """A field of the request. A batch forks for each value that the driver chooses."""
        startup.end()
        if field == "name":
            sample.collect_import_garbage()
        if request["batch"]:
            if recorder:
                recorder.prepare_forks()
            request.update(_fork_for_each_choice(channel, own))
            sys.argv[:1] = [request["file"]]
        startup.begin(_IMPORTING)
        return request[field]

    def serve(benchmark: Benchmark) -> None:
        if options["purpose"] == "fill":
            benchmark = dataclasses.replace(benchmark, warm_up=None)
        steps = _steps(channel, benchmark, request, recorder, startup)
        sample.run(benchmark, steps, benchmark.warm_up, benchmark.set_up)

    startup.begin(_IMPORTING)
    with once_imported("random", pin_random):
        if arguments := request["pytest"]:
            pytest_suite.with_benchmark(
                arguments, lambda: chosen("pytest"), lambda: chosen("name"), serve
            )
        else:
            loader.with_benchmark(chosen("file"), lambda: chosen("name"), serve)


def _fork_for_each_choice(channel: Channel, own: Collection[str]) -> Any:
    """Return each of the driver's choices in a fork of its own, one after another."""
    channel.send({"unsafe": fork_safety.why_unsafe(own)})
    adopt_orphans()
    while (choice := channel.receive()) and "no_more" not in choice:
        with fork_safety.keeping_random_state():
            child = _fork_worker()
        if not child:
            return choice
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        while has_children():
            kill_descendants(os.getpid())
            os.wait()
        channel.send({"exit": status})
    os._exit(0)


def _steps(
    channel: Channel,
    benchmark: Benchmark,
    start: BenchmarkRequest,
    recorder: Recorder | None,
    startup: Startup,
) -> sample.Steps:
    """Warm up, then take a sample for each request.

    A sample's fork continues from here, so it is still inside a PyTorch script's own loop.
    """

    def pause() -> None:
        """Let the driver note the files that have been written so far."""
        with startup.pause():
            channel.send({"set_up": True})
            channel.receive()

    channel.send({"imported": True})
    written, purpose = [], start["options"]["purpose"]
    if benchmark.warm_up:
        startup.begin_warm_up(explain=purpose == "explain_startup")
        written = yield from sample.warm_up(benchmark, start["folder"], pause)
    else:
        pause()
    startup.end()
    # A fork loses the other threads, and hangs on any lock that one of them held.
    forkable, inherits = not other_threads(), benchmark.inherits_warm_up
    channel.send({"forkable": forkable, "inherits_warm_up": inherits, "written": written})
    request: SampleRequest
    for number, request in enumerate(iter(channel.receive, None)):
        if request["fork"] and (pid := _fork_worker()):
            channel.send({"exit": os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])})
            continue
        result, repeated = sample.nothing_observed(), None
        if purpose not in ("startup", "explain_startup"):
            result = yield from sample.take(benchmark, request, purpose, recorder)
            repeated = result["count"] if benchmark.full_warm_up else 0
        # Later forks would repeat this reading, and seem to confirm it.
        if number == 0:
            result["costs"] |= startup.readings(repeated)
        if os.getpid() in _worker_pids:
            modules = _module_files()
            if benchmark.clean_up and repeated is not None:
                benchmark.clean_up()
            channel.send({**result, "modules": modules})
        break
    os._exit(0)


def _module_files() -> dict[str, str]:
    """The file of each loaded module, except those of the standard library and the worker."""
    files = {}
    for name, module in list(sys.modules.items()):
        try:
            # Not getattr: lazy modules import on any lookup.
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        if isinstance(file, str) and file[:1] == os.sep and not _is_stdlib_or_worker(name, file):
            files[name] = file
    return files


def _is_stdlib_or_worker(name: str, file: str) -> bool:
    if name == "drcompile" or name.startswith("drcompile.worker"):
        return file.startswith(os.path.dirname(WORKER_FOLDER))
    return name.partition(".")[0] in sys.stdlib_module_names or file.startswith(WORKER_FOLDER)


def _fork_worker() -> int:
    if not (pid := os.fork()):
        _worker_pids.append(os.getpid())
    return pid


def _report_errors(channel: Channel, work: Callable[[], None]) -> None:
    """Run `work`, and send any exception to the driver."""
    try:
        work()
    except BaseException as error:
        if os.getpid() not in _worker_pids:
            # A fork that the project made has ended. Its parent decides if that is a failure.
            code = error.code if isinstance(error, SystemExit) else 1
            os._exit(code & 0xFF if isinstance(code, int) else int(code is not None))
        failure: Failure = {"error": describe(error), "cause": "code"}
        if isinstance(error, UnsupportedEnvironment):
            failure["cause"] = "environment"
        elif isinstance(error, UncountableBenchmark):
            failure["cause"] = "uncountable"
        with contextlib.suppress(OSError):
            channel.send(failure)
