"""Where a response begins, and how it builds up. It never starts before its cause, though it may peak long after."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playmill._audit.response.evidence import Aligned
from playmill._audit.response.model import TERMS, Moments, ResponseModel, learn
from playmill._audit.response.signals import PAN, PITCH, ROLL, ControlForm
from playmill._episode.controls import is_additive

_RADIUS_SECONDS = 0.4  # on either side of the given lag
_RELATED_Z = 3.0  # from which a control and a channel count towards the energy of the response
_BACKGROUND_PERCENTILE = 20  # of the energy over all shifts
_BEGUN_SHARE = 0.45  # of the peak's energy
_RISE_SECONDS = 0.35
_EARLY_TAPS = 3  # of an impulse response: the step before its start, and its first two
_PREWHITENING = 0.8  # the share of each step that is taken from the next, before an impulse response is fitted
_LATE_SHARE = 0.25  # of a gradual response, which comes after its first two steps
_LATE_SHARE_Z = 2.0
_ONE_STEP_SHARE = 0.85  # of the energy, in a stick's or a key's response that is exact to the frame
_TURNING_CORRELATION = 0.35  # of innovations, from which a control counts as turning the camera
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


def find_onset(episodes: list[Aligned]) -> Onset:
    """Of episodes whose controls have the same names, and whose lags agree among themselves."""
    first, *others = (aligned.moments() for aligned in episodes)
    moments = sum(others, first)
    signals = episodes[0].signals
    pair = _main_pair(moments, signals.names)
    name = signals.names[pair.control][0]
    radius = max(signals.frames(_RADIUS_SECONDS), 3)
    # What turns the camera shows the timing best, and walking would only blur it.
    timed = [not pair.turns_camera or signals.is_robot or control == name for control, _ in signals.names]
    energy = _energy(episodes, learn(moments), np.flatnonzero(timed), radius)
    peak = int(energy.argmax())
    begun = _start_of_rise(energy, peak, radius // 2)
    late_share, error = _late_share(episodes, pair, begun - radius)
    is_one_step = energy[peak] > _ONE_STEP_SHARE * energy[max(peak - 1, 0) : peak + 2].sum()
    if is_one_step:  # then it is a sudden response, unless the motion clearly goes on rising
        late_share -= _LATE_SHARE_Z * error
    is_sudden = late_share < _LATE_SHARE
    if pair.turns_camera and is_sudden and (is_additive(name) or is_one_step):
        return Onset(peak - radius, is_gradual=False, turns_camera=True, is_exact=True)
    if signals.is_robot:
        begun = (begun + peak) // 2  # a joint's motion and its image are one event, blurred both ways
    # A stick or a wheel works through a mechanism, which takes its time even where few frames show it.
    is_gradual = not is_sudden or name.startswith("pad_")
    return Onset(begun - radius, is_gradual, pair.turns_camera, is_exact=False)


def _energy(episodes: list[Aligned], model: ResponseModel, columns: np.ndarray, radius: int) -> np.ndarray:
    """For each shift within `radius`, the sum of squared z-scores between these controls and the model's channels."""
    sums = variances = np.zeros(())
    for aligned in episodes:
        signals = aligned.signals
        seen = np.tanh(signals.picture.innovations[aligned.steps].astype(np.float32) @ model.measure)
        controls = aligned.around(signals.controls.innovations[:, columns], range(-radius, radius + 1))
        sums = sums + controls.mT @ seen
        variances = variances + np.maximum((controls**2).mT @ seen**2, np.sum(seen**2, axis=0))
    squares = (sums**2 / (variances + 1)).reshape(len(sums), -1)
    best = squares.max()
    needed = min(max(_RELATED_Z**2, best / 4), best)  # half of the best z-score, and the best pair always counts
    energy = squares[:, squares.max(0) >= needed].sum(1)
    return (energy - np.percentile(energy, _BACKGROUND_PERCENTILE)).clip(0)


def _start_of_rise(energy: np.ndarray, peak: int, gap: int) -> int:
    """Across gaps of so many steps, as a game may move a sprite only now and then, or respond in two ways."""
    start = peak
    while len(earlier := np.flatnonzero(energy[max(start - gap, 0) : start] > _BEGUN_SHARE * energy[peak])):
        start = max(start - gap, 0) + int(earlier[0])
    return start


def _main_pair(moments: Moments, names: list[ControlForm]) -> _Pair:
    """A mouse that turns the camera; else any control that turns it; else the pair that goes together best."""
    spreads = np.sqrt(np.outer(moments.xx.diagonal(), moments.yy.diagonal())) + 1
    correlations = np.abs(moments.xy / spreads).reshape(-1, TERMS, len(moments.yy)).max(1)
    turning = np.where(np.isin(np.arange(len(moments.yy)), [PAN, PITCH, ROLL]), correlations, 0)
    by_mouse = turning * np.array([[is_additive(name) and form == "value"] for name, form in names])
    least = max(_TURNING_CORRELATION, _NEARLY * correlations.max())
    if by_mouse.max() > _NEARLY * least:
        return _best_of(by_mouse, turns_camera=True)
    if turning.max() > least:
        return _best_of(turning, turns_camera=True)
    return _best_of(correlations, turns_camera=False)


def _best_of(correlations: np.ndarray, turns_camera: bool) -> _Pair:
    control, series = divmod(int(correlations.argmax()), correlations.shape[1])
    return _Pair(control, series, turns_camera)


def _late_share(episodes: list[Aligned], pair: _Pair, shift: int) -> tuple[float, float]:
    """The share of the impulse response that comes after its first steps, and the standard error of that.

    It is fitted to levels. Innovations cannot show it, as smoothing is predictable.
    """
    shifts = range(shift - 1, shift + max(episodes[0].signals.frames(_RISE_SECONDS), 3))
    x = np.vstack([each.around(each.signals.controls.level[:, [pair.control]], shifts)[..., 0].T for each in episodes])
    y = np.concatenate([each.signals.picture.level[each.steps, pair.series] for each in episodes]).astype(np.float32)
    if len(y) < 2:  # at this lag, a short clip and its log hardly overlap
        return 0.0, 0.0
    x = x[1:] - _PREWHITENING * x[:-1]
    y = y[1:] - _PREWHITENING * y[:-1]
    x -= x.mean(0)
    inverse = np.linalg.inv(x.T @ x + np.eye(len(shifts)))
    taps = inverse @ (x.T @ y)
    early = taps[:_EARLY_TAPS].sum()
    late = taps[_EARLY_TAPS:].sum()
    error = np.sqrt(inverse[_EARLY_TAPS:, _EARLY_TAPS:].sum() * np.var(y - x @ taps))
    total = abs(early) + abs(late) + 1e-9
    return float(late * np.sign(early) / total), float(error / total)
