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
from playmill._series import log_within, runs

_SHORTEST_SECONDS = 0.18
_MOMENT_SECONDS = 0.13
_NEIGHBOURHOOD_SECONDS = 50  # on either side, in which other stills show the game's habits
_OWED_A_SECOND = 20  # nats, by motion that is known to go on
_FAINTEST, _FAINT_CHANGE = 1e-4, 0.012  # of full brightness
_OVERLAID = 0.5
_A_SPRITE = 0.003  # of the picture
_LIKELY = 0.65  # the chance from which frames are left out
_MOSTLY = 0.6
_ANY_LIKENESS = 0.6  # that two maps of change in one game have anyway
_ENCODER_FRAMES = 3  # at either end of a still, which an encoder sharpens or builds on the frames that follow
_FEW_PIXELS, _SOME_PIXELS, _NOISY_PIXELS = 0.0004, 0.002, 0.02  # shares of the picture that change
_NO_SHIFT, _CAMERA_SHIFT, _SLIGHT_SHIFT = 0.0001, 0.002, 0.003  # picture widths
_NEXT_TO_NOTHING = 0.06  # of the change on both sides
ABRUPT = -0.7  # as a sign: half of the usual change
_NEW_SCREEN = 0.02  # of change that no motion explains
_DEAD_CAMERA = 0.95  # the share of steps with no change, from which a camera never showed anything


class Signs(NamedTuple):
    """Of one still, mostly as logarithms of ratios."""

    stops: float  # the change just before it, over the usual
    resumes: float  # and just after it
    changes_pace: float  # how much those two differ
    leaps: float  # the change at its end, over that around it
    moved_on: float  # how unlike the frames on its two sides are, over others as far apart
    same_things: float  # how far it is the same parts of the picture that differ
    new_screen: float  # 1 if the picture was replaced or overlaid just before it
    acting: float  # the share of it in which the controls are in use
    owed: float  # the nats that the log would have earned in it
    length: float  # which counts only among sprites, as they often rest for a moment
    pause_length: float  # among sprites too: a game pauses for seconds after a death, and a capture mostly for less
    restful: float = 0  # how many other stills nearby are at least half as long
    recurs: float = 0  # how many of those are just as long
    same_leap: float = 0  # how far an abrupt one ends by changing the same parts of the picture, as a respawn does


# Log odds for each sign, and with none. `benchmarks/audit_weights.py` fits them.
_WEIGHTS = {
    "sprites": (
        Signs(
            stops=1.5,
            resumes=0.4,
            changes_pace=-0.5,
            leaps=1.8,
            moved_on=0.5,
            same_things=1.8,
            new_screen=-0.6,
            acting=1.0,
            owed=0.1,
            length=8.7,
            pause_length=-2.0,
            restful=-0.8,
            recurs=-1.8,
            same_leap=-3.1,
        ),
        1.3,
    ),
    "view": (
        Signs(
            stops=1.5,
            resumes=1.1,
            changes_pace=0.0,
            leaps=4.5,
            moved_on=1.7,
            same_things=0.0,
            new_screen=-6.7,
            acting=2.4,
            owed=3.0,
            length=0.0,
            pause_length=0.0,
            restful=-0.4,
            recurs=-4.6,
            same_leap=0.0,
        ),
        -8.0,
    ),
}


class Activity(NamedTuple):
    """What the log says of each step of the picture."""

    is_acting: np.ndarray
    owed: np.ndarray  # the nats that a step would earn if the picture responded
    is_measured: bool = False  # whether acting is motion itself, as in a robot's log, and no mere request

    @classmethod
    def of_motion(cls, is_moving: np.ndarray, fps: float) -> "Activity":
        return cls(is_moving, is_moving * _OWED_A_SECOND / fps, is_measured=True)


class Still(NamedTuple):
    start: int
    end: int  # the step in which the picture changes again
    signs: Signs


def find_freezes(picture: Picture, activity: Activity | None) -> Iterator[Finding]:
    """With no log to say that anything went on, only the camera's own motion does."""
    activity = activity or Activity.of_motion(camera_goes_on(picture), picture.fps)
    weights, bias = _WEIGHTS["view" if picture.whole_view_moves else "sprites"]
    for start, end, signs in stills(picture, activity):
        chance = chance_of(float(np.dot(weights, signs)) + bias)
        if chance > _LIKELY:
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


