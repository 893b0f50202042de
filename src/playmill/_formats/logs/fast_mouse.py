"""A mouse that reports thousands of times a second. Its reports would fill memory, so they are added up as they come.

Reports are added within slots of a few milliseconds. Each frame starts a slot, so a frame's sum is what it would have
been. Only where a repair moves the log by part of a frame can a count end up in the frame beside its own.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from playmill._episode.controls import is_additive, is_key, names_control
from playmill._episode.log import LATE_PERIODS, LATE_SHARE
from playmill._episode.timeline import LOG_ROUNDING_SECONDS, frame_positions
from playmill._formats.logs.limits import CHUNK, MAX_MOUSE_COUNTS
from playmill._formats.meta import Mapped
from playmill._media.index import VideoIndex

_LONGEST_SLOT_SECONDS = 0.004  # a common mouse reports every 0.008
_MOST_COUNTS = MAX_MOUSE_COUNTS / 1000  # of a report, so that no sum is beyond the limit
_LEAST_GAIN = 2  # rows that must become one, on average, for any to be added up


class Merged(NamedTuple):
    """What is left of a chunk's rows. The first of each run stands for it."""

    rows: np.ndarray
    sums: dict[str, np.ndarray]  # by column: a value for each of those rows
    lasts: dict[str, np.ndarray]  # the same columns, as the last row of each run has them


class MouseMerger:
    """For the chunks of one log, in turn. Rows with anything wrong in them are left alone, for the reader to name."""

    def __init__(self, index: VideoIndex, video_start: float) -> None:
        self._fps = float(index.fps)
        self._positions = frame_positions(index.times, self._fps)
        self._is_steady = np.array_equal(self._positions, np.arange(index.frames + 1))
        self._video_start = video_start
        self._slots_per_frame = math.ceil(1 / (self._fps * _LONGEST_SLOT_SECONDS))
        self._table_period: float | None = None  # 0 once it is known that the table's rows stay as they are

    def events(
        self, columns: Mapping[str, np.ndarray], meanings: Mapping[str, Mapped], controls: list[Mapped]
    ) -> Merged | None:
        """`meanings` are those of the columns, and `controls` of the labels that the `control` column counts."""
        theirs = {meaning.name: name for name, meaning in meanings.items()}
        if "time" not in theirs or meanings[theirs["value"]].offset:
            return None
        seconds = self._seconds(columns[theirs["time"]], meanings[theirs["time"]])
        labels, values = columns[theirs["control"]], columns[theirs["value"]]
        if len(seconds) < CHUNK or not self._has_fine_clock(seconds):
            return None
        slots = self._slots(seconds + LOG_ROUNDING_SECONDS)
        is_kept = np.ones(len(values), bool)
        sums, lasts = values.copy(), values.copy()
        for label, control in enumerate(controls):
            if not _adds_up(control) or not len(rows := np.flatnonzero(labels == label)):
                continue
            counts = values[rows]
            if not _are_within_limit(counts, control.scale * meanings[theirs["value"]].scale):
                return None
            starts = np.flatnonzero(_changes(slots[rows]))
            is_kept[rows] = False
            is_kept[rows[starts]] = True
            sums[rows[starts]], lasts[rows[starts]] = _sums_and_lasts(counts, starts)
        kept = np.flatnonzero(is_kept)
        if len(kept) * _LEAST_GAIN > len(values):
            return None
        return Merged(kept, {theirs["value"]: sums[kept]}, {theirs["value"]: lasts[kept]})

    def run_starts(self, times: np.ndarray) -> np.ndarray:
        """The first of each run of one mouse's reports that may be added up. In a slow log, each is its own."""
        seconds = times - self._video_start
        starts = np.flatnonzero(_changes(self._slots(seconds + LOG_ROUNDING_SECONDS)))
        is_worthwhile = self._has_fine_clock(seconds) and len(starts) * _LEAST_GAIN <= len(times)
        return starts if is_worthwhile else np.arange(len(times))

    def table(self, columns: Mapping[str, np.ndarray], meanings: Mapping[str, Mapped]) -> Merged | None:
        """A row at which any other control changes is kept. State is that of a run's first row."""
        clock = next((name for name, meaning in meanings.items() if meaning.name == "time"), None)
        if clock is None:
            return None
        seconds = self._seconds(columns[clock], meanings[clock])
        motion = [name for name, meaning in meanings.items() if _adds_up(meaning)]
        if self._table_period is None:
            # An empty cell means 0 only in a column that has no 0, and a sum could bring one.
            has_zeros = all(np.any(columns[name] == 0) for name in motion)
            slot_seconds = 1 / (self._fps * self._slots_per_frame)
            self._table_period = _fast_period(seconds, slot_seconds) if motion and has_zeros else 0.0
        if not self._table_period or not np.isfinite(seconds).all():
            return None
        # A frame takes the rows from the one that is nearest to its start.
        starts_run = _changes(self._slots(seconds + self._table_period / 2))
        for name, meaning in meanings.items():
            values = columns[name]
            if name in motion:
                is_left_alone = ~(np.abs(values * meaning.scale) < _MOST_COUNTS)
                starts_run |= is_left_alone | _changes(is_left_alone)
            elif names_control(meaning.name):
                starts_run |= _changes(values) & _matters(values, meaning)
        starts = np.flatnonzero(starts_run)
        runs = {name: _sums_and_lasts(columns[name], starts) for name in motion}
        return Merged(starts, {name: runs[name][0] for name in runs}, {name: runs[name][1] for name in runs})

    def _seconds(self, times: np.ndarray, meaning: Mapped) -> np.ndarray:
        return times * meaning.scale + meaning.offset - self._video_start

    def _has_fine_clock(self, seconds: np.ndarray) -> bool:
        """Events that share a coarse time are a fault, which adding them up would hide."""
        steps = np.diff(seconds)
        return bool(np.isfinite(steps).all() and np.any((steps > 0) & (steps < 1 / self._fps)))

    def _slots(self, seconds: np.ndarray) -> np.ndarray:
        """Before the video and after it, frames are taken to come at its usual rate."""
        positions = seconds * self._fps
        if not self._is_steady:
            within = positions.clip(0, self._positions[-1])
            positions += np.interp(within, self._positions, np.arange(len(self._positions))) - within
        return np.floor(positions * self._slots_per_frame)


