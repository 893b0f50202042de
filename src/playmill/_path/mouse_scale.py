"""How many degrees one mouse count turns the camera, measured from the picture.

The motion record is too coarse for this: it assumes a view of 90 degrees and mistakes sidesteps for turns. So a few
clear mouse strokes are decoded again, the camera's true turn in each is fitted, and that is held against the counts.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._path.bundle import Bundle, Lens, adjust_bundle
from playmill._path.stretches import follow_stretches
from playmill._play.play import Play
from playmill._video.source import Video

_STEPS, _STEPS_A_SECOND = 8, 30  # of a stroke. Faster video is thinned out to about this rate
_LEAST_TURN, _AMPLE_TURN = 0.08, 0.5  # radians in a stroke: less says too little, and more says no more
_FASTEST_STEP = 0.25  # radians: beyond this, points are lost
_DECODING_COST = 150  # frames whose decoding costs as much as following and fitting one stroke
_FEWEST_STROKES, _BATCH, _MOST_STROKES = 3, 8, 32

_ANY_LENS = Lens(half_width=1.2, doubt=0.3)  # 100 degrees, and most likely 65 to 130
_DECLARED_LENS_DOUBT = 0.03

_ANGLE_NOISE = 0.001  # radians, between the camera's true heading and the log's
_TIMING_NOISE = 0.1  # steps: the game, the capture and the log each keep their own beat

# Standard errors, as shares. benchmarks/mouse_scale.py shows how well they hold.
_LEAST_STROKE_ERROR = 0.005
_AMPLE_ERROR = 0.008  # no further strokes are decoded
_WORST_ERROR = 0.04  # beyond this, the scale counts as not known
SHARED_ERROR = 0.012  # what all of a recording's strokes have in common, so that their spread does not show it
_LEAST_OVERCONFIDENCE = 1.5  # a stroke's true error over the one that its fit claims
_MEDIAN_TO_DEVIATION = 1.48  # of a normal distribution
_OUTLIER = 2.0  # standard errors at which a stroke counts half


class Estimate(NamedTuple):
    degrees: float  # for one count
    error: float  # its standard error, as a share


class _Strokes(NamedTuple):
    """Short stretches in which the mouse turns the camera. Each array is (strokes, frames)."""

    numbers: np.ndarray  # of the frames
    counts: np.ndarray  # the running total of `mouse_dx`
    pan: np.ndarray  # the running total of the motion record's pan, in radians


def measure_mouse_scale(play: Play, video: Video, sound: np.ndarray, fov_degrees: float | None) -> Estimate | None:
    """None if too few strokes can be followed, or they disagree. `sound` marks the frames that may be used."""
    if "mouse_dx" not in play.controls:
        return None
    lens = Lens(math.tan(math.radians(fov_degrees) / 2), _DECLARED_LENS_DOUBT) if fov_degrees else _ANY_LENS
    strokes, estimates, pooled = _choose_strokes(play, sound), [], None
    for first in range(0, len(strokes.numbers), _BATCH):
        numbers, counts, pan = (own[first : first + _BATCH] for own in strokes)
        followed = follow_stretches(video, play.picture.motion.index, numbers, pan, lens.half_width)
        for tracks, own in zip(followed, counts, strict=False):
            if tracks and (estimate := _gain(adjust_bundle(tracks, lens), own)):
                estimates.append(estimate)
        if len(estimates) >= _FEWEST_STROKES and (pooled := _pooled(estimates)).error < _AMPLE_ERROR:
            break
    if pooled is None or pooled.error > _WORST_ERROR:
        return None
    return Estimate(pooled.degrees, math.hypot(pooled.error, SHARED_ERROR))


def _choose_strokes(play: Play, sound: np.ndarray) -> _Strokes:
    """The best first: those that turn far, are followed well, and lie soon after a keyframe."""
    picture, mouse = play.picture, play.controls.index("mouse_dx")
    every = max(round(picture.fps / _STEPS_A_SECOND), picture.cadence)
    length, keyframes = every * _STEPS, picture.motion.index.keyframes
    worth = _worth(play, sound, every) if picture.frames > length else np.zeros(1)
    starts = np.arange(len(worth))
    decoded = keyframes[np.searchsorted(keyframes, starts, "right") - 1]  # for each start, where decoding would begin
    group, chosen = decoded.copy(), []
    while len(chosen) < _MOST_STROKES and worth.any():
        best = int(np.argmax(worth / (_DECODING_COST + np.maximum(starts - decoded, 0))))
        chosen.append(best)
        worth[max(best - length + 1, 0) : best + length] = 0
        decoded[(group == group[best]) & (decoded < best)] = best
    numbers = np.array(chosen, int)[:, None] + every * np.arange(_STEPS + 1)
    pan = picture.look[:, 0] * 30 / picture.fps
    rightward = play.actions[:, mouse] * np.sign(play.response.look[mouse, 0])
    counts, pan = (np.append(0, np.cumsum(steps, dtype=float))[numbers] for steps in (rightward, pan))
    return _Strokes(numbers, counts, pan)


def _worth(play: Play, sound: np.ndarray, every: int) -> np.ndarray:
    """How much the stroke that starts at each frame would tell. 0 where it cannot be used."""
    picture, mouse = play.picture, play.controls.index("mouse_dx")

    def strokes(steps: np.ndarray) -> np.ndarray:
        return sliding_window_view(steps[:-1], every * _STEPS)

    asked = play.actions[:, mouse] * play.response.look[mouse, 0] * 30 / picture.fps
    only_the_mouse = np.isclose(play.look[:, 0] * 30 / picture.fps, asked, atol=1e-3)
    usable = sound & play.covered & picture.valid & only_the_mouse & (np.abs(asked) * every < _FASTEST_STEP)
    # A dead player's mouse turns nothing, so the picture must turn too.
    turn = strokes(asked).sum(1)
    turn = np.minimum(np.abs(turn), 2 * np.sign(turn) * strokes(picture.look[:, 0]).sum(1) * 30 / picture.fps)
    clarity = strokes(1 - picture.jump).mean(1) ** 2
    return np.minimum(turn, _AMPLE_TURN) * clarity * (turn > _LEAST_TURN) * strokes(usable).all(1)


def _gain(bundle: Bundle, counts: np.ndarray) -> Estimate | None:
    """One stroke's degrees for a count, by generalised least squares."""
    # The last column takes up a delay of part of a frame, or that of a smoothed camera.
    design = np.column_stack([counts - counts.mean(), np.ones(len(counts)), np.gradient(counts)])
    timing = _ANGLE_NOISE**2 + (_TIMING_NOISE * np.gradient(bundle.turns)) ** 2
    weighted = design.T @ np.linalg.inv(bundle.covariance + np.diag(timing))
    fit = (np.linalg.pinv(weighted @ design) @ weighted)[0]
    if (gain := float(fit @ bundle.turns)) <= 0:
        return None
    return Estimate(math.degrees(gain), math.sqrt(fit @ bundle.covariance @ fit) / gain)


def _pooled(estimates: list[Estimate]) -> Estimate:
    """A robust mean. Its error comes from how far the strokes really differ, and not only from what each claims."""
    logs = np.log([own.degrees for own in estimates])
    errors = np.hypot([own.error for own in estimates], _LEAST_STROKE_ERROR)
    centre = np.quantile(logs, 0.5, weights=errors**-2, method="inverted_cdf")
    errors *= max(_MEDIAN_TO_DEVIATION * float(np.median(np.abs(logs - centre) / errors)), _LEAST_OVERCONFIDENCE)
    for _ in range(5):
        weights = 1 / (errors**2 + (logs - centre) ** 2 / _OUTLIER**2)
        centre = np.average(logs, weights=weights)
    return Estimate(math.exp(centre), float(weights.sum() ** -0.5))
