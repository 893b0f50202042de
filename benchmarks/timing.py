"""Run whole commands on chosen cores, with a cache of their own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

PLAYMILL = [sys.executable, "-m", "playmill"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of the largest process


def run(command: list, cores: int, cache: Path, first_core: int = 0) -> Cost:
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[first_core:][:cores]))
    start = time.perf_counter()
    process = subprocess.Popen(
        ["taskset", "-c", allowed, *map(str, command)],
        env=os.environ | {"PLAYMILL_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
