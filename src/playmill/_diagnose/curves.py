"""The response to one press from rest, and the figures that describe it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from playmill._play.equations import Equations, terms
from playmill._play.presses import TURN

RATE = 40  # samples a second, whatever the recordings' own rate
LENGTHS = (0.1, 0.25, 0.5)  # seconds of press
USUAL = 0.25  # the length that sums a control up
SAMPLES = 2 * RATE
FEWEST_PRESSES = 8

_WAYS = (("left", "right"), ("backward", "forward"), ("turn left", "turn right"), ("look up", "look down"))


@dataclass(frozen=True)
class Way:
    """What a control does."""

    channel: int
    sign: int
    presses: int

    @property
    def name(self) -> str:
        return _WAYS[self.channel][self.sign > 0]

    @property
    def moves(self) -> bool:
        return self.channel < TURN


def ways_of(equations: Equations) -> dict[str, Way]:
    """The controls that were pressed enough, and that the recordings mostly agree on."""
    ways = {}
    for name, presses, votes in zip(equations.names, equations.presses, equations.votes, strict=True):
        channel = int(np.abs(votes).argmax())
        if presses >= FEWEST_PRESSES and abs(votes[channel]) >= 0.5 * presses:
            ways[name] = Way(channel, int(np.sign(votes[channel])), int(presses))
    return dict(
        sorted(ways.items(), key=lambda item: (not item[1].moves, item[1].channel != 1, item[1].channel, -item[1].sign))
    )


def term_sizes(equations: Equations, ways: Mapping[str, Way]) -> dict[str, np.ndarray]:
    solved = equations.solve()
    return {name: solved[way.channel, equations.names.index(name)] for name, way in ways.items()}


def curve(sizes: np.ndarray, way: Way, length: float) -> np.ndarray:
    """For a control that moves, in picture widths a second. For one that turns, as a share of its gain."""
    return _press(length) @ sizes * (way.sign if way.moves else 1)


@cache
def _press(length: float) -> np.ndarray:
    return terms(1.0 * (np.arange(SAMPLES) < round(length * RATE)), RATE)


def release_ratio(shift: np.ndarray, length: float) -> float:
    end = round(length * RATE)
    held = shift[:end].mean()
    return float(shift[end : end + 2].mean() / held) if held > 0 else np.nan


def decay_seconds(shift: np.ndarray, length: float) -> float:
    """From the release until 37% of the peak is left, which for friction is its time constant."""
    end = round(length * RATE)
    top = max(end - 1, int(shift.argmax()))
    return (
        max(_crossing(-shift[top:], -shift.max() / np.e) + (top + 0.5 - end) / RATE, 0) if shift.max() > 0 else np.nan
    )


def onset_seconds(shift: np.ndarray) -> float:
    """Where a body that is pushed steadily would have started, to pass 15% and 40% of the peak when this does."""
    if shift.max() <= 0:
        return np.nan
    early, late = (_crossing(np.append(0, shift), share * shift.max()) - 0.5 / RATE for share in (0.15, 0.4))
    return max(early - 0.467 * (late - early), 0)


def _crossing(series: np.ndarray, level: float) -> float:
    """Seconds from the first sample to where the series first rises through the level."""
    after = int(np.argmax(series >= level))
    if series[after] < level:
        return np.nan
    return float(after and after - (series[after] - level) / (series[after] - series[after - 1])) / RATE
