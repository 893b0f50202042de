"""The sign that footage is of a first-person game: somebody aims the view.

A film, a robot's camera and a drive can look and move much like such a game. But players swing the view many times a
minute, faster than a camera pans or a car turns.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import expit

from playmill._core.series import mask_of, runs, smooth
from playmill._media.index import VideoIndex
from playmill._models.idm.config import IdmConfig
from playmill._models.idm.features import stride_of
from playmill._models.idm.predict import StepPredictions, rate_of

_TURN = "mouse_dx"
_FORWARD = "w"
_SWING_SECONDS = 0.25  # a shake or a cut is over sooner
# Degrees a second, from which a turn is a swing. A vehicle turns only while it goes on, but may then swerve.
_SWING_ON_THE_SPOT = 40
_SWING_UNDER_WAY = 90
_FAST_SECONDS = 0.1  # for which a swing stays that fast. A swerve may touch such a speed for one step
_PAUSE_SECONDS = 60  # so long before and after a swing, a player may only walk or wait


def lacks_aiming(steps: StepPredictions, config: IdmConfig, title: str | None, index: VideoIndex) -> np.ndarray:
    """(frames,): where the title's head expects mouse look, and finds none for a long time around."""
    if not _expects_mouse_look(config, title):
        return np.zeros(index.frames, bool)
    rate = rate_of(index)
    is_near_a_swing = maximum_filter1d(_swings(steps, config, title, rate), 2 * round(_PAUSE_SECONDS * rate) + 1)
    return ~is_near_a_swing[np.arange(index.frames) // stride_of(index)]


def _expects_mouse_look(config: IdmConfig, title: str | None) -> bool:
    names = [title] if title in config.titles else list(filter(config.is_generic, config.titles))
    return _TURN in config.controls_of(title) and all(config.titles[name].turns for name in names)


def _swings(steps: StepPredictions, config: IdmConfig, title: str | None, rate: float) -> np.ndarray:
    """(steps,) bool. A turn counts as far as the model is sure of it, which it is not of a camera that rolls."""
    axis = list(config.axes).index(_TURN)
    sure_degrees = steps.axes[:, axis] * config.axes[_TURN] * steps.axes_right[:, axis] * steps.decoded
    speed = np.abs(smooth(sure_degrees * rate, _SWING_SECONDS * rate))
    is_under_way = expit(steps.keys[:, config.keys.index(_FORWARD)]) if _FORWARD in config.controls_of(title) else 0
    is_fast = speed > np.interp(is_under_way, (0, 1), (_SWING_ON_THE_SPOT, _SWING_UNDER_WAY))
    return mask_of(runs(is_fast, least=round(_FAST_SECONDS * rate)), len(is_fast))
