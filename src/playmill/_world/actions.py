"""Any layout of controls, as the numbers that a network takes."""

from itertools import accumulate, pairwise

import numpy as np

from playmill._episode.controls import is_additive
from playmill._world.about import Control

_KNOTS = np.linspace(-1, 1, 17)
_MU = 30


def control_of(name: str, values: np.ndarray, frames: float) -> Control:
    """`values` are for single frames, and a step is so many `frames`."""
    if not is_additive(name) and values.min() >= 0 and values.max() <= 1:
        return Control()
    centre = float(np.median(values)) if name.startswith("action_") else 0.0
    used = np.abs(values - centre) * (frames if is_additive(name) else 1)
    return Control(centre=centre, reach=float(np.percentile(used[used > 0], 99.5)))


def width_of(controls: dict[str, Control]) -> int:
    return columns_of(controls)[-1].stop


def columns_of(controls: dict[str, Control]) -> list[slice]:
    edges = accumulate((1 + len(_KNOTS) * bool(own.reach) for own in controls.values()), initial=0)
    return [slice(*own) for own in pairwise(edges)]


def encoded(actions: np.ndarray, controls: dict[str, Control]) -> np.ndarray:
    """(..., controls) to (..., `width_of`). An axis is its value, and its nearness to each of some mu-law knots.

    DIAMOND's classes are for one game's mouse. These fit any axis, and lose none of its value.
    """
    parts = []
    for values, own in zip(np.moveaxis(actions, -1, 0)[..., None], controls.values(), strict=True):
        if own.reach:
            values = (values - own.centre) / own.reach
            bent = np.sign(values) * np.log1p(_MU * np.minimum(np.abs(values), 1)) / np.log1p(_MU)
            parts += [8 * values.clip(-2, 2), np.maximum(1 - np.abs(bent - _KNOTS) / (_KNOTS[1] - _KNOTS[0]), 0)]
        else:
            parts.append(values.clip(0, 1))
    return np.concatenate(parts, -1, dtype=np.float32)
