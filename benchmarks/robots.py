"""How often `audit` finds faults that are planted in a robot's recordings, and how often it accuses sound ones.

    python benchmarks/robots.py SOURCE WORK [--no-state] [--misses]

SOURCE holds sound recordings of one robot, in any format, with a video file each. Damaged copies go under WORK, as
plain folders. A damaged log keeps its video's length, so that only its content gives it away.
"""

import argparse
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import playmill
from playmill._audit.findings import Finding
from playmill._demo.damage import Take
from playmill._episode.log import TableLog
from playmill._formats.source import find_recordings
from playmill._motion.record import Motion
from playmill._video.source import Video

OFFSETS = (1, 2, 3, 5, 10, 20, 40)
FREEZES = (0.3, 0.5, 1, 2)  # seconds


def takes_of(source: Path, state: bool) -> Iterator[tuple[Take, float]]:
    for recording in find_recordings(source):
        assert recording.video and recording.log
        index = recording.video.index()
        log = recording.log.read(recording.meta, index).log
        assert isinstance(log, TableLog)
        columns, frames = log.action_columns | (log.state_columns if state else {}), np.arange(index.frames)
        yield Take(recording.video.path, columns, frames, frames), float(index.fps)


def with_rows(take: Take, log: Take, rows: np.ndarray) -> Take:
    """Beyond its ends, a log rests."""
    return replace(take, columns=log.columns, rows=np.clip(rows, 0, len(log.rows) - 1).round().astype(int))


def audited(folder: Path, takes: list[Take], *, keep_videos: bool = False) -> list["playmill.EpisodeAudit"]:
    for number, take in enumerate(takes):
        if not (video := folder / f"{number:03d}.mp4").exists() or not keep_videos:
            take.write_video(video)
        take.write_log(video.with_suffix(".csv"))
    return playmill.audit(folder, workers=1).episodes


def outcome(faults: list[Finding], kind: str, right: bool = True) -> str:
    if not faults:
        return "no fault"
    return "found" if right and [fault.kind for fault in faults] == [kind] else "misjudged"


def trials(takes: list[tuple[Take, float]], work: Path) -> Iterator[tuple[str, str, "playmill.EpisodeAudit"]]:
    sound, rng = [take for take, _ in takes], np.random.default_rng(0)
    for number, (take, fps) in enumerate(takes):
        (clean,) = audited(work / "one", [take])
        yield "None", "misjudged" if clean.faults else "no fault", clean
        for offset in (sign * size for size in OFFSETS for sign in (1, -1)):
            (seen,) = audited(work / "one", [with_rows(take, take, take.rows + offset)])
            error = abs((seen.offset_frames or 0) - offset - (clean.offset_frames or 0))
            result = outcome(seen.faults, "sync_offset", error <= 1)
            yield f"Offset of {abs(offset)}", result + " to within 1" * (result == "found" and error == 1), seen
        (seen,) = audited(work / "one", [with_rows(take, take, take.rows * 1.025)])
        yield "Drift of 2.5%", outcome(seen.faults, "clock_drift"), seen
        for other in (sound[number - step] for step in range(1, min(len(sound), 5))):
            swapped = with_rows(take, other, take.rows)
            (seen,) = audited(work / "one", [swapped])
            yield "Another's log, alone", outcome(seen.faults, "log_mismatch"), seen
            peers = [sound[number - step] for step in range(1, min(len(sound), 5))]
            seen = audited(work / f"set-{len(peers)}", [swapped, *peers])[0]
            yield "Another's log, among sound recordings", outcome(seen.faults, "log_mismatch"), seen
        change = Motion(Video(take.video).digest())["change"][:-1]
        for seconds in FREEZES * 2:
            start = int(rng.integers(fps, len(take.rows) - (seconds + 1) * fps))
            end = start + round(seconds * fps)
            (seen,) = audited(work / f"freeze-{number}-{start}-{end}", [take.freeze(start, end)], keep_videos=True)
            near = all(f.start_frame < end and start < f.end_frame <= end + 4 for f in seen.faults)
            busy = change[start:end].mean() > np.median(change)
            lasting = "0.3 or 0.5" if seconds < 1 else "1 or 2"
            name = f"Freeze of {lasting} s, in {'more' if busy else 'less'} motion than usual"
            yield name, outcome(seen.faults, "frozen_video", near), seen


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--no-state", action="store_true", help="keep only the actions")
    parser.add_argument("--misses", action="store_true", help="list each copy that was misjudged")
    args = parser.parse_args()
    os.environ["PLAYMILL_CACHE"] = str(args.work / "cache")
    takes, tally = list(takes_of(args.source, not args.no_state)), defaultdict[str, Counter[str]](Counter)
    for name, result, seen in trials(takes, args.work):
        unsure = result == "no fault" and any(finding.kind == "cannot_tell" for finding in seen.findings)
        tally[name]["cannot tell" if unsure and "Freeze" not in name else result] += 1
        if args.misses and result == "misjudged":
            print(name, seen.offset_frames, [(f.kind, f.start_frame, f.end_frame) for f in seen.faults])
    columns = ("found", "found to within 1", "cannot tell", "no fault", "misjudged")
    print(f"| Planted fault | {' | '.join(map(str.capitalize, columns))} |\n{'|---' * (len(columns) + 1)}|")
    for name, counts in tally.items():
        print(f"| {name} | {' | '.join(str(counts[column]) for column in columns)} |")

    os.environ["PLAYMILL_CACHE"] = str(cold := args.work / "cold")
    shutil.rmtree(cold, ignore_errors=True)
    start = cpu_seconds()
    playmill.audit(args.source, workers=1)
    middle = cpu_seconds()
    shutil.rmtree(cold / "audits")
    playmill.audit(args.source, workers=1)
    print(f"\nThe checks take {(cpu_seconds() - middle) / (middle - start):.0%} of a first audit's CPU time.")


if __name__ == "__main__":
    main()
