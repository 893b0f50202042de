"""Repeated frames, as opposed to a pause, a death or a scene at rest.

A freeze cuts into live play, hides what the controls did meanwhile, and ends in a leap to where play has got to. A
game's own stills fade in or follow a flash, resume in place, and tend to come again in the same way. A player who
stands at a wall moves on just as a key goes down.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from playmill._audit.checks.odds import LIKELY, chance_of_fault, clamped_logs
from playmill._audit.findings import LEFT_OUT, Finding, chance_of
from playmill._core.series import log_within
from playmill._vision.picture import Picture
from playmill._vision.record import CELLS, SHADES
from playmill._vision.stills import ENCODER_FRAMES, camera_goes_on, camera_moves, is_unchanged, still_spans

_MOMENT_SECONDS = 0.13  # just before or after a still
_SIDE_SECONDS = 0.5  # shortly before or after it
_NEIGHBOURHOOD_SECONDS = 50  # on either side, in which other stills show the game's habits
_MOTION_NATS_A_SECOND = 20  # that are expected of motion which is known to go on
_NATS_AT_THE_END = 12  # which is more than a bot asks for during a death
_FAINTEST = 1e-4  # of full brightness, or of the pixels
_FAINTEST_LEVEL = 0.02  # in a thumbnail
# When two stills are compared, these count so many times as much as the size of their leaps.
_LENGTH_WEIGHT = 4.0
_PLACE_WEIGHT = 2.0
_OVERLAID = 0.5  # of the change that a menu makes, which is left when it has gone
_RAREST_PRESSES = 0.05  # the share of the steps that follow one
_NEW_SCREEN = 0.02  # of change that no motion explains

# The ratio behind each sign is kept within its range, so that no sign can outweigh all others.
_RANGES = {
    "change_before": (0.05, 1),
    "change_after": (0.05, 1),
    "flash": (1, 10),
    "change_within": (0.03, 1),
    "leap": (0.4, 2.5),
    "common_leap": (0.002, 1),
    "difference_across": (0.15, 1),
    "shift_after": (1e-5, 0.003),
    "expected_nats": (1, 10),
    "lasting": (1, 3),
    "other_stills": (1, 20),
    "unique_leap": (0.1, 4),
    "unique_course": (0.1, 6),
}
_BRIEF_SECONDS = (0.2, 0.8)


class StillSigns(NamedTuple):
    """The features of one still. Those in `_RANGES` are logarithms. Its leap is the step that ends it."""

    change_before: float  # just before it, over the usual change
    change_after: float
    live_before: float  # the share of the steps just before it in which anything moves
    live_after: float
    flash: float  # the largest change shortly before it, over the mean
    new_screen: float  # 1 if the picture was replaced or overlaid just before it
    change_within: float
    leap: float  # the change at its end, over that around it
    common_leap: float  # the share of the recording's steps that change as much
    difference_across: float  # how unlike the frames on its two sides are, over others as far apart
    same_places: float  # how far the leap is in the places where things moved before
    shift_after: float  # how fast the picture shifts just after it
    acting: float  # the share of it in which the controls are in use
    expected_nats: float  # that the log would have earned in it
    ends_at_a_press: float  # 0 if it does not, and else the log of how seldom that happens by chance
    brief: float  # how far it is shorter than a second, as sprites often rest for a moment
    lasting: float  # and how far it is longer, as a game pauses for seconds after a death
    other_stills: float = 0  # how many nearby are at least half as long
    unique_leap: float = 0  # how unlike it the likest of those is, in its length and its leap
    unique_course: float = 0  # and also in what comes before and after


class Activity(NamedTuple):
    """What the log says of each step of the picture."""

    is_acting: np.ndarray
    expected_nats: np.ndarray  # that a step would earn if the picture responded
    is_robot: bool = False  # whose motion is as smooth as a camera's, and unlike a sprite's
    follows_a_press: np.ndarray | None = None  # whether a key or a button has just gone down

    @classmethod
    def of_motion(cls, is_moving: np.ndarray, fps: float) -> Self:
        return cls(is_moving, is_moving * _MOTION_NATS_A_SECOND / fps)


class Still(NamedTuple):
    start: int
    end: int  # the step in which the picture changes again
    scene: str  # which weights apply
    signs: StillSigns


def find_freezes(picture: Picture, activity: Activity | None) -> Iterator[Finding]:
    """With no log to say that anything went on, only the camera's own motion does."""
    activity = activity or Activity.of_motion(camera_goes_on(picture), picture.fps)
    for still in stills(picture, activity, still_spans(picture)):
        if still.end + ENCODER_FRAMES < picture.frames:
            end = still.end + 1
            chance = chance_of_fault("frozen_video", still.scene, still.signs)
        else:
            end = picture.frames
            chance = _chance_at_the_end(still, activity)
        if chance > LIKELY:
            yield frozen(still.start, end, picture.fps, chance)


