"""Resource limit detection, memory accounting, the thread pool, stores and progress reports."""

import os
import re
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import write_file

from ngram2vec import BudgetError, Resources, UsageError
from ngram2vec.runtime import machine, report
from ngram2vec.runtime.store import FileArray, Store, concatenate_arrays


@pytest.fixture
def fake_cgroups(monkeypatch):
    monkeypatch.setattr(machine, "CGROUP_MEMBERSHIP_PATH", Path("membership"))
    monkeypatch.setattr(machine, "CGROUP_ROOT", Path("root"))
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


def test_resources_use_limits_of_ancestor_cgroup(fake_cgroups):
    write_file("membership", "0::/slurm/job_7/step_0\n")
    write_file("root/slurm/job_7/step_0/memory.max", "max\n")
    write_file("root/slurm/job_7/step_0/cpu.max", "max 100000\n")
    write_file("root/slurm/job_7/memory.max", "1000000000\n")
    write_file("root/slurm/job_7/cpu.max", "250000 100000\n")
    assert (Resources().jobs, Resources().budget) == (3, 500_000_000)


def test_limits_are_read_from_cgroup_v1(fake_cgroups):
    write_file("membership", "4:memory:/job\n3:cpu,cpuacct:/job\n")
    write_file("root/memory/job/memory.limit_in_bytes", "900000000\n")
    write_file("root/cpu,cpuacct/job/cpu.cfs_quota_us", "400000\n")
    write_file("root/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n")
    assert (machine.get_cpu_limit(), machine.get_memory_limit()) == (4, 900_000_000)


def test_limits_are_read_from_alternative_files_and_variables(fake_cgroups, monkeypatch):
    write_file("membership", "3:cpuacct,cpu:/job\n0::/job\n")
    write_file("root/cpu/job/cpu.cfs_quota_us", "500000\n")
    write_file("root/cpu/job/cpu.cfs_period_us", "100000\n")
    write_file("root/job/memory.high", "700000000\n")
    assert (machine.get_cpu_limit(), machine.get_memory_limit()) == (5, 700_000_000)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")
    assert (machine.get_cpu_limit(), machine.get_memory_limit()) == (2, 700_000_000)


def test_limits_are_read_from_slurm_variables(fake_cgroups, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "200")
    assert (machine.get_cpu_limit(), machine.get_memory_limit()) == (3, 600 << 20)


@pytest.mark.parametrize(("mount_type", "expected"), [("ext4", "first"), ("tmpfs", "second")])
def test_default_spill_directory_avoids_tmpfs(monkeypatch, mount_type, expected):
    monkeypatch.setattr(
        machine, "MOUNTS_PATH", Path(write_file("mounts", f"/dev/a / ext4 rw 0 0\nany first {mount_type} rw 0 0\n"))
    )
    monkeypatch.setattr(machine, "SPILL_DIRECTORIES", ("missing", "first", "second"))
    monkeypatch.delenv("TMPDIR", raising=False)
    os.mkdir("first"), os.mkdir("second")
    assert Resources().tmp_dir == expected
    monkeypatch.setenv("TMPDIR", "first")
    assert Resources().tmp_dir == "first"


@pytest.mark.parametrize(("size", "expected"), [(8, 8e9), ("0.5", 5e8), ("500M", 5e8), ("2 GB", 2e9), ("1GiB", 2**30)])
def test_memory_size_is_parsed_to_bytes(size, expected):
    assert Resources(memory_size=size).budget == expected


@pytest.mark.parametrize("size", ["", "-1", "lots", "4b", "nan", "1,5"])
def test_invalid_memory_size_raises_usage_error(size):
    with pytest.raises(UsageError, match=r"^memory_size"):
        Resources(memory_size=size)


@pytest.mark.parametrize(("jobs", "expected"), [(None, 4), (-1, 4), (-2, 3), (-9, 1), (2, 2)])
def test_negative_jobs_count_back_from_the_cpu_count(monkeypatch, jobs, expected):
    monkeypatch.setattr("ngram2vec.runtime.machine.get_cpu_limit", lambda: 4)
    assert Resources(jobs, memory_size=1).jobs == expected


def test_budget_error_suggests_sufficient_memory_size():
    def reserve_memory(size):
        return Resources(memory_size=size).reserve(10**8, "labels").reserve(10**9, "a model", per_thread=10**7)

    with pytest.raises(BudgetError, match="a model") as raised:
        reserve_memory(0.5)
    assert reserve_memory(re.findall(r"memory_size=([\d.]+)", str(raised.value))[0]).jobs >= 1


def test_thread_pool_map_is_ordered_concurrent_and_bounded():
    started, barrier = [], threading.Barrier(4, timeout=30)

    def record_start(index):
        started.append(index)
        if index < 4:
            barrier.wait()
        time.sleep(0.002 * (index % 3))
        return index

    for expected, actual in enumerate(Resources(4, 2).threads.map(record_start, range(40))):
        assert actual == expected
        assert len(started) <= expected + 6


def test_store_spills_to_unlinked_file_and_reclaims_capacity():
    store = Store(1000, ".")
    (first,), (second,) = store.put(np.arange(100)), store.put(np.arange(100, 200))
    assert isinstance(second, FileArray)
    assert not os.listdir()
    assert concatenate_arrays([first[98:], second[:2]]).tolist() == [98, 99, 100, 101]
    (third,) = store.put(np.arange(10))
    del first
    assert isinstance(store.put(np.arange(100))[0], np.ndarray)
    assert third.tolist() == list(range(10))


def test_progress_logs_lines_without_a_terminal(monkeypatch, caplog):
    monkeypatch.setattr(report, "LOG_INTERVAL_SECONDS", 0)
    caplog.set_level("INFO", "ngram2vec")
    with report.Progress("reading", 4000) as progress:
        progress.advance(1000)
    assert caplog.messages == ["reading: 1,000 B (25%)"]
