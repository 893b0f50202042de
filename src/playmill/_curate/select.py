"""Selection as an order of preference, of which the budget takes the first part.

Each step sorts windows into strata and gives each stratum a weight. Steps nest, so none undoes another: the first
shares the budget among its strata, the second shares each of those shares among its own, and so on.
"""

import warnings
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playmill._curate.amounts import Amount

_FIT_ROWS = 20_000


class Strata(NamedTuple):
    labels: np.ndarray  # (windows,) from 0
    weights: np.ndarray | None = None  # by label; equal if None


def quantile_cells(columns: Sequence[np.ndarray], bins: int) -> Strata:
    labels = np.zeros(len(columns[0]), np.int64)
    for values in columns:
        edges = np.unique(np.quantile(values, np.arange(1, bins) / bins))
        # A value that many windows share, such as 0, gets a bin of its own.
        labels = _dense(labels * (bins + 1) + np.searchsorted(edges, values))
    return Strata(labels)


def rare_events(occurs: np.ndarray, rate: float) -> Strata:
    rate = float(np.clip(occurs.mean(), rate, 1 - 1e-9))  # raised, never lowered
    return Strata(occurs.astype(np.int64), np.array([1 - rate, rate]))


def clusters(columns: Sequence[np.ndarray], count: int, rng: np.random.Generator) -> Strata:
    """k-means on the standardised features, fitted to a sample."""
    from scipy.cluster.vq import kmeans2, vq

    points = np.stack([(values - values.mean()) / (values.std() or 1) for values in columns], 1)
    sample = points[np.sort(rng.choice(len(points), min(len(points), _FIT_ROWS), replace=False))]
    with warnings.catch_warnings(action="ignore"):  # an empty cluster only means one stratum fewer
        centres, _ = kmeans2(sample, min(count, len(np.unique(sample, axis=0))), 15, minit="++", rng=rng)
    parts = np.array_split(points, len(points) // 100_000 + 1)
    return Strata(np.concatenate([vq(part, centres)[0] for part in parts]).astype(np.int64))


def preference(steps: Sequence[Strata], lanes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The windows, best first. Within a stratum the order is random, but those that overlap no other come first."""
    order = rng.permutation(len(lanes))
    order = order[_stable_argsort(lanes[order])]
    nested = [np.zeros(len(lanes), np.int64)]
    for step in steps:
        nested.append(_dense(nested[-1] * (int(step.labels.max()) + 1) + step.labels))
    for step, groups in zip(reversed(steps), reversed(nested), strict=False):
        order = order[_stable_argsort(groups[order])]
        sizes = np.bincount(groups)
        # The n-th window of each stratum is due at time n / weight, so any first part of the order is in proportion.
        phase = rng.random(len(sizes)) if step.weights is None else 0.5
        due = np.arange(len(order)) + np.repeat(phase - (np.cumsum(sizes) - sizes), sizes)
        if step.weights is not None:
            due /= step.weights[step.labels[order]]
        order = order[np.argsort(due, kind="stable")]
    return order


def _dense(labels: np.ndarray) -> np.ndarray:
    """The same grouping, numbered from 0 without holes."""
    if labels.max() > 4 * len(labels) + 1024:
        return np.unique(labels, return_inverse=True)[1]
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def _stable_argsort(labels: np.ndarray) -> np.ndarray:
    # NumPy sorts 16-bit integers by radix, many times faster.
    return np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")


def within_budget(
    order: np.ndarray, budget: Amount, starts: np.ndarray, ends: np.ndarray, seconds_per_frame: np.ndarray
) -> np.ndarray:
    """The longest first part of `order` that fits. `starts` rise, on one count of frames across all recordings."""
    if budget.unit == "count":
        return order[: int(budget.value)]
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order))

    def seconds(count: int) -> float:
        taken = rank < count
        return float(new_frames(starts[taken], ends[taken]) @ seconds_per_frame[taken])

    limit = budget.value * (seconds(len(order)) if budget.unit == "share" else 1) * (1 + 1e-9)
    return order[: bisect_right(range(1, len(order) + 1), limit, key=seconds)]


def new_frames(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """How many frames each window adds to those before it. `starts` rise."""
    reached = np.maximum.accumulate(np.append(starts[:1], ends[:-1]))
    return np.maximum(ends - np.maximum(starts, reached), 0)
