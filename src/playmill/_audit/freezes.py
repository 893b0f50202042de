"""Repeated frames in footage that is often nearly still, as a fixed camera's is."""

from collections.abc import Iterator

import numpy as np

from playmill._audit.findings import LEFT_OUT, Finding
from playmill._audit.joints import are_moving
from playmill._audit.picture import Picture
from playmill._audit.series import runs


def find_freezes(picture: Picture, steps: np.ndarray | None) -> Iterator[Finding]:
    """`steps` is the joints' motion in each step of the picture, where there is a robot.

    An arm that stops or leaves the view fades out of the picture's change. A freeze cuts it off, and ends in a leap.
    """
    fps, change, last = picture.fps, picture.change, picture.frames - 1
    moving = None if steps is None else are_moving(steps, fps)
    for start, end in _stills(picture):
        inner = float(np.median(change[start:end])) + 1e-5
        before, after = change[max(start - 3, 0) : start], change[end + 1 : min(end + 4, last)]
        stops = len(before) > 0 and before.min() > 6 * inner and before[-1] > 0.4 * before.max()
        leaps = end < last and change[end] > max(10 * inner, 2 * np.median(after) if len(after) else 0)
        if steps is None or moving is None:
            # With no log to say that play went on, the camera itself must have been moving on both sides.
            sides = picture.shift[max(start - 3, 0) : start], picture.shift[end + 1 : min(end + 4, last)]
            going = all(len(side) and np.median(side) > 0.002 for side in sides)
            afar = picture.jump[end] > 0.3 or picture.shift[end] > 0.02
            frozen = stops and leaps and going and afar and not any(start - 2 <= cut <= start for cut in picture.cuts)
        else:
            speed = np.linalg.norm(steps, axis=1)
            lead = speed[max(start - 3, 0) : start]
            # What the picture would have gone on showing, had it kept its proportion to the joints' speed.
            owed = np.median(before) * speed[start:end].mean() / (lead.mean() + 1e-9) if len(lead) else np.inf
            resumes = len(after) > 0 and after.min() > 6 * inner
            cut_off = stops and moving[start : start + 3].all() and (resumes or end == last)
            dead = (start, end) == (0, last) and moving.sum() > 2 * fps
            went_on = moving[start:end].sum() > min(0.5 * (end - start), fps) and owed > 6 * inner
            frozen = dead or (went_on and (leaps or cut_off))
        if frozen:
            meanwhile = "in the midst of motion" if steps is None else "while the robot moves"
            message = (
                f"The picture stands still for {(end - start) / fps:.1f} s {meanwhile}: the capture repeated one frame."
            )
            yield Finding("frozen_video", start, end + 1, message, LEFT_OUT)


def _stills(picture: Picture) -> Iterator[tuple[int, int]]:
    """Spans of steps that change no more than an encoder does when it sharpens a repeated frame."""
    motion, least = picture.motion, max(round(0.18 * picture.fps), picture.cadence + 2)
    change, changed, shift = (np.nan_to_num(motion[name][:-1], nan=1) for name in ("change", "changed", "shift"))
    same = (changed < 0.0004) & (shift < 0.0001)
    # A keyframe redraws everything a little.
    keyframes = motion.index.keyframes[1:] - 1
    if len(keyframes) < len(same) / 4:
        same[keyframes] |= np.append(same, True)[keyframes + 1] & same[keyframes - 1] & (shift[keyframes] < 0.001)
    for start, end in runs(same, bridge=1, least=least):
        # The first repeats are the ones that it sharpens most.
        rim = change[max(start - 6, 0) : start + 1].max()
        for _ in range(4):
            start -= bool(start > 0 and change[start - 1] < 0.2 * rim)
        yield start, end
