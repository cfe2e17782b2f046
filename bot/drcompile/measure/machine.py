"""The machine's CPU and memory, and how many samples it can take at once."""

import math
import os
import platform
import re
from pathlib import Path

GIB = 2**30
# For a benchmark process and its sample, on a model of modest size.
MEMORY_PER_SAMPLE = 1.25 * GIB


def describe() -> str:
    """Name the CPU model and the C library, both of which affect counts."""
    model = re.search(r"^model name\s*: (.*)$", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {' '.join(platform.libc_ver())}"


def cores(system: Path = Path("/")) -> int:
    """Count the cores that this process may use, given its affinity and its cgroup quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [allowed or 1]
    for group in _control_groups(system, "cpu"):
        v1_quota = f"{_read(group / 'cpu.cfs_quota_us')} {_read(group / 'cpu.cfs_period_us')}"
        quota = (_read(group / "cpu.max") or v1_quota).split()
        if len(quota) == 2 and quota[0].isdigit():
            limits.append(math.ceil(int(quota[0]) / int(quota[1])))
    return max(1, min(limits))


def memory(system: Path = Path("/")) -> float:
    """Return the bytes of memory that are available, within any cgroup limit."""
    free = re.search(r"^MemAvailable:\s*(\d+)", _read(system / "proc/meminfo"), re.MULTILINE)
    limits = [1024 * int(free[1]) if free else math.inf]
    for group in _control_groups(system, "memory"):
        limit = (_read(group / "memory.max") or _read(group / "memory.limit_in_bytes")).strip()
        if limit.isdigit():
            limits.append(int(limit))
    return min(limits)


def jobs(reserved: float, system: Path = Path("/")) -> int:
    """Return how many samples can run at once, while fork servers hold `reserved` bytes."""
    return max(1, int(min(cores(system), (memory(system) - reserved) / MEMORY_PER_SAMPLE)))


def _control_groups(system: Path, controller: str) -> list[Path]:
    """List the folders of this process's cgroups and their parents, for cgroup v1 and v2."""
    groups = []
    for line in _read(system / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            groups += [system / "sys/fs/cgroup" / controllers / p for p in (own, *own.parents)]
    return groups


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
