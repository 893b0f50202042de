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
from playmill._audit.signals import SIGNED, SMALL_RIGHT, Signals
from playmill._episode.controls import MOUSE, device_of
from playmill._motion.picture import NOISE
from playmill._series import delayed, log_within, mask_of, runs, smooth, with_momentum

_SHORTEST_SECONDS = 2.5
_SETTLING_SECONDS = 0.5  # after the last input, which momentum may fill
_LEAST_PLAY_SECONDS = 4  # outside the silences, to learn from
_MOMENTUM_SECONDS = (0.1, 0.4)
_SWING_SECONDS = 1.5
_STEADY = -1.0  # as a sign: about a third of the usual swings
_LIKELY = 0.75  # the chance from which frames are left out
_FAST, _JERK = 3 * NOISE, 1.8 * NOISE
_FOLLOWED, _WELL_FOLLOWED = 0.45, 0.25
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
    # Only of a mouse that turns the camera. Walking past a near wall pans the picture too, but smoothly and slowly.
    turns: float = 0  # the share of its steps in a fast turn
    strokes: float = 0  # how many such turns there are
    jerks: float = 0  # the share of its steps in which the turning changes abruptly


# Log odds for each sign, and with none. `benchmarks/audit_weights.py` fits them.
_WEIGHTS = {
    "mouse look": (
        Signs(
            keeps_on=0.2,
            swings=0.2,
            twitches=1.7,
            steadiness=-4.0,
            clearness=1.9,
            rarity=0.0,
            lively_rarity=0.3,
            restful=-2.2,
            alone=4.6,
            turns=1.6,
            strokes=2.4,
            jerks=3.8,
        ),
        18.4,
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
            turns=0.0,
            strokes=0.0,
            jerks=0.0,
        ),
        -3.2,
    ),
    "view": (
        Signs(
            keeps_on=2.3,
            swings=0.0,
            twitches=2.6,
            steadiness=-4.0,
            clearness=4.7,
            rarity=0.7,
            lively_rarity=4.3,
            restful=-1.1,
            alone=0.0,
            turns=0.0,
            strokes=0.0,
            jerks=0.0,
        ),
        -0.2,
    ),
}


class View(NamedTuple):
    """Of a picture that moves as a whole, for each step."""

    pan: np.ndarray  # radians in 1/30 s
    jump: np.ndarray  # from 0 to 1, how badly that was followed


class Silence(NamedTuple):
    scene: str  # which weights apply
    device: str
    start: int
    end: int
    signs: Signs


def find_lost_input(play: Aligned, view: View | None) -> Iterator[Finding]:
    """In steps. `play.among` leaves out those that other findings explain."""
    chances = {silence: _chance(silence) for silence in silences(play, view)}
    lost = [silence for silence, chance in chances.items() if chance > _LIKELY]
    for start, end in runs(mask_of([(own.start, own.end) for own in lost], play.signals.steps)):
        within = [own for own in lost if start <= own.start < end]
        devices = " or the ".join(sorted({own.device for own in within}))
        message = (
            f"For {(end - start) / play.signals.fps:.1f} s the log has nothing from the {devices}, and the picture "
            "goes on as if it had: the recorder lost those inputs."
        )
        yield Finding("missing_input", start, end, message, LEFT_OUT, confidence=max(map(chances.__getitem__, within)))


def _chance(silence: Silence) -> float:
    weights, bias = _WEIGHTS[silence.scene]
    return chance_of(float(np.dot(weights, silence.signs)) + bias)


def silences(play: Aligned, view: View | None) -> list[Silence]:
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
        motion = _motion(
            signals, controls, devices == device, in_play, SIGNED[SIGNED < SMALL_RIGHT] if view else SIGNED
        )
        scene = "sprites" if view is None else "mouse look" if device == "mouse" else "view"
        rests = runs(is_silent)
        for span in spans:
            others = np.array([0, *(end - start for start, end in rests if start != span[0])])
            signs = _signs(signals, motion, slice(*span), others)
            if view and device == "mouse":
                signs = _with_turning(signs, view, slice(*span))
            found.append(Silence(scene, device, *span, signs))
    return [_with_company(silence, found) for silence in found]


def _with_company(silence: Silence, found: list[Silence]) -> Silence:
    """A camera that turns while nobody walks may be a dead player's, or a cutscene's."""
    for other in found:
        shared = min(other.end, silence.end) - max(other.start, silence.start)
        if other.device != silence.device and shared > _MOSTLY * (silence.end - silence.start):
            calmer = min(other.signs.keeps_on + other.signs.swings - silence.signs.keeps_on - silence.signs.swings, 0)
            return silence._replace(signs=silence.signs._replace(alone=calmer))
    return silence


