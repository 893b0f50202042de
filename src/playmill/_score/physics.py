"""Motion that the controls may have asked for, but that the game would never show."""

import numpy as np

from playmill._motion.picture import NOISE
from playmill._score.controls import MOVING, Sign, travel_gains, travelling
from playmill._score.game import Answer
from playmill._series import smooth


def speed(answer: Answer) -> Sign:
    """In doublings of the usual. A near wall moves the picture more, so this is coarse."""
    gains = travel_gains(answer)
    weights = travelling(answer) * (gains > MOVING)
    if weights.sum() < answer.fps:
        return Sign(np.nan, weights)
    return Sign(float(np.log2(np.quantile(gains, 0.5, weights=weights, method="inverted_cdf"))), weights)


def dead_stops(answer: Answer) -> Sign:
    """The share of the time after a release in which the player stands, where momentum should carry them."""
    moving = travel_gains(answer) > MOVING
    pushed = answer.push.any(1)
    last = np.maximum.accumulate(np.where(pushed, np.arange(len(moving)), 0))
    gliding = ~pushed & moving[(last - answer.frames(0.1)).clip(0)] & (np.linalg.norm(answer.travel, axis=1) > 0.3)
    if gliding.sum() < 0.3 * answer.fps:
        return Sign(np.nan, gliding * 1.0)
    return Sign(float(np.mean(~moving[gliding])), 1.0 * (gliding & ~moving))


def shaking(answer: Answer) -> Sign:
    """How far the camera jerks to and fro of itself, in usual errors of measurement."""
    rest = np.column_stack([answer.pan - answer.look, answer.forward])
    jerks = np.linalg.norm(rest - np.column_stack([smooth(own, 2) for own in rest.T]), axis=1) / NOISE
    calm = (smooth(answer.measured, 2) == 1) & (smooth(answer.aiming, 2) < 0.05)
    return Sign(float(np.median(jerks[calm])) if calm.sum() > answer.fps else np.nan, jerks * calm)


def melting(answer: Answer) -> Sign:
    """How much of a step's change no motion explains: in a solid scene, little."""
    picture = answer.take.picture
    calm, unlike = smooth(answer.aiming, 2) < 0.05, picture.jump[answer.span]
    return Sign(float(np.median(unlike[calm])) if calm.sum() > answer.fps else np.nan, unlike * calm)
