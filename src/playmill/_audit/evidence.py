"""How well a lag explains each step of the picture, given what the inputs should do to it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._audit.track import Scorer, padded
from playmill._motion.picture import NOISE
from playmill._series import delayed

JUMP = 9.0  # the evidence that a change of offset must bring; a frame that turns just as its row says earns about 1


def sharpen(look: np.ndarray, beat: int = 1, memory: float = 0.9) -> np.ndarray:
    """The form in which turns are compared: flicks tamed, so that fine aim counts too, and slow drifts removed.

    It looks at `beat` frames at a time, for captures in which single frames do not keep time with the log.
    """
    if beat > 1:
        look = np.mean([delayed(look, frames) for frames in range(beat)], axis=0)
    tamed = np.arcsinh(look / (2 * NOISE))
    return (tamed - memory * delayed(tamed, beat)).astype(np.float32)


def support(measured: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The log ratio of two Cauchy likelihoods, the inputs' against no input, capped so that no frame decides alone."""
    return np.clip(np.log((0.1 + measured * measured) / (0.1 + (measured - predicted) ** 2)), -1.2, 2)


class Evidence:
    """`predicted` has a row for each row of the log; `measured` and `weights` have one for each step of the picture."""

    def __init__(self, predicted: np.ndarray, measured: np.ndarray, weights: np.ndarray) -> None:
        used = predicted.any(0)
        self._predicted = np.pad(predicted[:, used], ((1, 1), (0, 0)))
        self._measured = np.column_stack([measured[:, used], weights]).astype(np.float32)
        self.steps = len(measured)

    def at(self, steps: np.ndarray, lags: np.ndarray | int) -> np.ndarray:
        rows = np.clip(steps - lags + 1, 0, len(self._predicted) - 1)
        *channels, weights = self._measured[steps].T
        return weights * sum(support(y, x[rows]) for y, x in zip(channels, self._predicted.T, strict=True))

    def scorer(self, fps: float) -> Scorer:
        length = max(round(fps / 4), 4)

        def scores(starts: np.ndarray, low: int, count: int) -> np.ndarray:
            volume = np.zeros((len(starts), count), np.float32)
            for first in range(0, len(starts), 32):
                blocks = volume[first : first + 32]
                row, rows = int(starts[first]), len(blocks) * length
                *channels, weights = sliding_window_view(padded(self._measured, row + low, rows + count - 1), count, 1)
                for y, x in zip(channels, padded(self._predicted, row + 1, rows), strict=True):
                    earned, telling = np.zeros((rows, count), np.float32), np.flatnonzero(x)
                    earned[telling] = support(y[telling], x[telling, None]) * weights[telling]
                    blocks += earned.reshape(-1, length, count).sum(1)
            return volume

        return Scorer(scores, length, jump=JUMP, slip=1.5, locked=0.5)
