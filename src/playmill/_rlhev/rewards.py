"""The reward: all gates passed, times the weighted verdict and engine score, less the cost."""

import math
from collections.abc import Sequence
from numbers import Real

from playmill._errors import PlaymillError
from playmill._scene.profile import ProfileSource, Weights, load_profile
from playmill._scene.result import Scene

VERDICTS = ("accept", "reject", "revise")
Verdict = str | float | None
"""One of "accept", "reject" and "revise", a score from 0 to 1, or None for a scene that nobody has reviewed."""

_PENALTY = 0.5


def reward(
    scene: Scene, verdict: Verdict = None, *, cost: float = 0, profile: ProfileSource = None, context: str | None = None
) -> float | None:
    """The reward under the profile's weights for this `context`. It is None while it waits for a verdict."""
    return weighed(scene, verdict, cost, load_profile(profile).weights(context))


def best_of(
    scenes: Sequence[Scene],
    verdicts: Sequence[Verdict] | None = None,
    *,
    costs: Sequence[float] | None = None,
    profile: ProfileSource = None,
    context: str | None = None,
) -> int | None:
    """The index of the scene with the highest reward, or None if none passes the gates.

    A scene that nobody has reviewed ranks halfway between its rewards if accepted and if rejected.
    """
    if any(own is not None and len(own) != len(scenes) for own in (verdicts, costs)):
        raise PlaymillError(f"There are {len(scenes)} scenes. Give each a verdict or None, and a cost if any has one.")
    weights, ranks = load_profile(profile).weights(context), {}
    for number, scene in enumerate(scenes):
        if survives(scene, weights):
            verdict, cost = None if verdicts is None else verdicts[number], 0 if costs is None else costs[number]
            ranks[number] = weighed(scene, 0.5 if verdict is None else verdict, cost, weights) or 0
    return max(ranks, key=ranks.__getitem__, default=None)


def survives(scene: Scene, weights: Weights) -> bool:
    """A gate that is unknown, or was skipped for an earlier failure, is not passed."""
    return all(
        scene[gate].status == "pass" or (gate, scene[gate].status) == ("scripts", "skipped")
        for gate in ("load", *weights.gates)
    )


def engine_score(scene: Scene, weights: Weights) -> float:
    return max(1 - sum(weights.penalties.get(check.name, _PENALTY) for check in scene.problems), 0.0)


def verdict_score(verdict: Verdict, weights: Weights) -> float | None:
    if verdict is None:
        return None
    if isinstance(verdict, Real) and 0 <= float(verdict) <= 1:
        return float(verdict)
    return {"accept": 1.0, "reject": 0.0, "revise": weights.revise}[verdict_word(verdict, ", or a number from 0 to 1")]


def verdict_word(verdict: object, or_else: str = "") -> str:
    if (word := str(verdict).strip().lower()) not in VERDICTS:
        raise PlaymillError(f"{verdict!r} is no verdict. Give accept, reject or revise{or_else}.")
    return word


def weighed(scene: Scene, verdict: Verdict, cost: float, weights: Weights) -> float | None:
    if not 0 <= cost < math.inf:
        raise PlaymillError(f"A cost must be a finite number, 0 or more, not {cost}.")
    score = verdict_score(verdict, weights)
    if not survives(scene, weights):
        return 0.0 - weights.cost * cost
    if score is None and weights.human:
        return None
    return weights.human * (score or 0) + weights.engine * engine_score(scene, weights) - weights.cost * cost
