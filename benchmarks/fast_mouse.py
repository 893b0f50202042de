"""`audit` of a recording with an 8 kHz mouse log, against the same with a row for each frame: CPU time and memory.

    python benchmarks/fast_mouse.py SRC WORK [--minutes 40] [--shape events table browser owl]

The recording is SRC's own, joined without re-encoding. Its mouse reports both axes 8,000 times a second, moving or not,
in counts that are 40 times as fine. The cache is cold. The audits run one after another, on one core.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from memory import join
from timing import PLAYMILL, run

from playmill._episode.controls import MOUSE, is_key
from playmill._media.index import index_video

RATE, FINER, BLOCK_SECONDS = 8000, 40, 20
OWL_START = 1_760_000_000.25  # Unix time


def reports(columns: dict[str, np.ndarray], fps: float) -> Iterator[dict[str, np.ndarray]]:
    """The table at the mouse's rate, a block at a time. The hand shakes a little while it moves."""
    rng = np.random.default_rng(0)
    frames = len(columns["frame"])
    totals = {axis: FINER * np.append(0, np.cumsum(columns.get(axis, np.zeros(frames)))) for axis in MOUSE}
    for first in range(0, int(frames / fps * RATE), BLOCK_SECONDS * RATE):
        edges = np.arange(first, min(first + BLOCK_SECONDS * RATE, int(frames / fps * RATE)) + 1) / RATE
        block = {"time": edges[:-1]}
        for axis, total in totals.items():
            counts = np.diff(np.interp(edges * fps, np.arange(frames + 1), total).round())
            block[axis] = (counts + (counts != 0) * rng.integers(-1, 2, len(counts))).astype(int)
        yield block | {key: columns[key][(edges[:-1] * fps).astype(int)].astype(int) for key in filter(is_key, columns)}


def shaped(block: dict[str, np.ndarray], held: dict[str, int], shape: str) -> pa.Table:
    """`held` has the keys' values before the block, and is brought up to date."""
    if shape == "table":
        return pa.table(block)
    times = block["time"]
    if shape == "events":
        parts = [{"time": times, "control": [axis] * len(times), "value": block[axis]} for axis in MOUSE]
    else:
        motion = {"movementX": block["mouse_dx"], "movementY": block["mouse_dy"]}
        parts = [{"time": times, "type": ["mousemove"] * len(times), "key": [""] * len(times), **motion}]
    for key in filter(is_key, block):
        rows = np.flatnonzero(np.diff(block[key], prepend=held.get(key, 0)))
        held[key] = block[key][-1]
        values, names = block[key][rows], pa.array([key] * len(rows), pa.string())
        kinds = np.where(values, "keydown", "keyup")
        rest = {"control": names, "value": values} if shape == "events" else {"type": kinds, "key": names}
        parts.append({"time": times[rows], **rest})
    return pa.concat_tables(map(pa.table, parts), promote_options="default").sort_by("time")


def write_owl(blocks: Iterator[dict[str, np.ndarray]], path: Path) -> None:
    """As OWL Control writes it. Only letters and the left button are kept of the keys."""
    held: dict[str, int] = {}
    with path.open("w") as file:
        file.write(f'timestamp,event_type,event_args\n{OWL_START},START,"[]"\n{OWL_START},VIDEO_START,"[]"\n')
        for block in blocks:
            times = (OWL_START + block["time"]).tolist()
            moves = zip(times, block["mouse_dx"].tolist(), block["mouse_dy"].tolist(), strict=True)
            lines = [f'{time},MOUSE_MOVE,"[{dx},{dy}]"\n' for time, dx, dy in moves]
            for key in (key for key in block if len(key) == 1 or key == "mouse_left"):
                kind, code = ("KEYBOARD", ord(key.upper())) if len(key) == 1 else ("MOUSE_BUTTON", 1)
                for row in np.flatnonzero(np.diff(block[key], prepend=held.get(key, 0))):
                    lines[row] += f'{times[row]},{kind},"[{code},{"true" if block[key][row] else "false"}]"\n'
                held[key] = block[key][-1]
            file.writelines(lines)
        file.write(f'{times[-1]},END,"[]"\n')


def make(source: Path, work: Path, minutes: int, shapes: list[str]) -> None:
    plain = work / "plain/long.mp4"
    if not plain.exists():
        work.mkdir(exist_ok=True)
        join(sorted(source.glob("*.mp4")), minutes, plain)
    table = pyarrow.csv.read_csv(plain.with_suffix(".csv"))
    columns = {name: table[name].to_numpy() for name in table.column_names}
    for shape in (shape for shape in shapes if not (work / shape).exists()):
        (work / shape).mkdir()
        blocks = reports(columns, float(index_video(plain).fps))
        if shape == "owl":
            (work / shape / "recording.mp4").hardlink_to(plain)
            write_owl(blocks, work / shape / "inputs.csv")
            continue
        (work / shape / plain.name).hardlink_to(plain)
        held: dict[str, int] = {}
        with (work / shape / "long.csv").open("wb") as file:
            for block in blocks:
                options = pyarrow.csv.WriteOptions(include_header=not file.tell(), quoting_style="none")
                pyarrow.csv.write_csv(shaped(block, held, shape), file, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=int, default=40)
    parser.add_argument("--shape", nargs="+", choices=["events", "table", "browser", "owl"], default=["events"])
    parser.add_argument("--make", action="store_true", help="only make the recordings")
    args = parser.parse_args()
    if args.make:
        return make(args.source, args.work, args.minutes, args.shape)
    # In a process of its own, or its memory would count towards the peak of each run that is forked from here.
    subprocess.run([sys.executable, *sys.argv, "--make"], check=True)
    costs = {}
    for shape in ("plain", *args.shape):
        with tempfile.TemporaryDirectory() as cache:
            cost = costs[shape] = run([*PLAYMILL, "audit", args.work / shape, "--json"], 1, Path(cache))
        size = next((args.work / shape).glob("*.csv")).stat().st_size
        ratio = cost.cpu_seconds / costs["plain"].cpu_seconds
        print(f"{shape}, {size / 1e6:.0f} MB: {cost.cpu_seconds:.1f} CPU s ({ratio:.2f}), {cost.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
