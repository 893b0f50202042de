"""Compare the inputs of bot play with those of human play, as a Markdown table.

    python benchmarks/bots.py HUMAN BOTS

Both are plain folders at 35 fps, with one row per frame and `mouse_degrees_per_count` in each NAME.json.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

FRAMES_PER_MINUTE = 35 * 60
KEYS = ("w", "a", "s", "d", "mouse_left", "e")
# Doom's demos store turns in steps of this size. Finer logs are rounded to it, or their slow motion would not compare.
DEMO_STEP_DEGREES = 1.40625
FLICK_DEGREES_PER_FRAME = 10

Log = dict[str, np.ndarray]


def read(folder: Path) -> list[tuple[str | None, Log]]:
    """Each episode's contributor, and its keys and turn in degrees."""
    episodes = []
    for path in sorted(folder.rglob("*.csv")):
        about = json.loads(path.with_suffix(".json").read_text())
        table = np.genfromtxt(path, delimiter=",", names=True)
        steps = np.rint(table["mouse_dx"].cumsum() * about["mouse_degrees_per_count"] / DEMO_STEP_DEGREES)
        turn = np.abs(np.diff(steps, prepend=0)) * DEMO_STEP_DEGREES
        episodes.append((about.get("contributor"), {key: table[key] > 0 for key in KEYS} | {"turn": turn}))
    return episodes


def run_lengths(held: np.ndarray) -> np.ndarray:
    edges = np.flatnonzero(np.diff(np.r_[0, held, 0]))
    return edges[1::2] - edges[::2]


def statistics(logs: list[Log]) -> dict[str, str]:
    joined = {name: np.concatenate([log[name] for log in logs]) for name in logs[0]}
    turn = joined["turn"]
    minutes = len(turn) / FRAMES_PER_MINUTE

    def percentiles(values: np.ndarray, *at: int) -> str:
        return " / ".join(f"{value:.0f}" for value in np.percentile(values, at)) if len(values) else "-"

    def presses(keys: list[str]) -> np.ndarray:
        return np.concatenate([run_lengths(log[key]) for log in logs for key in keys])

    return {
        "Minutes": f"{minutes:.0f}",
        **{f"`{key}` held": f"{joined[key].mean():.1%}" for key in KEYS},
        "Movement presses a minute": f"{len(presses(list('wasd'))) / minutes:.0f}",
        "Movement press, frames (p50 / p90)": percentiles(presses(list("wasd")), 50, 90),
        "Fire press, frames (p50 / p90)": percentiles(presses(["mouse_left"]), 50, 90),
        "Frames with a turn": f"{(turn > 0).mean():.0%}",
        "Turn, degrees a frame (p50 / p90 / p99)": percentiles(turn[turn > 0], 50, 90, 99),
        "Flicks a minute": f"{len(run_lengths(turn >= FLICK_DEGREES_PER_FRAME)) / minutes:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("human", type=Path)
    parser.add_argument("bots", type=Path)
    arguments = parser.parse_args()
    groups: dict[str, list[Log]] = defaultdict(list)
    groups["Humans"] = [log for _, log in read(arguments.human)]
    for contributor, log in read(arguments.bots):
        groups["All bots"].append(log)
        groups[str(contributor).removeprefix("bot-")].append(log)
    columns = [statistics(logs) for logs in groups.values()]
    print("| | " + " | ".join(groups) + " |\n" + "|---" * (len(groups) + 1) + "|")
    for row in columns[0]:
        print(f"| {row} | " + " | ".join(column[row] for column in columns) + " |")


if __name__ == "__main__":
    main()
