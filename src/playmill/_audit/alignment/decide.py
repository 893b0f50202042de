"""Decide where a log lies against its picture. Moving a log takes more evidence than confirming it where it is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from playmill._audit.alignment.fit import GAME_DELAY_SECONDS, NATS_TO_CONFIRM, NATS_TO_MOVE, Fit, fit_alone, fit_path
from playmill._audit.alignment.simplest import LagPath, jump_spans, last_confirmed
from playmill._audit.alignment.title_model import NATS_TO_CONFIRM_BY_TITLE, DelayLimits, TitleModel
from playmill._audit.findings import confidence_from
from playmill._audit.response.evidence import Aligned, learn_evidence
from playmill._audit.response.onset import Onset, find_onset
from playmill._audit.response.signals import Signals
from playmill._episode.timeline import Alignment, Sync, Timeline
from playmill._vision.picture import Picture

_SUDDEN_DELAY_SECONDS = 0.07  # by which a game may trail its keys, and then respond all at once
_SLACK_SECONDS = 0.035  # by which an offset that is not exact may be off, and still be left alone
_NATS_TO_MOVE_BY_TITLE = 10.0
_BEYOND_CHANCE_NATS = 2 * NATS_TO_MOVE  # which even a like episode of the same task does not earn
# Shares of the nats that a robot's other episodes earn. Another episode of the same task earns a few at many lags.
_SHARE_TO_CONFIRM = 0.3
_SHARE_TO_MOVE = 0.6
_LEAD_NATS = 5.0  # by which another lag must beat the expected one
_LEAD_SHARE = 0.25  # and of its own nats, where the response is spread over several frames
_HALFWAY_SHARE = 0.6  # of the best lag's nats, which its neighbour has if the true offset lies between the two
_JUMP_MARGIN_FRAMES = 3  # around the steps that a jump could touch
_CLEAR_BREAK = 0.4  # from 0 to 1, how unlike two frames are across lost ones
_BREAK_LEAD = 0.15  # and by how much more than all near them


@dataclass(frozen=True)
class Expectation:
    """What is known beforehand of the frames by which the picture should trail the log."""

    declared: int | None = None  # as the title's own lag
    given: int | None = None  # as this recording's offset, which overrules the measured one
    delay_limits: DelayLimits | None = None  # a robot's. A game's depends on how it responds


@dataclass(frozen=True)
class Pairing:
    """A log that the picture bears out."""

    fit: Fit
    sync: Sync
    measured: int  # the offset at the start, less any delay that the title's recordings share
    lag: int  # the game's own, which a repair leaves in
    is_lag_shared: bool  # whether that was learned from the title's recordings
    confidence: float


class _Candidate(NamedTuple):
    fit: Fit
    is_alone: bool  # whether its model is learned from this recording, and not from the title's others
    is_anchored: bool  # whether those others are in step, so that no search for a lag went into the model


class _Delay(NamedTuple):
    """A game's own delay, in frames."""

    known: int | None
    allowed: range  # the offsets that a sound recording may show


class _Verdict(NamedTuple):
    fit: Fit
    confidence: float


def find_pairing(
    signals: Signals, timeline: Timeline, picture: Picture, expected: Expectation, title_model: TitleModel | None
) -> Pairing | None:
    """None if the picture bears the log out at no offset."""
    if expected.given is not None:
        return _as_given(signals, expected.given, expected.declared or 0)
    usual_nats = title_model.usual_nats if title_model and signals.is_robot else 0
    for candidate in _candidates(signals, expected, title_model):
        delay = _game_delay(signals, candidate.fit.onset, expected, title_model)
        if verdict := _judged(signals, candidate, delay, usual_nats):
            return _pairing(signals, timeline, picture, verdict, delay, is_declared=expected.declared is not None)
    return None


def _candidates(signals: Signals, expected: Expectation, title_model: TitleModel | None) -> Iterator[_Candidate]:
    """The title's comes first, as it shares the others' timing."""
    if title_model:
        evidence = title_model.evidence(signals)
        by_title = Fit.of(evidence, fit_path(signals, evidence, title_model.onset.is_exact), title_model.onset)
        if by_title.nats > NATS_TO_CONFIRM_BY_TITLE:
            yield _Candidate(by_title, is_alone=False, is_anchored=title_model.delay is not None)
    if alone := fit_alone(signals, signals.origin + (expected.declared or 0)):
        yield _Candidate(alone, is_alone=True, is_anchored=False)


def _as_given(signals: Signals, offset: int, lag: int) -> Pairing:
    path = LagPath.straight(signals.origin + offset, signals.steps)
    aligned = Aligned(signals, path.lags)
    fit = Fit.of(learn_evidence(aligned), path, find_onset([aligned]))
    sync = Sync(Alignment(offsets=(float(offset),)), is_exact=True, turns_camera=fit.onset.turns_camera)
    return Pairing(fit, sync, measured=offset, lag=lag, is_lag_shared=False, confidence=1.0)


def _game_delay(signals: Signals, onset: Onset, expected: Expectation, title_model: TitleModel | None) -> _Delay:
    slack = signals.jitter - 1 if onset.is_exact else max(signals.jitter, round(_SLACK_SECONDS * signals.fps))
    if expected.delay_limits:
        longest = expected.delay_limits.longest
        slack = max(slack, expected.delay_limits.slack)
    elif onset.is_exact:
        longest = 0
    else:
        longest = signals.frames(GAME_DELAY_SECONDS if onset.is_gradual else _SUDDEN_DELAY_SECONDS)

    if expected.declared is not None:
        known = expected.declared
    elif longest == 0:
        known = 0
    elif title_model and title_model.delay is not None and title_model.delay <= longest:
        known = title_model.delay
    else:
        return _Delay(None, range(-slack, max(longest, slack) + 1))
    return _Delay(known, range(known - slack, known + slack + 1))


