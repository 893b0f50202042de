"""Whether a figure differs between two corpora by more than their own recordings do, and by how much."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtr

from playmill._diagnose.curves import USUAL
from playmill._diagnose.estimate import Estimate, interval, jackknife_error, plain
from playmill._diagnose.figures import Figure

FALSE_ALARM = 0.03  # the most chance that two samples of one corpus get any difference at all


@dataclass(frozen=True)
class Difference:
    figure: Figure
    a: Estimate
    b: Estimate
    change: float  # B over A for a relative figure, else B less A
    low: float
    high: float
    effect: float  # in standard deviations between recordings
    chance: float  # of so large a change between two samples of one corpus
    differs: bool = False

    @property
    def name(self) -> str:
        return f"{self.figure.control}.{self.figure.name}" if self.figure.control else self.figure.name

    @property
    def sentence(self) -> str:
        figure, a, b = self.figure, self.a.value, self.b.value
        words = figure.words[0].upper() + figure.words[1:]
        if figure.relative:
            size = f"{self.change:.2f} times A's in B ({self.low:.2f} to {self.high:.2f})"
            return f"{words} is {size}: {b:.3g} against {a:.3g} {figure.unit}".rstrip() + "."
        form = ".1%" if figure.unit == "of the time" else ".2f"
        unit = "" if figure.unit in ("", "of the time") else f" {figure.unit}"
        times = f", {b / a:.1f} times as long" if figure.name.endswith("decay_seconds") and a > 0.05 else ""
        change = f"a change of {self.low:+{form}} to {self.high:+{form}}"
        return f"{words} is {b:{form}}{unit} in B and {a:{form}}{unit} in A{times} ({change})."

    def to_dict(self) -> dict[str, Any]:
        change = {"value": plain(self.change), "low": plain(self.low), "high": plain(self.high)}
        return {
            "name": self.name,
            "topic": self.figure.topic,
            "unit": self.figure.unit,
            "a": self.a.to_dict(),
            "b": self.b.to_dict(),
            "ratio" if self.figure.relative else "change": change,
            "effect_size": plain(self.effect),
            "p_value": plain(self.chance),
            "differs": self.differs,
            "sentence": self.sentence,
        }


def differences(first: Mapping[Figure, Estimate], second: Mapping[Figure, Estimate], paired: bool) -> list[Difference]:
    """Those that differ come first, and within each group the largest effect."""
    found = [_test(f, own, second[f], paired) for f, own in first.items() if f in second and f.length in (None, USUAL)]
    tiers = [_tier(own.figure) for own in found]
    judged = []
    for own, tier in zip(found, tiers, strict=True):
        size = max(own.change, 1 / own.change) if own.figure.relative else abs(own.change)
        allowed = FALSE_ALARM / 3 / tiers.count(tier)
        judged.append(replace(own, differs=bool(own.chance < allowed and size >= own.figure.least)))
    return sorted(judged, key=lambda own: (not own.differs, -abs(np.nan_to_num(own.effect))))


def _tier(figure: Figure) -> int:
    """Each tier has a third of the allowance for false alarms, so the few figures that sum up the response get most."""
    if figure.topic != "response" or figure.control is not None:
        return 2
    return 0 if figure.name in ("peak_shift", "decay_seconds") else 1


def _test(figure: Figure, a: Estimate, b: Estimate, paired: bool) -> Difference:
    """Welch's test, or a paired one in which each pair of parts is left out together."""
    gap = float(np.log(b.value / a.value)) if figure.relative else b.value - a.value
    # A figure that is the same in every recording, such as an offset, is still only measured so finely.
    finest = (np.log(figure.least) if figure.relative else figure.least) / 4
    parts = np.array([a.parts, b.parts])
    variances = np.array([a.error, b.error]) ** 2 + finest**2 / parts
    error, freedom = np.sqrt(variances.sum()), variances.sum() ** 2 / (variances**2 / np.maximum(parts - 1, 0.5)).sum()
    if paired:
        together = jackknife_error([b.without.get(n, 0) - a.without.get(n, 0) for n in a.without | b.without])
        error, freedom = np.sqrt(together**2 + (finest**2 / parts).sum()), parts.min() - 1
    change = float(np.exp(gap)) if figure.relative else gap
    low, high = interval(change, error, freedom, figure.relative)
    effect, chance = gap / np.sqrt((variances * parts).mean()), 2 * stdtr(max(freedom, 1), -abs(gap) / error)
    return Difference(figure, a, b, change, low, high, float(effect), float(chance))
