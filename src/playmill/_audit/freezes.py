"""Repeated frames, as opposed to a pause, a death or a scene at rest.

A freeze cuts into live play, hides what the controls did meanwhile, and ends in a leap to where play has got to. A
game's own stills fade in or follow a new screen, resume in place, and tend to come again at the same length.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._audit.findings import LEFT_OUT, Finding, chance_of
from playmill._motion.picture import Picture
from playmill._series import runs

_SHORTEST_SECONDS = 0.18
_MOMENT_SECONDS = 0.13
_SURROUNDS_SECONDS = 0.8
_ENCODER_FRAMES = 3  # at either end of a still, which an encoder sharpens or builds on the frames that follow
_FEW_PIXELS, _SOME_PIXELS, _NOISY_PIXELS = 0.0004, 0.002, 0.02  # shares of the picture that change
_NO_SHIFT, _SLIGHT_SHIFT = 0.0001, 0.003  # picture widths
_NEXT_TO_NOTHING = 0.06  # of the change on both sides
_DEAD_CAMERA = 0.95  # the share of steps with no change, from which a camera never showed anything


class Signs(NamedTuple):
    """Of one still, mostly as logarithms of ratios."""

    stops: float  # the change just before it, over the usual
    resumes: float  # and just after it
    leaps: float  # the change at its end, over that around it
    moved_on: float  # how unlike the frames on its two sides are, over others as far apart
    new_screen: float  # the largest change just before it, over the usual
    acting: float  # the share of it in which the controls are in use
    owed: float  # the nats that the log would have earned in it
    live: float  # the nats that the log earns just before and after it
    crowded: float  # how many other stills are at least half as long
    recurs: float  # and how many are just as long
    length: float


# Log odds for each sign, and then with none. `benchmarks/audit_weights.py` fits them.
_WEIGHTS = Signs(1.0, 0.2, 1.5, 0.6, -0.2, 3.0, 0.5, 0.5, -0.9, -1.8, 2.0)
_BIAS = -3.0


class Activity(NamedTuple):
    """What the log says of each step of the picture. The nats are 0 if the picture does not bear the log out."""

    is_acting: np.ndarray
    nats: np.ndarray
    owed: np.ndarray  # the nats that a step would earn if the picture responded


class Still(NamedTuple):
    start: int
    end: int  # the step in which the picture changes again
    signs: Signs


def find_freezes(picture: Picture, activity: Activity | None) -> Iterator[Finding]:
    """With no log to say that anything went on, only the camera's own motion does."""
    activity = activity or _by_the_camera(picture)
    for start, end, signs in stills(picture, activity):
        chance = chance_of(float(np.dot(_WEIGHTS, signs)) + _BIAS)
        if chance > 0.5:
            yield frozen(start, end + 1, picture.fps, chance)


def is_dead(picture: Picture) -> bool:
    """A live camera shows at least its noise. An encoder only touches up a dead one's picture now and then."""
    if picture.frames < 2:
        return False
    return bool(np.median(picture.change[:-1]) < 1e-5 and _is_unchanged(picture).mean() > _DEAD_CAMERA)


def frozen(start: int, end: int, fps: float, confidence: float) -> Finding:
    seconds = (end - start - 1) / fps
    message = f"The picture stands still for {seconds:.1f} s while play goes on: the capture repeated one frame."
    return Finding("frozen_video", start, end, message, LEFT_OUT, confidence=confidence)


def still_spans(picture: Picture) -> list[tuple[int, int]]:
    change, shortest = picture.change[:-1], max(round(_SHORTEST_SECONDS * picture.fps), picture.cadence + 2)
    if len(change) < shortest:
        return []
    return [_with_edges(change, *span) for span in runs(_is_unchanged(picture), least=shortest)]


