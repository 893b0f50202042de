"""From the measures of each stretch to failures, scores, rates and their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill._score.measures import KINDS, MEASURES, Stretch

_FREE = 0.7  # of a limit: from here on a measure costs, so that near misses rank below clean play
_Z = 1.96
_ALIKE = 0.25  # the correlation within a take, where all values are 0 or all are 1 and so do not show it


@dataclass(frozen=True)
class Verdict:
    stretch: Stretch
    severities: dict[str, float]  # by kind: 1 at the limit. A kind that cannot be told is absent
    failures: dict[str, tuple[int, int]]  # by kind: the frames at which it begins, and is worst
    score: float | None  # None if too little is asked of the controls


def judge(stretch: Stretch, limits: dict[str, float], fps: float) -> Verdict:
    severities: dict[str, float] = {}
    failures: dict[str, tuple[int, int]] = {}
    costs = dict.fromkeys(KINDS, 0.0)
    for name, own in MEASURES.items():
        value, troubled = stretch.values[name], any(at < stretch.end - 3 * fps for at, _ in failures.values())
        if np.isnan(value) or (own.kind == "no_recovery" and not (troubled or stretch.stressed)):
            continue
        costs[own.kind] = max(costs[own.kind], (value - _FREE * limits[name]) / own.scale)
        if (severity := max(value / limits[name], 0)) > severities.get(own.kind, -1):
            severities[own.kind] = severity
            if severity > 1:
                failures[own.kind] = stretch.moments[name]
    score = float(np.exp(-sum(costs.values()))) if "ignored_controls" in severities else None
    return Verdict(stretch, severities, failures, score)


def summary_of(takes: Sequence[tuple[float, list[Verdict]]]) -> dict[str, Any]:
    """Each take is its frame rate and its stretches."""
    playability, interval = mean_of([[v.score for v in own if v.score is not None] for _, own in takes])
    rates = {
        kind: mean_of([[kind in v.failures for v in own if kind in v.severities] for _, own in takes]) for kind in KINDS
    }
    judged = [(fps, verdict) for fps, own in takes for verdict in own if verdict.score is not None]
    return {
        "playability": playability,
        "interval": interval,
        "failures": {kind: rate for kind, (rate, _) in rates.items()},
        "failure_intervals": {kind: own for kind, (_, own) in rates.items()},
        "stretches": len(judged),
    }


def mean_of(groups: Sequence[Sequence[float]]) -> tuple[float | None, list[float] | None]:
    """Of values from 0 to 1, with Wilson's 95% interval for as many independent ones as they are worth.

    The stretches of one take are alike, so it is the takes' differences that count.
    """
    sums, sizes = np.array([(sum(own), len(own)) for own in groups if own], float).reshape(-1, 2).T
    if not len(sums):
        return None, None
    mean, takes = sums.sum() / sizes.sum(), len(sums)
    # One more take is imagined, as unlike the others as any could be: a few that agree prove little.
    scatter = np.sum((sums - mean * sizes) ** 2) + mean * (1 - mean) * sizes.mean() ** 2
    unvaried = sizes.sum() / (1 + _ALIKE * (sizes.mean() - 1))
    worth = mean * (1 - mean) * sizes.sum() ** 2 / scatter * takes / (takes + 1) if scatter else unvaried
    worth = min(worth, 4 * sizes.sum())
    spread = _Z * np.sqrt(mean * (1 - mean) / worth + _Z**2 / (4 * worth**2))
    ends = (mean + _Z**2 / (2 * worth) + np.array([-spread, spread])) / (1 + _Z**2 / worth)
    return round(float(mean), 4), ends.clip(0, 1).round(4).tolist()


def survival(runs: Sequence[tuple[float, list[Verdict]]]) -> dict[str, Any]:
    """Kaplan and Meier's estimate, for runs that each start afresh. The median is None if most never fail."""
    ends = []
    for fps, own in (run for run in runs if any(v.score is not None or v.failures for v in run[1])):
        first = min((at for verdict in own for at, _ in verdict.failures.values()), default=None)
        ends.append((((own[-1].stretch.end if first is None else first) - own[0].stretch.start) / fps, first is None))
    alive, curve = 1.0, [[0.0, 1.0]]
    for gone, (seconds, survived) in enumerate(sorted(ends)):
        alive *= 1 if survived else 1 - 1 / (len(ends) - gone)
        curve.append([round(seconds, 2), round(alive, 4)])
    curve = [
        own
        for own, before in zip(curve, [None, *curve], strict=False)
        if not before or own[1] != before[1] or own is curve[-1]
    ]
    return {"seconds_to_first_failure": next((at for at, share in curve if share <= 0.5), None), "survival": curve}
