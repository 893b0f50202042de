"""What the controls do, learned from real play, and what an episode's picture does beside that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from playmill._core.series import running_median, with_momentum
from playmill._eval.playability.episodes import MeasuredEpisode, RealPlay
from playmill._play.gains import learn_response
from playmill._play.play import Play
from playmill._play.travel import read_travel
from playmill._vision.picture import NOISE, REFERENCE_FPS

CALM_TURN = 0.05  # radians in a step, below which turning does not hide other motion
_LEAD_SECONDS = 2  # of inputs before a stretch, whose momentum reaches into it
_MIN_PUSH = 0.25  # opposite keys cancel to less than this
_VELOCITY_SECONDS = 0.15  # over which the seen velocity is smoothed
_STEADY_TRAVEL = 0.5  # of full speed
_SPEED_PERCENTILE = 60
_BUSY_PERCENTILE = 75  # of the steps
_MOST_CHANGED_BY_SPRITES = 0.25  # of the pixels, in such a step
_MIN_SPEED = 0.1 * NOISE


@dataclass(frozen=True)
class GameResponse:
    """Pans are to the right and down, and travel is to the right and ahead. Both are for 1/30 s."""

    controls: list[str]
    reach: np.ndarray  # (2, controls): the least and the most of each
    look: np.ndarray  # (controls, 2): the pan for one unit
    push: np.ndarray  # (controls, 2): of length 1 at a control's usual reach, or 0
    momentum: float  # seconds
    speed: np.ndarray  # (2,): the picture's usual motion in travel
    lag: float  # seconds: the game's latency, which repaired logs keep
    delays: tuple[float, float]  # the least and the most seconds that a model may take
    view_moves: bool  # false for a fixed camera
    has_sprites: bool  # whether most of the picture is plain or at rest in a step, as also in many games that scroll

    @property
    def used(self) -> list[str]:
        return [name for name, extremes in zip(self.controls, self.reach.T, strict=True) if extremes.any()]

    @property
    def moving_controls(self) -> list[str]:
        return [name for name, *effects in zip(self.controls, self.look, self.push, strict=True) if np.any(effects)]

    def observe_all(self, episode: MeasuredEpisode) -> "ObservedMotion":
        """All of an episode of real play, whose inputs act with the game's lag."""
        return self.observe(episode, 0, episode.picture.frames, round(self.lag * episode.picture.fps))

    def observe(self, episode: MeasuredEpisode, start: int, end: int, delay: int) -> "ObservedMotion":
        """What the inputs ask for from frame `start` to `end`, if they act `delay` frames late, and what is seen."""
        picture = episode.picture
        fps = picture.fps
        lead = min(start, round(_LEAD_SECONDS * fps))
        rows = (np.arange(start - lead, end) - delay).clip(0, picture.frames - 1)
        actions = episode.actions(self.controls, rows)
        push = actions @ self.push
        push *= np.linalg.norm(push, axis=1, keepdims=True) > _MIN_PUSH
        push /= np.maximum(np.linalg.norm(push, axis=1, keepdims=True), 1)
        look = actions @ self.look
        # Momentum keeps its direction while the player turns. Directions are complex numbers here.
        heading = np.exp(1j * np.cumsum(look[:, 0]) * REFERENCE_FPS / fps * picture.first_person)
        world_push = (push[:, 1] + 1j * push[:, 0]) * heading
        world_travel = with_momentum(np.column_stack([world_push.real, world_push.imag]), self.momentum * fps)
        body_travel = world_travel @ [1, 1j] / heading
        travel = np.column_stack([body_travel.imag, body_travel.real])
        return ObservedMotion(
            episode,
            self,
            start,
            actions=actions[lead:],
            look=look[lead:],
            push=push[lead:],
            travel=travel[lead:],
            pan=picture.look[start:end],
            forward=picture.forward[start:end],
        )


