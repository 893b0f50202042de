"""Fit the weights by which `audit` tells lost input from rest, and a freeze from a game's own stills.

    python benchmarks/audit_weights.py WORK TITLES [TITLES ...] [--clips FAULTS/tune]

Each TITLES is as for `genres.py`, which must have run with the same WORK. `--clips` adds those that `faults.py` made.
Give only the titles that are for tuning. It prints the weights for `lost_input.py` and `freezes.py`.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from genres import damages
from scipy.optimize import minimize

from playmill._audit import freezes, lost_input
from playmill._audit.checks import Comparison
from playmill._demo.damage import Take
from playmill._formats.source import find_recordings
from playmill._motion.measure import measure_videos
from playmill._motion.picture import read_picture
from playmill._motion.record import Motion
from playmill._play.play import load_timeline
from playmill._run.pool import Pool, no_progress

# Misses that are as bad as one sound span that is faulted. They make up for how many of each there are.
FALSE_ALARM = {("missing_input", "view"): 3, ("missing_input", "mouse look"): 300}
USUAL_FALSE_ALARM = 6
# Where the examples would mislead. Few spans are steady, yet a coasting car must never be faulted. And every planted
# freeze among sprites lasts a second, yet a longer one must be found too. Few stills in a moving view begin at rest.
BOUNDS = {"steadiness": (None, -4.0), "pause_length": (-2.0, 0.0), "stops": (1.5, None)}
RIDGE = 0.1
# The signs that speak against a fault.
AGAINST = (
    "changes_pace",
    "pause_length",
    "steadiness",
    "new_screen",
    "restful",
    "recurs",
    "same_leap",
)


class Example(NamedTuple):
    signs: tuple[float, ...]
    is_fault: bool
    where: str
    scene: str


def compared(video: Path) -> Comparison:
    (recording,) = find_recordings(video)
    assert recording.video
    with Pool(1) as pool:
        (digest,) = measure_videos([recording.video], pool, no_progress)
    motion = Motion(str(digest))
    return Comparison.of(recording, load_timeline(recording, motion)[0], read_picture(motion), None, None)


def examples(video: Path, kind: str, planted: tuple[int, int] | None) -> Iterator[Example]:
    """Every span of a sound recording, or the planted one of a damaged recording."""
    comparison = compared(video)
    scene = "view" if comparison.picture.whole_view_moves else "sprites"
    spans: list = []
    if kind == "frozen_video":
        spans = list(freezes.stills(comparison.picture, comparison.activity))
    elif comparison.pairing and not comparison.arm:
        spans = list(lost_input.silences(comparison.aligned(), comparison.view))
    for span in spans:
        if not planted or min(span.end, planted[1]) - max(span.start, planted[0]) > (planted[1] - planted[0]) / 2:
            yield Example(
                span.signs,
                bool(planted),
                f"{video.parent.name}/{video.stem} {span.start}",
                getattr(span, "scene", scene),
            )


def of_titles(titles: Path, work: Path, kind: str) -> Iterator[Example]:
    for video in [video for title in sorted(titles.iterdir()) for video in sorted(title.glob("*.mp4"))]:
        yield from examples(video, kind, None)
        if not (work / "frozen" / video.parent.name / video.name).exists():
            continue
        for _, due, damaged, span in damages(video, video, work):
            if due == kind and isinstance(span, tuple):
                copy = work / kind / video.parent.name / video.name
                damaged.write(copy)
                yield from examples(copy, kind, span)


def of_clips(clips: Path, kind: str) -> Iterator[Example]:
    for sound in sorted(clips.glob("*-0/clip.mp4")):
        yield from examples(sound, kind, None)
        for place in (7,) if kind == "frozen_video" else (5, 6, 11):
            damaged = clips / f"{sound.parent.name[:-2]}-{place}" / "clip.mp4"
            if kind == "frozen_video":
                changes = [compared(own).picture.change for own in (sound, damaged)]
                differs = np.flatnonzero((changes[1] < changes[0] / 4) & (changes[0] > 0.004))
            else:
                tables = [np.array(list(Take.of(own).columns.values())) for own in (sound, damaged)]
                differs = np.flatnonzero((tables[0] != tables[1]).any(0))
            if len(differs):
                yield from examples(damaged, kind, (int(differs[0]), int(differs[-1])))


def fitted(found: list[Example], names: tuple[str, ...], false_alarm: float) -> np.ndarray:
    """Logistic regression, in which each sign may only count the way that it should. The last weight is the bias."""
    x = np.array([[*example.signs, 1] for example in found])
    sign = np.array([1 if example.is_fault else -1 for example in found])
    cost = np.where(sign > 0, 1, false_alarm)

    bounds = [BOUNDS.get(name, (None, 0) if name in AGAINST else (0, None)) for name in names]

    def loss(weights: np.ndarray) -> float:
        return cost @ np.logaddexp(0, -sign * (x @ weights)) + RIDGE * weights[:-1] @ weights[:-1]

    return minimize(loss, np.zeros(x.shape[1]), bounds=[*bounds, (None, None)]).x.round(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("titles", type=Path, nargs="+")
    parser.add_argument("--clips", type=Path)
    args = parser.parse_args()
    os.environ.setdefault("PLAYMILL_CACHE", str(args.work / "cache"))
    for kind, signs in (("missing_input", lost_input.Signs), ("frozen_video", freezes.Signs)):
        found = [example for titles in args.titles for example in of_titles(titles, args.work, kind)]
        found += of_clips(args.clips, kind) if args.clips else ()
        for scene in sorted({example.scene for example in found}):
            chosen = [example for example in found if example.scene == scene]
            *weights, bias = fitted(chosen, signs._fields, FALSE_ALARM.get((kind, scene), USUAL_FALSE_ALARM)).tolist()
            print(f'{kind}: "{scene}": ({signs(*weights)}, {bias}),')
            for is_fault, name in ((True, "planted"), (False, "sound")):
                odds = {own.where: np.dot(weights, own.signs) + bias for own in chosen if own.is_fault == is_fault}
                wrong = [where for where, own in odds.items() if (own > 0) != is_fault]
                print(f"  Of {len(odds)} {name} spans, {len(wrong)} are misjudged: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
