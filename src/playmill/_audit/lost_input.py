"""Stretches in which a device is silent, and the picture goes on as if it were in use.

Coasting, conveyors, cutscenes and knock-back move the picture too. But they do not both keep it up and vary it as a
hand does, and a player who rests once usually rests again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from playmill._audit.evidence import Aligned
from playmill._audit.findings import LEFT_OUT, Finding, chance_of
from playmill._audit.response import Moments, learn
from playmill._audit.signals import SIGNED, Signals
from playmill._episode.controls import MOUSE, device_of
from playmill._series import delayed, mask_of, runs, smooth, with_momentum

_SHORTEST_SECONDS = 2.5
_SETTLING_SECONDS = 0.5  # after the last input, which momentum may fill
_LEAST_PLAY_SECONDS = 4  # outside the silences, to learn from
_MOMENTUM_SECONDS = (0.1, 0.4)
_SWING_SECONDS = 1.5
_STEADY = -1.0  # as a sign: about a third of the usual swings
_LIKELY = 0.75  # the chance from which frames are left out
_AT_REST = 0.12  # of a control's usual size
_OTHERS_AT_MOST = 4.0  # times what the other devices usually cause, which they may cause near a wall
_FEW_RESTS = 0.03  # of the time
_MOSTLY = 0.7
_UNDER_WAY = 0.7  # of the motion that input usually brings


class Signs(NamedTuple):
    """Of one silence, mostly as logarithms of ratios to the rest of the recording."""

    keeps_on: float  # the share of its liveliest seconds in which what the device moves is under way
    swings: float  # how much that motion varies over a second
    twitches: float  # and from frame to frame
    steadiness: float  # how far it swings less than any hand would make it, as when coasting
    clearness: float  # how well the picture tells use from rest elsewhere
    rarity: float  # its length over that of the next longest silence
    lively_rarity: float  # the same, as far as the picture stays lively
    restful: float  # the share of the other time that the device spends in rests
    alone: float  # how much calmer it is in what another device moves, if that is silent too


# Log odds for each sign, and with none. `benchmarks/audit_weights.py` fits them.
_WEIGHTS = {
    "view": (
        Signs(
            keeps_on=4.9,
            swings=0.0,
            twitches=2.2,
            steadiness=-4.0,
            clearness=8.2,
            rarity=0.0,
            lively_rarity=3.5,
            restful=-3.0,
            alone=5.1,
        ),
        1.1,
    ),
    "sprites": (
        Signs(
            keeps_on=1.2,
            swings=0.0,
            twitches=0.0,
            steadiness=-4.0,
            clearness=3.2,
            rarity=4.1,
            lively_rarity=0.0,
            restful=0.0,
            alone=0.0,
        ),
        -3.2,
    ),
}


class Silence(NamedTuple):
    device: str
    start: int
    end: int
    signs: Signs


def find_lost_input(play: Aligned, whole_view_moves: bool) -> Iterator[Finding]:
    """In steps. `play.among` leaves out those that other findings explain."""
    weights, bias = _WEIGHTS["view" if whole_view_moves else "sprites"]
    chances = {own: chance_of(float(np.dot(weights, own.signs)) + bias) for own in silences(play)}
    lost = [silence for silence, chance in chances.items() if chance > _LIKELY]
    for start, end in runs(mask_of([(own.start, own.end) for own in lost], play.signals.steps)):
        within = [own for own in lost if start <= own.start < end]
        devices = " or the ".join(sorted({own.device for own in within}))
        message = (
            f"For {(end - start) / play.signals.fps:.1f} s the log has nothing from the {devices}, and the picture "
            "goes on as if it had: the recorder lost those inputs."
        )
        yield Finding("missing_input", start, end, message, LEFT_OUT, confidence=max(map(chances.__getitem__, within)))


def silences(play: Aligned) -> list[Silence]:
    signals, found = play.signals, []
    rows = np.arange(signals.steps) - play.lags
    is_known = play.among & (rows >= 0) & (rows < signals.rows)
    controls = signals.controls.level.take(rows, axis=0, mode="clip")
    devices = np.array([_device(name) for name, _ in signals.names])
    for device in dict.fromkeys(devices[devices != "buttons"].tolist()):
        is_silent = is_known & (np.abs(controls[:, devices == device]).max(1) < _AT_REST)
        spans = runs(is_silent, least=signals.frames(_SHORTEST_SECONDS))
        in_play = is_known & signals.usable & ~mask_of(spans, signals.steps)
        if not spans or in_play.sum() < signals.frames(_LEAST_PLAY_SECONDS):
            continue
        motion = _motion(signals, controls, devices == device, in_play)
        rests = runs(is_silent)
        for span in spans:
            others = np.array([0, *(end - start for start, end in rests if start != span[0])])
            found.append(Silence(device, *span, _signs(signals, motion, slice(*span), others)))
    return [_with_company(silence, found) for silence in found]


def _with_company(silence: Silence, found: list[Silence]) -> Silence:
    """A camera that turns while nobody walks may be a dead player's, or a cutscene's."""
    for other in found:
        shared = min(other.end, silence.end) - max(other.start, silence.start)
        if other.device != silence.device and shared > _MOSTLY * (silence.end - silence.start):
            calmer = min(other.signs.keeps_on + other.signs.swings - silence.signs.keeps_on - silence.signs.swings, 0)
            return silence._replace(signs=silence.signs._replace(alone=calmer))
    return silence


def _device(control: str) -> str:
    """A mouse's buttons move too little to be missed."""
    if control in MOUSE:
        return "mouse"
    return {"mouse": "buttons", "pad": "pad"}.get(device_of(control), "keys")


