"""A small model of which scenes a reviewer accepts: logistic regression on what the engine measured."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from playmill._scene.layout import SHELL
from playmill._scene.result import Scene

LEAST = 6  # verdicts to learn from
_SHRINK = 2.0


def detour(scene: Scene) -> float:
    """The route's length over the straight way."""
    if len(route := np.array(scene.route)) < 2:
        return 1.0
    return float(np.linalg.norm(np.diff(route, axis=0), axis=1).sum() / max(np.linalg.norm(route[-1] - route[0]), 0.1))


def features(scene: Scene, state: dict[str, Any]) -> np.ndarray:
    everything = np.reshape([own["bounds"] for own in state.get("objects", {}).values()] or np.zeros(6), (-1, 2, 3))
    things = [own for name, own in state.get("objects", {}).items() if name not in SHELL]
    bounds = np.reshape([own["bounds"] for own in things] or np.zeros(6), (-1, 2, 3))
    extent, sizes = np.maximum(np.ptp(everything, axis=(0, 1)), 0.1), np.ptp(bounds, axis=1)
    middles = (bounds.mean(1) - everything[:, 0].min(0)) / extent - 0.5
    route = np.reshape(scene.route or np.zeros(3), (-1, 3))
    amounts: list[Any] = [
        len(things), sum(own["kind"] == "loose" for own in things), extent[::2].prod(), np.ptp(route[:, 1]),
        scene["objective"].value or 0, detour(scene) - 1, sizes[:, ::2].prod(1).sum() / extent[::2].prod(),
        sizes[:, 1].mean(), np.linalg.norm(middles[:, ::2].std(0)), np.abs(middles[:, ::2]).max(1).mean(),
        *(own for name in ("penetration", "stability") for own in (scene[name].value or 0, len(scene[name].defects))),
    ]  # fmt: skip
    return np.r_[np.log1p(10 * np.maximum(amounts, 0)), middles.mean(0), scene.passed]


@dataclass(frozen=True)
class Acceptance:
    mean: np.ndarray
    scale: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, examples: list[np.ndarray], scores: list[float]) -> Self | None:
        """None while the verdicts are too few, or all alike."""
        if len(scores) < LEAST or min(scores) == max(scores):
            return None
        own = cls(np.mean(examples, 0), np.std(examples, 0) + 0.02, np.zeros(2 * len(examples[0]) + 1))
        terms = own._terms(np.array(examples))
        # A taste for a middling amount is rarer than one for more or less.
        shrink = _SHRINK * np.r_[0.05, np.repeat([1, 10], len(own.mean))]
        for _ in range(12):
            chance = expit(terms @ own.weights)
            curvature = (terms.T * chance * (1 - chance)) @ terms + np.diag(shrink)
            own.weights[:] -= np.linalg.solve(curvature, terms.T @ (chance - scores) + shrink * own.weights)
        return own

    def chances(self, examples: list[np.ndarray]) -> np.ndarray:
        return expit(self._terms(np.reshape(examples, (-1, len(self.mean)))) @ self.weights)

    def _terms(self, examples: np.ndarray) -> np.ndarray:
        own = ((examples - self.mean) / self.scale).clip(-3, 3)
        return np.c_[np.ones(len(own)), own, own**2 - 1]
