"""Warming up the process of one benchmark, and taking its samples."""

from dataclasses import dataclass
from pathlib import Path

from drcompile.measure.environment.side import Side
from drcompile.measure.sandbox.private_folders import Keep, Sandbox
from drcompile.measure.workers.channel import IMPORT_SECONDS, Channel, TryAgainError
from drcompile.worker.protocol import (
    Exited,
    Imported,
    SampleRequest,
    SampleResult,
    SetUpDone,
    WarmedUp,
)


@dataclass(frozen=True)
class BenchmarkProcess:
    """A worker process that has imported one benchmark and warmed it up."""

    _channel: Channel
    _sandbox: Sandbox
    forkable: bool
    """Whether samples can be forks of it. If not, it can take only one."""

    def sample(
        self,
        request: SampleRequest,
        seconds: float,
        *,
        files_from: Path | None = None,
        files_to: Path | None = None,
    ) -> SampleResult:
        """Take one sample, starting from the files that were saved after the warm-up.

        A restart passes on what one sample wrote in its private folders, `files_to` another.
        """
        self._sandbox.restore()
        if files_from:
            self._sandbox.add_files(files_from)
        self._channel.send(request)
        result = self._channel.receive(SampleResult, seconds, "taking a sample")
        self._channel.receive(Exited, IMPORT_SECONDS, "ending a sample")
        if files_to:
            self._sandbox.copy_new_files(files_to)
        if self._sandbox.note_success():
            raise TryAgainError
        return result


def warm_up(
    channel: Channel, sandbox: Sandbox, side: Side, file: str, seconds: float
) -> BenchmarkProcess:
    """Guide a process that has been asked for a benchmark, until it is ready for samples."""
    channel.receive(Imported, seconds, f"importing {file}")
    # What importing and setting up wrote is kept, since the process may remember where it is.
    channel.receive(SetUpDone, seconds, "warming up")
    if sandbox.note_lookups():
        raise TryAgainError
    sandbox.save()
    channel.send({"resume": True})
    answer = channel.receive(WarmedUp, seconds, "warming up")
    if answer["inherits_warm_up"] or sandbox.keep is Keep.EVERYTHING:
        sandbox.save()
    side.sandboxes.note_writes(answer["written"])
    return BenchmarkProcess(channel, sandbox, answer["forkable"])
