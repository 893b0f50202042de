"""The camera's steps, from the video alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from playmill._motion.record import Motion
from playmill._path.geometry import PITCH, TRAVEL, TURN, levelling
from playmill._path.lens import find_field_of_view
from playmill._path.pictures import find_scene, read_pictures, unchanged
from playmill._path.stored import stored
from playmill._path.teleports import find_teleports
from playmill._path.tilt import smooth_tilt
from playmill._path.tracker import Step, Tracker
from playmill._path.view import View
from playmill._video.source import Video

VERSION = 2  # part of the cache's path: raise it whenever a measurement changes
_BLOCK = 600  # the most pictures held at once; they share one mask
_REPEATS = 3  # a picture repeated more often than this is a camera at rest, not a slow game


@dataclass(frozen=True)
class Odometry:
    """Row i is the step from frame i to frame i + 1. The last step is zero, and so is one across a cut."""

    turn: np.ndarray  # radians to the right, about the world's vertical
    pitch: np.ndarray  # the camera's own at frame i, in radians down
    travel: np.ndarray  # (frames, 3): right, ahead and up in level axes, in the scene's typical depth
    sure: np.ndarray  # false where the step is a guess
    field_of_view: float  # horizontal degrees, as declared or found


def track_video(video: Video, motion: Motion, field_of_view: float | None) -> Odometry:
    """Without a declared horizontal field of view, in degrees, it is found from the camera's turns."""
    key = f"{motion.digest}-{'found' if field_of_view is None else float(field_of_view)}"
    arrays = stored(f"odometry-{VERSION}", key, lambda: _measure(video, motion, field_of_view))
    return Odometry(field_of_view=float(arrays.pop("field_of_view")), **arrays)


def _measure(video: Video, motion: Motion, field_of_view: float | None) -> dict[str, Any]:
    field_of_view = field_of_view or find_field_of_view(video, motion)
    tracker = Tracker(motion, np.tan(np.radians(field_of_view) / 2))
    frames, cuts = motion.index.frames, find_teleports(video, motion)
    parts, sightings = np.zeros((frames, 8)), np.zeros((frames, 2))
    sure = unchanged(motion) & (motion["texture"] > 0.1)  # a blank picture would hide any motion
    for number, step in _steps(video, motion, tracker, set(cuts)):
        parts[number], sightings[number], sure[number] = step.parts, step.sighting, step.sure
    tilt, shears = smooth_tilt(parts[:, PITCH], sure, sightings[:, 0], sightings[:, 1], cuts), tracker.tilt.shears
    travel = np.array([levelling(angle, shears) @ step for angle, step in zip(tilt, parts[:, TRAVEL], strict=True)])
    return {
        "turn": parts[:, TURN],
        # A status bar moves the horizon just as shearing does, so there the usual view is taken to be level.
        "pitch": np.arctan(tilt - np.median(tilt)) if shears else tilt,
        "travel": travel[:, [0, 2, 1]] * (1, 1, -1),
        "sure": sure,
        "field_of_view": field_of_view,
    }


def _steps(video: Video, motion: Motion, tracker: Tracker, cuts: set[int]) -> Iterator[tuple[int, Step]]:
    """The steps in which the picture changes, each with the number of its first frame."""
    frames, still = motion.index.frames, unchanged(motion)
    before, last, waited = None, -1, 0
    for first, end in pairwise(np.linspace(0, frames, -(-frames // _BLOCK) + 1).astype(int).tolist()):
        pictures = list(read_pictures(video, motion.index, range(first, end)))
        scene = find_scene(picture for _, picture in pictures)
        for number, picture in pictures:
            if before is None or number > last + 1 or number in cuts:
                tracker.restart()
                before = View(picture)
            elif still[last]:
                # The older picture is kept, so that motion too slow to show in one step is not lost.
                waited += 1
                if waited > _REPEATS:
                    tracker.halt()
            else:
                after = View(picture)
                yield last, tracker.advance(last, before, after, scene)
                before, waited = after, 0
            last = number
