"""How many workers this machine, or the container on it, can hold."""

import math
import os
from pathlib import Path

import psutil

WORKER_BYTES = 1500 << 20
CGROUP = Path("/sys/fs/cgroup")


def default_workers(cgroup: Path = CGROUP) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Each limit has one name in cgroup v2 and another in v1.
    quota = _numbers(cgroup / "cpu.max") or _numbers(cgroup / "cpu/cpu.cfs_quota_us", cgroup / "cpu/cpu.cfs_period_us")
    if len(quota) == 2:
        cores = min(cores, math.ceil(quota[0] / quota[1]))
    memory = min(
        [psutil.virtual_memory().total, *_numbers(cgroup / "memory.max", cgroup / "memory/memory.limit_in_bytes")]
    )
    return max(1, min(cores, memory // WORKER_BYTES))


def _numbers(*files: Path) -> list[int]:
    """No limit is written as `max` or -1, and is left out."""
    return [int(word) for file in files if file.is_file() for word in file.read_text().split() if word.isdigit()]
