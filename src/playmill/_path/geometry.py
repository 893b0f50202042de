"""The camera step that explains how points moved between two frames, given what is known of their depths.

Points are (2, n) in focal lengths from the picture's centre, x to the right and y down. A point's nearness is the
inverse of its depth. Knowing it from earlier frames is what tells a turn from a sidestep.
"""

from dataclasses import dataclass

import cv2
import numpy as np

# The parts of a step. SHEAR serves engines that look up by sliding the picture; ZOOM corrects the focal length.
TURN, PITCH, ROLL, SHEAR, RIGHT, DOWN, AHEAD, ZOOM = range(8)
TRAVEL = slice(RIGHT, AHEAD + 1)

_ROUNDS = (16, 4, 1, 1)  # early rounds widen the noise by these factors, so that a poor start is not final
_LENIENCE = 3
_DEPTH_NOISE = 0.03


@dataclass(frozen=True)
class Matches:
    before: np.ndarray
    after: np.ndarray
    whiten: np.ndarray  # (2, 2, n): turns an error into standard deviations
    trust: np.ndarray  # from 0 to 1, by how alike the two patches look
    nearness: np.ndarray
    variance: np.ndarray  # of the nearness


@dataclass(frozen=True)
class Fit:
    step: np.ndarray
    information: np.ndarray  # (8, 8): the inverse covariance of the step
    nearness: np.ndarray  # in the second frame
    variance: np.ndarray
    errors: np.ndarray  # each point's, in squared standard deviations
    support: float  # log odds of the matches under this step, against chance


def rotation(step: np.ndarray) -> np.ndarray:
    """From the second camera's axes to the first's."""
    matrix = cv2.Rodrigues(np.array([-step[PITCH], step[TURN], step[ROLL]]))[0]
    matrix[1, 0] += step[SHEAR]
    return matrix


def fit_step(matches: Matches, start: np.ndarray, expected: np.ndarray, precision: np.ndarray) -> Fit:
    """Robust Gauss-Newton steps from `start`, with each point's nearness solved for and a prior on the step."""
    step, known, whiten = start.copy(), 1 / matches.variance, matches.whiten
    slopes = None
    for widen in _ROUNDS:
        scale, turned = np.exp(step[ZOOM]), rotation(step)
        before, rays = matches.before * scale, turned[:, :2] @ (matches.after * scale) + turned[:, 2:]
        after = rays[:2] / np.maximum(rays[2], 0.2)
        # With the rotation undone, a point moves along one line, the further the nearer it is.
        moved = (whiten * (after - before)).sum(1)
        along = (whiten * (after * step[AHEAD] - step[RIGHT:AHEAD, None])).sum(1)
        reach = (along * along).sum(0)
        sure = 1 / (widen * (1 + (_DEPTH_NOISE * matches.nearness) ** 2 * reach))
        total = reach * sure + known
        nearness = np.maximum(((along * moved).sum(0) * sure + matches.nearness * known) / total, 0)
        left = moved - nearness * along
        errors = (left * left).sum(0) * sure + (nearness - matches.nearness) ** 2 * known
        weight = matches.trust * sure / (1 + errors / _LENIENCE)

        if slopes is None:
            slopes = _slopes(after, step[TURN], whiten)
        jacobian = slopes.copy()
        jacobian[TRAVEL] *= nearness
        flat, weighted = jacobian.reshape(8, -1), (jacobian * weight).reshape(8, -1)
        absorbed = (jacobian * along).sum(1)
        information = weighted @ flat.T - (absorbed * (weight * sure * (nearness > 0) / total)) @ absorbed.T
        information.flat[::9] += precision
        step += np.linalg.solve(information, weighted @ left.ravel() + precision * (expected - step))
    odds = 60 * matches.trust * sure * np.sqrt(known / total) / (1 + errors / 4) ** 3
    closer = rays[2] / np.maximum(1 - nearness * step[AHEAD], 0.3)
    return Fit(step, information, nearness * closer, closer**2 / total, errors, float(np.log1p(odds).sum()))


def _slopes(points: np.ndarray, turn: float, whiten: np.ndarray) -> np.ndarray:
    """(8, 2, n): how far each part of the step moves each point, at a nearness of 1."""
    x, y = points
    xx, xy, zero, one = x * x, x * y, np.zeros_like(x), np.ones_like(x)
    slopes = np.array(
        [
            [-1 - xx, -xy],
            [-xy, -1 - y * y],
            [y, -x],
            [zero, -x],
            [-one, zero],
            [zero, -one],
            [x, y],
            [turn * (1 - xx), -turn * xy],
        ]
    )
    return (whiten * slopes[:, None]).sum(2)
