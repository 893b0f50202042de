"""From a set of rollouts' stretches to the parts of their score, and to the whole.

Real play has mishaps too. So a measure costs only where its mean damage exceeds what real recordings come to.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from playmill._eval.playability import regions
from playmill._eval.playability.kinds import KINDS, MEASURES, PARTS
from playmill._eval.playability.norms import CLEAR_DELAY_Z, LOSS_Z, MAX_ERROR, RealPlayNorms
from playmill._eval.playability.traits import IS_LOOK, TRAITS
from playmill._eval.playability.verdicts import JudgedEpisode

_PART_OF_MEASURE = np.array([KINDS[measure.kind].part for measure in MEASURES.values()])
_SLACKS = np.array([measure.slack for measure in MEASURES.values()])
_POWERS = np.array([measure.power for measure in MEASURES.values()])
_MARGIN_DEVIATIONS = 1.5
_FEW_STRETCHES = 1.5  # with so few the slack is doubled, as some measure of many will be unlucky
_UNTESTED_VARIANCE = 0.3  # of a measure that only probes test. A monster's blow may spoil one of them
# Mean damage. So unusual real play cannot excuse a bad model, and yet play that is like it passes.
_MOST_ALLOWED = 0.9
_LEAST_ROOM = 0.3
_FAINT_DAMAGE = 0.001
_SOFTNESS = 0.035  # over which a cost sets in
_FAINT_SLOPE = 0.003  # of a cost before that, so that mild flaws still rank below clean play
_CHANCE_COST = 0.14  # that a few clips of real play may come to
_LEAST_COUNTED = 0.15  # of the smallest costs

# An effect's size, where real play's is 1. A cost grows with the square of the shortfall.
_JOINT_FREE, _JOINT_COST = 0.9, 4.0  # of all controls together
_SINGLE_FREE, _SINGLE_COST = 0.8, 3.0  # of the weakest
_DEAD_COST = 0.8  # of a control that surely does nothing, even if its size is measured only roughly
_MAX_FREE_GAIN = 1.5  # over the gain in the play that was learned from
_DELAY = MEASURES["delay_seconds"]

# Of the look, away from the rollouts' first views.
_FREE_DRIFT = 0.35  # spreads, in each trait
_FREE_DRIFT_SQUARES = 0.3  # the sum of what is beyond that
_DRIFT_COST = 0.5
_MIN_DRIFT_ROLLOUTS = 4

_COST_OF_HALF_THE_RATE = 1.2  # below the least playable one
_REGION_COST = 0.8  # for each spread too many, at first


@dataclass(frozen=True)
class Tally:
    """Sums over stretches. The first axis is that of the rollouts, or of sets of them."""

    damage: np.ndarray  # (rollouts, measures)
    tests: np.ndarray  # (rollouts, measures): the stretches in which each could be told
    effects: np.ndarray  # (rollouts, 2, delays, controls)
    drift: np.ndarray  # (rollouts, 4, traits): 1 if it is known, both parts of `TraitNorms.drift`, and the last squared
    regions: np.ndarray  # (rollouts, *regions.SHAPE)
    stretches: np.ndarray  # (rollouts,)
    slowness: np.ndarray  # (rollouts,): how often a playable frame rate must be halved to give its own
    delivered: np.ndarray  # (rollouts,): the share of each that could be judged
    rollouts: np.ndarray  # (rollouts,)

    @classmethod
    def of(cls, episodes: Sequence[JudgedEpisode], norms: RealPlayNorms) -> Self:
        damage, tests = np.zeros((2, len(episodes), len(MEASURES)))
        effects = np.zeros((len(episodes), 2, len(norms.lateness), len(norms.effects.gain)))
        drift = np.zeros((len(episodes), 4, len(TRAITS)))
        by_region = np.zeros((len(episodes), *regions.SHAPE))
        for number, episode in enumerate(episodes):
            if episode.verdicts:
                from_real, from_start = norms.traits.drift([verdict.stretch.traits for verdict in episode.verdicts])
                is_known = ~np.isnan(from_start) & IS_LOOK
                drift[number] = np.where(is_known, [is_known, from_real, from_start, from_start**2], 0)
            for verdict in episode.verdicts:
                damage[number] += np.nan_to_num(verdict.damage)
                tests[number] += ~np.isnan(verdict.damage)
                effects[number] += verdict.stretch.effects
                by_region[number] += verdict.stretch.traits.regions
        stretches = np.array([len(episode.verdicts) for episode in episodes])
        delivered = np.array([episode.delivered for episode in episodes])
        slowness = np.log2([norms.least_rate / episode.fps for episode in episodes]).clip(0)
        return cls(damage, tests, effects, drift, by_region, stretches, slowness, delivered, np.ones(len(episodes)))

    def pooled(self, weights: np.ndarray | None = None) -> Self:
        """One row for each row of the (sets, rollouts) `weights`. By default one for all."""
        weights = np.ones((1, len(self.rollouts))) if weights is None else weights
        return type(self)(*(np.tensordot(weights, getattr(self, each.name), 1) for each in fields(self)))


class PartScores(NamedTuple):
    """Each has a value for each row of a `Tally`, from 0 to 1. NaN means that it was not tested."""

    playability: np.ndarray
    parts: dict[str, np.ndarray]
    effects: np.ndarray  # (rows, controls): the size of each, where real play's is 1


@dataclass(frozen=True)
class Allowance:
    """Each has a value for each measure's damage in real play."""

    tests: np.ndarray  # the stretches in which it could be told
    mean: np.ndarray
    variance: np.ndarray  # among stretches
    recording_variance: np.ndarray  # the part of it that a recording's stretches share, such as a map's

    @classmethod
    def of(cls, real: Sequence[JudgedEpisode], tally: Tally) -> Self:
        tests = tally.tests.sum(0).clip(1)
        mean = tally.damage.sum(0) / tests
        damage = np.array([verdict.damage for episode in real for verdict in episode.verdicts])
        variance = np.nansum(np.square(damage - mean), 0) / tests
        # The mean product of two stretches' deviations in one recording.
        products = np.square(tally.damage - mean * tally.tests).sum(0) - variance * tests
        pairs = (tally.tests * (tally.tests - 1)).sum(0).clip(1)
        shared = (products / pairs).clip(0, variance)
        return cls(tests, mean, np.where(tally.tests.any(0), variance, _UNTESTED_VARIANCE), shared)

    def costs(self, tally: Tally) -> np.ndarray:
        """(rows, measures). NaN where a measure was never told."""
        tests = np.where(tally.tests > 0, tally.tests, np.nan)
        # A rare mishap varies as much as it is common, and if the rollouts are sound, they help to say how common.
        common_mean = (self.mean * self.tests + tally.damage) / (self.tests + tests)
        variance = self.variance * np.maximum(common_mean / self.mean.clip(_FAINT_DAMAGE), 1)
        margin = _MARGIN_DEVIATIONS * np.sqrt(self.recording_variance + variance * (1 / tests + 1 / self.tests))
        most = np.maximum(_MOST_ALLOWED, self.mean.clip(max=_MOST_ALLOWED) + _LEAST_ROOM)
        allowed = np.minimum(self.mean + np.hypot(_SLACKS * (1 + _FEW_STRETCHES / tests), margin), most)
        usual = np.minimum(self.mean, allowed)
        found, usual, allowed = (each ** (1 / _POWERS) for each in (tally.damage / tests, usual, allowed))
        return (_hinge(found - allowed) - _hinge(usual - allowed)).clip(0)


