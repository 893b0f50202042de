"""A person's hands: a mouse that moves in strokes, and keys that stay down for a while."""

import math
from collections import deque

import numpy as np

from playmill._record.styles import Style

RATE = 35  # steps a second, in which the styles are given


class Mouse:
    def __init__(self, style: Style, rng: np.random.Generator) -> None:
        self._style = style
        self._rng = rng
        self._counts: deque[tuple[int, int]] = deque()

    @property
    def busy(self) -> bool:
        return bool(self._counts)

    def stroke(self, right_degrees: float, down_degrees: float, haste: float = 1) -> None:
        """Start one stroke and the rest after it. It misses a little, which the next stroke has to correct."""
        style, rng = self._style, self._rng
        size = math.hypot(right_degrees, down_degrees)
        # Fitts's law: the time grows with the logarithm of the distance.
        effort = math.log2(2 + size / 7.5) / 3
        frames = max(2, round(style.stroke_frames * effort * rng.lognormal(0, 0.25) / haste))
        reach = rng.normal(1.04, style.aim_error)
        end = np.array([right_degrees * reach, down_degrees + rng.normal(0, 0.015 * size)])
        # A minimum-jerk reach, skewed to peak early as a hand does, with some tremor.
        time = ((np.arange(frames) + 0.5) / frames) ** 0.8
        speed = (time * (1 - time)) ** 2 * rng.lognormal(0, 0.2, frames)
        travelled = np.rint(np.outer(np.r_[0, speed.cumsum()] / speed.sum(), end) / style.mouse_degrees_per_count)
        self._counts = deque((int(dx), int(dy)) for dx, dy in np.diff(travelled, axis=0))
        self._counts.extend([(0, 0)] * round(style.reaction_frames * rng.uniform(0.2, 0.9)))

    def step(self) -> tuple[int, int]:
        return self._counts.popleft() if self._counts else (0, 0)


class Keys:
    """Follows the keys that are wanted, but no finger presses or lets go again at once."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.down: set[str] = set()
        self._frame = 0
        self._fixed_until: dict[str, int] = {}

    def step(self, wanted: set[str]) -> set[str]:
        self._frame += 1
        # Sorted, as the order of a set of strings differs between processes and would change the random draws.
        for key in sorted(wanted ^ self.down):
            if self._frame >= self._fixed_until.get(key, 0):
                self.down ^= {key}
                self._fixed_until[key] = self._frame + int(self._rng.integers(3, 8))
        # Of two opposite keys, the one that is no longer wanted comes up as the other goes down.
        for pair in ({"w", "s"}, {"a", "d"}):
            if pair <= self.down:
                self.down -= pair - wanted
        return set(self.down)


class Timers:
    """Activities that last a while, counted in steps."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._step, self._until = rng, 0, dict[str, float]()

    def tick(self) -> None:
        self._step += 1

    def begin(self, activity: str, typical_steps: float, after: str | None = None) -> None:
        """It lasts about that long, beyond the end of the activity `after`."""
        self._until[activity] = (self._until[after] if after else self._step) + typical_steps * self._rng.lognormal(
            0, 0.5
        )

    def during(self, activity: str) -> bool:
        return self._step < self._until.get(activity, 0)