@dataclass(frozen=True)
class ObservedMotion:
    """A stretch of an episode: for each step, what is asked and what is seen."""

    episode: MeasuredEpisode
    game: GameResponse
    start: int
    actions: np.ndarray  # (steps, controls)
    look: np.ndarray  # (steps, 2): the pan that they ask for
    push: np.ndarray  # (steps, 2): the direction in which they push the player
    travel: np.ndarray  # (steps, 2): what the pushes should cause, where 1 is full speed
    pan: np.ndarray  # (steps, 2): seen; strafing is in it
    forward: np.ndarray  # (steps,): seen

    @property
    def fps(self) -> float:
        return self.episode.picture.fps

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.look))

    @property
    def measured(self) -> np.ndarray:
        return self.episode.picture.valid[self.span]

    @cached_property
    def aiming(self) -> np.ndarray:
        """The radians that each step should turn."""
        return np.linalg.norm(self.look, axis=1) * REFERENCE_FPS / self.fps

    @cached_property
    def velocity(self) -> np.ndarray:
        """(steps, 2): the travel that is seen, where 1 is the real play's usual speed."""
        pan = self.pan[:, 0]
        look = self.look[:, 0]
        excess = pan - look
        # A turn that is ignored, or only falls short, is no sidestep.
        across = np.where(pan * excess > 0, np.clip(excess, -np.abs(pan), np.abs(pan)), excess * (np.abs(look) < NOISE))
        seen = np.column_stack([across, self.forward]) * self.measured[:, None]
        return running_median(seen, self.frames(_VELOCITY_SECONDS)) / self.game.speed

    def frames(self, seconds: float) -> int:
        return max(round(seconds * self.fps), 1)


def learn_game(episodes: list[MeasuredEpisode], real: RealPlay) -> GameResponse:
    """All of the real play is fitted as one, so that short recordings serve too."""
    lag = real.lag
    controls = list(dict.fromkeys(name for episode in episodes for name in episode.inputs))
    actions = np.concatenate([_acting(episode, controls, lag) for episode in episodes])
    usable = np.concatenate([episode.usable for episode in episodes])
    fps = float(np.median([episode.picture.fps for episode in episodes]))
    series: dict[str, Any] = {
        name: np.concatenate([getattr(episode.picture, name) for episode in episodes])
        for name in ("look", "forward", "valid", "still")
    }
    picture = replace(episodes[0].picture, fps=fps, **series)
    # Where the picture only scrolls, a key moves the player and turns nothing.
    aims = any(episode.picture.first_person for episode in episodes) or bool(np.any(actions < 0))
    fitted = learn_response(actions, controls, picture, picture.valid & usable, aims)
    directions = read_travel(Play(picture, controls, actions, usable, fitted, True)).directions
    push = directions / (np.abs(actions).max(0)[:, None] + 1e-9)
    reach = np.stack([actions.min(0), actions.max(0)])
    view_moves = np.mean([each.picture.whole_view_moves or each.picture.first_person for each in episodes]) >= 0.5
    momentum = fitted.momentum / fps
    busy_share = np.median([np.nanpercentile(each.picture.motion["changed"], _BUSY_PERCENTILE) for each in episodes])
    has_sprites = not view_moves or busy_share < _MOST_CHANGED_BY_SPRITES
    game = GameResponse(
        controls, reach, fitted.look, push, momentum, np.ones(2), lag, real.delays, bool(view_moves), bool(has_sprites)
    )
    return replace(game, speed=_usual_speed(game, episodes, picture.valid & usable))


def _acting(episode: MeasuredEpisode, controls: list[str], lag: float) -> np.ndarray:
    """The inputs that act in each step. The lag is negative where a recorder logs them late."""
    frames = episode.picture.frames
    return episode.actions(controls, (np.arange(frames) - round(lag * episode.picture.fps)).clip(0, frames - 1))


def _usual_speed(game: GameResponse, episodes: list[MeasuredEpisode], measured: np.ndarray) -> np.ndarray:
    """(2,): how fast the picture moves while the player travels steadily, sideways and ahead."""
    motions = [game.observe_all(episode) for episode in episodes]
    seen = np.concatenate([motion.velocity for motion in motions])
    asked = np.concatenate([motion.travel for motion in motions])
    calm = measured & (np.concatenate([motion.aiming for motion in motions]) < CALM_TURN)
    speeds = []
    for axis in (0, 1):
        steady = calm & (np.abs(asked[:, axis]) > _STEADY_TRAVEL)
        gains = seen[steady, axis] / asked[steady, axis]
        speeds.append(np.percentile(gains, _SPEED_PERCENTILE) if steady.any() else NOISE)
    return np.maximum(speeds, _MIN_SPEED)