def stills(picture: Picture, activity: Activity) -> Iterator[Still]:
    """Those that follow some change. One that lasts to the end has no leap to show, and is taken to have none."""
    spans = still_spans(picture)
    if not spans:
        return
    change, thumbnails = picture.change[:-1] + 1e-6, picture.motion.signature()
    moment, surrounds = max(round(_MOMENT_SECONDS * picture.fps), 2), max(round(_SURROUNDS_SECONDS * picture.fps), 3)
    usual = np.median(np.append(change[~_is_unchanged(picture)], 1e-5))
    lengths = np.array([end - start for start, end in spans])

    def unlike(first: int, apart: int) -> float:
        one, other = thumbnails[np.clip([first, first + apart], 0, picture.frames - 1)].astype(float)
        return float(np.abs(one - other).mean()) + 0.02

    for (start, end), length in zip(spans, lengths.tolist(), strict=True):
        if start < moment:
            continue
        before, after = change[max(start - 2 * moment, 0) : start], change[end + 1 : end + 1 + 2 * moment]
        after = after if len(after) else before
        around = max(np.percentile(before, 75), np.percentile(after, 75))
        elsewhere = np.sqrt(unlike(start - length - 1, length + 1) * unlike(end + 1, length + 1))
        sides = activity.nats[max(start - surrounds, 0) : start], activity.nats[end + 2 : end + 2 + surrounds]
        signs = Signs(
            stops=_logged(before[-moment:].mean() / usual, 0.05, 1),
            resumes=_logged(after[:moment].mean() / usual, 0.05, 1),
            leaps=_logged(change[end : end + 1].max(initial=0) / around, 0.4, 2.5),
            moved_on=_logged(unlike(start, length + 1) / elsewhere, 0.15, 1),
            new_screen=_logged(before.max() / max(usual, np.median(change[max(start - surrounds, 0) : start])), 1, 20),
            acting=float(activity.is_acting[start:end].mean()),
            owed=_logged(1 + activity.owed[start:end].sum(), 1, 10),
            live=float(np.mean([np.clip(side.sum(), -1, 4) for side in sides])),
            crowded=_logged(np.sum(lengths > length / 2) / max(picture.frames / picture.fps / 60, 1), 1, 20),
            recurs=_logged(np.sum(np.abs(lengths - length) <= max(length / 10, 1)), 1, 8),
            length=_logged(length / picture.fps, 0.2, 0.8),
        )
        yield Still(start, end, signs)


def _logged(ratio: float, lowest: float, highest: float) -> float:
    return float(np.log(np.clip(ratio, lowest, highest)))


def _by_the_camera(picture: Picture) -> Activity:
    is_acting = np.zeros(picture.frames, bool)
    for start, end in still_spans(picture):
        sides = picture.shift[max(start - 3, 0) : start], picture.shift[end + 1 : end + 4]
        is_acting[start:end] = all(len(side) and np.median(side) > 10 * _NO_SHIFT for side in sides)
    return Activity(is_acting, np.zeros(picture.frames), np.zeros(picture.frames))


def _with_edges(change: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Take in the frames at each end that only the encoder changes."""
    lively = change[max(start - 2 * _ENCODER_FRAMES, 0) : start + 1].max()
    for _ in range(_ENCODER_FRAMES):
        lead = change[max(start - _ENCODER_FRAMES, 0) : start]
        start -= bool(len(lead) and lead[-1] < lively / 5 and lead.max() > lively / 2)
    ahead = change[end : end + _ENCODER_FRAMES + 2]
    if len(ahead) and ahead[: ahead.argmax()].max(initial=0) < ahead.max() / 3:
        end += int(ahead.argmax())
    return start, end


def _is_unchanged(picture: Picture) -> np.ndarray:
    """For each step, whether it changes no more than an encoder does, or next to nothing beside the steps around."""
    motion, reach = picture.motion, max(round(2 * picture.fps), 2)
    change, changed, shift = (np.nan_to_num(motion[name][:-1], nan=1) for name in ("change", "changed", "shift"))
    highest = sliding_window_view(np.pad(change, reach), reach + 1).max(1)
    is_same = (changed < _FEW_PIXELS) & (shift < _NO_SHIFT)
    is_same |= (change < _NEXT_TO_NOTHING * np.minimum(highest[:-reach], highest[reach:])) & (changed < _NOISY_PIXELS)
    # A keyframe redraws everything a little, and so may any one frame.
    keyframes, is_redrawn = motion.index.keyframes[1:] - 1, changed < _SOME_PIXELS
    if len(keyframes) < len(is_same) / 4:
        is_redrawn[keyframes] |= shift[keyframes] < _SLIGHT_SHIFT
    is_same[1:-1] |= is_redrawn[1:-1] & is_same[:-2] & is_same[2:]
    return is_same
