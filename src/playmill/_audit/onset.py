"""Where a response begins, and how it builds up. It never starts before its cause, though it may peak long after."""

from dataclasses import dataclass

import numpy as np

from playmill._audit.evidence import Aligned
from playmill._audit.response import TERMS, Moments, ResponseModel, learn
from playmill._audit.signals import PAN, PITCH, ROLL
from playmill._episode.controls import is_additive

_REACH_SECONDS = 0.4  # on either side of the given lag
_CLEAR = 3.0  # standard errors
_BEGUN = 0.45  # of the peak's energy
_RISE_SECONDS = 0.35
_AT_ONCE = 0.75  # the share of the whole response that comes by the next step
_ONE_STEP = 0.85  # the share of the energy, in a stick's or a key's response that is exact to the frame
_TURNS = 0.35  # the correlation of news, from which a control counts as turning the camera


@dataclass(frozen=True)
class Onset:
    shift: int  # steps to add to the lag, so that the response begins with its row
    is_gradual: bool  # as that of a smoothed camera, or of a heavy body
    turns_camera: bool  # whether a control turns or scrolls the whole picture
    is_exact: bool  # whether it does so at once, so that the offset is known to the frame


def find_onset(plays: list[Aligned]) -> Onset:
    """Of recordings whose controls have the same names, and whose lags agree among themselves."""
    first, *others = (play.moments() for play in plays)
    moments = sum(others, first)
    reach = max(plays[0].signals.frames(_REACH_SECONDS), 3)
    energy = _energy(plays, learn(moments), reach)
    peak = int(energy.argmax())
    begun = _start_of_rise(energy, peak, reach // 2)
    control, series, turns_camera = _main_pair(moments)
    is_gradual = _share_at_once(plays, control, series, begun - reach) < _AT_ONCE
    name = plays[0].signals.names[control][0]
    is_one_step = energy[peak] > _ONE_STEP * energy[max(peak - 1, 0) : peak + 2].sum()
    is_exact = turns_camera and not is_gradual and bool(is_additive(name) or is_one_step)
    # A stick or a wheel works through a mechanism, which takes its time even where few frames show it.
    is_gradual |= name.startswith("pad_") and not is_exact
    if plays[0].signals.is_robot:
        begun = (begun + peak + 1) // 2  # a joint's motion and its image are one event, blurred both ways
    return Onset((peak if is_exact else begun) - reach, is_gradual, turns_camera, is_exact)


def _energy(plays: list[Aligned], model: ResponseModel, reach: int) -> np.ndarray:
    """For each shift within `reach`, how strongly the controls' news goes with the model's channels."""
    sums = variances = np.zeros(())
    for play in plays:
        seen = np.tanh(play.signals.picture.news[play.steps].astype(np.float32) @ model.measure)
        controls = play.around(play.signals.controls.news, range(-reach, reach + 1))
        sums = sums + controls.mT @ seen
        variances = variances + np.maximum((controls**2).mT @ seen**2, np.sum(seen**2, axis=0))
    squares = (sums**2 / (variances + 1)).reshape(len(sums), -1)
    is_related = squares.max(0) >= min(max(_CLEAR**2, squares.max() / 4), squares.max())
    energy = squares[:, is_related].sum(1)
    return (energy - np.percentile(energy, 20)).clip(0)


def _start_of_rise(energy: np.ndarray, peak: int, gap: int) -> int:
    """Across gaps of so many steps, as a game may move a sprite only now and then, or respond in two ways."""
    start = peak
    while len(earlier := np.flatnonzero(energy[max(start - gap, 0) : start] > _BEGUN * energy[peak])):
        start = max(start - gap, 0) + int(earlier[0])
    return start


def _main_pair(moments: Moments) -> tuple[int, int, bool]:
    """The control and the series of the picture that go together best, and whether that is the camera's turning."""
    spreads = np.sqrt(np.outer(moments.xx.diagonal(), moments.yy.diagonal())) + 1
    correlations = np.abs(moments.xy / spreads).reshape(-1, TERMS, len(moments.yy)).max(1)
    turning = [PAN, PITCH, ROLL]
    turns_camera = bool(correlations[:, turning].max() > max(_TURNS, 0.8 * correlations.max()))
    among = np.array(turning) if turns_camera else np.arange(correlations.shape[1])
    control, place = divmod(int(correlations[:, among].argmax()), len(among))
    return control, int(among[place]), turns_camera


def _share_at_once(plays: list[Aligned], control: int, series: int, shift: int) -> float:
    """Of the rise in the series after a step in the control. News cannot show this, as smoothing is predictable."""
    shifts = range(shift - 1, shift + max(plays[0].signals.frames(_RISE_SECONDS), 3))
    x = np.vstack([play.around(play.signals.controls.level[:, [control]], shifts)[..., 0].T for play in plays])
    y = np.concatenate([play.signals.picture.level[play.steps, series] for play in plays]).astype(np.float32)
    x, y = x[1:] - 0.8 * x[:-1], y[1:] - 0.8 * y[:-1]
    x -= x.mean(0)
    taps = np.linalg.solve(x.T @ x + np.eye(len(shifts)), x.T @ y)
    rise = np.cumsum(taps) * np.sign(taps[:4].sum())
    return float(rise[2] / (rise.max() + 1e-9))