def _chance_at_the_end(still: Still, activity: Activity) -> float:
    """A still that lasts to the video's end has no leap. But nobody plays on for long at a game that has stopped."""
    if still.signs.new_screen or still.signs.other_stills:
        return 0.0
    return chance_of(float(activity.expected_nats[still.start :].sum()) - _NATS_AT_THE_END)


def frozen(start: int, end: int, fps: float, confidence: float) -> Finding:
    seconds = (end - start - 1) / fps
    message = f"The picture stands still for {seconds:.1f} s while play goes on: the capture repeated one frame."
    return Finding("frozen_video", start, end, message, LEFT_OUT, confidence=confidence)


def stills(picture: Picture, activity: Activity, spans: list[tuple[int, int]]) -> Iterator[Still]:
    """Those of the `spans` that follow some change, each compared with the others."""
    spans = [(start, end) for start, end in spans if start >= max(_MOMENT_SECONDS * picture.fps, 2)]
    if not spans:
        return
    context = _Context(picture, activity)
    starts, ends = np.transpose(spans)
    lengths = ends - starts + 1
    sizes = np.log([lengths**_LENGTH_WEIGHT, context.moved[ends]]).T
    courses = np.array([context.course(start, end) for start, end in spans])
    leaps = np.array([context.difference(start, end + 1) for start, end in spans])
    scene = "view" if picture.whole_view_moves or activity.is_robot else "sprites"
    reach = _NEIGHBOURHOOD_SECONDS * picture.fps
    for place, (start, end) in enumerate(spans):
        nearby = np.arange(*np.searchsorted(starts, [start - reach, start + reach]))
        others = nearby[(nearby != place) & (lengths[nearby] > lengths[place] / 2)]
        by_size = np.abs(sizes[others] - sizes[place]).sum(1)
        by_leap = by_size + _PLACE_WEIGHT * (1 - _overlap(leaps[others], leaps[place]))
        by_course = by_leap + np.abs(courses[others] - courses[place]).sum(1)
        among_others = clamped_logs(
            _RANGES,
            other_stills=1 + len(others),
            unique_leap=by_leap.min(initial=np.inf),
            unique_course=by_course.min(initial=np.inf),
        )
        yield Still(start, end, scene, context.signs(start, end)._replace(**among_others))