def _still_spans(picture: Picture) -> list[tuple[int, int]]:
    change, shortest = picture.change[:-1], max(round(_SHORTEST_SECONDS * picture.fps), picture.cadence + 2)
    if len(change) < shortest:
        return []
    is_same = _is_unchanged(picture)
    if picture.whole_view_moves:
        # An encoder goes on sharpening a detailed picture, which changes many pixels but moves nothing.
        is_faint = (picture.shift[:-1] < _CAMERA_SHIFT / 2) & (change < _FAINT_CHANGE)
        for start, end in runs(is_same | is_faint):
            if len(same := start + np.flatnonzero(is_same[start:end])) > _MOSTLY * (end - start):
                is_same[same[0] : same[-1]] = True
    # An encoder's sharpening dies away, and a small thing that moves in a calm scene does not.
    changed = picture.motion["changed"]
    spans = [(a, b) for a, b in runs(is_same, least=shortest) if np.median(changed[(a + b) // 2 : b]) < _A_SPRITE]
    return [_with_edges(change, *span) for span in spans]


def stills(picture: Picture, activity: Activity) -> list[Still]:
    """Those that follow some change."""
    spans = [(start, end) for start, end in _still_spans(picture) if start >= _moment(picture)]
    if not spans:
        return []
    change = np.nan_to_num(picture.motion["changed"]) + picture.change + _FAINTEST
    change /= np.median(np.append(change[:-1][~_is_unchanged(picture)], _FAINTEST))
    thumbs = picture.motion.signature()
    found = [Still(*span, _signs(picture, activity, change, thumbs, *span)) for span in spans]
    leaps = {still: _difference(thumbs, still.start, still.end - still.start + 1) for still in found}
    reach = _NEIGHBOURHOOD_SECONDS * picture.fps
    bounds = np.searchsorted(
        [still.start for still in found], [[own.start - reach, own.start + reach] for own in found]
    )
    return [_among(still, found[first:last], leaps) for still, (first, last) in zip(found, bounds, strict=True)]


def _among(still: Still, nearby: list[Still], leaps: dict[Still, np.ndarray]) -> Still:
    """With the signs that it is one of the game's habits."""
    length = still.end - still.start
    others = [own for own in nearby if own != still and own.end - own.start > length / 2]
    abrupt = [own for own in others if min(own.signs.stops, own.signs.leaps) > ABRUPT and own.signs.acting > 0.5]
    as_long = [own for own in others if abs(own.end - own.start - length) <= 1]
    likeness = max((_likeness(leaps[still], leaps[own]) for own in abrupt), default=0)
    signs = still.signs._replace(
        restful=log_within(1 + len(others), 1, 20),
        recurs=log_within(1 + len(as_long), 1, 5),
        same_leap=max(likeness - _ANY_LIKENESS, 0) / (1 - _ANY_LIKENESS),
    )
    return still._replace(signs=signs)


def _moment(picture: Picture) -> int:
    return max(round(_MOMENT_SECONDS * picture.fps), 2)


def _signs(picture: Picture, activity: Activity, change: np.ndarray, thumbs: np.ndarray, start: int, end: int) -> Signs:
    """Apart from how it compares with other stills. `change` is in units of the usual."""
    moment, apart = _moment(picture), end - start + 1
    lead = slice(max(start - 2 * moment, 0), start)
    before, after = change[lead], change[end + 1 : -1][: 2 * moment]
    after = after if len(after) else before

    earlier, across, later = (_difference(thumbs, first, apart) for first in (start - apart, start, end + 1))

    around = [*range(lead.start, start), *range(end + 1, min(end + 1 + 2 * moment, picture.frames - 1))]
    sizes = picture.change[[end, *around]]
    if end + 1 in picture.motion.index.keyframes:  # which redraws every pixel a little, but not the thumbnail
        sizes = np.array([_difference(thumbs, step, 1).mean() for step in (end, *around)])
    was_turning = _camera_moves(picture.shift[max(start - 3, 0) : start])
    is_view = picture.whole_view_moves or activity.is_measured
    # A menu that is laid over the scene comes and goes, and leaves the scene much as it was.
    is_overlay = _difference(thumbs, start - 1, apart + 1).mean() < _OVERLAID * _difference(thumbs, start - 1, 2).mean()
    is_cut = any(start - 2 <= cut <= start for cut in picture.cuts)
    is_replaced = np.max(picture.change[lead] * picture.jump[lead]) > _NEW_SCREEN
    return Signs(
        stops=log_within(before[-moment:].mean(), 0.05, 1),
        resumes=log_within(after[:moment].mean(), 0.05, 1),
        changes_pace=abs(log_within(before.mean() / after.mean(), 0.1, 10)),
        leaps=log_within(sizes[0] / (np.percentile(sizes[1:], 75) + 1e-6), 0.4, 2.5),
        moved_on=log_within(across.mean() / np.sqrt(earlier.mean() * later.mean()), 0.15, 1),
        same_things=min(_likeness(across, earlier), _likeness(across, later)),
        new_screen=float(is_cut or is_overlay or (is_replaced and not was_turning)),
        acting=float(activity.is_acting[start:end].mean()),
        owed=log_within(1 + activity.owed[start:end].sum(), 1, 10),
        length=0 if is_view else log_within(apart / picture.fps, 0.2, 0.8),
        pause_length=0 if is_view else log_within(apart / picture.fps, 1, 3),
    )


def _difference(thumbs: np.ndarray, first: int, apart: int) -> np.ndarray:
    one, other = thumbs[np.clip([first, first + apart], 0, len(thumbs) - 1)].astype(float)
    return np.abs(one - other) + 0.02


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    """From 0 to 1, of two maps of change."""
    return float(np.sqrt(one * other).sum() / np.sqrt(one.sum() * other.sum()))


def _camera_moves(shifts: np.ndarray) -> bool:
    return bool(len(shifts) and np.median(shifts) > _CAMERA_SHIFT)


def camera_goes_on(picture: Picture) -> np.ndarray:
    """For each step, whether it is in a still with a moving camera on both sides."""
    goes_on = np.zeros(picture.frames, bool)
    for start, end in _still_spans(picture):
        sides = picture.shift[max(start - 3, 0) : start], picture.shift[end + 1 : end + 4]
        goes_on[start:end] = all(map(_camera_moves, sides))
    return goes_on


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
