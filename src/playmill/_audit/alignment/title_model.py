"""Learn one response from several recordings of a title, or from a robot's short episodes.

No recording is judged by a model that learned from it: each fold of recordings gets the model of the other folds.
"""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from playmill._audit.alignment.first_guess import Correlations, correlate, relatedness
from playmill._audit.alignment.fit import GAME_DELAY_SECONDS, NATS_TO_CONFIRM, NATS_TO_MOVE, Fit, fit_alone, fit_path
from playmill._audit.alignment.simplest import LagPath
from playmill._audit.alignment.track import search_radius
from playmill._audit.response.device_motion import DeviceChannels, shared_channels
from playmill._audit.response.evidence import Aligned, Evidence, best_weights, evidence_by
from playmill._audit.response.model import ResponseModel, learn
from playmill._audit.response.onset import Onset, find_onset
from playmill._audit.response.signals import MOST_SERIES, PICTURE_SERIES, ControlForm, Signals
from playmill._play.joints import Following

NATS_TO_CONFIRM_BY_TITLE = 4.0  # from which a recording bears out a model that was learned without it
_SHARE_TO_STAY = 0.6  # of the best alignment's nats. Where logs are truly moved, those left in place earn under half
_NATS_TO_LEAVE = 5.0  # that a recording must gain to leave the offset that the others share
_NATS_FOR_HALF_WEIGHT = 40.0  # of the one recording that a model is learned from, when it judges others
_NEAR_SHARE = 1 / 8  # of the search radius: how far the title's model may move a recording that was aligned alone
_LAST_SHIFTS = (0, -1, 1, -2)  # frames by which all recordings are tried together at the end
_FOLDS = 8
_FEW_EPISODES = range(3, 6)
_ROUNDS = 2
_SCANNED_SECONDS = 60  # of each recording


@dataclass(frozen=True)
class DelayLimits:
    """The delays that a title's sound recordings may show, in frames."""

    longest: int
    slack: int = 1  # by which one recording's may differ from the others'
    majority: float = 0.5  # more than this share of the recordings must agree

    def shared_delay(self, offsets: np.ndarray) -> int | None:
        short = offsets[(offsets >= -1) & (offsets <= self.longest)]
        if not len(short):
            return None
        median = int(np.percentile(short, 50, method="lower"))
        agreeing = np.mean(np.abs(short - median) <= self.slack)
        return median if agreeing > self.majority else None


@dataclass(frozen=True)
class TitleModel:
    """The response of a title, as learned from its other recordings than the one that this judges."""

    names: list[ControlForm]
    model: ResponseModel
    weights: np.ndarray  # (channels,)
    onset: Onset
    delay: int | None  # frames after which the response usually begins; None if no others agree on a short one
    clearest_offset: int  # of the recording that shows the response best
    confirmed_share: float  # of the other recordings, that bear the response out
    usual_nats: float  # that one of those earns
    device_channels: dict[str, DeviceChannels]  # from all of the recordings, as these learn nothing from a silence
    following: Following | None = None  # what is usual in a robot's set

    def evidence(self, signals: Signals) -> Evidence:
        return _evidence(signals.with_names(self.names), self.model, self.weights)


