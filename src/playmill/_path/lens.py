"""The field of view. The wider it is, the faster a turn moves the picture's edges than its middle."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from playmill._motion.record import Motion
from playmill._path.geometry import TURN, ZOOM
from playmill._path.pictures import find_scene, read_pictures, unchanged
from playmill._path.tracker import Tracker
from playmill._path.view import View

_STRETCHES, _LENGTH = 24, 12  # how many stretches are tracked, and their steps
_SLOWEST = 0.02  # radians: a smaller turn says too little


def find_field_of_view(video: Path, motion: Motion) -> float:
    """In horizontal degrees, from the stretches with the clearest turns. Without any it is 90."""
    pan, still = np.nan_to_num(np.abs(motion.pan)), unchanged(motion)
    worth = np.where((pan > _SLOWEST) & (pan < 0.3), np.minimum(pan, 0.15), 0) * np.nan_to_num(motion["match"]) ** 4
    worth = worth[: len(worth) // _LENGTH * _LENGTH].reshape(-1, _LENGTH).sum(1)
    best = np.argsort(-worth, kind="stable")[:_STRETCHES]
    numbers = np.unique(best[worth[best] > 0, None] * _LENGTH + np.arange(_LENGTH + 1))
    pictures = list(read_pictures(video, motion.index, numbers[numbers < motion.index.frames]))
    scene, tracker = find_scene(picture for _, picture in pictures), Tracker(motion, 1.0, doubt=0.1)
    sightings = []
    for (number, before), (following, after) in pairwise((at, View(picture)) for at, picture in pictures):
        if following > number + 1:
            tracker.restart()
        elif not still[number] and (fit := tracker.advance(number, before, after, scene).fit):
            zoom, weight = fit.measured(ZOOM)
            if abs(fit.step[TURN]) > _SLOWEST:
                sightings.append((np.log(tracker.half_width) + np.clip(zoom, -0.2, 0.2), 1 / (1 / weight + 0.02**2)))
                # The early ones lean towards the first guess.
                zooms, weights = np.array(sorted(sightings[len(sightings) // 3 :])).T
                middle = zooms[np.searchsorted(weights.cumsum(), weights.sum() / 2)]
                tracker.half_width = float(np.clip(np.exp(middle * weights.sum() / (weights.sum() + 20)), 0.3, 3))
    return float(np.degrees(2 * np.arctan(tracker.half_width)))
