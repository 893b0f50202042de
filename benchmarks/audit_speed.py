"""`audit` with a cold cache, start-up included, against a bare PyAV decode of the same videos.

    python benchmarks/audit_speed.py SRC [--rounds 5]

The commands take turns, and each figure is the median of the rounds' own ratios, so that a noisy machine cancels.
"""

import argparse
import sys
import tempfile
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
    args = parser.parse_args()
    decode = [sys.executable, "-c", DECODE, *args.source.rglob("*.mp4")]
    audit = [*PLAYMILL, "audit", args.source, "--json"]
    pair = ["sh", "-c", '"$@" & "$@"; wait', "sh", *decode]
    rounds = []
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as work:
            jobs = [(decode, 1, "none"), (audit, 1, "one"), (audit, 2, "two"), (audit, 1, "one"), (pair, 2, "none")]
            rounds.append([run(command, cores, Path(work, cache))[0] for command, cores, cache in jobs])
    bare, one, two, warm, both = np.array(rounds).T
    print(f"Bare decode: {np.median(bare):.1f} s")
    for name, ratios in {
        "Cold audit over bare decode, one core": one / bare,
        "Two cores' speed over one's": one / two,
        "The same for two bare decodes side by side, the most that this machine gives": 2 * bare / both,
        "Warm audit over bare decode": warm / bare,
    }.items():
        print(f"{name}: {np.median(ratios):.2f} (from {ratios.min():.2f} to {ratios.max():.2f})")


if __name__ == "__main__":
    main()
