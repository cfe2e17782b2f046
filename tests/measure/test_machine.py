import pytest

from drcompile.measure import machine
from drcompile.measure.machine import GIB


def system(root, files):
    for name, content in ({"proc/meminfo": "MemAvailable: 67108864 kB"} | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/job\n",
            "sys/fs/cgroup/pod/cpu.max": "50000 100000",
            "sys/fs/cgroup/pod/memory.max": str(3 * GIB),
            "sys/fs/cgroup/pod/job/cpu.max": "max 100000",
            "sys/fs/cgroup/pod/job/memory.max": "max",
        },
        {
            "proc/self/cgroup": "4:memory:/job\n3:cpu,cpuacct:/job\n",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us": "100000",
            "sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000",
            "sys/fs/cgroup/memory/job/memory.limit_in_bytes": str(3 * GIB),
        },
    ],
)
def test_control_groups_of_either_version_limit_cores_and_memory(tmp_path, files):
    root = system(tmp_path, files)
    assert (machine.cores(root), machine.memory(root)) == (1, 3 * GIB)


def test_little_memory_means_one_job_at_a_time(tmp_path):
    root = system(tmp_path, {})
    assert machine.jobs(0, root) == min(machine.cores(root), 51)
    assert machine.jobs(63.5 * GIB, root) == 1
