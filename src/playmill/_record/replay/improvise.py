"""Make a new input sequence out of a person's.

A model that sees the same few sequences in many places learns them by heart, and then does worse on other people.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from playmill._record.replay.source import InputSequence

# Each of these is a standard deviation, of something that drifts.
_LOG_TEMPO = 0.3
_LOG_TURN_GAIN = 0.25
_KEY_DELAY_SECONDS = 0.2
_DRIFT_SECONDS = 1  # about how long each keeps its value

_OPPOSITES = {"s": "w", "d": "a"}  # share a delay, or they would be held together more than people hold them
_BACKWARDS_SHARE = 0.1  # of sequences have w and s swapped, as people seldom back away for long
_BACKWARDS = {"w": "s", "s": "w"}


def improvised(inputs: InputSequence, rng: np.random.Generator) -> InputSequence:
    """At a tempo that drifts, with turns of other sizes, and with each finger early or late by itself."""
    frames = len(inputs.turns)

    def drift(deviation: float) -> np.ndarray:
        values = gaussian_filter1d(rng.standard_normal(frames), _DRIFT_SECONDS * inputs.fps, mode="wrap")
        return deviation * (values - values.mean()) / values.std()

    tempo = np.exp(drift(_LOG_TEMPO))
    rows = (frames * (tempo.cumsum() - tempo) / tempo.sum()).astype(int)
    delays = {name: np.rint(drift(_KEY_DELAY_SECONDS * inputs.fps)).astype(int) for name in inputs.keys}
    keys = {
        name: held.take(rows - delays.get(_OPPOSITES.get(name, name), delays[name]), mode="clip")
        for name, held in inputs.keys.items()
    }
    if rng.random() < _BACKWARDS_SHARE and _BACKWARDS.keys() <= keys.keys():
        keys = {name: keys[_BACKWARDS.get(name, name)] for name in keys}
    # Rows are repeated or skipped, and not blended, which would smooth away the tremor of a hand.
    turns = inputs.turns[rows] * np.exp(drift(_LOG_TURN_GAIN))[:, None]
    span_ends = rows + inputs.frames_left[rows]
    frames_left = np.searchsorted(rows, span_ends) - np.arange(frames)
    return replace(inputs, keys=keys, turns=turns, frames_left=frames_left, is_improvised=True)
