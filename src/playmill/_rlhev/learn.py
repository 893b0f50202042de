"""One seed of the comparison: supervised learning, then each reward offline and online, at one budget."""

import copy
import zlib
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch

from playmill._rlhev.briefs import ROOMS, THINGS, Brief, procedural
from playmill._rlhev.graders import REWARDS, Grade, Graders
from playmill._rlhev.policy import About, Network, Room, room_of, sample

BATCH, GROUP = 32, 8
BEST_OF = 4
_RATE, _KL = 1e-2, 0.02
_TEMPERATURE = 0.5  # of the offline weights, in standard deviations of the reward

_ALL = [
    Brief(size, tuple(name for name, count in zip(THINGS, counts, strict=True) for _ in range(count)))
    for size, *counts in product(ROOMS, (1, 2), (0, 1), (0, 1), (2, 3, 4), (1, 2, 3))
]
HELD_OUT = [own for own in _ALL if zlib.crc32(str(own).encode()) % 4 == 0]
LEARNED = [own for own in _ALL if own not in HELD_OUT]


def one_seed(
    graders: Graders, seed: int, budget: int, tests: int
) -> Iterator[tuple[str, Network | None, dict[str, Any]]]:
    """Each arm's name, policy and figures. Each arm learns from `budget` graded rooms, in as many updates."""
    torch.manual_seed(seed)
    rng, steps = np.random.default_rng([seed, 0]), budget // BATCH
    base = _supervised(steps, rng)
    pool = [room for _ in range(steps) for room in sample(base, _starts(LEARNED, BATCH, GROUP, rng), rng)]
    grades = [graders.grade(own) for own in pool]
    graders.ideal = np.mean([own.look for own in grades if own.good] or [own.look for own in grades], 0)

    def tested(network: Network, among: int = 1) -> dict[str, Any]:
        own = np.random.default_rng([seed, 1])
        starts = [start for start in _starts(HELD_OUT, tests, 1, own) for _ in range(among)]
        graded = [graders.grade(room) for room in sample(network, starts, own)]
        groups = (graded[first : first + among] for first in range(0, len(graded), among))
        return _figures(graders, [max(group, key=lambda one: graders.reward(one, "fused")) for group in groups])

    yield "supervised", base, tested(base)
    yield f"best-of-{BEST_OF}", None, tested(base, BEST_OF)
    for kind in REWARDS:
        network = _offline(
            base, pool, np.array([graders.reward(own, kind) for own in grades]), np.random.default_rng([seed, 2])
        )
        yield f"{kind}-offline", network, tested(network)
        network, curve = _online(base, graders, kind, steps, np.random.default_rng([seed, 3]))
        yield f"{kind}-online", network, tested(network) | {"curve": curve}


def _starts(briefs: list[Brief], count: int, group: int, rng: np.random.Generator) -> list[tuple[Brief, np.ndarray]]:
    chosen = (briefs[number] for number in rng.integers(len(briefs), size=count // group))
    return [start for brief in chosen for start in [(brief, brief.ends(rng))] * group]


def _figures(graders: Graders, grades: list[Grade]) -> dict[str, Any]:
    rows = [
        (own.good, own.scene.passed, own.liked, graders.reward(own, "fused"), graders.reward(own, "proxy"))
        for own in grades
    ]
    return dict(zip(("quality", "sound", "liked", "reward", "proxy"), np.mean(rows, 0).round(4).tolist(), strict=True))


class _Learner:
    def __init__(self, start: Network, reference: Network | None) -> None:
        self.network, self._reference = copy.deepcopy(start), reference
        self._optimiser = torch.optim.Adam(self.network.parameters(), _RATE)

    def step(self, rooms: list[Room], weights: np.ndarray) -> None:
        """Raise each room's likelihood by its weight, and stay near the reference."""
        plans = torch.from_numpy(np.concatenate([own.plans() for own in rooms]))
        tokens = torch.tensor([token for own in rooms for token in own.tokens])
        each = torch.from_numpy(np.repeat(weights, [len(own.tokens) for own in rooms])).float()
        logs = self.network(plans)
        loss = -(each * logs.gather(1, tokens[:, None])[:, 0]).mean()
        if self._reference:
            with torch.no_grad():
                before = self._reference(plans)
            loss = loss + _KL * (logs.exp() * (logs - before)).sum(1).mean()
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()


def _supervised(steps: int, rng: np.random.Generator) -> Network:
    """It imitates the procedural proposer, and sees no grade."""
    learner = _Learner(Network(About()), None)
    for _ in range(steps):
        briefs = [brief for brief, _ in _starts(LEARNED, BATCH, 1, rng)]
        learner.step([room_of(own, procedural(str(own), int(rng.integers(2**31)))) for own in briefs], np.ones(BATCH))
    return learner.network


def _advantages(rewards: np.ndarray) -> np.ndarray:
    """The baseline is the mean of the rooms with the same brief, spawn and goal."""
    above = (groups := rewards.reshape(-1, GROUP)) - groups.mean(1, keepdims=True)
    return above.ravel() / (above.std() + 1e-6)


def _offline(base: Network, pool: list[Room], rewards: np.ndarray, rng: np.random.Generator) -> Network:
    """Reward-weighted regression. Rooms are drawn by their weights, as most weigh nearly nothing."""
    learner, weights = _Learner(base, base), np.exp(np.minimum(_advantages(rewards) / _TEMPERATURE, 4))
    for batch in rng.choice(len(pool), (len(pool) // BATCH, BATCH), p=weights / weights.sum()):
        learner.step([pool[number] for number in batch], np.ones(BATCH))
    return learner.network


def _online(
    base: Network, graders: Graders, kind: str, steps: int, rng: np.random.Generator
) -> tuple[Network, list[dict[str, Any]]]:
    """A policy gradient on fresh rooms. Also the figures of each tenth of them."""
    learner, parts = _Learner(base, base), min(steps, 10)
    curve: list[dict[str, Any]] = []
    for part in np.array_split(np.arange(1, steps + 1), parts):
        grades: list[Grade] = []
        for _ in part:
            rooms = sample(learner.network, _starts(LEARNED, BATCH, GROUP, rng), rng)
            grades += map(graders.grade, rooms)
            learner.step(rooms, _advantages(np.array([graders.reward(own, kind) for own in grades[-BATCH:]])))
        curve.append({"rooms": int(part[-1]) * BATCH} | _figures(graders, grades))
    return learner.network, curve