def _hinge(excess: np.ndarray) -> np.ndarray:
    return _FAINT_SLOPE * excess + excess.clip(0) + _SOFTNESS * np.log1p(np.exp(-np.abs(excess) / _SOFTNESS))


def score_parts(tally: Tally, norms: RealPlayNorms, allowance: Allowance) -> PartScores:
    by_measure = allowance.costs(tally)
    of_sums, strengths = _effect_costs(tally, norms)
    of_sums["look"] = [_drift_cost(tally, norms), _region_cost(tally, norms)]
    of_sums["timing"].append(
        np.where(tally.slowness > 0, _COST_OF_HALF_THE_RATE * tally.slowness / tally.rollouts, np.nan)
    )
    costs = {}
    for part in PARTS:
        own = np.column_stack([by_measure[:, part == _PART_OF_MEASURE], *of_sums.get(part, ())])
        # The measures of one part often share a cause, so they add up to less than their sum.
        costs[part] = np.where(np.isnan(own).all(1), np.nan, np.sqrt(np.nansum(own**2, 1)))
    completeness = tally.delivered / tally.rollouts
    playability = _score_of(np.nansum(list(costs.values()), 0)) * completeness
    is_untested = _controls_untested(tally, norms) & (completeness > 0)
    parts = {part: _score_of(cost) for part, cost in costs.items()} | {"completeness": completeness}
    return PartScores(np.where(is_untested, np.nan, playability), parts, strengths)


