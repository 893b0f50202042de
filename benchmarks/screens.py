"""How many screens of other programs are left out, and how many of a game's own are kept.

    python benchmarks/screens.py HUMAN WORK --outside FOLDER ... --own FOLDER ... [--each 40] [--seed 0]

HUMAN is a plain folder of real play, and each FOLDER holds screenshots. A screenshot takes the place of two seconds in
the middle of six seconds of play, with no key in the log to say why. A game's own screen is also tried after Esc.
"""

import argparse
import os
import shutil
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

import playmill
from playmill._video.write import VideoWriter

FPS, FRAMES, SHOWN = 35, 210, slice(70, 140)


def play_clips(human: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    clips = []
    for video in sorted(human.glob("*.mp4")):
        with av.open(video) as container:
            frames = [
                frame.to_ndarray(format="rgb24") for frame in islice(container.decode(video=0), 100, 100 + FRAMES)
            ]
        clips.append((np.array(frames), np.genfromtxt(video.with_suffix(".csv"), delimiter=",", names=True)[100:]))
    return clips


def write(stem: Path, clip: tuple[np.ndarray, np.ndarray], screenshot: Path, escape: bool) -> None:
    frames, rows = clip[0].copy(), clip[1][:FRAMES]
    height, width = frames.shape[1:3]
    frames[SHOWN] = cv2.resize(cv2.imread(str(screenshot)), (width, height), interpolation=cv2.INTER_AREA)[..., ::-1]
    with VideoWriter(stem.with_suffix(".mp4"), FPS, width, height, crf=23, preset="superfast") as writer:
        for frame in frames:
            writer.write(frame)
    columns = {"frame": np.arange(FRAMES)} | {name: rows[name].copy() for name in rows.dtype.names[1:]}
    for name in rows.dtype.names[1:]:
        columns[name][SHOWN] = 0
    columns["esc"] = np.isin(columns["frame"], [SHOWN.start - 2, SHOWN.stop - 2]) * escape
    table = np.column_stack(list(columns.values()))
    np.savetxt(stem.with_suffix(".csv"), table, "%g", ",", header=",".join(columns), comments="")


def left_out(folder: Path) -> dict[str, float]:
    """For each clip, the share of the screenshot's frames that are left out."""
    shares = {}
    for episode in playmill.audit(folder, workers=1).episodes:
        is_out = np.zeros(FRAMES, bool)
        for fault in episode.faults:
            is_out[fault.start_frame : fault.end_frame] |= fault.kind == "outside_game"
        shares[episode.id] = is_out[SHOWN].mean()
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("human", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--outside", type=Path, nargs="*", default=[])
    parser.add_argument("--own", type=Path, nargs="*", default=[])
    parser.add_argument("--each", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ["PLAYMILL_CACHE"] = str(options.work / "cache")
    clips = play_clips(options.human)
    trials = [(folder, False) for folder in options.outside + options.own] + [(own, True) for own in options.own]
    for folder, escape in trials:
        work = options.work / f"{folder.name}{'-esc' * escape}"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        screenshots = np.random.default_rng(options.seed).permutation(sorted(folder.iterdir()))[: options.each]
        for number, screenshot in enumerate(screenshots):
            write(work / screenshot.stem.replace(".", "_"), clips[number % len(clips)], screenshot, escape)
        shares = left_out(work)
        wrong = [name for name, share in shares.items() if (share < 1 if folder in options.outside else share > 0)]
        outcome = "left out" if folder in options.outside else "kept"
        print(f"{work.name}: {len(shares) - len(wrong)} of {len(shares)} {outcome}. Wrong: {' '.join(wrong) or 'none'}")


if __name__ == "__main__":
    main()
