"""`audit` with a cold cache, start-up included, against a bare PyAV decode of the same videos.

    python benchmarks/audit_speed.py SRC [--rounds 5]

A shared machine changes speed from second to second. So the two run at the same time on one core, and their CPU times
are compared. Scaling needs wall-clock time, and is shown beside that of two separate audits, the machine's own limit.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from timing import PLAYMILL, run

DECODE = """
import sys, av
for path in sys.argv[1:]:
    with av.open(path) as container:
        for frame in container.decode(video=0):
            pass
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--one-core", action="store_true", help="leave out the scaling")
    args = parser.parse_args()
    decode = [sys.executable, "-c", DECODE, *args.source.rglob("*.mp4")]
    audit = [*PLAYMILL, "audit", args.source, "--json"]
    ratios: dict[str, list[float]] = {}
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as threads:
            work = Path(folder)
            bare, cold = threads.map(run, [decode, audit], [1, 1], [work, work / "shared"])
            own = {"Cold audit over bare decode, on one core": cold.cpu_seconds / bare.cpu_seconds}
            if not args.one_core:
                one, two = (run(audit, cores, work / str(cores)) for cores in (1, 2))
                own["Two cores' speed over one's"] = one.seconds / two.seconds
                own["Cores that it keeps busy"] = two.cpu_seconds / two.seconds
                pair = threads.map(run, [audit, audit], [1, 1], [work / "left", work / "right"], [0, 1])
                own["Two separate audits' speed over one's"] = sum(one.seconds / cost.seconds for cost in pair)
        for name, ratio in own.items():
            ratios.setdefault(name, []).append(ratio)
    for name, values in ratios.items():
        print(f"{name}: {np.median(values):.2f} (from {min(values):.2f} to {max(values):.2f})")


if __name__ == "__main__":
    main()
