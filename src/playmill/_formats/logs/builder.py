"""Build a log from a recorder's rows or events, within the limits, one value at a time."""

import math
from array import array
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from playmill._core.errors import PlaymillError
from playmill._episode.controls import IN_MENU, OUTSIDE_GAME, is_key, names_control
from playmill._episode.log import EventLog, Log, TableLog
from playmill._formats.logs.limits import check_size, largest_value
from playmill._media.index import VideoIndex

Span = tuple[float, float]  # seconds; an end can be infinite

_STALL_SECONDS = 1.0  # a busy game often takes a quarter of that for one frame
_STALL_FRAMES = 3  # the same, for a very slow recorder
_MOST_STALLS_NAMED = 5
_SLOWEST_PACE, _FASTEST_PACE = 0.8, 1.25  # rows for each frame of the video, beyond which its speed is not true
_FEWEST_FRAMES = 3  # that a log must cover before it breaks off


class _Samples(NamedTuple):
    times: array
    values: array
    limit: float


class LogBuilder:
    """Values by name, each at a time or in a row. One that cannot be right raises a `ValueError` or a `TypeError`."""

    def __init__(self) -> None:
        self._series: dict[str, _Samples] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._series

    def add(self, name: str, when: float, value: Any) -> None:
        series = self._series.get(name) or self._new_series(name)
        number = float(value) + 0.0  # not -0.0
        if not abs(number) <= series.limit or not math.isfinite(when):
            raise ValueError(f"{name} is out of range")
        series.times.append(when)
        series.values.append(number)

    def extend(self, name: str, times: np.ndarray, values: np.ndarray) -> None:
        """The caller has checked them."""
        series = self._series.get(name) or self._new_series(name)
        series.times.frombytes(times.astype(float).tobytes())
        series.values.frombytes(values.astype(float).tobytes())

    def _new_series(self, name: str) -> _Samples:
        check_size(0, len(self._series) + 1)
        self._series[name] = _Samples(array("d"), array("d"), largest_value(name))
        return self._series[name]

    def add_all(self, when: float, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            self.add(name, when, value)

    def fill_from(self, other: "LogBuilder") -> None:
        """Take the names that only `other` has."""
        self._series = other._series | self._series

    def mark_outside_game(self, spans: list[Span], first: float) -> None:
        """`first` lies before the first frame. Such time is also `in_menu`, as its inputs move no camera."""
        if not spans:
            return
        edges = {first, *(max(edge, first) for span in spans for edge in span)}
        for edge in sorted(edges - {math.inf}):
            outside = any(start <= edge < end for start, end in spans)
            self.add_all(edge, {OUTSIDE_GAME: outside, IN_MENU: outside})

    def forget_keys_within(self, spans: list[Span]) -> None:
        """Drop each key that is used only in these spans. Even its column's name would tell what was typed."""
        for name in list(filter(is_key, self._series)):
            times = np.array(self._series[name].times)
            within = np.any([(start <= times) & (times <= end) for start, end in spans], axis=0)
            ends_down = self._series[name].values[times.argmax()]
            is_held_into_game = ends_down and not any(end == math.inf for _, end in spans)
            if np.all(within) and not is_held_into_game:
                del self._series[name]

    def events(self, clock: Callable[[np.ndarray], np.ndarray]) -> EventLog:
        """`clock` turns the recorder's times into seconds of the video, and keeps their order."""
        check_size(sum(len(series.times) for series in self._series.values()), len(self._series))
        log = EventLog({}, {})
        for name, (times, values, _) in sorted(self._series.items()):
            order = np.argsort(times, kind="stable")
            events = log.action_events if names_control(name) else log.state_events
            events[name] = clock(np.array(times)[order]), np.array(values)[order]
        return log

    def table(self, rows: int) -> TableLog:
        """One row for each frame. Where nothing was added, a control is 0 and state is unknown."""
        check_size(rows * len(self._series), len(self._series))
        log = TableLog("frame", np.arange(float(rows)), {}, {}, sparse=True)
        for name, (places, values, _) in sorted(self._series.items()):
            columns, blank = (log.action_columns, 0.0) if names_control(name) else (log.state_columns, np.nan)
            columns[name] = np.full(rows, blank)
            columns[name][np.array(places, int)] = values
        return log


def broken_off(log: EventLog, end: float, index: VideoIndex) -> Log:
    """Events that were cut off at this second of the video. As a table, their silence after it is not idleness."""
    times = index.times
    if end >= times[-1]:
        return log
    edges = times[times <= end]
    if len(edges) < _FEWEST_FRAMES:
        raise PlaymillError("breaks off before its video has begun. Copy it again.")
    check_size(len(edges) * len(log.controls), len(log.controls))
    inputs = log.sample(edges)
    actions = dict(zip(log.controls, inputs.actions.T.astype(float), strict=True))
    return TableLog("time", edges[:-1], actions, dict(zip(log.state, inputs.state.T, strict=True)), sparse=True)


def minecraft_pose(x: float, y: float, z: float, yaw: float, pitch: float) -> dict[str, float]:
    """Minecraft has y up, and its yaw starts from +z and grows turning right."""
    return {"pos_x": z, "pos_y": x, "pos_z": y, "yaw": -yaw, "pitch": pitch}


def pace_remarks(seconds: np.ndarray, index: VideoIndex) -> list[str]:
    """What the wall-clock time of each frame shows, in a format that pairs rows and frames by number."""
    fps = float(index.fps)
    steps = np.diff(seconds)
    steps = np.where(np.isfinite(steps), steps, 0)
    remarks = []
    stalls = np.flatnonzero(steps > max(_STALL_SECONDS, _STALL_FRAMES / fps))
    if len(stalls):
        worst = stalls[np.argsort(-steps[stalls], kind="stable")[:_MOST_STALLS_NAMED]]
        listed = ", ".join(f"{steps[row]:.1f} s after row {row}" for row in sorted(worst))
        rest = f", and {len(stalls) - len(worst)} more times" if len(stalls) > len(worst) else ""
        remarks.append(f"the recorder stalled for {listed}{rest}. The video does not show the wait.")
    rate = 1 / np.median(steps[steps > 0]) if np.any(steps > 0) else fps
    if not _SLOWEST_PACE < rate / fps < _FASTEST_PACE:
        remarks.append(
            f"it was recorded at {rate:.1f} rows a second and the video plays at {fps:.4g}, so speeds in seconds are "
            "not true."
        )
    return remarks
