"""LeRobot's statistics of a feature, by which its trainers normalise."""

from typing import Any

import numpy as np

Stats = dict[str, Any]  # lists, as in meta/stats.json
_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}


def of_numbers(values: np.ndarray) -> Stats:
    """Of (frames,) or (frames, columns). NaN is passed over, and a column of nothing else gives 0."""
    table = values.reshape(len(values), -1).astype(float)
    table[:, ~np.isfinite(table).any(0)] = 0
    table[np.isinf(table)] = np.nan
    quantile = np.nanquantile if np.isnan(table).any() else np.quantile
    found = {"min": np.nanmin(table, 0), "max": np.nanmax(table, 0), "mean": np.nanmean(table, 0)}
    found |= {"std": np.nanstd(table, 0), "count": np.array([len(table)])}
    found |= dict(zip(_QUANTILES, quantile(table, list(_QUANTILES.values()), axis=0), strict=True))
    return {name: own.tolist() for name, own in found.items()}


def of_pictures(histogram: np.ndarray, frames: int) -> Stats:
    """From (3, 256) counts of each colour's levels. The values have the shape (3, 1, 1), and run from 0 to 1."""
    levels, shares = np.arange(256) / 255, histogram / histogram.sum(1, keepdims=True)
    mean = (shares * levels).sum(1)
    found = {"min": levels[(histogram > 0).argmax(1)], "max": levels[255 - (histogram[:, ::-1] > 0).argmax(1)]}
    found |= {"mean": mean, "std": np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(1))}
    found |= {name: levels[(shares.cumsum(1) >= share).argmax(1)] for name, share in _QUANTILES.items()}
    return {name: own.reshape(3, 1, 1).tolist() for name, own in found.items()} | {"count": [frames]}


def merged(parts: list[Stats]) -> Stats:
    """Exact, but for the quantiles: the outer ones are bounds, as in LeRobot's own merge, and the median is a mean."""
    own = {name: np.array([part[name] for part in parts]) for name in parts[0]}
    weights = own["count"][:, 0]
    mean = np.average(own["mean"], 0, weights)
    spread = np.average(own["std"] ** 2 + (own["mean"] - mean) ** 2, 0, weights)
    found = {name: own[name].min(0) for name in ("min", "q01", "q10")}
    found |= {name: own[name].max(0) for name in ("max", "q90", "q99")}
    found |= {"mean": mean, "std": np.sqrt(spread), "q50": np.average(own["q50"], 0, weights)}
    return {name: (found | {"count": own["count"].sum(0)})[name].tolist() for name in own}
