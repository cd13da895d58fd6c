"""Detection of the CPU and memory limits imposed by CPU affinity, cgroups, SLURM and `ulimit`."""

import math
import os
import resource
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
MOUNTS_PATH = Path("/proc/self/mounts")
SPILL_DIRECTORIES = "/tmp", "/var/tmp"
LIBRARY_VIRTUAL_BYTES = 400 << 20  # Address space that LLVM, NumPy and SciPy map but never make resident.
THREAD_VIRTUAL_BYTES = 136 << 20  # Address space per thread: a stack, a malloc arena and a BLAS buffer.


def get_cpu_limit() -> int:
    limits = [os.process_cpu_count() or 1]
    for cgroup in _iter_cgroups("cpu"):
        quota = _read_integers(cgroup / "cpu.max") + _read_integers(cgroup / "cpu.cfs_quota_us")
        quota += _read_integers(cgroup / "cpu.cfs_period_us")
        if len(quota) == 2:  # A cgroup without a quota has only a period.
            limits.append(math.ceil(quota[0] / quota[1]))
    if cpu_count := _get_slurm_cpu_count():
        limits.append(cpu_count)
    return min(limits)


def get_memory_limit() -> int:
    """Return the memory limit in bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for cgroup in _iter_cgroups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _read_integers(cgroup / name)
    cpu_megabytes = _get_slurm_variable("MEM_PER_CPU") * (_get_slurm_cpu_count() or get_cpu_limit())
    if megabytes := _get_slurm_variable("MEM_PER_NODE") or cpu_megabytes:
        limits.append(megabytes << 20)
    limits += [limit - LIBRARY_VIRTUAL_BYTES for limit in _get_address_space_limits()]
    return min(limits)


def get_thread_limit() -> int:
    """Return the maximum thread count such that threads use at most 1/4 of the address space limit."""
    return max(
        1, min((limit // 4 // THREAD_VIRTUAL_BYTES for limit in _get_address_space_limits()), default=sys.maxsize)
    )


def _get_address_space_limits() -> list[int]:
    """Return the finite limits of `ulimit -v` and `ulimit -d`, which apply to mapped rather than resident memory."""
    limits = [resource.getrlimit(limit_type)[0] for limit_type in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return [limit for limit in limits if limit != resource.RLIM_INFINITY]


def _get_slurm_cpu_count() -> int:
    """Return the CPU count of the SLURM job, or 0. SLURM sets CPUS_PER_TASK only for jobs submitted with `-c`."""
    return _get_slurm_variable("CPUS_PER_TASK") or _get_slurm_variable("CPUS_ON_NODE")


def find_spill_directory() -> str:
    """Return $TMPDIR if it is set, or else prefer a disk-backed directory: spilling to tmpfs frees no memory."""
    mount_types = {fields[1]: fields[2] for fields in map(str.split, _read_text(MOUNTS_PATH).splitlines())}
    disk_paths = (
        path
        for path in SPILL_DIRECTORIES
        if mount_types.get(path) not in ("tmpfs", "ramfs") and os.access(path, os.W_OK)
    )
    return os.environ.get("TMPDIR") or next(disk_paths, None) or tempfile.gettempdir()


def _iter_cgroups(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's cgroups and of their ancestors, where batch systems set their limits."""
    for line in _read_text(CGROUP_MEMBERSHIP_PATH).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            cgroup = Path(path.lstrip("/"))
            for ancestor in (cgroup, *cgroup.parents):
                # cgroup v1 may list `cpuacct,cpu` but mount `cpu,cpuacct`, with a symlink for each controller.
                yield from (CGROUP_ROOT / name / ancestor for name in {controllers, controllers and controller})


def _read_integers(path: Path) -> list[int]:
    return [int(field) for field in _read_text(path).split() if field.isdigit()]


def _read_text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _get_slurm_variable(name: str) -> int:
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdigit() else 0