def _judged(signals: Signals, candidate: _Candidate, delay: _Delay, usual_nats: float) -> _Verdict | None:
    """The fit to go by. That is the expected one, unless the candidate clearly beats it."""
    fit, is_alone, is_anchored = candidate
    is_anchored |= signals.is_robot and not is_alone  # a set's episodes are too short to earn more
    to_confirm = max(NATS_TO_CONFIRM if is_alone else NATS_TO_CONFIRM_BY_TITLE, _SHARE_TO_CONFIRM * usual_nats)
    to_move = max(_NATS_TO_MOVE_BY_TITLE if is_anchored else NATS_TO_MOVE, _SHARE_TO_MOVE * usual_nats)
    offset = fit.path.first_lag - signals.origin
    is_straight = fit.path.is_straight
    if is_straight and offset in delay.allowed:
        for_the_choice = math.log(len(delay.allowed)) if is_alone else 0
        return _if_confirmed(fit, to_confirm + for_the_choice)

    lag = delay.known or 0
    path = LagPath.straight(signals.origin + lag, signals.steps)
    may_be_misplaced = not is_anchored and not fit.onset.is_exact
    evidence = learn_evidence(Aligned(signals, path.lags)) if may_be_misplaced else fit.evidence
    in_step = Fit.of(evidence, path, fit.onset)

    if is_straight and abs(offset - signals.extra_steps - lag) <= 1:
        to_move = min(to_move, to_confirm + 1)  # the log ends with the video, which is one more lag to be expected
    lead = _LEAD_NATS if fit.onset.is_exact or not is_straight else max(_LEAD_NATS, _LEAD_SHARE * fit.nats)
    margin = min(fit.nats - to_move, fit.nats - in_step.nats - lead)
    if not is_alone and fit.nats < _BEYOND_CHANCE_NATS:
        margin = min(margin, -fit.evidence.shortfall(fit.path.lags))
    is_halfway = is_straight and abs(offset - lag) == 1 and in_step.nats > _HALFWAY_SHARE * fit.nats
    if margin > 0 and not is_halfway:
        return _Verdict(fit, confidence_from(margin))
    return _if_confirmed(in_step, to_confirm)


def _if_confirmed(fit: Fit, needed: float) -> _Verdict | None:
    """Chance can lift a wrong log over the threshold, but hardly to what a right one would earn."""
    is_chance = fit.nats < NATS_TO_CONFIRM and fit.evidence.shortfall(fit.path.lags) > 0
    if fit.nats > needed and not is_chance:
        return _Verdict(fit, confidence_from(fit.nats - needed))
    return None


def _pairing(
    signals: Signals, timeline: Timeline, picture: Picture, verdict: _Verdict, delay: _Delay, is_declared: bool
) -> Pairing:
    fit = applied = verdict.fit
    offset = fit.path.first_lag - signals.origin
    lag = delay.known
    if lag is None:
        lag = offset if offset in delay.allowed else 0
    if fit.path.is_straight and offset in delay.allowed:
        applied = replace(fit, path=LagPath.straight(signals.origin + lag, signals.steps))
        if fit.onset.is_exact and signals.jitter > 1:
            offset = lag  # where each frame is shown twice, a row may lie beside either
    is_lag_shared = delay.known is not None and not is_declared
    measured = offset - lag if is_lag_shared else offset
    sync = _in_frames(applied, timeline, picture, signals.origin)
    return Pairing(fit, sync, measured, lag, is_lag_shared, verdict.confidence)


def _in_frames(fit: Fit, timeline: Timeline, picture: Picture, origin: int) -> Sync:
    """Turn steps into frames, and pin each jump to the break in the picture, if one stands out."""
    starts, jumps = [0], []
    for span, (before, after) in zip(jump_spans(fit.evidence, fit.path), pairwise(fit.path.stretches), strict=True):
        first, last = np.searchsorted(timeline.positions, span).tolist()
        last = min(last + _JUMP_MARGIN_FRAMES, picture.frames - 1)
        first = min(max(first - _JUMP_MARGIN_FRAMES, starts[-1]), last - 1)
        breaks = picture.jump[first:last]
        likeliest = first + int(breaks.argmax()) + 1
        runner_up = np.sort(np.append(0, breaks))[-2]
        stands_out = breaks.max() > max(runner_up + _BREAK_LEAD, _CLEAR_BREAK)
        lost_frames = after.lag < before.lag  # lost rows leave no mark in the picture
        starts.append(max(likeliest, starts[-1]))
        jumps.append((likeliest - 1, likeliest + 1) if lost_frames and stands_out else (first, last + 1))
    offsets = tuple(float(stretch.lag - origin) for stretch in fit.path.stretches)
    confirmed = int(np.searchsorted(timeline.positions, last_confirmed(fit.evidence, fit.path)))
    alignment = Alignment(tuple(starts), offsets, fit.path.drift)
    return Sync(alignment, fit.onset.is_exact, fit.onset.turns_camera, jumps, confirmed)
