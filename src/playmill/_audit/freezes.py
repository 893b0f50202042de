"""Repeated frames in footage that is often nearly still, as a fixed camera's is.

An arm that stops or leaves the view fades out of the picture's change. A freeze cuts it off, and ends in a leap.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._audit.findings import LEFT_OUT, Finding
from playmill._motion.picture import Picture
from playmill._play.joints import are_moving
from playmill._series import runs


class _Still(NamedTuple):
    start: int
    end: int  # the step in which the picture changes again
    level: float  # of the change within it
    stops: bool  # whether the motion before it is cut off
    leaps: bool
    resumes: bool  # whether there is motion at once after it


def robot_freezes(picture: Picture, steps: np.ndarray, trusted: bool) -> Iterator[Finding]:
    """`steps` is the joints' motion in each step of the picture, which is `trusted` if it is known to belong to it."""
    fps, last = picture.fps, picture.frames - 1
    moving, speed = are_moving(steps, fps), np.linalg.norm(steps, axis=1)
    # A live camera shows at least its noise. An encoder only touches up a dead one's picture now and then.
    if last > 0 and np.median(picture.change[:-1]) < 1e-5 and _unchanged(picture).mean() > 0.95:
        if moving.sum() > 2 * fps:
            yield _finding(0, last, fps, "while the robot moves")
        return
    for start, end, level, stops, leaps, resumes in _stills(picture):
        lead, hidden = slice(max(start - 3, 0), start), moving[start:end]
        # The change that the picture would have gone on showing, in proportion to the joints' speed.
        owed = picture.change[lead].sum() * speed[start:end].mean() / (speed[lead].sum() + 1e-9)
        stops = stops and speed[start : start + 3].sum() > 0.5 * speed[lead].sum()  # or the joints stopped too
        cut_off = stops and hidden[:3].all() and owed > 6 * level
        # A leap that the joints make too is a sudden move.
        caught_up = leaps and np.linalg.norm(steps[start:end].sum(0)) > 2 * speed[end]
        if trusted:
            frozen = (caught_up and (stops or resumes)) or (cut_off and (resumes or end == last))
        else:
            frozen = stops and (caught_up or (cut_off and end == last and end - start > fps))
        if frozen and hidden.sum() >= min(0.5 * len(hidden), 0.25 * fps):
            # While the joints rest, a repeated frame is as good as a new one.
            yield _finding(start + int(hidden.argmax()), end, fps, "while the robot moves")


def footage_freezes(picture: Picture) -> Iterator[Finding]:
    """With no log to say that anything went on, the camera itself must be moving on both sides."""
    for start, end, _, stops, leaps, resumes in _stills(picture):
        if not (stops and resumes) or picture.still[start:end].mean() < 0.7:
            continue
        before, after = np.median(picture.shift[max(start - 3, 0) : start]), np.median(picture.shift[end + 1 : end + 4])
        afar = picture.jump[end] > max(0.3, 2 * np.median(picture.jump[end + 1 : end + 4]))
        afar = afar or (leaps and picture.shift[end] > max(0.01, 3 * after))
        new_screen = picture.jump[max(start - 3, 0) : start].max() > 0.5
        if min(before, after) > 0.001 and afar and not new_screen:
            yield _finding(start, end, picture.fps, "in the midst of motion")


def _finding(start: int, end: int, fps: float, meanwhile: str) -> Finding:
    message = f"The picture stands still for {(end - start) / fps:.1f} s {meanwhile}: the capture repeated one frame."
    return Finding("frozen_video", start, end + 1, message, LEFT_OUT)


def _stills(picture: Picture) -> Iterator[_Still]:
    change, least = picture.change[:-1], max(round(0.18 * picture.fps), picture.cadence + 2)
    if len(change) < least:
        return
    redrawn = set((picture.motion.index.keyframes[1:] - 1).tolist())
    usual_redraw = np.median(change[list(redrawn)]) if redrawn else 0
    for start, end in runs(_unchanged(picture), least=least):
        level = float(np.median(change[start:end])) + 1e-5
        # An encoder sharpens the first repeats, and builds the last ones on the frames that follow.
        rim = change[max(start - 6, 0) : start + 1].max()
        for _ in range(3):
            start -= bool(
                start > 0 and change[start - 1] < 0.2 * rim and change[max(start - 3, 0) : start].max() > 0.5 * rim
            )
        if len(ahead := change[end : end + 4]) and ahead[: ahead.argmax()].max(initial=0) < 0.3 * ahead.max():
            end += int(ahead.argmax())
        before, after = change[max(start - 3, 0) : start], change[end + 1 : end + 4]
        stops = len(before) > 0 and before.min() > 6 * level and before[-1] > 0.5 * before.max()
        leaps = end < len(change) and change[end] > max(
            10 * level, *after[:1] * 1.5, 2 * np.median(after) if len(after) else 0
        )
        if leaps and end in redrawn and len(redrawn) > 2:
            leaps = change[end] > 3 * usual_redraw
        yield _Still(start, end, level, bool(stops), bool(leaps), bool(len(after) and after.min() > 6 * level))


def _unchanged(picture: Picture) -> np.ndarray:
    """For each step, whether it changes no more than an encoder does, or next to nothing beside the steps around."""
    motion, reach = picture.motion, max(round(picture.fps), 2)
    change, changed, shift = (np.nan_to_num(motion[name][:-1], nan=1) for name in ("change", "changed", "shift"))
    highest = sliding_window_view(np.pad(change, reach), reach + 1).max(1)
    same = (changed < 0.0004) & (shift < 0.0001)
    same |= (change < 0.06 * np.minimum(highest[:-reach], highest[reach:])) & (changed < 0.02)
    # A keyframe redraws everything a little, and so may any one frame.
    keyframes, lone = motion.index.keyframes[1:] - 1, (changed < 0.002)
    if len(keyframes) < len(same) / 4:
        lone[keyframes] |= shift[keyframes] < 0.003
    same[1:-1] |= lone[1:-1] & same[:-2] & same[2:]
    return same
