"""How far the picture bears out a log at any lag, in nats: the log of the odds against chance.

This is a sequential test. A step adds to the evidence if the picture goes the way that the response model predicts, and
takes from it if the picture goes the other way. A step in which either side is quiet does neither, so deaths, menus and
idle players count for nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._audit.response.model import CHANNELS, Moments, ResponseModel, learn
from playmill._audit.response.signals import Signals

_FOLDS = 8  # of the cross-validation
_MOST_STEPS = 12_000  # that a model is learned from
_MOST_WEIGHT = 1.3  # of a channel
_SHORTFALL_Z = 3.0  # standard errors by which a right log may earn less than is due
_QUIET = 0.2  # a prediction below this says only that nothing happens
# The null distribution is sampled in so many blocks of steps, at so many shifts over this share of the log's length.
_NULL_BLOCKS = 60
_NULL_SHIFTS = 24
_NULL_SHIFT_RANGE = (0.15, 0.85)


@dataclass(frozen=True)
class Aligned:
    """A recording's signals, with the lag of each step."""

    signals: Signals
    lags: np.ndarray
    among: np.ndarray | bool = True  # the steps whose lag is known

    @cached_property
    def steps(self) -> np.ndarray:
        """Those that can be learned from, or an even sample of them."""
        rows = np.arange(self.signals.steps) - self.lags
        steps = np.flatnonzero(self.signals.usable & self.among & (rows >= 0) & (rows < self.signals.rows))
        return steps[:: len(steps) // _MOST_STEPS + 1]

    def moments(self, chosen: np.ndarray | slice = slice(None)) -> Moments:
        """Of those `steps` that are `chosen`."""
        steps = self.steps[chosen]
        return Moments.of(self.signals.terms[steps - self.lags[steps]], self.signals.picture.innovations[steps])

    def around(self, columns: np.ndarray, shifts: range) -> np.ndarray:
        """(shifts, steps, columns): the log's rows beside the `steps`, at each lag near the given one."""
        rows = self.steps - self.lags[self.steps] - np.array(shifts)[:, None]
        return columns.astype(np.float32).take(rows, axis=0, mode="clip")


@dataclass(frozen=True)
class Evidence:
    """A step is judged by a model that was learned without it, so each fold of steps has its own prediction."""

    predicted: np.ndarray  # (folds, rows + 2, channels), from -1 to 1, with a row of zeros at each end
    measured: np.ndarray  # (steps, channels), from -1 to 1
    fold: np.ndarray  # (steps,)
    weights: np.ndarray  # (channels,): how far each is trusted
    independence: float = 1.0  # the effective sample size over the number of steps

    @property
    def steps(self) -> int:
        return len(self.measured)

    def predicted_at(self, steps: np.ndarray, lags: np.ndarray | int) -> np.ndarray:
        rows = np.clip(steps - lags + 1, 0, self.predicted.shape[1] - 1)
        return self.predicted[self.fold[steps], rows]

    def agreement(self, steps: np.ndarray, lags: np.ndarray | int) -> np.ndarray:
        """(..., channels), from -1 to 1."""
        return self.predicted_at(steps, lags) * self.measured[steps]

    def at(self, steps: np.ndarray, lags: np.ndarray | int) -> np.ndarray:
        """For each step. If the log is unrelated, a sum of these exceeds n with a chance of at most exp(-n)."""
        agreement = self.agreement(steps, lags)
        return self.independence * (agreement @ self.weights - agreement**2 @ (self.weights**2 / 2))

    def shortfall(self, lags: np.ndarray) -> float:
        """The nats by which the log earns less than a right one would, beyond what chance explains."""
        steps = np.arange(self.steps)
        # A right log earns about as much as an unrelated one loses.
        due = self.independence * float(np.sum((self.agreement(steps, lags) * self.weights) ** 2)) / 2
        return due - _SHORTFALL_Z * (2 * due) ** 0.5 - 1 - float(self.at(steps, lags).sum())

    def z_score(self, lags: np.ndarray) -> float:
        """The standard errors by which the picture agrees with the log at all."""
        wins = self.agreement(np.arange(self.steps), lags) * self.weights
        return float(wins.sum() * np.sqrt(self.independence / (np.sum(wins**2) + 1e-9)))

    def of_block(self, start: int, end: int, lowest: int, count: int) -> np.ndarray:
        """The sum of `at` over steps of one fold, for `count` lags from `lowest` on."""
        rows = np.arange(start - lowest - count + 1, end - lowest) + 1
        predicted = self.predicted[self.fold[start]].take(rows, axis=0, mode="clip")
        weighted = self.measured[start:end] * self.weights
        # The linear and the quadratic part of `at`, side by side, so that one sliding product gives every lag.
        terms = np.hstack([predicted, predicted**2]).ravel()
        kernel = np.hstack([weighted, -(weighted**2) / 2]).ravel()
        windows = sliding_window_view(terms, len(kernel))[:: 2 * len(self.weights)]
        return self.independence * np.einsum("lw,w->l", windows, kernel)[::-1]

    def calibrated(self, lags: np.ndarray, fps: float) -> Self:
        """Scaled down, so that the same log, shifted far from these lags, wins no more often than chance allows."""
        length = min(block_length(fps) * 4, self.steps)
        starts = np.unique(np.linspace(0, self.steps // length - 1, _NULL_BLOCKS).astype(int)) * length
        steps = starts[:, None] + np.arange(length)
        rows = self.predicted.shape[1]
        shifts = (np.linspace(*_NULL_SHIFT_RANGE, _NULL_SHIFTS) * rows).astype(int)[:, None, None]
        far_lags = steps - (steps - lags[steps] + shifts) % rows
        wins = self.agreement(steps, far_lags) * self.weights
        if_independent = np.sum(wins**2)
        in_blocks = np.sum(wins.sum((2, 3)) ** 2)
        return replace(self, independence=float(min(if_independent / (in_blocks + 1e-9), 1)))


def block_length(fps: float) -> int:
    """Steps that are taken together when lags are searched. No block spans two folds."""
    return max(round(fps / 2), 4)


def best_weights(agreement: np.ndarray) -> np.ndarray:
    """For each channel, the weight that would have earned most, less one standard error."""
    power = np.sum(agreement**2, axis=0) + 1
    return np.clip((agreement.sum(0) - np.sqrt(power)) / power, 0, _MOST_WEIGHT).astype(np.float32)


def evidence_by(signals: Signals, models: list[ResponseModel], fold: np.ndarray | None = None) -> Evidence:
    """With weights of 0. `fold` gives each step's model, if there are several."""
    fold = np.zeros(signals.steps, int) if fold is None else fold
    predicted = np.tanh(np.stack([signals.terms @ model.predict for model in models]))
    predicted[np.abs(predicted) < _QUIET] = 0
    measured = np.zeros((signals.steps, CHANNELS), np.float32)
    for number, model in enumerate(models):
        steps = np.flatnonzero((fold == number) & signals.usable)
        series = np.flatnonzero(model.measure.any(1))
        measured[steps] = np.tanh(signals.picture.innovations[np.ix_(steps, series)] @ model.measure[series])
    padded = np.pad(predicted, ((0, 0), (1, 1), (0, 0)))
    return Evidence(padded, measured, fold, np.zeros(CHANNELS, np.float32))


def learn_evidence(aligned: Aligned) -> Evidence:
    """By models that are learned from the recording itself."""
    signals, steps = aligned.signals, aligned.steps
    fold = np.arange(signals.steps) // (2 * block_length(signals.fps)) % _FOLDS
    parts = [aligned.moments(fold[steps] == number) for number in range(_FOLDS)]
    total = sum(parts[1:], parts[0])
    evidence = evidence_by(signals, [learn(total - part) for part in parts], fold)
    weights = best_weights(evidence.agreement(steps, aligned.lags[steps]))
    return replace(evidence, weights=weights).calibrated(aligned.lags, signals.fps)
