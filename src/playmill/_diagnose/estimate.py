"""Intervals by the jackknife: each part of the corpus is left out in turn."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from playmill._diagnose.figures import Figure
from playmill._diagnose.tally import Tally, total_of


@dataclass(frozen=True)
class Estimate:
    value: float
    without: dict[int, float]  # how far it moves without each part; its logarithm does, if `relative`
    parts: float  # how many independent parts it rests on, in effect
    relative: bool

    @property
    def error(self) -> float:
        return jackknife_error(self.without.values())

    def to_dict(self) -> dict[str, float | None]:
        low, high = interval(self.value, self.error, self.parts - 1, self.relative)
        return {"value": plain(self.value), "low": plain(low), "high": plain(high)}


def interval(value: float, error: float, freedom: float, relative: bool) -> tuple[float, float]:
    """At 95%."""
    reach = error * stdtrit(max(freedom, 1), 0.975)
    return (
        (value * np.exp(-min(reach, 20)), value * np.exp(min(reach, 20)))
        if relative
        else (value - reach, value + reach)
    )


def plain(value: float) -> float | None:
    return float(f"{value:.4g}") if np.isfinite(value) else None


def jackknife_error(without: Collection[float]) -> float:
    """If one part holds all the evidence, the figure is lost without it, and so is the error."""
    return float(np.std(list(without)) * np.sqrt(len(without) - 1)) if len(without) > 1 else np.nan


def estimate(parts: Mapping[int, Tally], figures: Callable[[Tally], dict[Figure, float]]) -> dict[Figure, Estimate]:
    total = total_of(parts.values())
    without = {number: figures(total.plus(part, -1)) for number, part in parts.items() if len(parts) > 1}
    seconds = np.array([part.seconds for part in parts.values()])
    found = {}
    for figure, value in figures(total).items():
        if np.isfinite(value) and (value > 0 or not figure.relative):
            others = np.array([own.get(figure, np.nan) for own in without.values()])
            moves = np.log(np.where(others > 0, others, np.nan) / value) if figure.relative else others - value
            in_effect = seconds.sum() ** 2 / (seconds @ seconds)
            found[figure] = Estimate(float(value), dict(zip(without, moves, strict=True)), in_effect, figure.relative)
    return found
