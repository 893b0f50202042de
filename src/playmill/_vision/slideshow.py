"""A picture that changes only every second or so, while the video keeps its frame rate.

An update is a step that shows a new picture, and a hold is the time from one update to the next.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._core.series import runs, smooth
from playmill._vision.picture import read_picture
from playmill._vision.record import Motion

# Seconds.
_SHORTEST_HOLD, _LONGEST_HOLD = 0.45, 3.5
_SHORTEST_SPAN = 1.8
_SLOWEST_GAME = 0.7  # a game on a grid takes its steps faster than this

# How regular the updates are.
_MIN_HOLDS = 2
_MAX_HOLD_RATIO = 1.6  # the most that one hold outlasts the next
_OFF_BEAT = 0.1  # of a hold
_ON_THE_BEAT = 0.7  # of all holds. A board game changes as unevenly as it is played
_THROUGHOUT = 0.5  # of a recording. A card game deals at a steady beat too, but not for so long
_MAX_TICKS = 7  # updates among sprites, such as a timer or a flash makes while a game waits after a death

# How large they are.
_MIN_CHANGED = 0.001  # share of the pixels
_LARGE_UPDATE = 0.15  # the same, beyond what a piece on a board or a clock on a menu makes
_TOUCH_UP = 0.25  # of an update's change: an encoder sharpens a repeated picture by less
_KEYFRAME_LEVELS = 3  # the most that a keyframe changes the thumbnail of a repeated picture
_BLINKING = 0.3  # the difference to the picture after next, over that to the next
_NO_DETAIL = 0.002  # share of the picture
_A_SPRITE = 2  # pixels of the small picture

# Shares of the steps.
_FLUID = 0.6  # in which something changes, in ordinary play
_HELD = 0.6  # in which nothing changes, or the updates are only flashes amid motion
_SPRITES_MOVE = 0.25  # in which a sprite moves, if the updates are only events in a live game
_ACTING = 0.3
_STILL_BUSY = 0.4  # of `_EDGE_STEPS`, which change where a slideshow has ended
_EDGE_STEPS = 15


def slideshows(motion: Motion, acting: np.ndarray, is_robot: bool) -> Iterator[tuple[int, int, int]]:
    """The start, the end, and the frames for which each picture stays. `acting` is as for `blank_spans`."""
    fps = motion.fps
    changed = np.nan_to_num(motion["changed"])
    is_fluid = smooth(changed > _MIN_CHANGED, fps) > _FLUID
    usual_step = np.median(changed[is_fluid]) if is_fluid.sum() > fps else None
    for updates in _regular_series(_updates(motion), fps):
        span = slice(updates[0], updates[-1])
        if span.stop - span.start < _SHORTEST_SPAN * fps or np.mean(changed[span] <= _MIN_CHANGED) < _HELD:
            continue
        if _blinks(motion, updates) or acting[span].mean() < _ACTING or _sprites_move_between(motion, updates):
            continue
        if motion["detail"][updates + 1].min() <= _NO_DETAIL:  # a game blanks its screen as it thinks or loads
            continue
        hold = int(np.median(np.diff(updates)))
        if is_robot or _is_unlike_a_slow_game(updates, hold, changed, usual_step, fps):
            yield *_widened(motion, updates), hold


def _sprites_move_between(motion: Motion, updates: np.ndarray) -> bool:
    """In a game that is slower than its capture, they can move only in the game's own steps."""
    between = np.setdiff1d(np.arange(updates[0], updates[-1]), updates)
    own_steps = (updates[-1] - updates[0]) / read_picture(motion).cadence
    return bool(np.sum(motion.moving_pixels[between] >= _A_SPRITE) > _SPRITES_MOVE * own_steps)


