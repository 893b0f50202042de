"""What a recording says about how the picture answers each control, as equations that add up over recordings.

The picture's motion is taken to be the sum of what every press causes, so overlapping presses count like lone ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from playmill._audit.picture import NOISE
from playmill._audit.play import Play
from playmill._audit.response import busiest
from playmill._audit.series import delayed, smooth, with_momentum
from playmill._audit.travel import Travel
from playmill._episode.controls import is_additive

# A held control's response is a jump and then straight pieces between these seconds. Baselines store their sizes.
KNOTS = np.array([0, 0.04, 0.09, 0.16, 0.26, 0.4, 0.6, 0.9, 1.4])
# Braking may be faster than speeding up, or slower, so coasting has terms of its own, for momentum that lasts so long.
BRAKES = (0.08, 0.2, 0.45)
TERMS = len(KNOTS) + len(BRAKES)

ACROSS, AHEAD, TURN, PITCH = range(4)  # the channels of `seen_shift`
WIDTHS = 15.0  # picture widths a second for each unit of the record, which counts half-widths in 1/30 s
USED = 0.25  # of a stick's or trigger's range

_MOST = 20  # controls
_LOOK_TERMS = 5  # no smoothing of a mouse lasts longer
_CHUNK = 4096


@dataclass(frozen=True)
class Equations:
    """Weighted least squares for each channel, with TERMS unknowns for each name."""

    names: tuple[str, ...]
    normal: np.ndarray  # (channels, unknowns, unknowns)
    target: np.ndarray  # (channels, unknowns)
    presses: np.ndarray  # for each name
    votes: np.ndarray  # (names, channels): its presses, with the sign of its effect, where the recording shows one

    @staticmethod
    def empty(names: tuple[str, ...] = ()) -> "Equations":
        size = len(names) * TERMS
        return Equations(
            names, np.zeros((4, size, size)), np.zeros((4, size)), np.zeros(len(names)), np.zeros((len(names), 4))
        )

    def plus(self, other: "Equations", sign: int = 1) -> "Equations":
        """Of too many controls, those that are pressed least are left out."""
        presses = dict.fromkeys(self.names + other.names, 0.0)
        for part in (self, other):
            presses |= {name: presses[name] + own for name, own in zip(part.names, part.presses, strict=True)}
        kept = self.names if sign < 0 else sorted(presses, key=lambda name: -presses[name])[: _MOST + 8]
        total = Equations.empty(tuple(name for name in presses if name in kept))
        for part, factor in ((self, 1), (other, sign)):
            theirs = np.array([place for place, name in enumerate(part.names) if name in kept], int)
            ours = np.array([total.names.index(part.names[place]) for place in theirs], int)
            to, of = ((places[:, None] * TERMS + np.arange(TERMS)).ravel() for places in (ours, theirs))
            total.normal[:, to[:, None], to] += factor * part.normal[:, of[:, None], of]
            total.target[:, to] += factor * part.target[:, of]
            total.presses[ours] += factor * part.presses[theirs]
            total.votes[ours] += factor * part.votes[theirs]
        return total

    def solve(self) -> np.ndarray:
        """(channels, names, TERMS). The brakes are drawn towards 0, as they are mostly not needed."""
        ridge = np.tile(np.r_[np.full(len(KNOTS), 1e-3), np.full(len(BRAKES), 0.05)], len(self.names))
        sizes = [
            np.linalg.solve(normal + np.diag(ridge * normal.diagonal() + 1e-4), target)
            for normal, target in zip(self.normal, self.target, strict=True)
        ]
        return np.reshape(sizes, (4, -1, TERMS))


def terms(held: np.ndarray, fps: float) -> np.ndarray:
    """(frames, TERMS): the mean, over each step, of each part of the response to this use of a control."""
    ages = (np.arange(4 * round(KNOTS[-1] * fps + 1)) + 0.5) / (4 * fps)
    rises = np.clip((ages - KNOTS[:-1, None]) / np.diff(KNOTS)[:, None], 0, 1)
    columns = [
        np.convolve(held, np.diff(rise, prepend=0))[: len(held)] for rise in rises.reshape(len(rises), -1, 4).mean(2)
    ]
    for seconds in BRAKES:
        coasting = np.maximum(1 - np.abs(held[:, None]), 0) * with_momentum(held[:, None], seconds * fps)
        columns.append(with_momentum(coasting, 0.7 * seconds * fps)[:, 0])
    return np.column_stack([held, *columns]).astype(np.float32)


def seen_shift(play: Play) -> np.ndarray:
    """(frames, channels) in picture widths a second: what travel causes, then the whole pan."""
    across, ahead = play.picture.median_shift.T
    turning = play.look[:, 0] * WIDTHS * play.picture.valid
    if (fast := np.abs(turning) > 0.5).any():
        across = across - turning * np.median(across[fast] / turning[fast])
    else:
        across = across - 1.25 * turning  # what a turn's median is to its centre, in a usual view
    return np.column_stack([across, ahead, play.picture.look * WIDTHS])


def alike_rates(fps: float, other: float) -> bool:
    """Whether shifts AHEAD can be compared. The flow falls short of a large zoom, and a lower rate has larger ones."""
    return 0.8 <= fps / other <= 1.25


def news(series: np.ndarray, fps: float) -> np.ndarray:
    """The scene's distance scales the shift and changes slowly, so each step is judged against a moment before."""
    return series - 0.85 * delayed(series, max(round(0.06 * fps), 1))


