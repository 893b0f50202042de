"""A bot for a first-person game of which it knows little: the screen, and perhaps how far off the walls are."""

import math

import numpy as np

from playmill._record.hands import Keys, Mouse
from playmill._record.styles import Style
from playmill._record.walls import WAYS

RATE = 35  # steps a second, in which the styles are given
_MAX_PITCH = 20
_DEGREES = (np.arange(WAYS) * 360 / WAYS + 180) % 360 - 180


class Roamer:
    def __init__(self, style: Style, rng: np.random.Generator) -> None:
        self._style, self._rng, self._mouse, self._keys = style, rng, Mouse(style, rng), Keys(rng)
        self._step, self._pitch, self._stuck = 0, 0.0, 0
        self._until: dict[str, float] = {}
        self._walking: set[str] = set()
        self._room = np.ones(WAYS)

    def feel(self, room: np.ndarray) -> None:
        """Seconds of running to the wall, in each way. A body is wider than a ray."""
        self._room = np.minimum(room, 1.6 * np.minimum(np.roll(room, 1), np.roll(room, -1)))

    def act(self, change: float) -> tuple[set[str], int, int]:
        """What is held, and the mouse's counts. `change` is how much of the picture has just changed."""
        style, rng, mouse = self._style, self._rng, self._mouse
        self._step += 1
        self._stuck = self._stuck + 1 if change < 0.15 and self._walking else 0
        if self._stuck > style.reaction_frames:
            self._stuck, self._until["footwork"] = 0, 0
            self._look(rng.choice([-1, 1]) * rng.uniform(70, 170))
        if not self._during("fight") and rng.random() < 6 / 60 / RATE:
            self._begin("fight", 3 * RATE)
        fighting = self._during("fight")
        if not self._during("footwork") or self._room_for(self._walking) < 0.25:
            choices = (self._footwork(fighting) for _ in range(6))
            self._walking = next((own for own in choices if self._room_for(own) > 0.4), set())
            self._begin("footwork", 11 if fighting else 20)
        if not mouse.busy and self._room[0] < 0.6:
            appeal = self._room**3 * np.exp(-np.abs(_DEGREES) / 40)
            self._look(rng.choice(_DEGREES, p=appeal / appeal.sum()) + rng.uniform(-5, 5))
        if not mouse.busy and rng.random() < (0.3 if fighting else style.glances_per_minute / 150):
            right = rng.choice([-1, 1]) * min(rng.lognormal(2.5, 1), 170)
            if self._room_at(right) > 0.6:
                self._look(right)
        if fighting and not self._during("trigger"):
            self._begin("fire", style.burst_frames)
            self._until["trigger"] = self._until["fire"] + rng.uniform(5, 25)
        if rng.random() < (0.05 if self._stuck else 0.006):
            self._begin("jump", 5)
        if not self._during("gait"):
            self._begin("gait", 100)
            self._until["walk"] = self._until["gait"] * (rng.random() > 0.5 + style.run_share / 2)
        dx, dy = mouse.step()
        self._pitch += dy * style.mouse_degrees_per_count
        return self._keys.step(self._walking | set(filter(self._during, ("fire", "jump", "walk")))), dx, dy

    def _footwork(self, fighting: bool) -> set[str]:
        style, rng = self._style, self._rng
        sideways = {str(rng.choice(["a", "d"]))} if rng.random() < style.dodge * (1.3 if fighting else 0.7) else set()
        ahead = str(rng.choice(["w", "s", ""], p=[0.3, 0.35, 0.35] if fighting else [0.72, 0.12, 0.16]))
        return set() if rng.random() < style.pauses_per_minute / 40 else (sideways | {ahead}) - {""}

    def _room_for(self, keys: set[str]) -> float:
        right, ahead = ("d" in keys) - ("a" in keys), ("w" in keys) - ("s" in keys)
        return self._room_at(math.degrees(math.atan2(right, ahead))) if keys else 1

    def _room_at(self, right: float) -> float:
        return self._room[round(right / 360 * WAYS) % WAYS]

    def _look(self, right: float) -> None:
        down = float(np.clip(self._rng.normal(2, 8), -_MAX_PITCH, _MAX_PITCH)) - self._pitch
        self._mouse.stroke(right, down * min(1, (abs(right) + 3) / 20))

    def _begin(self, activity: str, typical_steps: float) -> None:
        self._until[activity] = self._step + typical_steps * self._rng.lognormal(0, 0.5)

    def _during(self, activity: str) -> bool:
        return self._step < self._until.get(activity, 0)
