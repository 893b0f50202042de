"""Follow the lag between log and picture, block by block, through drift and jumps."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._series import runs

REACH = 2.6  # seconds of offset that are always searched, either way
MAX_DRIFT = 0.06
_SECTION = 40  # seconds that share one band of lags, which keeps the cost linear in the recording's length


@dataclass(frozen=True)
class Scorer:
    """A way to judge blocks of rows at many lags. Prices are in the units of its scores."""

    scores: Callable[[np.ndarray, int, int], np.ndarray]  # (blocks' first rows, lowest lag, lags) -> (blocks, lags)
    length: int  # rows in a block
    jump: float  # the price of any change of lag
    slip: float  # the price of each frame of a small change
    locked: float  # the score from which a block counts as matching


@dataclass(frozen=True)
class Track:
    """The blocks that match the picture somewhere."""

    rows: np.ndarray  # each one's first row
    lags: np.ndarray  # row r matches step r + lag
    scores: np.ndarray
    length: int

    @property
    def middles(self) -> np.ndarray:
        return self.rows + self.lags + self.length / 2


def follow(scorer: Scorer, rows: int, fps: float, origin: int, surplus: int) -> Track:
    """`origin` is the lag that means no offset. `surplus`, by which the video outlasts the log, widens the search."""
    length = scorer.length
    starts = np.arange(0, max(rows - length // 4, 1), length)
    lags, scores = np.zeros(len(starts), int), np.zeros(len(starts))
    sections = np.array_split(np.arange(len(starts)), max(round(rows / fps / _SECTION), 1))
    surplus = int(np.clip(surplus, -600 * fps, 600 * fps))
    centre, lost = origin, 0
    for part in sections:
        reach = round(REACH * fps + MAX_DRIFT * len(part) * length)
        ends, wider = (centre, origin, origin + surplus), reach + round(min(MAX_DRIFT * lost, 30 * fps))
        bands = [(centre - reach, centre + reach), (min(ends) - wider, max(ends) + wider)]
        best = -np.inf
        for low, high in dict.fromkeys(bands if len(sections) > 1 else bands[1:]):
            volume = scorer.scores(starts[part], low, high - low + 1)
            path, total = _best_path(volume, scorer)
            if total > best:
                best, lags[part], scores[part] = total, path + low, volume[np.arange(len(part)), path]
            busy = volume.max(1) > scorer.locked
            if not runs(scores[part][busy] < scorer.locked, least=4 * fps / length):
                break
        sure = best > 4 * scorer.jump
        centre, lost = (int(lags[part[-1]]), 0) if sure else (centre, lost + len(part) * length)
    locked = scores > scorer.locked
    return Track(starts[locked], lags[locked], scores[locked], length)


def padded(series: np.ndarray, first: int, count: int) -> np.ndarray:
    """(columns, count): the rows from `first` on, with zeros beyond either end."""
    out = np.zeros((series.shape[1], count), np.float32)
    start, end = max(first, 0), min(first + count, len(series))
    if end > start:
        out[:, start - first : end - first] = series[start:end].T
    return out


def explained(x: np.ndarray, y: np.ndarray, first: int, count: int) -> np.ndarray:
    """The share of y that some mix of x's columns explains, beyond chance, at each of `count` steps from `first`."""
    score = np.zeros(count)
    x = x[:, np.ptp(x, axis=0) > 1e-6]
    if not x.size:
        return score
    directions, sizes, _ = np.linalg.svd(x / np.linalg.norm(x, axis=0), full_matrices=False)
    basis = directions[:, sizes > 0.1][:, : max(len(x) // 6, 1)].astype(np.float32)
    for series in padded(y, first, count + len(x) - 1):
        total = np.append(0, np.cumsum(series.astype(float) ** 2))
        fit = sliding_window_view(series, len(x)) @ basis
        score += (fit * fit).sum(1) / (total[len(x) :] - total[:count] + 0.02 * len(x))
    return score - np.median(score)


def _best_path(volume: np.ndarray, scorer: Scorer) -> tuple[np.ndarray, float]:
    """The lag for each block that gives the best total of scores less prices (Viterbi)."""
    slip = round(MAX_DRIFT * scorer.length) + 1
    totals = np.array(volume, np.float32)
    for before, now in pairwise(totals):
        best = np.maximum(before, before.max() - scorer.jump)
        for frames in range(1, slip + 1):
            np.maximum(best[frames:], before[:-frames] - scorer.slip * frames, out=best[frames:])
            np.maximum(best[:-frames], before[frames:] - scorer.slip * frames, out=best[:-frames])
        now += best
    distances = np.abs(np.arange(-volume.shape[1], volume.shape[1]))
    prices = np.where(distances <= slip, scorer.slip * distances, scorer.jump)
    path = [int(totals[-1].argmax())]
    for before in totals[-2::-1]:
        path.append(int((before - prices[len(before) - path[-1] :][: len(before)]).argmax()))
    return np.array(path[::-1]), float(totals[-1].max())
