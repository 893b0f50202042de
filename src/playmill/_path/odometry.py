"""The camera's steps, from the video alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from playmill._motion.record import Motion
from playmill._path.level import level
from playmill._path.pictures import find_scene, read_pictures
from playmill._path.stored import stored
from playmill._path.teleports import find_teleports
from playmill._path.tracker import Tracker
from playmill._path.view import HEIGHT, WIDTH, View

VERSION = 0  # part of the cache's path: raise it whenever a measurement changes
_BLOCK = 600  # the most pictures held at once; they share one mask


@dataclass(frozen=True)
class Odometry:
    """Row i is the step from frame i to frame i + 1. The last step is zero, and so is one across a cut."""

    turn: np.ndarray  # radians to the right, about the world's vertical
    pitch: np.ndarray  # the camera's own at frame i, in radians down
    travel: np.ndarray  # (frames, 3): right, ahead and up in level axes, in the scene's typical depth
    sure: np.ndarray  # false where the step is a guess
    field_of_view: float  # horizontal degrees, as declared or found


def track_video(video: Path, motion: Motion, field_of_view: float | None) -> Odometry:
    """Without a declared horizontal field of view, in degrees, it is found from the camera's turns."""
    key = f"{motion.digest}-{'found' if field_of_view is None else float(field_of_view)}"
    arrays = stored(f"odometry-{VERSION}", key, lambda: _measure(video, motion, field_of_view))
    return Odometry(**arrays | {"field_of_view": float(arrays["field_of_view"])})


def _measure(video: Path, motion: Motion, field_of_view: float | None) -> dict[str, Any]:
    index, cuts = motion.index, find_teleports(video, motion)
    aspect = index.height / index.width * WIDTH / HEIGHT
    tracker = Tracker(np.tan(np.radians(field_of_view or 90) / 2), 1e-4 if field_of_view else 0.2, aspect)
    hints = np.nan_to_num(np.column_stack([motion.pan, motion["pitch"]]))
    steps, sure = np.zeros((index.frames, 8)), np.zeros(index.frames, bool)
    for pictures, scene in _blocks(video, motion):
        for (number, before), (following, after) in pairwise((n, View(p)) for n, p in pictures):
            if following == number + 1 and following not in cuts:
                steps[number], score = tracker.advance(before, after, scene, hints[number])
                sure[number] = score > 0
            else:
                tracker._forget()
    turn, pitch, travel = level(steps, sure, cuts)
    found = field_of_view or np.degrees(2 * np.arctan(tracker.half_width))
    return {"turn": turn, "pitch": pitch, "travel": travel, "sure": sure, "field_of_view": found}


def _blocks(video: Path, motion: Motion) -> Iterator[tuple[list[tuple[int, np.ndarray]], np.ndarray]]:
    frames = motion.index.frames
    for first, last in pairwise(np.linspace(0, frames - 1, -(-frames // _BLOCK) + 1).astype(int).tolist()):
        pictures = list(read_pictures(video, motion.index, range(first, last + 1)))
        yield pictures, find_scene(picture for _, picture in pictures)
