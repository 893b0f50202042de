"""Stretches in which a device is silent, and the picture goes on as if it were in use.

Coasting, conveyors, cutscenes and knock-back move the picture too. But they do not vary it as a hand does, and a
player who rests once usually rests again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from playmill._audit.checks.odds import LIKELY, chance_of_fault, clamped_logs
from playmill._audit.findings import LEFT_OUT, Finding
from playmill._audit.response.device_motion import (
    MOMENT_SECONDS,
    OF_THE_VIEW,
    SILENCE_SECONDS,
    DeviceChannels,
    DeviceMotion,
    DeviceUse,
    device_motion,
    learn_channels,
)
from playmill._audit.response.evidence import Aligned, Evidence
from playmill._audit.response.signals import SIGNED
from playmill._core.series import delayed, mask_of, runs
from playmill._vision.picture import NOISE

_SETTLING_SECONDS = 0.5  # after the last input, which momentum may fill
_VARIATION_SECONDS = 0.3  # over which a change of motion is measured
# Shares of the motion that the device usually brings, between which such motion is under way.
_UNDER_WAY = 0.6
_TOO_FAST = 2.5
_FEW_RESTS = 0.03  # of the time
_RAREST_WAY = 0.01  # of the time
_MOSTLY = 0.7  # of a silence, in which another device must be silent too
_ACTIVITY_RANGE = 2  # another silence counts once its activity is above minus this, and fully from 0
_FAST_PAN = 3 * NOISE
_JERK = 1.8 * NOISE
# The most that a step may jump, for its pan to count as measured.
_FOLLOWED = 0.45
_WELL_FOLLOWED = 0.25

# The ratio behind each sign is kept within its range, so that no sign can outweigh all others.
_RANGES = {
    "under_way": (0.05, 1.2),
    "both_ways": (0.05, 1),
    "spread": (0.05, 1.2),
    "unasked_spread": (0.1, 2.5),
    "variation": (0.1, 1.5),
    "innovation": (0.2, 2),
    "rarity": (1, 4),
    "other_rests": (1, 20),
    "turns": (0.01, 0.2),
    "strokes": (0.5, 4),
    "jerks": (0.02, 0.3),
}


class SilenceSigns(NamedTuple):
    """The features of one silence. Those in `_RANGES` are logarithms, mostly of ratios to the rest of the recording."""

    under_way: float  # the share of its busiest seconds in which what the device moves is moving
    both_ways: float  # the share of it in which that goes the rarer way
    spread: float  # of the motion that follows the device best, over its spread in play
    unasked_spread: float  # of all that it moves, over the spread of what it does not explain in play
    variation: float  # of that motion from moment to moment, over how much it varies unasked
    innovation: float  # in the response model's channels, over that when none is due
    explained: float  # the share of that motion which the device explains elsewhere
    rarity: float  # its length over that of the next longest silence
    other_rests: float  # the share of the other time that the device spends at rest
    motion_in_other_rests: float = 0
    calmer_elsewhere: float = 0  # how much calmer it is in what another device moves, if that is silent too
    # Only of a mouse that turns the camera. Walking past a near wall pans the picture too, but smoothly and slowly.
    turns: float = 0  # the share of its steps in a fast turn
    strokes: float = 0  # how many such turns there are
    jerks: float = 0  # the share of its steps in which the turning changes abruptly

    @property
    def activity(self) -> float:
        return self.variation + self.innovation + (self.under_way + self.both_ways) / 2


class Panning(NamedTuple):
    """Of a picture that moves as a whole, for each step."""

    pan: np.ndarray  # radians in 1/30 s
    jump: np.ndarray  # from 0 to 1, how badly that was followed


class Silence(NamedTuple):
    start: int
    end: int
    scene: str  # which weights apply
    signs: SilenceSigns
    device: str


def find_lost_input(found: list[Silence], steps: int, fps: float) -> Iterator[Finding]:
    """In steps."""
    chances = {silence: chance_of_fault("missing_input", silence.scene, silence.signs) for silence in found}
    lost = [silence for silence, chance in chances.items() if chance > LIKELY]
    for start, end in runs(mask_of([(silence.start, silence.end) for silence in lost], steps)):
        within = [silence for silence in lost if start <= silence.start < end]
        devices = " or the ".join(sorted({silence.device for silence in within}))
        message = (
            f"For {(end - start) / fps:.1f} s the log has nothing from the {devices}, and the picture "
            "goes on as if it had: the recorder lost those inputs."
        )
        confidence = max(chances[silence] for silence in within)
        yield Finding("missing_input", start, end, message, LEFT_OUT, confidence=confidence)


def silences(
    aligned: Aligned, evidence: Evidence, panning: Panning | None, of_title: dict[str, DeviceChannels]
) -> list[Silence]:
    """Every long silence of each device, with its signs. `aligned.among` leaves out what other findings explain."""
    found = []
    for device, use in DeviceUse.by_device(aligned).items():
        if not use.silences:
            continue
        scene = _scene(device, panning, device in of_title)
        channels = of_title[device] if scene == "title" else learn_channels([use], OF_THE_VIEW if panning else SIGNED)
        context = _DeviceContext(use, device_motion(use, channels), _innovations(evidence, aligned.lags, use.in_play))
        for start, end in use.silences:
            signs = context.signs(start, end)
            if panning and scene == "mouse look":
                signs = _with_turning(signs, panning, slice(start, end))
            found.append(Silence(start, end, scene, signs, device))
    return [_among_others(silence, found) for silence in found]


def _scene(device: str, panning: Panning | None, is_known_from_title: bool) -> str:
    if panning and device == "mouse":
        return "mouse look"
    if is_known_from_title:
        return "title"
    return "view" if panning else "sprites"


def _innovations(evidence: Evidence, lags: np.ndarray, in_play: np.ndarray) -> np.ndarray:
    """Their energy in each step, in units of the steps of play in which the log gives least cause for any."""
    seen = evidence.measured**2 @ evidence.weights**2
    due = evidence.predicted_at(np.arange(evidence.steps), lags) ** 2 @ evidence.weights**2
    is_calm = in_play & (due <= np.median(due[in_play]))
    return seen / (seen[is_calm].mean() + 1e-6)


class _DeviceContext:
    """The series that one device's silences are judged against."""

    def __init__(self, use: DeviceUse, motion: DeviceMotion, innovations: np.ndarray) -> None:
        in_play = use.in_play
        self.signals = use.signals
        self.innovations = innovations
        self.rests = np.array(runs(use.is_silent))  # however short
        self.whole = motion.whole
        self.spreads = motion.whole[in_play].std(0) + 1e-6
        self.unasked_spreads = (motion.whole - motion.expected)[in_play].std(0) + 1e-6
        odds = motion.explained / (1 - motion.explained)
        self.weights = odds / odds.sum()  # (channels,)
        self.explained = float(motion.explained.max())
        # (2, steps, channels): whether motion is under way, in each direction.
        self.ways = np.stack([(way > _UNDER_WAY) & (way < _TOO_FAST) for way in (motion.seen, -motion.seen)])
        self.usual_ways = self.ways[:, in_play].mean(1)
        unasked = self._variation(motion.seen - motion.expected)[in_play].mean()
        self.variation = self._variation(motion.seen) / (unasked + 1e-6)

    def _variation(self, motion: np.ndarray) -> np.ndarray:
        bounded = np.tanh(motion)
        return np.abs(bounded - delayed(bounded, self.signals.frames(_VARIATION_SECONDS))) @ self.weights

    def signs(self, start: int, end: int) -> SilenceSigns:
        frames = self.signals.frames
        span = slice(start + frames(_SETTLING_SECONDS), end - frames(MOMENT_SECONDS))
        under_way = self.ways[:, span].any(0) @ self.weights
        window = min(frames(SILENCE_SECONDS), len(under_way))
        busiest = np.convolve(under_way, np.ones(window) / window, "valid").max()
        rarer_way = self.ways[:, span].mean(1).min(0) @ self.weights
        other_rests = np.diff(self.rests[self.rests[:, 0] != start])
        spreads = self.whole[span].std(0)
        logarithms = clamped_logs(
            _RANGES,
            spread=spreads[0] / self.spreads[0],
            unasked_spread=(spreads / self.unasked_spreads) @ self.weights,
            under_way=busiest / (self.usual_ways.sum(0) @ self.weights + 1e-6),
            both_ways=rarer_way / (self.usual_ways.min(0) @ self.weights + _RAREST_WAY),
            variation=self.variation[span].mean(),
            innovation=self.innovations[span].mean(),
            rarity=(end - start) / (other_rests.max(initial=0) + frames(_SETTLING_SECONDS)),
            other_rests=other_rests[other_rests > frames(1)].sum() / self.signals.steps / _FEW_RESTS,
        )
        return SilenceSigns(explained=self.explained, **logarithms)


