"""A bot for a game that scrolls sideways, of which it sees only the screen."""

import numpy as np

from playmill._record.hands import RATE, Keys, Timers
from playmill._record.styles import Style


class Runner:
    def __init__(self, style: Style, rng: np.random.Generator) -> None:
        self._style, self._rng, self._keys, self._timers = style, rng, Keys(rng), Timers(rng)
        self._going: set[str] = set()
        self._stuck = 0

    def act(self, change: float) -> tuple[set[str], int, int]:
        """What is held, and no motion of the mouse. `change` is how much of the picture has just changed."""
        style, rng, timers = self._style, self._rng, self._timers
        timers.tick()
        self._stuck = self._stuck + 1 if change < 0.03 and "d" in self._going else 0
        if not timers.during("footwork"):
            odds = np.array([1.3 * style.pace, 5 * style.dodge, 0.5 * style.pauses_per_minute, 0.7])
            way = str(rng.choice(["d", "a", "", "s"], p=odds / odds.sum()))
            self._going = {way} - {""}
            timers.begin("footwork", RATE if way == "d" else RATE / 2)
        if not timers.during("airborne") and rng.random() < (0.15 if self._stuck > style.reaction_frames else 0.03):
            timers.begin("jump", 1.5 * style.stroke_frames)
            timers.begin("airborne", 0.4 * RATE, after="jump")
        if not timers.during("gait"):
            timers.begin("gait", 100)
            timers.begin("run", 0, after="gait" if rng.random() < 0.6 * style.run_share else None)
        return self._keys.step(self._going | set(filter(timers.during, ("jump", "run")))), 0, 0
