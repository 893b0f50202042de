"""A first guess at the lag, with no model: where do any of the controls correlate with any of the picture's series?"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._audit.signals import Signals

_FADES = (0.0, 0.07, 0.23)  # seconds over which a response may be spread
_RELATED = 0.01  # the share of all pairs that is expected to be related
_TRUST = 0.45  # of a squared correlation in standard errors; a normal distribution would allow a half


@dataclass(frozen=True)
class Correlations:
    """Both are (lags, the controls' series, the picture's series). They add up across recordings."""

    sums: np.ndarray
    variances: np.ndarray


def correlate(signals: Signals, steps: range, lags: range, series: int) -> Correlations:
    """With the first so many `series` of the picture."""
    span = slice(steps.start, steps.stop)
    seen = signals.picture.news[span, :series].astype(np.float32) * signals.usable[span, None]
    rows = np.arange(steps.start - lags[-1], steps.stop - lags[0])
    is_logged = (rows >= 0) & (rows < signals.rows)
    controls = signals.controls.news.take(rows, axis=0, mode="clip").astype(np.float32) * is_logged[:, None]
    sums = _at_each_lag(controls, seen)
    # The larger of what the steps' own sizes allow and what usual steps would, so that rare events prove little.
    return Correlations(sums, np.maximum(_at_each_lag(controls**2, seen**2), len(steps)))


def _at_each_lag(controls: np.ndarray, seen: np.ndarray) -> np.ndarray:
    products = [sliding_window_view(column, len(seen))[::-1].copy() @ seen for column in controls.T]
    return np.stack(products, axis=1)


def relatedness(correlations: Correlations, fps: float) -> np.ndarray:
    """For each lag, roughly the log odds that a response starts there."""
    scores = []
    for seconds in _FADES:
        kept = np.exp(-1 / (seconds * fps)) if seconds else 0.0
        sums = _with_later(correlations.sums, kept)
        variances = _with_later(correlations.variances, kept**2)
        odds = np.exp(np.minimum(_TRUST * sums**2 / variances, 80))
        scores.append(np.log1p(_RELATED * odds).sum((1, 2)))
    return np.logaddexp.reduce(scores)


def likeliest_pairs(correlations: Correlations, fps: float, count: int) -> list[tuple[int, int, bool]]:
    """A control, a series of the picture, and whether they go opposite ways, for those that go together best."""
    kept = np.exp(-1 / (_FADES[-1] * fps))
    sureness = _with_later(correlations.sums, kept) / np.sqrt(_with_later(correlations.variances, kept**2))
    either_way = np.stack([sureness.max(0), -sureness.min(0)], axis=2)
    best = np.unravel_index(np.argsort(-either_way, axis=None)[:count], either_way.shape)
    return [(int(control), int(series), bool(way)) for control, series, way in zip(*best, strict=True)]


def _with_later(values: np.ndarray, kept: float) -> np.ndarray:
    later = np.arange(len(values)) - np.arange(len(values))[:, None]
    weights = np.where(later >= 0, kept ** np.abs(later), 0).astype(np.float32)
    weights[weights < 1e-4] = 0
    return (weights @ values.reshape(len(values), -1)).reshape(values.shape)