def _is_unlike_a_slow_game(
    updates: np.ndarray, hold: int, changed: np.ndarray, usual_step: float | None, fps: float
) -> bool:
    """`changed` has the share of the pixels that each step changes, and `usual_step` that in fluid play, if any."""
    size = np.median(changed[updates[1:-1]])  # the first and the last may be any event that stops or starts play
    keeps_a_beat = np.mean(np.abs(np.diff(updates) - hold) <= _OFF_BEAT * hold) > _ON_THE_BEAT
    is_clocked = bool(keeps_a_beat) and len(updates) > _MAX_TICKS
    if size >= _LARGE_UPDATE:
        return is_clocked or usual_step is None or _LARGE_UPDATE / 2 <= usual_step <= size
    if usual_step is None:
        return is_clocked and hold >= _SLOWEST_GAME * fps and np.ptp(updates) > _THROUGHOUT * len(changed)
    # Where the rest of the recording is fluid, a picture that waited a second should move by at least a usual step.
    return is_clocked and size >= usual_step


def _updates(motion: Motion) -> np.ndarray:
    """The steps that show a new picture, and are not just an encoder's work on the old one."""
    change = np.nan_to_num(motion["change"])
    reach = max(round(_SHORTEST_HOLD * motion.fps), 2)
    largest_nearby = sliding_window_view(np.pad(change, reach), 2 * reach + 1).max(1)
    is_new = (motion["changed"] > _MIN_CHANGED) & (change > _TOUCH_UP * largest_nearby) & (motion["moved"] > 0)
    # A keyframe redraws a repeated picture, which moves nothing.
    keyframes = motion.index.keyframes[1:]
    if len(keyframes):
        signature = motion.signature()
        difference = signature[keyframes].astype(np.int16) - signature[keyframes - 1]
        is_new[keyframes - 1] &= np.abs(difference).max(1) > _KEYFRAME_LEVELS
    return np.flatnonzero(is_new)


def _regular_series(updates: np.ndarray, fps: float) -> Iterator[np.ndarray]:
    """Series of updates with long holds of about one length between them."""
    holds = np.diff(updates)
    is_long = (holds >= max(_SHORTEST_HOLD * fps, 3)) & (holds <= _LONGEST_HOLD * fps)
    for first, last in runs(is_long, least=_MIN_HOLDS):
        earlier = holds[first : last - 1]
        later = holds[first + 1 : last]
        is_even = np.maximum(earlier, later) <= _MAX_HOLD_RATIO * np.minimum(earlier, later)
        for start, end in runs(is_even, bridge=2, least=_MIN_HOLDS - 1):
            yield updates[first + start : first + end + 2]


def _blinks(motion: Motion, updates: np.ndarray) -> bool:
    """Whether two pictures take turns, as a blinking cursor or sign makes them."""
    pictures = motion.signature()[updates + 1].astype(np.int16)
    to_next = np.abs(pictures[1:] - pictures[:-1]).mean()
    to_one_after_next = np.abs(pictures[2:] - pictures[:-2]).mean()
    return bool(to_one_after_next < _BLINKING * to_next)


def _widened(motion: Motion, updates: np.ndarray) -> tuple[int, int]:
    """The span with the holds at both ends, and those in which too little moved for an update to show."""
    change = np.nan_to_num(motion["change"])
    is_held = change <= _TOUCH_UP * np.median(change[updates])
    is_held |= np.nan_to_num(motion["changed"]) <= _MIN_CHANGED
    sprite_moves = motion.moving_pixels >= _A_SPRITE
    is_held &= ~sprite_moves | (smooth(sprite_moves, _EDGE_STEPS) <= _SPRITES_MOVE)
    is_mostly_held = (smooth(~is_held, 3) < 0.5) & (smooth(~is_held, _EDGE_STEPS) < _STILL_BUSY)
    start = int(updates[0])
    end = int(updates[-1]) + 1
    for first, last in runs(is_mostly_held):
        if first <= end and last >= start:
            start = min(start, first)
            end = max(end, last)
    return start, min(end + 1, len(change))