def _score_of(cost: np.ndarray) -> np.ndarray:
    """A small cost is mostly chance, and is discounted. The tail is long, so that poor models can be told apart."""
    discount = (1 - _LEAST_COUNTED) / (1 + (cost / _CHANCE_COST) ** 4)
    return (1 + cost * (1 - discount) / 2) ** -2


def _drift_cost(tally: Tally, norms: RealPlayNorms) -> np.ndarray:
    """For a look that all rollouts drift to, from real first views. Each trait may stay within the game's variety.

    Real play on other maps looks different too, but it does so from its first view on.
    """
    rollouts, *sums = tally.drift.swapaxes(0, 1)
    rollouts = np.where(rollouts >= _MIN_DRIFT_ROLLOUTS, rollouts, np.nan)
    from_real, from_start, squares = (each / rollouts for each in sums)
    error = np.sqrt((squares - from_start**2).clip(0) / rollouts)
    side = np.sign(from_real)
    drift = np.minimum(side * from_real, side * from_start - error) - (side * norms.traits.blur_in_spreads).clip(0)
    excess = (np.nansum((drift - _FREE_DRIFT).clip(0) ** 2, 1) - _FREE_DRIFT_SQUARES).clip(0)
    return np.where(np.isnan(drift).all(1), np.nan, 2 * np.log1p(_DRIFT_COST * excess / 2))


def _region_cost(tally: Tally, norms: RealPlayNorms) -> np.ndarray:
    return np.log1p(_REGION_COST * norms.regions.excess(tally.regions, tally.stretches))


def _controls_untested(tally: Tally, norms: RealPlayNorms) -> np.ndarray:
    _, error = norms.effects.joint_strength(tally.effects[:, :, norms.on_time].swapaxes(0, 1))
    return (tally.tests[:, list(MEASURES).index("unheeded_share")] == 0) & ~(error < MAX_ERROR)


def _effect_costs(tally: Tally, norms: RealPlayNorms) -> tuple[dict[str, list[np.ndarray]], np.ndarray]:
    """The costs by part, and the strengths, at the delay that costs least."""
    sums = tally.effects.swapaxes(0, 1)
    strengths, errors = norms.effects.strengths(sums)
    joint, joint_error = norms.effects.joint_strength(sums)
    too_weak = (_SINGLE_FREE - strengths - LOSS_Z * errors).clip(0)
    too_strong = np.log(((strengths - LOSS_Z * errors) * np.minimum(norms.effects.gain, 1) / _MAX_FREE_GAIN).clip(1))
    dead = _DEAD_COST * norms.effects.chance_of_dead(sums) ** 2  # so that a mere suspicion costs little
    wrong_size = _SINGLE_COST * (too_weak + too_strong).clip(max=1) ** 2
    costs = {
        "controls": _JOINT_COST * (_JOINT_FREE - joint - joint_error).clip(0, 1) ** 2
        + _FAINT_SLOPE * (1 - joint).clip(0),
        "effects": np.fmax.reduce(np.maximum(wrong_size, dead), -1, initial=np.nan),
        "timing": (np.abs(norms.lateness) - _DELAY.least).clip(0) / _DELAY.scale + 0 * joint,
    }
    # Among delays that cost nothing, that with the strongest effects is the true one.
    total = np.nan_to_num(sum(costs.values()) - 1e-6 * joint)
    is_excluded = ~(joint > CLEAR_DELAY_Z * joint_error) & (np.arange(total.shape[1]) != norms.on_time)
    total[is_excluded] = np.inf  # or chance would make a deaf model seem late
    chosen = np.arange(len(total)), total.argmin(1)
    return {part: [cost[chosen]] for part, cost in costs.items()}, strengths[chosen]