def learn_title(episodes: list[Signals], robot_limits: DelayLimits | None) -> list[TitleModel] | None:
    """A model for each episode, and last, one for any other of the title. None if they show no response."""
    counts = Counter(name for signals in episodes for name in signals.names)
    names = [name for name, _ in counts.most_common(MOST_SERIES)]
    episodes = [signals.with_names(names) for signals in episodes]
    solo_fits = [_solo_fit(signals) if len(episodes) <= _FOLDS else None for signals in episodes]
    joint = _JointAlignment.starting(episodes, solo_fits, _common_offset(episodes, solo_fits))
    if robot_limits:
        # Episodes of one task resemble each other at many lags, which can mislead the search for a common one.
        in_step = _JointAlignment.starting(episodes, solo_fits, robot_limits.longest // 2)
        joint = max(in_step, joint, key=lambda option: option.scores(*option.learned()).sum())
    limits = robot_limits or DelayLimits(episodes[0].frames(GAME_DELAY_SECONDS))
    found = _settled(joint, limits)
    if found and found.delay is None and not found.onset.is_exact and not robot_limits:
        # A slow response fits at many lags. So before all logs are moved, they get the same chance where they are.
        unmoved = _settled(_JointAlignment.starting(episodes, [None] * len(episodes), 0), limits)
        if unmoved and unmoved.delay is not None and unmoved.nats.sum() > _SHARE_TO_STAY * found.nats.sum():
            found = unmoved
    if len(episodes) in _FEW_EPISODES and not robot_limits:
        found = _without_a_stranger(joint, found, limits)
    if found is None:
        return None
    models, weights, onset, nats, delay, clearest_offset, paths = found
    usual_nats = float(np.median(nats[nats > 0]))
    is_confirmed = nats > NATS_TO_CONFIRM_BY_TITLE
    shares = [np.delete(is_confirmed, place).mean() for place in range(len(episodes))] + [is_confirmed.mean()]
    aligned = [Aligned(signals, path.lags) for signals, path in zip(episodes, paths, strict=True)]
    channels = {} if robot_limits else shared_channels(list(compress(aligned, nats > 0)))
    return [
        TitleModel(names, model, weights, onset, delay, clearest_offset, float(share), usual_nats, channels)
        for model, share in zip(models, shares, strict=True)
    ]


class _TitleFit(NamedTuple):
    models: list[ResponseModel]  # for each episode, and one from all
    weights: np.ndarray
    onset: Onset
    nats: np.ndarray  # of each episode
    delay: int | None
    clearest_offset: int
    paths: list[LagPath]


def _without_a_stranger(joint: "_JointAlignment", found: _TitleFit | None, limits: DelayLimits) -> _TitleFit | None:
    """Among a few episodes, one with another's log blurs the model. So each doubtful one is left out in turn."""
    in_step = _JointAlignment.starting(joint.episodes, joint.solo_fits, 0)
    options = [found]
    for place, solo_fit in enumerate(joint.solo_fits):
        if not solo_fit and (found is None or found.nats[place] < NATS_TO_CONFIRM):
            option = _settled(replace(in_step, left_out=place), limits)
            if option and option.nats[place] < 0 and np.delete(option.nats, place).min() > NATS_TO_CONFIRM_BY_TITLE:
                options.append(option)
    return max(filter(None, options), key=lambda option: option.nats.clip(0).sum(), default=None)


def _settled(joint: "_JointAlignment", limits: DelayLimits) -> _TitleFit | None:
    """Improve the model and the alignments in turn. None if the episodes show no response."""
    for _ in range(_ROUNDS):
        joint = joint.realigned()
        if not (trusted := joint.trusted()):
            return None
        onset = find_onset(list(trusted.values()))
        joint = joint.shifted(onset.shift)
    models, weights = joint.learned()
    joint = max(map(joint.shifted, _LAST_SHIFTS), key=lambda option: option.scores(models, weights).sum())
    nats = np.maximum(joint.scores(models, weights), [fit.nats if fit else -np.inf for fit in joint.solo_fits])
    if nats.clip(0).sum() < NATS_TO_MOVE:
        return None
    delay = limits.shared_delay(joint.offsets[nats > 0])
    clearest_offset = int(joint.offsets[nats.argmax()])
    return _TitleFit(models, weights, replace(onset, shift=0), nats, delay, clearest_offset, joint.paths)


def _solo_fit(signals: Signals) -> Fit | None:
    """If the episode alone leaves no doubt."""
    fit = fit_alone(signals, signals.origin)
    return fit if fit and fit.nats > NATS_TO_MOVE else None


@dataclass(frozen=True)
class _JointAlignment:
    """A title's episodes, each with its alignment so far."""

    episodes: list[Signals]
    paths: list[LagPath]
    solo_fits: list[Fit | None]
    nats: np.ndarray  # of each, by the others' model
    left_out: int | None = None  # the place of one that is never learned from

    @classmethod
    def starting(cls, episodes: list[Signals], solo_fits: list[Fit | None], offset: int) -> Self:
        paths = [
            fit.path if fit else LagPath.straight(signals.origin + offset, signals.steps)
            for signals, fit in zip(episodes, solo_fits, strict=True)
        ]
        return cls(episodes, paths, solo_fits, nats=np.zeros(len(paths)))

    @property
    def offsets(self) -> np.ndarray:
        return np.array([path.first_lag for path in self.paths]) - [signals.origin for signals in self.episodes]

    def trusted(self) -> dict[int, Aligned]:
        """Those to learn from, by place. If one is aligned beyond doubt, the others must first bear it out."""
        least = 0 if any(self.solo_fits) else -_NATS_TO_LEAVE
        return {
            place: Aligned(signals, path.lags)
            for place, (signals, path) in enumerate(zip(self.episodes, self.paths, strict=True))
            if place != self.left_out and (self.solo_fits[place] or self.nats[place] > least)
        }

    def learned(self) -> tuple[list[ResponseModel], np.ndarray]:
        """A model for each episode and one from all, and the weights of their channels."""
        trusted = self.trusted()
        moments = {place: aligned.moments() for place, aligned in trusted.items()}
        first, *others = moments.values()
        total = sum(others, first)
        by_fold = []
        for fold in range(min(_FOLDS, len(self.paths))):
            rest = total
            for place in moments.keys() & range(fold, len(self.paths), _FOLDS):
                rest = rest - moments[place]
            by_fold.append(learn(rest))
        models = [*(by_fold[place % _FOLDS] for place in range(len(self.paths))), learn(total)]

        lone_fit = self.solo_fits[min(trusted)] if len(trusted) == 1 else None
        if lone_fit:
            # The weaker one recording's response, the more of it belongs to the places that it happens to show.
            return models, lone_fit.evidence.weights * lone_fit.nats / (lone_fit.nats + _NATS_FOR_HALF_WEIGHT)
        agreement = [
            evidence_by(aligned.signals, [models[place]]).agreement(aligned.steps, aligned.lags[aligned.steps])
            for place, aligned in trusted.items()
        ]
        return models, best_weights(np.vstack(agreement))

    def scores(self, models: list[ResponseModel], weights: np.ndarray) -> np.ndarray:
        """The nats of each episode."""
        each = zip(self.episodes, self.paths, models, strict=False)
        return np.array([path.nats(_evidence(signals, model, weights)) for signals, path, model in each])

    def shifted(self, frames: int) -> Self:
        return replace(self, paths=[path.shifted(frames) for path in self.paths])

    def realigned(self) -> Self:
        models, weights = self.learned()
        paths, nats = [], []
        for signals, path, model, solo_fit in zip(self.episodes, self.paths, models, self.solo_fits, strict=False):
            evidence = _evidence(signals, model, weights)
            found = fit_path(signals, evidence, is_exact=False)
            is_better = found.nats(evidence) > max(path.nats(evidence), NATS_TO_CONFIRM_BY_TITLE) + _NATS_TO_LEAVE
            is_near = abs(found.first_lag - path.first_lag) < _NEAR_SHARE * search_radius(signals.fps)
            paths.append(found if is_better and (is_near or not solo_fit) else path)
            nats.append(paths[-1].nats(evidence))
        return replace(self, paths=paths, nats=np.array(nats))


def _evidence(signals: Signals, model: ResponseModel, weights: np.ndarray) -> Evidence:
    evidence = replace(evidence_by(signals, [model]), weights=weights)
    return evidence.calibrated(np.full(signals.steps, signals.origin), signals.fps)


def _common_offset(episodes: list[Signals], solo_fits: list[Fit | None]) -> int:
    """The smallest offset that an episode shows alone, or else the best one of all their correlations together."""
    offsets = [fit.path.first_lag - signals.origin for signals, fit in zip(episodes, solo_fits, strict=True) if fit]
    if offsets:
        return min(offsets, key=abs)
    fps = episodes[0].fps
    radius = search_radius(fps)
    sums = variances = np.zeros((), np.float32)
    for signals in episodes:
        steps = range(min(signals.steps, signals.frames(_SCANNED_SECONDS)))
        found = correlate(signals, steps, range(signals.origin - radius, signals.origin + radius + 1), PICTURE_SERIES)
        sums = sums + found.sums
        variances = variances + found.variances
    return int(relatedness(Correlations(sums, variances), fps).argmax()) - radius