class _View(NamedTuple):
    """What a device moves, for each step, in units of its usual effect."""

    seen: np.ndarray
    usual: float  # in play
    in_use: float  # when the device is
    at_rest: float


def _motion(signals: Signals, controls: np.ndarray, is_own: np.ndarray, in_play: np.ndarray) -> list[_View]:
    """Its level, its swings and its twitches. They come from a response model of levels, which keeps rest at 0."""
    moment = signals.frames(0.2)
    slow = [with_momentum(controls, seconds * signals.fps) for seconds in _MOMENTUM_SECONDS]
    terms, is_own = smooth(np.hstack([controls, *slow]), moment), np.tile(is_own, 1 + len(slow))
    sample = np.flatnonzero(in_play)[:: max(moment // 2, in_play.sum() // 4000, 1)]
    terms = terms / (terms[sample].std(0) + 0.01)
    x, y = terms[sample] - terms[sample].mean(0), _picture_at(signals, sample, moment)
    spread = y.std(0) + 0.05
    measure = learn(Moments.of(x[:, is_own].astype(np.float32), (y - y.mean(0)) / spread)).measure / spread[:, None]
    used = np.flatnonzero(measure.any(1))
    sharp = signals.picture.level[:, SIGNED[used]] @ measure[used]
    seen = smooth(sharp, moment)
    gains = np.linalg.solve(x.T @ x + 5 * np.eye(x.shape[1]), x.T @ seen[sample])
    own, others = terms[:, is_own] @ gains[is_own], terms[:, ~is_own] @ gains[~is_own]
    explained = (own[sample].var(0) / ((seen - others)[sample].var(0) + 1e-3)).clip(0, 0.95)
    weights = explained / (1 - explained)
    weights = weights * (weights >= weights.max() / 4) + 1e-6
    steady = seen[sample].mean(0) - (own + others)[sample].mean(0)  # as in a game that scrolls by itself
    seen = np.where(np.abs(seen - steady) < np.abs(seen), seen - steady, seen)
    weights, second = weights / weights.sum(), signals.frames(_SWING_SECONDS)
    swings = [motion - smooth(motion, second) for motion in (seen, own, others)]
    twitches = np.abs(sharp - delayed(sharp, 1))
    twitches = smooth(np.minimum(twitches, delayed(twitches, 1)), moment)  # a lone spike is an error of measurement
    return [
        _view(seen, own, others, weights, in_play),
        _view(swings[0], swings[1], swings[2], weights, in_play),
        _view(twitches, own - delayed(own, moment), 0 * others, weights, in_play),
    ]


def _picture_at(signals: Signals, steps: np.ndarray, length: int) -> np.ndarray:
    """The mean of each signed series around these steps."""
    around = (steps + np.arange(-(length // 2), length // 2 + 1)[:, None]).clip(0, signals.steps - 1)
    return np.array([signals.picture.level[np.ix_(own, SIGNED)] for own in around], np.float32).mean(0)


def _view(seen: np.ndarray, own: np.ndarray, others: np.ndarray, weights: np.ndarray, in_play: np.ndarray) -> _View:
    excused = _OTHERS_AT_MOST * others
    unexcused = seen - seen.clip(np.minimum(excused, 0), np.maximum(excused, 0))
    units = weights / (np.mean(own[in_play] ** 2, axis=0) + 1e-6)
    size, due = np.sqrt(unexcused**2 @ units), np.sqrt(own**2 @ units)[in_play]
    low, middle = np.percentile(due, [15, 50])
    played = size[in_play]
    return _View(size, *(float(np.median(part)) + 0.02 for part in (played, played[due >= middle], played[due <= low])))


def _signs(signals: Signals, views: list[_View], span: slice, other_rests: np.ndarray) -> Signs:
    level, swings, twitches = views
    length = span.stop - span.start
    span = slice(span.start + signals.frames(_SETTLING_SECONDS), span.stop - signals.frames(0.2))
    is_under_way = level.seen[span] > _UNDER_WAY * level.in_use
    window = min(signals.frames(_SHORTEST_SECONDS), len(is_under_way))
    share = np.convolve(is_under_way, np.ones(window) / window, "valid").max()

    def logged(ratio: float, lowest: float, highest: float) -> float:
        return float(np.log(np.clip(ratio, lowest, highest)))

    swinging = logged(np.median(swings.seen[span]) / swings.usual, 0.1, 1)
    rarity = logged(length / (other_rests.max() + signals.frames(_SETTLING_SECONDS)), 1, 5)
    twitching = logged(np.median(twitches.seen[span]) / twitches.usual, 0.1, 1.5)
    return Signs(
        keeps_on=logged(share, 0.05, 1),
        swings=swinging,
        twitches=twitching,
        steadiness=max(_STEADY - swinging, 0),
        clearness=logged(swings.in_use / swings.at_rest, 1, 3),
        rarity=rarity,
        lively_rarity=rarity * float(np.exp(2 * swinging)),
        restful=logged(other_rests[other_rests > signals.fps].sum() / signals.steps / _FEW_RESTS, 1, 20),
        alone=0,
    )
