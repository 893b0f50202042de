"""Evidence that adds up, so that a corpus is the sum of its parts and any part can be taken out again."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from playmill._play.equations import Equations

KINDS = 6 * 6 * 4  # cells of aim speed, movement speed and input entropy


@dataclass(frozen=True)
class Tally:
    equations: Equations = field(default_factory=Equations.empty)
    sums: dict[str, np.ndarray] = field(default_factory=dict)  # a total, and what it is to be divided by
    kinds: np.ndarray = field(default_factory=lambda: np.zeros(KINDS))
    seconds: float = 0
    posed: Equations = field(default_factory=Equations.empty)  # for the pose's speed, where there is one

    def mean(self, name: str) -> float:
        total, count = self.sums.get(name, (0, 0))
        return float(total / count) if count > 1e-9 else np.nan

    def plus(self, other: "Tally", sign: int = 1) -> "Tally":
        none = np.zeros(2)
        sums = {name: self.sums.get(name, none) + sign * other.sums.get(name, none) for name in self.sums | other.sums}
        equations, posed = self.equations.plus(other.equations, sign), self.posed.plus(other.posed, sign)
        return Tally(equations, sums, self.kinds + sign * other.kinds, self.seconds + sign * other.seconds, posed)


def total_of(tallies: Iterable[Tally]) -> Tally:
    return reduce(Tally.plus, tallies, Tally())