def _with_turning(signs: SilenceSigns, panning: Panning, span: slice) -> SilenceSigns:
    pan = panning.pan[span] * (panning.jump[span] < _FOLLOWED)
    is_clear = panning.jump[span] < _WELL_FOLLOWED
    # An error of measurement does not last two steps, and a weapon's shaking cancels over two.
    is_fast = (pan[1:] * pan[:-1] > 0) & (np.minimum(np.abs(pan[1:]), np.abs(pan[:-1])) > _FAST_PAN)
    is_jerk = (np.abs(pan[2:] - pan[:-2]) > _JERK)[is_clear[2:] & is_clear[:-2]]
    logarithms = clamped_logs(
        _RANGES,
        turns=is_fast.mean(),
        strokes=len(runs(is_fast, bridge=2)) + 0.5,
        jerks=is_jerk.sum() / max(len(is_jerk), 1),
    )
    return signs._replace(**logarithms)


def _among_others(silence: Silence, found: list[Silence]) -> Silence:
    """A game that moves in one silence may move in all. A view that turns while nobody walks may be a cutscene."""
    signs = silence.signs
    for other in found:
        shared = min(other.end, silence.end) - max(other.start, silence.start)
        if other.device == silence.device and other is not silence:
            motion = min(other.signs.activity + _ACTIVITY_RANGE, _ACTIVITY_RANGE)
            signs = signs._replace(motion_in_other_rests=max(signs.motion_in_other_rests, motion))
        elif other.device != silence.device and shared > _MOSTLY * (silence.end - silence.start):
            signs = signs._replace(calmer_elsewhere=min(other.signs.activity - signs.activity, 0))
    return silence._replace(signs=signs)