def held_controls(play: Play) -> Iterator[tuple[str, int, int]]:
    """The name, column and sign of what may move the player. An axis is two, as in `pad_x+` and `pad_x-`."""
    held = [c for c in busiest(play.actions) if not is_additive(play.controls[c]) and not play.response.looks[c]]
    held.sort(key=lambda column: -np.count_nonzero(np.diff(play.actions[:, column])))
    for column in sorted(held[:_MOST]):
        name = play.controls[column]
        if play.actions[:, column].min() < 0:
            yield from ((f"{name}+", column, 1), (f"{name}-", column, -1))
        else:
            yield name, column, 1


def press_equations(play: Play, travel: Travel, usable: np.ndarray) -> Callable[[int, int], Equations]:
    """Gives the equations of any span. `usable` leaves out faults, menus and collisions.

    A control that turns the camera enters as the pan that it should cause, so that sensitivities do not mix.
    """
    fps, movers, looks = play.picture.fps, list(held_controls(play)), np.flatnonzero(play.response.looks)
    names = (*(name for name, _, _ in movers), *(play.controls[column] for column in looks))
    series, ways = np.zeros((len(names), play.picture.frames), np.float32), np.zeros((len(names), 4))
    for place, (_, column, sign) in enumerate(movers):
        series[place], ways[place, :2] = np.maximum(sign * play.actions[:, column], 0), sign * travel.directions[column]
    for place, column in enumerate(looks.tolist(), len(movers)):
        axis = np.abs(gains := play.response.look[column]).argmax()
        series[place], ways[place, TURN + axis] = play.actions[:, column] * gains[axis] * WIDTHS, np.sign(gains[axis])
    shift, usable = seen_shift(play), usable & play.picture.valid & play.covered
    active = np.abs(series) > np.where(np.arange(len(names)) < len(movers), USED, 0)[:, None]
    begun = np.diff(active, prepend=False, axis=1) & active & usable
    lively = np.linalg.norm(shift[:, :2], axis=1)
    scale = max(float(np.median(lively[moving])) if (moving := travel.pushing & usable).any() else 0, NOISE)
    weights, y = _weights(play, usable, lively / scale), news(shift, fps).astype(np.float32)
    among = np.abs(ways.T) > 0
    among[:2] = np.arange(len(names)) < len(movers)
    unknowns = (
        among[..., None] & (np.arange(TERMS) < [[[TERMS]], [[TERMS]], [[_LOOK_TERMS]], [[_LOOK_TERMS]]])
    ).reshape(4, -1)

    def of(start: int, end: int) -> Equations:
        total = Equations.empty(names)
        total.presses[:] = begun[:, start:end].sum(1)
        total.votes[:] = total.presses[:, None] * ways
        edges = np.linspace(start, end, (end - start) // _CHUNK + 2).astype(int)
        for first, last in pairwise(edges.tolist() if names else []):
            lead = min(first, play.frames(9 * BRAKES[-1]))
            x = news(np.hstack([terms(own[first - lead : last], fps) for own in series]), fps)[lead:]
            for channel, own in enumerate(map(np.flatnonzero, unknowns)):
                normal, target = _robust(x[:, own], y[first:last, channel], weights[first:last, channel // 2], scale)
                total.normal[channel][np.ix_(own, own)] += normal
                total.target[channel, own] += target
        return total

    return of


def _weights(play: Play, usable: np.ndarray, lively: np.ndarray) -> np.ndarray:
    """(frames, 2): for travel and for turning."""
    fps, apart = play.picture.fps, play.frames(0.06)
    # After a turn, momentum runs another way than the keys point.
    turned = np.convolve(play.aiming, np.exp(-np.arange(play.frames(1)) / (0.25 * fps)))[: len(usable)]
    # Errors grow with the shift.
    calm = (usable & delayed(usable, apart)) / (1 + 3 * delayed(smooth(lively, apart), 2 * apart) ** 2) * 30 / fps
    return np.column_stack([calm / (1 + (turned / 0.25) ** 2), calm / (1 + (turned / 0.1) ** 2)]).astype(np.float32)


def _robust(x: np.ndarray, y: np.ndarray, weight: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The normal equations, once wild steps are discounted."""
    error = y
    for lenience in (2, 1.3, 0.7):
        weighted = x.T * (weight / (1 + (error / (lenience * scale)) ** 2))
        normal, target = weighted @ x, weighted @ y
        error = y - x @ np.linalg.solve(normal + np.diag(0.01 * normal.diagonal() + 0.01), target)
    return normal, target
