"""The directed graph of where an agent can go: steps both ways, but drops and jumps one way only."""

import math
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, dijkstra

from playmill._scene.columns import SLACK, VOID, Grid, Solids, Stands
from playmill._scene.profile import Agent

MOST_CELLS = 2_000_000
_WAYS = [way for way in product((-1, 0, 1), repeat=2) if any(way)]
_JUMP_COST = 2.0  # metres that the agent would rather walk


def cell_for(solids: Solids, wanted: float) -> float:
    """Wider, if the level is too large for it."""
    return max(wanted, math.sqrt(math.prod(solids.grid(1, 1).shape) / MOST_CELLS))


class Graph:
    """Its nodes are the stands on a grid. Points go in and come out in the frame of the solids."""

    def __init__(self, solids: Solids, agent: Agent, grid: Grid) -> None:
        self.agent, self.grid = agent, grid
        self.stands = Stands.of(solids.on_grid(self.grid, agent.radius), math.prod(self.grid.shape), agent.height)
        self.floor, self.ceiling = self.stands.floor, self.stands.ceiling
        self.void = self.floor <= VOID
        # Too steep a slope is no bar while the body is still over ground that is a step below.
        self.firm = self.floor - self.stands.footing <= agent.step + SLACK
        self._offsets = np.array([rows * self.grid.shape[1] + columns for rows, columns in _WAYS])
        self._sources = np.flatnonzero(~self.void)
        self._steps = np.stack([self._step(offset) for offset in self._offsets])
        self.edges = self._edges()

    def _step(self, offset: int) -> np.ndarray:
        """Where a step from each source leads, or -1."""
        floor, ceiling = self.floor[self._sources], self.ceiling[self._sources]
        to = self.stands.below(self.stands.point[self._sources] + offset, floor + self.agent.step)
        there = self.floor[to]
        fits = np.minimum(ceiling, self.ceiling[to]) - np.maximum(floor, there) >= self.agent.height - SLACK
        return np.where(fits & (self.firm[to] | (there <= floor)), to, -1)

    def climbs(self, most: float) -> tuple[np.ndarray, np.ndarray]:
        """From where to where an agent could pull itself up."""
        tops, found = np.minimum(self.floor + most, self.ceiling - self.agent.height)[self._sources], []
        for offset in self._offsets:
            starts, to = self._sources, self.stands.below(self.stands.point[self._sources] + offset, tops)
            while (higher := self.floor[to] > self.floor[starts] + SLACK).any():
                found.append(np.stack([starts[higher], to[higher]]))
                starts, to = starts[higher], to[higher] - 1
        starts, ends = np.concatenate([np.empty((2, 0), int), *found], 1)
        return starts, ends

    def _edges(self) -> csr_array:
        """Weighted by length, and more beside walls and ledges, from which a player keeps away."""
        open_, count = self._steps >= 0, len(self.floor)
        self._even = open_ & (np.abs(self.floor[self._steps] - self.floor[self._sources]) <= self.agent.step + SLACK)
        edgy = np.ones(count)
        edgy[self._sources[~self._even.all(0)]] = 2
        ends = np.zeros(count + 1, np.int32)
        ends[self._sources + 1] = open_.sum(0)
        to = self._steps.T[open_.T].astype(np.int32)
        lengths = np.broadcast_to(self.grid.cell * np.hypot(*np.transpose(_WAYS)), open_.T.shape)[open_.T]
        steps = csr_array((lengths * edgy[to], to, ends.cumsum(dtype=np.int32)), (count, count))
        return steps + self._jumps() if self.agent.jump else steps

    def _jumps(self) -> csr_array:
        """From where a step leads nowhere or a jump leads higher. The agent can stop in the air and drop."""
        agent, stands, found = self.agent, self.stands, []
        rising = math.sqrt(2 * agent.jump / agent.gravity)
        # It goes on until it is two body heights below where it left.
        flight = rising + math.sqrt(2 * (agent.jump + 2 * agent.height) / agent.gravity)
        for way, offset, steps, even in zip(_WAYS, self._offsets, self._steps, self._even, strict=True):
            tops = np.minimum(self.floor + agent.jump, self.ceiling - agent.height)[self._sources]
            higher = stands.below(stands.point[self._sources] + offset, tops) != steps
            chosen = (~even | higher) & self.firm[self._sources]
            start = over = self._sources[chosen]
            y, stride, fallen = tops[chosen], self.grid.cell * math.hypot(*way), 0.0
            rows, columns = np.divmod(stands.point[start], self.grid.shape[1])
            room = np.minimum(*(
                at if step < 0 else size - 1 - at if step else np.full(len(at), MOST_CELLS)
                for at, step, size in zip((rows, columns), way, self.grid.shape, strict=True)
            ))  # fmt: skip
            cells = int(flight * agent.speed / stride)
            for count in range(1, max(cells, 1) + 1):
                drop = agent.gravity / 2 * max(count * stride / agent.speed - rising, 0) ** 2
                y, fallen = y - (drop - fallen), drop
                flying = (room >= count) & (y >= self.floor[over] - SLACK)
                start, over, y, room = start[flying], over[flying], y[flying], room[flying]
                to = stands.below(stands.point[over] + offset, y)
                y = np.minimum(y, self.ceiling[to] - agent.height)
                flying = y >= self.floor[over] - SLACK
                landing = flying & ~self.void[to] & (np.abs(self.floor[to] - self.floor[over]) > agent.step + SLACK)
                found.append((np.full(landing.sum(), count * stride + _JUMP_COST), start[landing], to[landing]))
                start, over, y, room = start[flying], to[flying], y[flying], room[flying]
        costs, starts, ends = map(np.concatenate, zip(*found, strict=True))
        return csr_array((costs, (starts, ends)), (len(self.floor),) * 2)

    @cached_property
    def backwards(self) -> csr_array:
        return self.edges.T.tocsr()

    def is_step(self, start: int, end: int) -> bool:
        return bool((self._steps[:, np.searchsorted(self._sources, start)] == end).any())

    def points(self, nodes: np.ndarray) -> np.ndarray:
        places = self.grid.places(self.stands.point[nodes])
        return np.stack([places[..., 0], self.floor[nodes], places[..., 1]], -1)

    def start(self, spawn: np.ndarray) -> int | None:
        """Where an agent that is put there comes to stand. It may be nudged by its radius."""
        cells = self.grid.around(spawn[::2], max(self.agent.radius, self.grid.cell))
        nodes = self.stands.below(cells, spawn[1] + self.agent.step)
        fits = self.ceiling[nodes] >= spawn[1] + self.agent.height / 2
        return next(iter(nodes[fits].tolist()), None)

    def at_goal(self, goal: np.ndarray, tolerance: float, reach: float | None = None) -> np.ndarray:
        """The nodes from which the agent touches it, with a jump if it has one."""
        cells = np.sort(self.grid.around(goal[::2], max(self.agent.radius + tolerance, self.grid.cell)))
        first, last = (np.searchsorted(self.stands.point, cells, side) for side in ("left", "right"))
        nodes = np.concatenate([np.empty(0, int), *map(np.arange, first, last)])
        top = np.minimum(self.floor[nodes] + (reach or self.agent.height + self.agent.jump), self.ceiling[nodes])
        return nodes[(self.floor[nodes] - self.agent.step <= goal[1]) & (goal[1] <= top)]

    def reached(self, start: int) -> np.ndarray:
        reached = np.zeros(len(self.floor), bool)
        reached[breadth_first_order(self.edges, start, return_predecessors=False)] = True
        return reached

    def away_from(self, start: int) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the cost of the way there, and the node before it."""
        return dijkstra(self.edges, indices=start, return_predecessors=True)

    def towards(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each node, what is left of the way to the nearest end, and the next node on it."""
        left, following, _ = dijkstra(self.backwards, indices=ends, return_predecessors=True, min_only=True)
        return left, following


def route(following: np.ndarray, start: int) -> np.ndarray:
    nodes = [start]
    while following[nodes[-1]] >= 0:
        nodes.append(following[nodes[-1]])
    return np.array(nodes)
