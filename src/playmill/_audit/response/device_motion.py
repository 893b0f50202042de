"""The motion in the picture that one device causes, and that the others do not."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from playmill._audit.response.evidence import Aligned
from playmill._audit.response.model import Moments, learn
from playmill._audit.response.signals import SIGNED, SMALL_RIGHT, Signals
from playmill._core.series import mask_of, runs, smooth, with_momentum
from playmill._episode.controls import MOUSE, device_of

MOMENT_SECONDS = 0.2  # over which both the controls and the picture are averaged
SILENCE_SECONDS = 2.5  # from which a device's rest may be lost input, and so is not learned from
OF_THE_VIEW = SIGNED[SIGNED < SMALL_RIGHT]  # the series that leave out small things
_AT_REST = 0.12  # of a control's usual size
_LEAST_PLAY_SECONDS = 4  # outside the silences, to learn from
_MOMENTUM_SECONDS = (0.1, 0.4)
_MOST_SAMPLES = 4000
_OTHERS_AT_MOST = 4.0  # times what the other devices usually cause, which they may cause near a wall
_RIDGE_SAMPLES = 5
_MOST_EXPLAINED = 0.95
# Added to what is divided by, so that a series that hardly varies stays small.
_CONTROL_FLOOR = 0.01
_PICTURE_FLOOR = 0.05
_CHANNEL_FLOOR = 1e-3


@dataclass(frozen=True)
class DeviceChannels:
    """The mixes of the picture's series that a device predicts best."""

    series: np.ndarray
    mixes: np.ndarray  # (series, channels)


class DeviceMotion(NamedTuple):
    """The arrays are (steps, channels), in units of the device's usual effect."""

    whole: np.ndarray
    seen: np.ndarray  # less what the other devices may have caused
    expected: np.ndarray
    explained: np.ndarray  # (channels,) the share of the variance that the device explains in play


@dataclass(frozen=True)
class DeviceUse:
    """One device in one aligned recording."""

    signals: Signals
    controls: np.ndarray  # (steps, series), of all devices
    is_of_device: np.ndarray  # (series,)
    is_known: np.ndarray  # (steps,)

    @classmethod
    def by_device(cls, aligned: Aligned) -> dict[str, Self]:
        """Of those that are used for long enough to learn from."""
        signals = aligned.signals
        rows = np.arange(signals.steps) - aligned.lags
        is_known = aligned.among & (rows >= 0) & (rows < signals.rows)
        lasting = [place for place, (_, form) in enumerate(signals.names) if form != "press"]
        controls = signals.controls.level[:, lasting].take(rows, axis=0, mode="clip")
        devices = np.array([device_that_moves(signals.names[place][0]) for place in lasting])
        moving = dict.fromkeys(devices[devices != "buttons"].tolist())
        uses = {device: cls(signals, controls, devices == device, is_known) for device in moving}
        return {device: use for device, use in uses.items() if use.in_play.sum() >= signals.frames(_LEAST_PLAY_SECONDS)}

    @cached_property
    def is_silent(self) -> np.ndarray:
        return self.is_known & (np.abs(self.controls[:, self.is_of_device]).max(1) < _AT_REST)

    @cached_property
    def silences(self) -> list[tuple[int, int]]:
        return runs(self.is_silent, least=self.signals.frames(SILENCE_SECONDS))

    @cached_property
    def in_play(self) -> np.ndarray:
        return self.is_known & self.signals.usable & ~mask_of(self.silences, self.signals.steps)

    @property
    def moment(self) -> int:
        return self.signals.frames(MOMENT_SECONDS)

    @property
    def sample(self) -> np.ndarray:
        """The steps to learn from."""
        stride = max(self.moment // 2, self.in_play.sum() // _MOST_SAMPLES, 1)
        return np.flatnonzero(self.in_play)[::stride]

    @property
    def own_terms(self) -> np.ndarray:
        return np.tile(self.is_of_device, 1 + len(_MOMENTUM_SECONDS))

    def terms(self) -> np.ndarray:
        """(steps, terms): each control as it is, and with each momentum."""
        slow = [with_momentum(self.controls, seconds * self.signals.fps) for seconds in _MOMENTUM_SECONDS]
        terms = np.hstack([self.controls, *slow], dtype=np.float32)
        for column in terms.T:  # one at a time, as a long recording's would not fit in memory at double precision
            column[:] = smooth(column, self.moment)
        return terms

    def sampled_picture(self, series: np.ndarray) -> np.ndarray:
        reach = self.moment // 2
        around = (self.sample + np.arange(-reach, reach + 1)[:, None]).clip(0, self.signals.steps - 1)
        level = self.signals.picture.level
        total = sum(level[np.ix_(steps, series)].astype(np.float32) for steps in around)
        return np.divide(total, len(around), dtype=np.float32)


def device_that_moves(control: str) -> str:
    """A mouse's buttons move too little to be missed."""
    if control in MOUSE:
        return "mouse"
    return {"mouse": "buttons", "pad": "pad"}.get(device_of(control), "keys")


def shared_channels(recordings: list[Aligned]) -> dict[str, DeviceChannels]:
    """By device. One minute is seldom enough to tell the player's sprite from the others."""
    uses = [DeviceUse.by_device(aligned) for aligned in recordings]
    devices = sorted({device for own in uses for device in own})
    return {device: learn_channels([own[device] for own in uses if device in own], SIGNED) for device in devices}


def learn_channels(uses: list[DeviceUse], series: np.ndarray) -> DeviceChannels:
    """By a response model of levels, which keeps rest at 0. The recordings must have the same series of controls."""
    x = np.vstack([use.terms()[np.ix_(use.sample, use.own_terms)] for use in uses])
    y = np.vstack([use.sampled_picture(series) for use in uses])
    deviation = y.std(0) + _PICTURE_FLOOR
    model = learn(Moments.of((x - x.mean(0)) / (x.std(0) + _CONTROL_FLOOR), (y - y.mean(0)) / deviation))
    used = np.flatnonzero(model.measure.any(1))
    return DeviceChannels(series[used], (model.measure / deviation[:, None])[used])


def device_motion(use: DeviceUse, channels: DeviceChannels) -> DeviceMotion:
    sample = use.sample
    terms = use.terms()
    terms /= terms[sample].std(0) + _CONTROL_FLOOR
    x = terms[sample] - terms[sample].mean(0)
    whole = smooth(use.signals.picture.level[:, channels.series] @ channels.mixes, use.moment)

    gains = np.linalg.solve(x.T @ x + _RIDGE_SAMPLES * np.eye(x.shape[1]), x.T @ whole[sample]).astype(np.float32)
    expected = terms @ (gains * use.own_terms[:, None])
    by_others = terms @ (gains * ~use.own_terms[:, None])
    explained = expected[sample].var(0) / ((whole - by_others)[sample].var(0) + _CHANNEL_FLOOR)
    steady = (whole - expected - by_others)[sample].mean(0)  # as in a game that scrolls by itself
    seen = np.where(np.abs(whole - steady) < np.abs(whole), whole - steady, whole)
    excused = _OTHERS_AT_MOST * by_others
    seen -= seen.clip(np.minimum(excused, 0), np.maximum(excused, 0))
    usual = np.sqrt(np.mean(expected[sample] ** 2, axis=0)) + _CHANNEL_FLOOR
    return DeviceMotion(whole / usual, seen / usual, expected / usual, explained.clip(1e-6, _MOST_EXPLAINED))
