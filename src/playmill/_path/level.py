"""From steps in the camera's own axes to steps about the world's vertical."""

import numpy as np
from scipy.linalg import solve_banded

from playmill._path.geometry import PITCH, ROLL, SHEAR, TRAVEL, TURN

_STEEPEST = np.pi / 2


def level(steps: np.ndarray, sure: np.ndarray, cuts: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The turn, the pitch, and the travel to the right, ahead and up."""
    pitch = _pitch(steps, sure, cuts)
    cos, sin = np.cos(pitch), np.sin(pitch)
    turn = np.hypot(steps[:, TURN], steps[:, ROLL]) * np.sign(steps[:, TURN] * cos + steps[:, ROLL] * sin)
    right, down, ahead = steps[:, TRAVEL].T
    return turn, pitch, np.column_stack([right, ahead * cos - down * sin, -ahead * sin - down * cos])


def _pitch(steps: np.ndarray, sure: np.ndarray, cuts: list[int]) -> np.ndarray:
    """Summed steps would drift. But a camera that looks down rolls as it turns, which tells the pitch itself."""
    turn, lean = steps[:, TURN], steps[:, ROLL] + steps[:, SHEAR]
    seen = np.arctan2(lean * np.sign(turn), np.abs(turn))
    size = np.hypot(turn, lean)
    weight = sure * (size > 0.01) * (size / (0.004 + 0.1 * size)) ** 2
    link = np.where(sure, 0.001 + 0.1 * np.abs(steps[:, PITCH]), 0.03)[:-1] ** -2
    link[np.array(cuts, int) - 1] = 0
    pull = np.diff(link * steps[:-1, PITCH], prepend=0, append=0)
    before, after = np.append(0, link), np.append(link, 0)
    pitch = seen
    for _ in range(4):
        robust = weight / (1 + weight * (seen - pitch) ** 2 / 4)
        # With nothing to go by, the view is taken to be level on average.
        pitch = solve_banded((1, 1), [-before, before + after + robust + 0.05, -after], robust * seen - pull)
    return np.clip(pitch, -_STEEPEST, _STEEPEST)
