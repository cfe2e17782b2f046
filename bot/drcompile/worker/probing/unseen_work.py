"""Detecting Python code that may have run where the probe cannot see it."""

from __future__ import annotations

import _thread
import ctypes
import os
import re
import resource
import sys
import traceback
from collections.abc import Callable, Iterable
from types import CodeType

from ..errors import WORKER_FOLDER

# Programs that compilers and the standard library start, none of which runs the project's Python.
_TOOLS = re.compile(
    r"(\w+-\w+-\w+-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|ld|ldd|ldconfig|objdump|openssl|uname)"
    r"(-[\d.]+)?"
)
_TRIAL_BUILDS = "torch._inductor.cpu_vec_isa"
_ANOTHER_PROCESS = "it starts a process that may run Python"


class UnseenWork:
    """Watches for child processes, native threads and other users of the profile hook."""

    def __init__(self) -> None:
        self._reason: str | None = None
        self._started_tools = self._had_children = False
        self._thread_states = _new_thread_state()

    def handlers(self) -> dict[str, Callable[..., None]]:
        """The function that handles each audit event."""
        starts = ("os.fork", "os.forkpty", "os.system", "os.exec")
        handlers: dict[str, Callable[..., None]] = dict.fromkeys(starts, self._on_process)
        return handlers | {
            "subprocess.Popen": self._on_program,
            "os.posix_spawn": self._on_program,
            "sys.setprofile": self._on_profile_hook,
        }

    def _on_program(self, program: str | bytes, *_: object) -> None:
        if _TOOLS.fullmatch(os.path.basename(os.fsdecode(program))) or _in_trial_build():
            self._started_tools = True
        else:
            self._reason = _ANOTHER_PROCESS

    def _on_process(self, *_: object) -> None:
        if sys._getframe(2).f_code.co_name != "_fork_worker":
            self._reason = _ANOTHER_PROCESS

    def _on_profile_hook(self) -> None:
        caller = sys._getframe(2)
        if caller.f_globals.get("__name__") == "threading" and caller.f_code.co_name.startswith(
            "_bootstrap"
        ):
            self._thread_states += 1
        elif not caller.f_code.co_filename.startswith(WORKER_FOLDER):
            self._reason = "it sets the profile hook, which the probe needs"

    def note_children(self) -> None:
        """Remember whether a child process has ended, since the kernel tells no fork of that."""
        self._had_children |= bool(resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt)

    def describe(self, codes: Iterable[CodeType], children: int) -> str | None:
        """Say why the record may be incomplete, given the code that ran. None if it is complete."""
        self.note_children()
        # multiprocessing and native code start processes without an audit event.
        if any(code.co_name == "spawnv_passfds" for code in codes) or (
            (children or self._had_children) and not self._started_tools
        ):
            return _ANOTHER_PROCESS
        if _new_thread_state() != self._thread_states + 1:
            return "it runs Python in a thread that `threading` did not start"
        return self._reason


def _in_trial_build() -> bool:
    """Whether Inductor is trying out vector instructions. It starts Python to load the result."""
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_globals.get("__name__") == _TRIAL_BUILDS for frame, _ in frames)


def _new_thread_state() -> int:
    """Make a thread and return its state's number. Python numbers them in order, from 1."""
    api = ctypes.PyDLL(None)
    api.PyThreadState_Get.restype = ctypes.c_void_p
    numbers, done = [], _thread.allocate_lock()

    def read_number() -> None:
        numbers.append(api.PyThreadState_GetID(ctypes.c_void_p(api.PyThreadState_Get())))
        done.release()

    done.acquire()
    _thread.start_new_thread(read_number, ())
    done.acquire()
    return int(numbers[0])
