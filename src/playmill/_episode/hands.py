"""When a player's hands are at play, and when they rest, going by the log alone."""

import re

import numpy as np

from playmill._episode.controls import MOUSE
from playmill._episode.log import Log
from playmill._episode.presses import Presses

_STEERING = re.compile(r"(key_)?([a-z]|\w*(up|down|left|right)(_?arrow)?)")
_NO_STEERING = re.compile(r".*(shift|ctrl|control|alt|page).*")

# Seconds.
_LONGEST_HOLD = 15.0  # beyond it, a key is stuck or its release was lost
_MOUSE_REACH = 0.15  # motion this near a tap shows a hand on the mouse
_SHORTEST_REST = 0.8

_JITTER = 0.12  # of the mouse's usual motion: a resting hand or a shaking desk causes that much


class Hands:
    """When the player steers with a held key, or aims with the mouse. Times are in seconds."""

    def __init__(self, log: Log, tick: float, holds: Presses) -> None:
        steers = holds.are(_STEERING) & ~holds.are(_NO_STEERING)
        holds = holds.of(steers & (holds.up - holds.down < _LONGEST_HOLD))
        self._downs, self._ups = holds.down, np.sort(holds.up)
        self._axes = [_MouseAxis(*log.series(axis), tick) for axis in MOUSE if axis in log.controls]

    def are_playing(self, times: np.ndarray) -> np.ndarray:
        playing = np.searchsorted(self._downs, times) > np.searchsorted(self._ups, times, "right")
        for axis in self._axes:
            playing |= axis.moves_around(times)
        return playing

    def rest_between(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        moments = np.linspace(starts, ends, 9)[1:-1]
        return np.count_nonzero(self.are_playing(moments.ravel()).reshape(moments.shape), axis=0) == 0

    def rest_around(self, times: np.ndarray) -> np.ndarray:
        """Whether each of these times lies in a rest that is long enough for typing."""
        offsets = np.linspace(-_SHORTEST_REST, _SHORTEST_REST, 21)
        playing = self.are_playing((times[:, None] + offsets).ravel()).reshape(len(times), -1)
        rests = np.lib.stride_tricks.sliding_window_view(~playing, len(offsets) // 2 + 1, axis=1)
        return np.count_nonzero(rests.all(2), axis=1) > 0


class _MouseAxis:
    def __init__(self, times: np.ndarray, counts: np.ndarray, tick: float) -> None:
        self._times, self._tick = times, tick
        self._travelled = np.append(0, np.cumsum(np.abs(np.nan_to_num(counts))))
        moving = times[np.flatnonzero(np.diff(self._travelled))[::16]] * tick
        self._least = _JITTER * float(np.median(self._travel_from(moving))) if len(moving) else 0.0

    def moves_around(self, times: np.ndarray) -> np.ndarray:
        return np.minimum(self._travel_from(times - _MOUSE_REACH), self._travel_from(times)) > self._least

    def _travel_from(self, starts: np.ndarray) -> np.ndarray:
        first, last = (np.searchsorted(self._times, edge / self._tick) for edge in (starts, starts + _MOUSE_REACH))
        return self._travelled[last] - self._travelled[first]
