"""What the controls do, learned from real play, and what a take's picture does beside that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from playmill._episode.controls import is_additive
from playmill._motion.picture import NOISE
from playmill._play.gains import learn_response
from playmill._play.play import Play
from playmill._play.travel import read_travel
from playmill._score.takes import Real, Take
from playmill._series import delayed, running_median, with_momentum


@dataclass(frozen=True)
class Game:
    """Pans are to the right and down, and travel is to the right and ahead. Both are for 1/30 s."""

    controls: list[str]
    reach: np.ndarray  # (2, controls): the least and the most of each
    look: np.ndarray  # (controls, 2): the pan for one unit
    push: np.ndarray  # (controls, 2): of length 1 at a control's usual reach, or 0
    momentum: float  # seconds
    speed: np.ndarray  # (2,): the picture's usual motion in travel
    lag: float  # seconds: the game's own, which repaired logs keep
    delays: tuple[float, float]  # the least and the most seconds that a model may take

    @property
    def used(self) -> list[str]:
        return [name for name, own in zip(self.controls, self.reach.T, strict=True) if own.any()]

    @property
    def movers(self) -> list[str]:
        return [name for name, *own in zip(self.controls, self.look, self.push, strict=True) if np.any(own)]

    def follow(self, take: Take, start: int, end: int, delay: int) -> "Answer":
        """With the inputs put off by `delay` frames."""
        fps, picture, lead = take.picture.fps, take.picture, min(start, round(2 * take.picture.fps))
        rows = (np.arange(start - lead, end) - delay).clip(0, picture.frames - 1)
        actions = _actions(take, self.controls, rows)
        push = actions @ self.push
        push *= np.linalg.norm(push, axis=1, keepdims=True) > 0.25  # opposite keys cancel
        push /= np.maximum(np.linalg.norm(push, axis=1, keepdims=True), 1)
        look = actions @ self.look
        # Momentum keeps its way while the player turns.
        heading = np.exp(1j * np.cumsum(look[:, 0]) * 30 / fps * picture.first_person)
        way = (push[:, 1] + 1j * push[:, 0]) * heading
        body = with_momentum(np.column_stack([way.real, way.imag]), self.momentum * fps) @ [1, 1j] / heading
        travel, own = np.column_stack([body.imag, body.real]), slice(start, end)
        return Answer(
            take,
            self,
            start,
            actions[lead:],
            look[lead:],
            push[lead:],
            travel[lead:],
            picture.look[own],
            picture.forward[own],
        )


@dataclass(frozen=True)
class Answer:
    """A stretch of a take: for each step, what is asked and what is seen."""

    take: Take
    game: Game
    start: int
    actions: np.ndarray
    look: np.ndarray  # (steps, 2)
    push: np.ndarray  # (steps, 2)
    travel: np.ndarray  # (steps, 2): what the pushes should cause, where 1 is full speed
    pan: np.ndarray  # (steps, 2): seen; strafing is in it
    forward: np.ndarray

    @property
    def fps(self) -> float:
        return self.take.picture.fps

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.look))

    @property
    def measured(self) -> np.ndarray:
        return self.take.picture.valid[self.span]

    @cached_property
    def aiming(self) -> np.ndarray:
        """The radians that each step should turn."""
        return np.linalg.norm(self.look, axis=1) * 30 / self.fps

    @cached_property
    def velocity(self) -> np.ndarray:
        """(steps, 2): the travel that is seen, where 1 is the real play's usual speed."""
        across = self.pan[:, 0] - self.look[:, 0]
        # A turn that is ignored, or only falls short, is no sidestep.
        across = np.where(
            self.pan[:, 0] * across > 0,
            np.clip(across, -np.abs(self.pan[:, 0]), np.abs(self.pan[:, 0])),
            across * (np.abs(self.look[:, 0]) < NOISE),
        )
        return (
            running_median(np.column_stack([across, self.forward]) * self.measured[:, None], self.frames(0.15))
            / self.game.speed
        )

    def frames(self, seconds: float) -> int:
        return max(round(seconds * self.fps), 1)


def learn_game(takes: list[Take], real: Real) -> Game:
    """All of the real play is fitted as one, so that short recordings serve too."""
    lag = real.lag
    controls = list(dict.fromkeys(name for take in takes for name in take.inputs))
    actions = np.concatenate([delayed(_actions(take, controls), round(lag * take.picture.fps)) for take in takes])
    sound, fps = np.concatenate([take.sound for take in takes]), float(np.median([take.picture.fps for take in takes]))
    series: dict[str, Any] = {
        n: np.concatenate([getattr(take.picture, n) for take in takes]) for n in ("look", "forward", "valid", "still")
    }
    picture = replace(takes[0].picture, fps=fps, **series)
    # Where the picture only scrolls, a key moves the player and turns nothing.
    aims = any(take.picture.first_person for take in takes) or bool(np.any(actions < 0))
    response = learn_response(actions, controls, picture, picture.valid & sound, aims)
    directions = read_travel(Play(picture, controls, actions, sound, response, True)).directions
    push = directions / (np.abs(actions).max(0)[:, None] + 1e-9)
    reach = np.stack([actions.min(0), actions.max(0)])
    game = Game(controls, reach, response.look, push, response.momentum / fps, np.ones(2), lag, real.delays)
    answers = [game.follow(take, 0, take.picture.frames, round(lag * take.picture.fps)) for take in takes]
    seen, asked = (np.concatenate([getattr(own, name) for own in answers]) for name in ("velocity", "travel"))
    steady = (np.abs(asked) > 0.5) & (picture.valid & sound & (np.concatenate([own.aiming for own in answers]) < 0.05))[
        :, None
    ]
    speed = [
        np.percentile(own[where] / want[where], 60) if where.any() else NOISE
        for own, want, where in zip(seen.T, asked.T, steady.T, strict=True)
    ]
    return replace(game, speed=np.maximum(speed, 0.1 * NOISE))


def _actions(take: Take, controls: list[str], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The mouse as a speed, so that the frame rate does not matter."""
    absent, fps = np.zeros(len(take.sound), np.float32), take.picture.fps
    return np.column_stack(
        [take.inputs.get(name, absent)[rows] * (fps / 30 if is_additive(name) else 1) for name in controls]
    )
