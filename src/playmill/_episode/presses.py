"""A log's key presses, in seconds on its own clock."""

import re
from typing import NamedTuple

import numpy as np

from playmill._episode.controls import device_of
from playmill._episode.log import Log, TableLog


class Presses(NamedTuple):
    """Arrays with a value for each press, in the order in which the keys went down."""

    keys: np.ndarray  # names
    down: np.ndarray
    up: np.ndarray  # equal to `down` if an event log never tells of the release

    def are(self, pattern: re.Pattern[str]) -> np.ndarray:
        """For each press, whether its key's name matches."""
        return np.isin(self.keys, [key for key in np.unique(self.keys) if pattern.fullmatch(key)])

    def of(self, chosen: np.ndarray) -> "Presses":
        return Presses(self.keys[chosen], self.down[chosen], self.up[chosen])


def key_presses(log: Log, tick: float) -> Presses:
    """Of the keyboard alone. `tick` is the seconds in one unit of the log's clock."""
    keys, downs, ups = [np.zeros(0, str)], [np.zeros(0)], [np.zeros(0)]
    for key in log.controls:
        if device_of(key) != "keyboard":
            continue
        times, values = log.series(key)
        is_down = np.nan_to_num(values) > 0
        if is_down.all() and not isinstance(log, TableLog):
            down = up = times  # a recorder that logs no releases
        else:
            changes = np.diff(is_down.astype(np.int8), prepend=0)
            down, up = times[changes > 0], times[changes < 0]
            up = np.append(up, log.span[1] if isinstance(log, TableLog) else down[-1:])[: len(down)]
        keys.append(np.full(len(down), key))
        downs.append(down * tick)
        ups.append(up * tick)
    presses = Presses(np.concatenate(keys), np.concatenate(downs), np.concatenate(ups))
    return presses.of(np.argsort(presses.down, kind="stable"))