def _with_turning(signs: Signs, view: View, span: slice) -> Signs:
    pan, is_clear = view.pan[span] * (view.jump[span] < _FOLLOWED), view.jump[span] < _WELL_FOLLOWED
    # An error of measurement does not last two steps, and a weapon's shaking cancels over two.
    is_fast = (pan[1:] * pan[:-1] > 0) & (np.minimum(np.abs(pan[1:]), np.abs(pan[:-1])) > _FAST)
    is_jerk = (np.abs(pan[2:] - pan[:-2]) > _JERK)[is_clear[2:] & is_clear[:-2]]
    return signs._replace(
        turns=log_within(is_fast.mean(), 0.01, 0.2),
        strokes=log_within(len(runs(is_fast, bridge=2)) + 0.5, 0.5, 4),
        jerks=log_within(is_jerk.sum() / max(len(is_jerk), 1), 0.02, 0.3),
    )


def _device(control: str) -> str:
    """A mouse's buttons move too little to be missed."""
    if control in MOUSE:
        return "mouse"
    return {"mouse": "buttons", "pad": "pad"}.get(device_of(control), "keys")


class _Motion(NamedTuple):
    """What a device moves, for each step, in units of its usual effect."""

    seen: np.ndarray
    usual: float  # in play
    in_use: float  # when the device is
    at_rest: float


def _motion(
    signals: Signals, controls: np.ndarray, is_own: np.ndarray, in_play: np.ndarray, series: np.ndarray
) -> list[_Motion]:
    """Its level, its swings and its twitches. They come from a response model of levels, which keeps rest at 0."""
    moment = signals.frames(0.2)
    slow = [with_momentum(controls, seconds * signals.fps) for seconds in _MOMENTUM_SECONDS]
    terms, is_own = np.hstack([controls, *slow], dtype=np.float32), np.tile(is_own, 1 + len(slow))
    for column in terms.T:  # one at a time, as a long recording's would not fit in memory at double precision
        column[:] = smooth(column, moment)
    sample = np.flatnonzero(in_play)[:: max(moment // 2, in_play.sum() // 4000, 1)]
    terms /= terms[sample].std(0) + 0.01
    x, y = terms[sample] - terms[sample].mean(0), _picture_at(signals, sample, series, moment)
    spread = y.std(0) + 0.05
    measure = learn(Moments.of(x[:, is_own].astype(np.float32), (y - y.mean(0)) / spread)).measure / spread[:, None]
    used = np.flatnonzero(measure.any(1))
    sharp = signals.picture.level[:, series[used]] @ measure[used]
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
        _unexcused(seen, own, others, weights, in_play),
        _unexcused(swings[0], swings[1], swings[2], weights, in_play),
        _unexcused(twitches, own - delayed(own, moment), 0 * others, weights, in_play),
    ]


def _picture_at(signals: Signals, steps: np.ndarray, series: np.ndarray, length: int) -> np.ndarray:
    """The mean of each of these series around these steps."""
    around = (steps + np.arange(-(length // 2), length // 2 + 1)[:, None]).clip(0, signals.steps - 1)
    return np.array([signals.picture.level[np.ix_(own, series)] for own in around], np.float32).mean(0)


def _unexcused(
    seen: np.ndarray, own: np.ndarray, others: np.ndarray, weights: np.ndarray, in_play: np.ndarray
) -> _Motion:
    excused = _OTHERS_AT_MOST * others
    unexcused = seen - seen.clip(np.minimum(excused, 0), np.maximum(excused, 0))
    units = weights / (np.mean(own[in_play] ** 2, axis=0) + 1e-6)
    size, due = np.sqrt(unexcused**2 @ units), np.sqrt(own**2 @ units)[in_play]
    low, middle = np.percentile(due, [15, 50])
    played = size[in_play]
    return _Motion(
        size, *(float(np.median(part)) + 0.02 for part in (played, played[due >= middle], played[due <= low]))
    )


def _signs(signals: Signals, motion: list[_Motion], span: slice, other_rests: np.ndarray) -> Signs:
    level, swings, twitches = motion
    length = span.stop - span.start
    span = slice(span.start + signals.frames(_SETTLING_SECONDS), span.stop - signals.frames(0.2))
    is_under_way = level.seen[span] > _UNDER_WAY * level.in_use
    window = min(signals.frames(_SHORTEST_SECONDS), len(is_under_way))
    share = np.convolve(is_under_way, np.ones(window) / window, "valid").max()

    swinging = log_within(np.median(swings.seen[span]) / swings.usual, 0.1, 1)
    rarity = log_within(length / (other_rests.max() + signals.frames(_SETTLING_SECONDS)), 1, 5)
    twitching = log_within(np.median(twitches.seen[span]) / twitches.usual, 0.1, 1.5)
    return Signs(
        keeps_on=log_within(share, 0.05, 1),
        swings=swinging,
        twitches=twitching,
        steadiness=max(_STEADY - swinging, 0),
        clearness=log_within(swings.in_use / swings.at_rest, 1, 3),
        rarity=rarity,
        lively_rarity=rarity * float(np.exp(2 * swinging)),
        restful=log_within(other_rests[other_rests > signals.fps].sum() / signals.steps / _FEW_RESTS, 1, 20),
        alone=0,
    )