class _Context:
    """The series of a recording that its stills are judged against."""

    def __init__(self, picture: Picture, activity: Activity) -> None:
        self.picture, self.activity = picture, activity
        self.moment = max(round(_MOMENT_SECONDS * picture.fps), 2)
        self.side = max(round(_SIDE_SECONDS * picture.fps), 2)
        self.thumbnails = picture.motion.signature()
        self.by_cell = picture.motion.local()[:, -CELLS - SHADES : -SHADES].astype(np.float32)
        self.is_live = np.append(~is_unchanged(picture), False)
        self.moved = np.nan_to_num(picture.motion["moved"]) + _FAINTEST
        self.peak = self._over_usual(np.nan_to_num(picture.motion["peak"]) + 1)
        self.change = self._over_usual(np.nan_to_num(picture.motion["changed"]) + picture.change + _FAINTEST)
        self.sorted_moved = np.sort(self.moved)

    def signs(self, start: int, end: int) -> StillSigns:
        picture = self.picture
        apart = end - start + 1
        just_before, just_after = self._sides(start, end, self.moment)
        before, after = self._sides(start, end, self.side)
        earlier, across, later = (self.difference(first, first + apart) for first in (start - apart, start, end + 1))
        as_large = len(self.moved) - np.searchsorted(self.sorted_moved, self.moved[end])
        logarithms = clamped_logs(
            _RANGES,
            change_before=self.change[just_before].mean(),
            change_after=self.change[just_after].mean(),
            flash=self.change[before].max() / self.change[before].mean(),
            change_within=np.sort(self.peak[start:end])[-2],
            leap=self._leap(start, end),
            common_leap=as_large / len(self.moved),
            difference_across=across.mean() / np.sqrt(earlier.mean() * later.mean()),
            shift_after=np.median(picture.shift[just_after]),
            expected_nats=1 + self.activity.expected_nats[start:end].sum(),
            lasting=apart / picture.fps,
        )
        return StillSigns(
            live_before=float(self.is_live[just_before].mean()),
            live_after=float(self.is_live[after].mean()),
            new_screen=float(self._is_new_screen(start, end)),
            same_places=float(_overlap(self.by_cell[before].sum(0), self.by_cell[end])),
            acting=float(self.activity.is_acting[start:end].mean()),
            ends_at_a_press=self._ends_at_a_press(end),
            brief=-log_within(apart / picture.fps, *_BRIEF_SECONDS),
            **logarithms,
        )

    def course(self, start: int, end: int) -> np.ndarray:
        """The change in each step on either side, which a game repeats at each death."""
        return np.log(self.moved[np.concatenate(self._sides(start, end, self.side))]) / self.side

    def difference(self, one: int, other: int) -> np.ndarray:
        """Of two frames' thumbnails."""
        first, second = self.thumbnails.take([one, other], axis=0, mode="clip").astype(float)
        return np.abs(first - second) + _FAINTEST_LEVEL

    def _ends_at_a_press(self, end: int) -> float:
        follows = self.activity.follows_a_press
        return -log_within(follows.mean(), _RAREST_PRESSES, 1) if follows is not None and follows[end] else 0.0

    def _over_usual(self, series: np.ndarray) -> np.ndarray:
        return series / np.median(np.append(series[self.is_live], series.min()))

    def _sides(self, start: int, end: int, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The steps before a still, and those after its leap. At the video's end, the former stand in."""
        before = np.arange(start - length, start).clip(0)
        after = np.arange(end + 1, end + 1 + length)
        return before, np.where(after < self.picture.frames - 1, after, before)

    def _leap(self, start: int, end: int) -> float:
        steps = np.concatenate([[end], *self._sides(start, end, 2 * self.moment)])
        sizes = self.picture.change[steps]
        if end + 1 in self.picture.motion.index.keyframes:  # which redraws every pixel a little, but not the thumbnail
            sizes = np.array([self.difference(step, step + 1).mean() for step in steps])
        return float(sizes[0] / (np.percentile(sizes[1:], 75) + 1e-6))

    def _is_new_screen(self, start: int, end: int) -> bool:
        picture = self.picture
        lead, _ = self._sides(start, end, 2 * self.moment)
        # A menu that is laid over the scene comes and goes, and leaves the scene much as it was.
        left_behind, at_first = (self.difference(start - 1, frame).mean() for frame in (end + 1, start + 1))
        is_cut = any(start - 2 <= cut <= start for cut in picture.cuts)
        is_replaced = np.max(picture.change[lead] * picture.jump[lead]) > _NEW_SCREEN
        was_turning = camera_moves(picture.shift[lead[-3:]])
        return bool(is_cut or left_behind < _OVERLAID * at_first or (is_replaced and not was_turning))


def _overlap(maps: np.ndarray, other: np.ndarray) -> np.ndarray:
    """From 0 to 1, of each map of change with the other: the Bhattacharyya coefficient."""
    return np.sqrt(maps * other).sum(-1) / np.sqrt(maps.sum(-1) * other.sum() + 1e-9)
