"""Run whole commands on chosen cores, with a cache of their own."""

import os
import subprocess
import sys
import time
from pathlib import Path

PLAYMILL = [sys.executable, "-m", "playmill"]


def run(command: list, cores: int, cache: Path) -> tuple[float, float]:
    """Wall-clock seconds, and the peak megabytes of the largest process."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        env=os.environ | {"PLAYMILL_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
