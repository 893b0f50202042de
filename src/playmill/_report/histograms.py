"""Each feature before and after selection."""

from dataclasses import dataclass

import numpy as np

from playmill._curate.features import FEATURES
from playmill._curate.plan import NOT_SELECTED, TRAIN, UNMEASURED, WHERE, Plan

_BINS = 20


@dataclass(frozen=True)
class Histogram:
    name: str
    unit: str
    low: float
    high: float
    before: list[float]  # heights from 0 to 1, of each group's own shares
    after: list[float]
    mean_before: float
    mean_after: float | None
    unmeasured: int


def histograms(plan: Plan) -> list[Histogram]:
    """Of the training split: every sound window, and those that were kept."""
    pool = np.isin(plan.fates, (TRAIN, NOT_SELECTED, UNMEASURED, WHERE))
    found = []
    for name, values in plan.table.features.items():
        measured = ~np.isnan(values)
        before, after = values[pool & measured], values[(plan.fates == TRAIN) & measured]
        if not len(before):
            continue
        low, high = min(float(before.min()), 0), float(np.quantile(before, 0.995, method="higher"))
        high = high if high > low + 1e-3 else low + 1
        shares = [np.histogram(np.minimum(x, high), _BINS, (low, high))[0] / max(len(x), 1) for x in (before, after)]
        heights = (np.array(shares) / np.max(shares)).round(3).tolist()
        unit = FEATURES.get(name, FEATURES["idle_share" if name.startswith("share_") else "pixel_shift"])
        means = float(before.mean()), float(after.mean()) if len(after) else None
        found.append(Histogram(name, unit, low, high, heights[0], heights[1], *means, int(np.sum(pool & ~measured))))
    return found
