"""Whether the picture does what the controls ask: at all, in time, in full, and nothing else."""

from dataclasses import dataclass

import numpy as np

from playmill._motion.picture import NOISE
from playmill._score.game import Answer, Game
from playmill._score.takes import Take
from playmill._series import smooth, whiten, with_momentum

_FLICK = 0.5  # radians in a step, beyond which too little of the picture is left to measure
MOVING = 0.15  # of the usual speed
_LONGEST_DELAY = 1.0  # seconds


@dataclass(frozen=True)
class Sign:
    """How strongly a stretch shows one kind of failure, and in which steps."""

    value: float  # NaN if the stretch could not show it
    steps: np.ndarray


def delay_of(take: Take, game: Game, start: int, end: int) -> int:
    """Frames from an input to its effect: the game's own, unless another delay clearly fits better."""
    fps, own = take.picture.fps, round(game.delays[0] * take.picture.fps)
    answer = game.follow(take, start, end, own)
    # Turns are sharp, and so tell a delay to the frame. Travel serves only where nothing turns.
    if sharp := turning(answer).sum() >= 0.2 * fps:
        pairs = [(answer.look[:, axis], answer.pan[:, axis]) for axis in (0, 1)]
    else:
        pairs = list(zip(answer.travel.T * NOISE, answer.velocity.T.clip(-1.5, 1.5) * NOISE, strict=True))
    most = min(round(_LONGEST_DELAY * fps), (end - start) // 3)
    series = [[whiten(np.arcsinh(x / (2 * NOISE)), 0.6 if sharp else 0.9) for x in pair] for pair in pairs]
    fits = sum(np.correlate(np.pad(seen, (0, most)), asked) for asked, seen in series)
    fits = fits / np.sqrt(np.prod(np.sum(np.square(series), (0, 2))) + 1e-9)
    best = int(np.argmax(fits))
    return own + best * bool(fits[best] > 0.45 and fits[best] > fits[0] + (0.05 if sharp else 0.25))


def turning(answer: Answer) -> np.ndarray:
    """How much each step can tell of turning, from 0 to 1."""
    asked = np.linalg.norm(_steady(answer, answer.look), axis=1)
    return np.clip(asked / (3 * NOISE) - 0.25, 0, 1) * (smooth(answer.aiming > _FLICK, 3) == 0)


def travelling(answer: Answer) -> np.ndarray:
    """The same for travel. A long push may have met a wall, and a turn hides a sidestep."""
    asked = np.linalg.norm(answer.travel, axis=1)
    long = np.linalg.norm(with_momentum(answer.travel, 1.2 * answer.fps), axis=1)
    return (asked > 0.4) * answer.push.any(1) * (1 - 0.7 * long**2) / (1 + (smooth(answer.aiming, 3) / 0.12) ** 2)


def turn_gains(answer: Answer) -> np.ndarray:
    """For each step, the turn that is seen over the one that is asked for."""
    strafe = np.outer(answer.travel[:, 0] * answer.game.speed[0] * answer.measured, [1, 0])
    asked, seen = _steady(answer, answer.look), _steady(answer, answer.pan - strafe)
    return (asked * seen).sum(1) / ((asked**2).sum(1) + 1e-12)


def travel_gains(answer: Answer) -> np.ndarray:
    return (answer.travel * answer.velocity).sum(1) / ((answer.travel**2).sum(1) + 1e-9)


def unheeded(answer: Answer, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(2, steps) for turning and travel: what each step asks, and how much of that the picture does not do."""
    asked = np.stack([turning(answer), travelling(answer) * expected]) * answer.take.sound[answer.span]
    gains = turn_gains(answer)
    return asked, asked * np.stack([(gains < 0.2) | (gains > 4), travel_gains(answer) < MOVING])


def ignored(answer: Answer, asked: np.ndarray, missed: np.ndarray, usual: np.ndarray) -> Sign:
    """The share of turning or of travel that is not done, beyond the `usual` shares of real play."""
    shares = (missed.sum(1) / (asked.sum(1) + 1e-9) - usual) / (1 - usual)
    # Little evidence counts only where the other kind does not speak against it.
    told = asked.sum(1) / answer.fps / (0.3, 1.0)
    if told.max() < 1:
        return Sign(np.nan, missed.sum(0))
    mean = shares @ told / told.sum()
    shares = (shares * told + mean) / (told + 1)
    return Sign(float(max(shares.max(), 0)), missed.sum(0))


def turn_gain(answer: Answer) -> Sign:
    """In doublings, from the turns' speeds or from their changes, whichever is the kinder.

    Strafing round a target hides some of the speed. A smoothed or captured picture blurs the changes.
    """
    asked, (look, pan) = turning(answer), (answer.look[:, 0], answer.pan[:, 0])
    if (turn_gains(answer) > 0.15) @ asked <= 0.5 * asked.sum():
        return Sign(np.nan, asked)
    usable, found = answer.measured & (answer.aiming < _FLICK), []
    for want, seen, where in ((look, pan, usable), (np.diff(look), np.diff(pan), usable[1:] & usable[:-1])):
        gains = seen / np.where(want, want, np.inf)
        weights = np.minimum(np.abs(want), 10 * NOISE) ** 2 * (gains > 0.15) * where
        if weights.sum() > (4 * NOISE) ** 2:
            found.append(float(np.log2(np.quantile(gains, 0.5, weights=weights, method="inverted_cdf"))))
    return Sign(min(found, key=abs, default=np.nan), asked)


def stray_motion(answer: Answer) -> Sign:
    """The share of the turning and travel that nothing has asked for, or that goes against the push."""
    speed = np.linalg.norm(answer.velocity, axis=1)
    travel = ((speed > 0.4) & (_pushed(answer) < 0.3)) | ((answer.velocity * answer.travel).sum(1) < -0.25)
    stray = _stray_look(answer, 0) | (travel & (smooth(answer.aiming, answer.frames(0.24)) < 0.05))
    moving = (speed > 0.4) | (np.abs(answer.pan[:, 0]) > 2 * NOISE)
    return Sign(float(stray.sum() / (moving.sum() + answer.fps)), stray * 1.0)


def stray_pitch(answer: Answer) -> Sign:
    """As a share of the time. It is apart, as stairs and lifts give real play much of it."""
    stray = _stray_look(answer, 1)
    return Sign(float(stray.mean()), stray * 1.0)


def _stray_look(answer: Answer, axis: int) -> np.ndarray:
    seen, (least, most) = _steady(answer, answer.pan)[:, axis], _around(answer.look[:, axis], answer.frames(0.06)).T
    # A sidestep pans the picture too.
    slide = 2 * (_pushed(answer) + np.abs(answer.travel[:, 0])) * answer.game.speed[0]
    slack = NOISE + slide + 0.2 * smooth(np.linalg.norm(answer.look, axis=1), answer.frames(0.12))
    return smooth(((seen < 3 * least - slack) | (seen > 3 * most + slack)) & answer.measured, 3) > 0.6


def _pushed(answer: Answer) -> np.ndarray:
    """Travel lasts, and a wall turns it aside, so any recent push excuses some of it."""
    pushing = np.linalg.norm(answer.push, axis=1, keepdims=True)
    # The play before a rollout's start is not known.
    pushing[: answer.frames(0.2) * (answer.start == 0)] = 1
    lately = with_momentum(pushing, 2 * answer.game.momentum * answer.fps)[:, 0]
    return np.minimum(4 * np.maximum(np.maximum(lately, pushing[:, 0]), np.linalg.norm(answer.travel, axis=1)), 1)


def _steady(answer: Answer, series: np.ndarray) -> np.ndarray:
    """A game and its capture may each keep their own beat, so single steps disagree."""
    return np.column_stack([smooth(own, max(answer.frames(0.08), 2)) for own in series.T])


def _around(series: np.ndarray, reach: int) -> np.ndarray:
    """(steps, 2): the least and the most within `reach` steps, and 0."""
    near = np.lib.stride_tricks.sliding_window_view(np.pad(series, reach), 2 * reach + 1)
    return np.column_stack([near.min(1).clip(max=0), near.max(1).clip(0)])
