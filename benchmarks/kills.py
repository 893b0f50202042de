"""Kill `curate` at random moments, and see that nothing is lost and nothing partial passes `check`.

python benchmarks/kills.py SRC [--kills 50] [--format webdataset]

Each job starts with no cache and is run again until it finishes. Every other job first holds an older dataset.
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from timing import PLAYMILL

import playmill


def content(out: Path) -> dict[str, str]:
    files = (path for path in out.rglob("*") if path.is_file() and ".unfinished" not in path.parts)
    return {str(path.relative_to(out)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def finished(out: Path) -> dict[Path, int]:
    """When each file with a receipt was written."""
    paths = []
    for receipt in out.glob(".unfinished/*.receipt"):
        paths += [entry["path"] for entry in json.loads(receipt.read_bytes())["files"]]
    places = {path: next(filter(Path.exists, (out / ".unfinished/new" / path, out / path))) for path in paths}
    return {out / path: place.stat().st_mtime_ns for path, place in places.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--format", default="webdataset")
    args, rng, tally = parser.parse_args(), random.Random(0), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / "recipe.yaml").write_text(f"shard_megabytes: 1\nformat: {args.format}\n")

        def start(out: Path, *options: str) -> subprocess.Popen:
            command = [*PLAYMILL, "curate", args.source, out, "--recipe", work / "recipe.yaml", "--overwrite", *options]
            environment = os.environ | {"PLAYMILL_CACHE": f"{out}-cache"}
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            return subprocess.Popen(command, env=environment, start_new_session=True, **quiet)

        began = time.monotonic()
        assert start(work / "new").wait() == 0
        lasts = time.monotonic() - began
        assert start(work / "old", "--window", "50", "--budget", "10").wait() == 0
        new, old = content(work / "new"), content(work / "old")
        while tally["kills"] < args.kills:
            out, kept = work / f"job{tally['jobs']}", {}
            if tally["jobs"] % 2:
                shutil.copytree(work / "old", out)
            while (run := start(out)).returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    assert run.wait(rng.uniform(0, 0.5 * lasts) if tally["kills"] < args.kills else None) == 0
                    break
                # Either the coordinator alone, which leaves its workers behind, or all of them.
                rng.choice([os.kill, os.killpg])(run.pid, signal.SIGKILL)
                run.wait()
                tally.update(kills=1, while_writing=(out / ".unfinished").exists())
                passes = out.exists() and not playmill.check(out)
                tally["partial_but_passed"] += passes and content(out) not in (new, old)
                tally["old_dataset_lost"] += tally["jobs"] % 2 and not passes
                kept = finished(out) | kept
            tally.update(jobs=1, wrong_bytes=content(out) != new, files_kept=len(kept))
            tally["files_redone"] += sum(path.stat().st_mtime_ns != when for path, when in kept.items())
    print(", ".join(f"{name.replace('_', ' ')}: {number}" for name, number in tally.items()))


if __name__ == "__main__":
    main()
