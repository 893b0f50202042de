"""Where a response begins, and how it builds up. It never starts before its cause, though it may peak long after."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playmill._audit.evidence import Aligned
from playmill._audit.response import TERMS, Moments, ResponseModel, learn
from playmill._audit.signals import PAN, PITCH, ROLL
from playmill._episode.controls import is_additive

_REACH_SECONDS = 0.4  # on either side of the given lag
_CLEAR = 3.0  # standard errors
_BEGUN = 0.45  # of the peak's energy
_RISE_SECONDS = 0.35
_LATE = 0.25  # the share of a gradual response that comes after its first two steps
_DOUBT = 2.0  # standard errors
_ONE_STEP = 0.85  # the share of the energy, in a stick's or a key's response that is exact to the frame
_TURNS = 0.35  # the correlation of news, from which a control counts as turning the camera
_NEARLY = 0.75  # of the best correlation


@dataclass(frozen=True)
class Onset:
    shift: int  # steps to add to the lag, so that the response begins with its row
    is_gradual: bool  # as that of a smoothed camera, or of a heavy body
    turns_camera: bool  # whether a control turns or scrolls the whole picture
    is_exact: bool  # whether it does so at once, so that the offset is known to the frame


class _Pair(NamedTuple):
    control: int  # a series of the controls
    series: int  # and one of the picture
    turns_camera: bool


def find_onset(plays: list[Aligned]) -> Onset:
    """Of recordings whose controls have the same names, and whose lags agree among themselves."""
    first, *others = (play.moments() for play in plays)
    moments = sum(others, first)
    signals = plays[0].signals
    pair = _main_pair(moments, signals.names)
    name, reach = signals.names[pair.control][0], max(signals.frames(_REACH_SECONDS), 3)
    # What turns the camera shows the timing best, and walking would only blur it.
    timed = [not pair.turns_camera or signals.is_robot or control == name for control, _ in signals.names]
    energy = _energy(plays, learn(moments), np.flatnonzero(timed), reach)
    peak = int(energy.argmax())
    begun = _start_of_rise(energy, peak, reach // 2)
    late_share, error = _late_share(plays, pair, begun - reach)
    is_one_step = energy[peak] > _ONE_STEP * energy[max(peak - 1, 0) : peak + 2].sum()
    # News that lies in one step is a sudden response, unless the motion clearly goes on rising.
    is_sudden = late_share - _DOUBT * error * is_one_step < _LATE
    if pair.turns_camera and is_sudden and (is_additive(name) or is_one_step):
        return Onset(peak - reach, is_gradual=False, turns_camera=True, is_exact=True)
    if signals.is_robot:
        begun = (begun + peak) // 2  # a joint's motion and its image are one event, blurred both ways
    # A stick or a wheel works through a mechanism, which takes its time even where few frames show it.
    return Onset(begun - reach, not is_sudden or name.startswith("pad_"), pair.turns_camera, is_exact=False)


def _energy(plays: list[Aligned], model: ResponseModel, columns: np.ndarray, reach: int) -> np.ndarray:
    """For each shift within `reach`, how strongly these controls' news goes with the model's channels."""
    sums = variances = np.zeros(())
    for play in plays:
        seen = np.tanh(play.signals.picture.news[play.steps].astype(np.float32) @ model.measure)
        controls = play.around(play.signals.controls.news[:, columns], range(-reach, reach + 1))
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


def _main_pair(moments: Moments, names: list[tuple[str, str]]) -> _Pair:
    """A mouse that turns the camera, if there is one. Else whatever goes together best, or nearly, if that turns it."""
    spreads = np.sqrt(np.outer(moments.xx.diagonal(), moments.yy.diagonal())) + 1
    correlations = np.abs(moments.xy / spreads).reshape(-1, TERMS, len(moments.yy)).max(1)
    turning = np.where(np.isin(np.arange(len(moments.yy)), [PAN, PITCH, ROLL]), correlations, 0)
    by_mouse = turning * np.array([[is_additive(name) and form == "value"] for name, form in names])
    least = max(_TURNS, _NEARLY * correlations.max())
    if by_mouse.max() > _NEARLY * least:
        return _best_of(by_mouse, turns_camera=True)
    if turning.max() > least:
        return _best_of(turning, turns_camera=True)
    return _best_of(correlations, turns_camera=False)


def _best_of(correlations: np.ndarray, turns_camera: bool) -> _Pair:
    control, series = divmod(int(correlations.argmax()), correlations.shape[1])
    return _Pair(control, series, turns_camera)


def _late_share(plays: list[Aligned], pair: _Pair, shift: int) -> tuple[float, float]:
    """Of the rise after a step in the control, and its error. News cannot show this, as smoothing is predictable."""
    shifts = range(shift - 1, shift + max(plays[0].signals.frames(_RISE_SECONDS), 3))
    x = np.vstack([play.around(play.signals.controls.level[:, [pair.control]], shifts)[..., 0].T for play in plays])
    y = np.concatenate([play.signals.picture.level[play.steps, pair.series] for play in plays]).astype(np.float32)
    x, y = x[1:] - 0.8 * x[:-1], y[1:] - 0.8 * y[:-1]
    x -= x.mean(0)
    inverse = np.linalg.inv(x.T @ x + np.eye(len(shifts)))
    taps = inverse @ (x.T @ y)
    early, late = taps[:3].sum(), taps[3:].sum()
    error = np.sqrt(inverse[3:, 3:].sum() * np.var(y - x @ taps))
    whole = abs(early) + abs(late) + 1e-9
    return float(late * np.sign(early) / whole), float(error / whole)
