"""The survivors that wait for a reviewer, the likeliest to be accepted first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill._rlhev.acceptance import Acceptance, features
from playmill._rlhev.rewards import engine_score, verdict_score
from playmill._rlhev.traces import Traces
from playmill._scene.profile import Weights


@dataclass(frozen=True)
class _Survivor:
    features: np.ndarray
    engine_score: float


class Queue:
    """It follows the store, to which another process may be adding."""

    def __init__(self, store: Traces) -> None:
        self._store, self._last, self._survivors = store, 0, dict[int, _Survivor]()

    def waiting(self, judged_by: str, reviewer: str) -> dict[str, Any]:
        """The model learns from that kind of verdict alone."""
        for own in self._store._read(self._last):
            self._last = own.id
            if own.survived:
                self._survivors[own.id] = _Survivor(
                    features(own.scene, own._state), engine_score(own.scene, own._weights)
                )
        given = self._given(judged_by)
        done = {number for number, own in given if own["reviewer"] == reviewer}
        left = [number for number in self._survivors if number not in done]
        model = self._fitted(given)
        chances = (
            model.chances([self._survivors[own].features for own in left]).tolist() if model else [None] * len(left)
        )
        ranked = sorted(
            zip(left, chances, strict=True), key=lambda own: -(own[1] or self._survivors[own[0]].engine_score)
        )
        return {
            "left": len(left),
            "done": len(done),
            "scenes": [{"id": own, "chance": chance} for own, chance in ranked[:200]],
        }

    def model(self, judged_by: str) -> Acceptance | None:
        self.waiting(judged_by, "")
        return self._fitted(self._given(judged_by))

    def _given(self, judged_by: str) -> list[tuple[int, dict[str, str]]]:
        with self._store._open() as store:
            latest = self._store._latest(store, 0, self._last)
        return [(number, own) for number in self._survivors for own in latest[number] if own["judged_by"] == judged_by]

    def _fitted(self, given: list[tuple[int, dict[str, str]]]) -> Acceptance | None:
        scores = [verdict_score(own["verdict"], Weights()) or 0 for _, own in given]
        return Acceptance.fit([self._survivors[number].features for number, _ in given], scores)
