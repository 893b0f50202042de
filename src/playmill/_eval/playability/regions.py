"""What each region of the screen shows over many stretches: the player's car, a score, the way ahead.

A trait of the whole picture hardly changes if one such thing is missing, is there twice, or stands still.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from playmill._eval.playability.look import GameLook, detail_of
from playmill._eval.playability.views import HEIGHT, WIDTH, blurred

_ROWS, _COLUMNS = 6, 8
_KINDS = ("detail", "of what always stays there in real play", "motion")
_LEAST_SPREADS = np.array([0.15, 0.1, 0.15])[:, None]  # by which a sound copy of a game may differ in each kind
_MOST_DEPARTURES = np.array([np.inf, np.inf, 0])[:, None]  # a script that spins moves more than real play does
_FREE_SPREADS = 3  # by which the worst of all regions may depart
_UNSEEN_RECORDINGS = 1.5  # are imagined to differ from the real ones as much as single stretches do
_TAIL_FACTOR = 2  # on the variance of a few stretches, of which one may show a rare event
SHAPE = len(_LEAST_SPREADS), _ROWS * _COLUMNS

# In levels. They keep a ratio or a logarithm from magnifying noise.
_FAINT_EDGES = 0.5
_FAINT_FIXTURES = 2

_MOTION_BLUR = 0.8  # pixels
_CHANGED_LEVELS = 12
_FAINT_MOTION = 0.002  # the share of the pixels that change


def measure_regions(views: np.ndarray, look: GameLook) -> np.ndarray:
    """`SHAPE`, for one stretch's (views, HEIGHT, WIDTH, 3) YUV pictures."""
    detail = detail_of(views)
    edges = np.log(_by_region(np.abs(np.gradient(detail[:, 0], axis=2)).mean(0)) + _FAINT_EDGES)
    fixtures = look.fixtures * look.fixed
    shown = _by_region((detail.mean(0) * fixtures).sum(0)) / (_by_region((fixtures**2).sum(0)) + _FAINT_FIXTURES**2)
    shown = shown.clip(0)  # or an icon that comes up beside a faint fixture would count as its loss, several times over
    # Places differ in their edges, and a blur softens all fixtures alike.
    is_fixture = _by_region(look.fixed) > 0
    shown -= is_fixture * np.median(shown[is_fixture] if is_fixture.any() else 0)
    return np.stack([edges - np.median(edges), shown, _motion_by_row(views).repeat(_COLUMNS)])


def _motion_by_row(views: np.ndarray) -> np.ndarray:
    """The log of each row's change, over the whole picture's. A single region has too few events to tell."""
    steps = np.diff(blurred(np.ascontiguousarray(np.moveaxis(views, 3, 1)), _MOTION_BLUR), axis=0)
    changed = (np.linalg.norm(steps, axis=1) / _CHANGED_LEVELS).clip(max=1) ** 2
    rows = changed.mean(0).reshape(_ROWS, -1).mean(1)
    return np.log((rows + _FAINT_MOTION) / (rows.mean() + _FAINT_MOTION))


def _by_region(picture: np.ndarray) -> np.ndarray:
    return picture.reshape(_ROWS, HEIGHT // _ROWS, _COLUMNS, WIDTH // _COLUMNS).mean((1, 3)).ravel()


@dataclass(frozen=True)
class RegionNorms:
    """Each has the `SHAPE` of one stretch's regions."""

    usual: np.ndarray
    stretch_variance: np.ndarray
    recording_variance: np.ndarray  # of their means, which no number of rollouts from one place averages out
    stretches: int

    @classmethod
    def of(cls, recordings: list[list[np.ndarray]]) -> Self:
        stretches = np.array([regions for recording in recordings for regions in recording])
        means = np.array([np.mean(recording, axis=0) for recording in recordings if recording])
        # Among so many regions, a few stretches show too little variety in some.
        variance = np.maximum(stretches.var(0), stretches.var(0).mean(1, keepdims=True))
        between = (means.var(0) * len(means) + _UNSEEN_RECORDINGS * variance) / len(means)
        return cls(stretches.mean(0), variance, between, len(stretches))

    def excess(self, sums: np.ndarray, stretches: np.ndarray) -> np.ndarray:
        """(sets,): the spreads by which the worst region departs too far, from each set's sum over its stretches."""
        return (np.abs(self._departures(sums, stretches)).max((1, 2)) - _FREE_SPREADS).clip(0)

    def remarks(self, sums: np.ndarray, stretches: np.ndarray) -> list[str]:
        """On the worst region of one set, if it departs too far."""
        (departures,) = self._departures(sums, stretches)
        kind, region = np.unravel_index(np.abs(departures).argmax(), SHAPE)
        if not abs(departures[kind, region]) > _FREE_SPREADS:
            return []
        row, column = divmod(int(region), _COLUMNS)
        across = "" if _KINDS[kind] == "motion" else f"{(column + 0.5) / _COLUMNS:.0%} across and "
        place = f"{across}{(row + 0.5) / _ROWS:.0%} down"
        amount = "too much" if departures[kind, region] > 0 else "too little"
        return [f"The screen at {place} shows {amount} {_KINDS[kind]}, which lowers `look`."]

    def _departures(self, sums: np.ndarray, stretches: np.ndarray) -> np.ndarray:
        """(sets, *SHAPE), in spreads."""
        counts = np.where(stretches > 0, stretches, np.nan)[:, None, None]
        chance = self.recording_variance + self.stretch_variance * (_TAIL_FACTOR / counts + 1 / self.stretches)
        return np.minimum((sums / counts - self.usual) / np.sqrt(chance + _LEAST_SPREADS**2), _MOST_DEPARTURES)
