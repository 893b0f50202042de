"""Fit a log to its picture. The model needs the alignment and the alignment the model, so each is improved in turn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from playmill._audit.align import Path, best_path
from playmill._audit.evidence import Aligned, Evidence, learn_evidence
from playmill._audit.onset import Onset, find_onset
from playmill._audit.scan import correlate, relatedness
from playmill._audit.signals import CAMERA, PICTURE_SERIES, Signals
from playmill._audit.track import follow, reach

CONFIRMED_ALONE = 10.0  # nats at the expected lag; there, logs that were shifted far away reached 8
FOUND_ALONE = 20.0  # nats; in a search of all lags, logs that were shifted far away reached 16
OWN_DELAY_SECONDS = 0.2  # by which a game, a car or an arm may trail its controls
_EXCERPT_SECONDS, _EXCERPTS = 60, 3  # of a long recording, that are searched for a first guess
_SETTLED = 40.0  # nats of one steady offset, beyond which no other guess is tried
_SETTLED_A_SECOND = 3.0  # the same for any path
_GRAIN_SECONDS = 0.1  # by which a response that is not exact may seem to waver
_ROUNDS = 3


@dataclass(frozen=True)
class Fit:
    evidence: Evidence
    path: Path  # to where the response begins
    onset: Onset
    nats: float


def fit_alone(signals: Signals, expected: int) -> Fit | None:
    """The best fit by the recording's own response, however weak. `expected` is the lag of a sound recording."""
    best = None
    for guess in _guesses(signals, expected):
        evidence = learn_evidence(guess)
        if not evidence.stakes.any():
            continue
        fit = _improved(signals, evidence, guess.lags)
        if best is None or fit.nats > best.nats:
            best = fit
        if best.nats > max(_SETTLED, _SETTLED_A_SECOND * signals.steps / signals.fps * (not best.path.is_straight)):
            break
    return best


def fit_path(signals: Signals, evidence: Evidence, is_exact: bool) -> Path:
    grain = max(signals.wavering, 1 if is_exact else signals.frames(_GRAIN_SECONDS))
    return best_path(evidence, follow(evidence, signals), signals.surplus, grain)


def _improved(signals: Signals, evidence: Evidence, lags: np.ndarray) -> Fit:
    path = fit_path(signals, evidence, is_exact=True)  # or a small jump would pass for a gradual response
    for _ in range(_ROUNDS):
        onset = find_onset([Aligned(signals, path.lags)])
        path = path.shifted(onset.shift)
        if not np.array_equal(path.lags, lags):
            lags = path.lags
            evidence = learn_evidence(Aligned(signals, lags))
        found = fit_path(signals, evidence, onset.is_exact)
        if found.is_straight and path.is_straight:
            break
        path = found
    return Fit(evidence, path, replace(onset, shift=0), path.nats(evidence))


def _guesses(signals: Signals, expected: int) -> Iterator[Aligned]:
    """The cheapest first. Short windows survive a drift, which smears the lag of a long one."""
    for excerpt in _excerpts(signals):
        for series, seconds in (
            (len(CAMERA), _EXCERPT_SECONDS),
            (PICTURE_SERIES, _EXCERPT_SECONDS),
            (len(CAMERA), 4),
            (PICTURE_SERIES, 15),
        ):
            count = max(round(len(excerpt) / signals.frames(seconds)), 1)
            if count > 1 or seconds == _EXCERPT_SECONDS:
                yield _by_windows(signals, excerpt, count, series)
    yield Aligned(signals, np.full(signals.steps, expected))


def _excerpts(signals: Signals) -> list[range]:
    count = max(round(signals.steps / signals.frames(_EXCERPT_SECONDS)), 1)
    edges = np.linspace(0, signals.steps, count + 1).astype(int).tolist()
    parts = [range(*span) for span in pairwise(edges)]
    return [parts[place] for place in np.unique(np.linspace(0, count - 1, _EXCERPTS).astype(int))]


def _by_windows(signals: Signals, excerpt: range, count: int, series: int) -> Aligned:
    """Each of `count` windows gets its own best lag, and the clearest third of them are kept."""
    edges = np.linspace(excerpt.start, excerpt.stop, count + 1).astype(int).tolist()
    found = [(*_best_lag(signals, range(*span), series), slice(*span)) for span in pairwise(edges)]
    found.sort(key=lambda window: -window[0])
    lags, among = np.full(signals.steps, found[0][1]), np.zeros(signals.steps, bool)
    for _, lag, span in found[: -(-count // 3)]:
        lags[span], among[span] = lag, True
    return Aligned(signals, lags, among)


def _best_lag(signals: Signals, steps: range, series: int) -> tuple[float, int]:
    """How clear it is, and the lag. It is sought where the log starts with the video, and where they end together."""
    spread = reach(signals.fps)
    low, high = sorted((signals.origin, signals.origin + signals.surplus))
    bands = [range(low - spread, high + spread + 1)]
    if high - low > 2 * spread:
        bands = [range(centre - spread, centre + spread + 1) for centre in (low, high)]
    scores = np.concatenate([relatedness(correlate(signals, steps, band, series), signals.fps) for band in bands])
    return float(scores.max() - np.median(scores)), int(np.concatenate(bands)[scores.argmax()])
