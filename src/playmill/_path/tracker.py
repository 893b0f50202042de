"""Visual odometry: follow points from frame to frame, and learn how near each is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from playmill._path.geometry import AHEAD, PITCH, RIGHT, TRAVEL, TURN, ZOOM, Fit, Matches, fit_step, rotation
from playmill._path.view import CELL, HEIGHT, WIDTH, View

_CENTRE = np.array([WIDTH - 1, HEIGHT - 1]) / 2
_FEWEST = 8  # points
_GOOD, _LOST = 0.25, 0.05  # scores that end the search for a step, and that refuse one
_PUSH, _BOB = 0.002, 0.004  # the usual change of travel from one step to the next, level and upright
_FASTEST = 0.2
_UNKNOWN = 1.5  # the spread of a new point's nearness, over its neighbours' nearness
_MEMORY = 0.9
_LEAK = 0.02
_REST = 0.0


@dataclass(frozen=True)
class _Attempt:
    score: float
    fit: Fit
    places: np.ndarray


class Tracker:
    """Lengths are in the scene's typical depth, which is all that one camera can know."""

    def __init__(self, half_width: float, doubt: float, aspect: float) -> None:
        """`half_width` is the tangent of half the view, good to about the share `doubt`. `aspect` is of a pixel."""
        self.half_width, self._zoom_information, self._aspect = half_width, doubt**-2, aspect
        self._step, self._score = np.zeros(8), 0.0
        self._forget()

    def advance(self, before: View, after: View, scene: np.ndarray, hint: np.ndarray) -> tuple[np.ndarray, float]:
        """The step between two frames and its score, which is 0 for a guess. `hint` is a rough turn and pitch."""
        self._renew(before, scene)
        best = None
        for turn, pitch in self._guesses(hint) if len(self._points) >= _FEWEST else ():
            attempt = self._attempt(before, after, turn, pitch)
            if attempt and attempt.score > _LOST and abs(attempt.fit.step[TURN] - turn) > 0.04:
                # The patches were turned by the wrong angle, and match better under the right one.
                again = self._attempt(before, after, *attempt.fit.step[[TURN, PITCH]])
                attempt = again if again and again.score > attempt.score else attempt
            if attempt and attempt.score > (best.score if best else _LOST):
                best = attempt
            if best and best.score > _GOOD:
                break
        if best is None:
            self._step, self._score = self._step * 0.7, 0.0
            self._forget()
        else:
            self._accept(best)
        return self._step.copy(), self._score

    def _forget(self) -> None:
        self._points, self._nearness, self._variance = np.zeros((0, 2), np.float32), np.zeros(0), np.zeros(0)
        self._travel = self._step[TRAVEL].copy()

    def _renew(self, view: View, scene: np.ndarray) -> None:
        """Keep the oldest point in each cell of the scene, and give the other cells a new one."""
        column, row = self._points.astype(int).T
        visible = np.flatnonzero(scene[row, column])
        taken, first = np.unique((row // CELL * (WIDTH // CELL) + column // CELL)[visible], return_index=True)
        kept = visible[np.sort(first)]
        points, nearness, variance = self._points[kept], self._nearness[kept], self._variance[kept]
        known = nearness[variance < 0.5 * nearness**2]
        usual = float(np.clip(np.median(known), 0.1, 10)) if len(known) > _FEWEST else 1.0
        # Scale would wander without bound, so it is drawn slowly towards the scene's own depth.
        shrink = usual**-_LEAK
        nearness, variance, self._travel = nearness * shrink, variance * shrink**2, self._travel / shrink
        new = view.corners(scene, taken)
        weights = (((new[:, None] - points) ** 2).sum(2) / CELL**2 + 1) ** -2
        weights = weights / (variance / (nearness + 0.3 * usual) ** 2 + 0.05)
        guessed = (weights @ nearness + 0.02 * usual) / (weights.sum(1) + 0.02)
        self._points, self._nearness = np.vstack([points, new]), np.append(nearness, guessed)
        self._variance = np.append(variance, (_UNKNOWN * (guessed + 0.3 * usual)) ** 2)

    def _guesses(self, hint: np.ndarray) -> Iterator[tuple[float, float]]:
        turn, pitch = self._step[[TURN, PITCH]]
        seen = hint[0] * self.half_width**0.4
        drift = 0.9 * self._nearness.mean() * self._travel[0]
        others = (0, seen, 1.6 * turn, 0.5 * turn, turn + 0.17, turn - 0.17)
        tried: list[tuple[float, float]] = []
        for guess in [(seen - drift, hint[1]), (turn, pitch), *((other, 0) for other in others)]:
            if all(abs(guess[0] - old[0]) + abs(guess[1] - old[1]) > 0.03 for old in tried):
                tried.append(guess)
                yield guess

    def _attempt(self, before: View, after: View, turn: float, pitch: float) -> _Attempt | None:
        focal = WIDTH / 2 / self.half_width / np.array([1, self._aspect])
        lens = np.array([[focal[0], 0, _CENTRE[0]], [0, focal[1], _CENTRE[1]], [0, 0, 1]])
        travel, nearness = self._travel, self._nearness[:, None]
        start = np.array([turn, pitch, 0, 0, *travel, 0])
        rays = (self._points - _CENTRE) / focal
        guess = (rays - nearness * travel[:2]) / np.maximum(1 - nearness * travel[2], 0.5)
        warp = lens @ rotation(start).T @ np.linalg.inv(lens)
        found, places, whiten, trust = before.follow(
            after, self._points, (guess * focal + _CENTRE).astype(np.float32), warp
        )
        if len(places) < _FEWEST:
            return None
        matches = Matches(
            rays[found].T, ((places - _CENTRE) / focal).T, whiten * focal[:, None], trust,
            self._nearness[found], self._variance[found],
        )  # fmt: skip
        start[TURN] += np.median(np.arctan(guess[found, 0]) - np.arctan(matches.after[0])) - turn
        push = (_PUSH + 0.1 * np.hypot(travel[0], travel[2])) * (1 if self._score > _GOOD else 2)
        size = abs(start[TURN])
        spread = np.array([0.3, 0.1, 0.001 + 0.2 * size, 0.0005 + 0.1 * size, push, _BOB, push, 1])
        precision = spread**-2
        precision[ZOOM] = self._zoom_information
        expected = start * (1, 1, 0, 0, 1, 0.7, 1, 0)
        fit = fit_step(matches, start, expected, precision)
        if abs(fit.step[TURN]) < _REST * (0.005 + nearness.mean() * np.hypot(fit.step[RIGHT], fit.step[AHEAD])):
            # A mouse rests most of the time, and a turn that only seems to go on would bend every depth.
            expected[TURN], precision[TURN] = 0, 1e10
            resting = fit_step(matches, fit.step * (np.arange(8) != TURN), expected, precision)
            fit = resting if resting.support > 0.8 * fit.support else fit
        surprise = 3 * np.log1p((fit.step - expected)[2:] ** 2 @ precision[2:])
        surprise += 5 * np.log1p(((fit.step[TURN] - self._step[TURN]) / 0.08) ** 2)
        overlap = 1 - 0.8 * min(abs(fit.step[TURN]), 0.6)
        return _Attempt((fit.support - surprise) / (2.5 * overlap * (len(rays) + _FEWEST)), fit, places)

    def _accept(self, attempt: _Attempt) -> None:
        fit, kept = attempt.fit, attempt.fit.errors < 12
        self._step, self._score = fit.step, attempt.score
        self._points, self._nearness = attempt.places[kept], fit.nearness[kept]
        self._variance = fit.variance[kept] / _MEMORY + (0.02 * (self._nearness + 0.1)) ** 2
        self._travel = rotation(fit.step).T @ fit.step[TRAVEL]
        self._travel *= min(1, _FASTEST / (float(np.linalg.norm(self._travel)) + 1e-9))
        if attempt.score > _GOOD and abs(fit.step[TURN]) > 0.03:
            # Errors last for several frames, so each counts for less than it claims.
            gained = 1 / np.linalg.inv(fit.information)[ZOOM, ZOOM] - self._zoom_information
            share = (gained + self._zoom_information) / (gained + 10 * self._zoom_information)
            self.half_width *= float(np.exp(np.clip(share * fit.step[ZOOM], -0.05, 0.05)))
            self._zoom_information += 0.1 * gained