def _fast_period(seconds: np.ndarray, slot_seconds: float) -> float:
    """The step of a table that is fast and steady, and otherwise 0. In any other, a row's length has a meaning."""
    steps = np.diff(seconds)
    if len(seconds) < CHUNK or not np.all(steps >= 0):
        return 0.0
    period = float(steps.mean())
    ticks = steps[steps > 0]
    is_steady = len(ticks) and np.mean(ticks > LATE_PERIODS * np.median(ticks)) < LATE_SHARE
    is_fast = is_steady and np.median(ticks) * _LEAST_GAIN < slot_seconds
    return min(period, float(np.median(ticks))) if is_fast else 0.0


def _adds_up(control: Mapped) -> bool:
    return is_additive(control.name) and not control.offset


def _are_within_limit(counts: np.ndarray, scale: float) -> bool:
    """An empty cell is not."""
    return bool(np.abs(counts).max() * abs(scale) < _MOST_COUNTS)


def _changes(values: np.ndarray) -> np.ndarray:
    """Whether each differs from the one before it, as the first and any NaN do."""
    return np.append(True, values[1:] != values[:-1])


def _matters(values: np.ndarray, control: Mapped) -> np.ndarray | bool:
    """Which rows of a control may not be passed over. `x` may be a key, or a position that changes in every row."""
    if not is_key(control.name):
        return True
    is_like_a_key = ~(np.abs(values) > 1)
    return is_like_a_key | np.append(True, is_like_a_key[:-1])


def _sums_and_lasts(counts: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.add.reduceat(counts, starts), counts[np.append(starts[1:], len(counts)) - 1]
