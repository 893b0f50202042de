"""An agent that walks off the grid, in straight legs towards points of the route that it aims at a little wrongly."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from playmill._scene.columns import SLACK, Solids, Stands
from playmill._scene.graph import Graph

_SIGHT = 24  # nodes of the route
_AIM = 0.5  # cells by which it may miss


@dataclass(frozen=True)
class Walk:
    points: np.ndarray  # where each leg ends, after the start
    jumps: list[bool]  # for each leg
    arrived: bool

    def seconds(self, speed: float) -> float:
        return float(np.linalg.norm(np.diff(self.points[:, ::2], axis=0), axis=1).sum() / speed)


def walk(solids: Solids, graph: Graph, nodes: np.ndarray, rng: np.random.Generator) -> Walk:
    """It takes the longest leg that works, and looks before it goes. A jump is as the graph has it."""
    targets, here = graph.points(nodes), 0
    leaps = [not graph.is_step(*pair) for pair in pairwise(nodes)] if graph.agent.jump else []
    points, jumps = [targets[0]], list[bool]()
    while here < len(nodes) - 1:
        ahead = min(_SIGHT, next((n for n, leap in enumerate(leaps[here:]) if leap), len(nodes) - 1 - here))
        if not ahead:
            points, jumps, here = [*points, targets[here + 1]], [*jumps, True], here + 1
            continue
        tries = [(n, targets[here + n]) for n in sorted({ahead, *(ahead >> n or 1 for n in range(1, 5))}, reverse=True)]
        if ahead == _SIGHT < len(nodes) - 1 - here and not any(leaps[here + ahead : here + ahead + 1]):
            miss = rng.uniform(-_AIM, _AIM, 3) * graph.grid.cell * np.array([1, 0, 1])
            tries.insert(0, (ahead, targets[here + ahead] + miss))
        if not np.array_equal(points[-1], targets[here]):
            tries.append((0, targets[here]))
        leg = next(((n, to) for n, to in tries if can_walk(solids, graph, points[-1], to)), None)
        if leg is None:
            return Walk(np.array(points), jumps, False)
        points, jumps, here = [*points, leg[1]], [*jumps, False], here + leg[0]
    return Walk(np.array(points), jumps, True)


def can_walk(solids: Solids, graph: Graph, start: np.ndarray, end: np.ndarray) -> bool:
    radius, cell = graph.agent.radius, graph.grid.cell
    if np.linalg.norm((end - start)[::2]) < 1.5 * cell:
        # Between two cells the body may graze a corner, which a real one would slide around.
        return _clear(solids, graph, start, end, np.sqrt(radius**2 - cell**2 / 2) - 1e-4, True)
    # The grid is much quicker to ask, and rules out most legs that run into something.
    line = np.linspace(start, end, 9)[1:-1]
    nodes = graph.stands.below(graph.grid.cells(line[:, ::2]), max(start[1], end[1]) + graph.agent.step)
    if np.count_nonzero(graph.void[nodes]) > 1:
        return False
    # No player climbs by the very rim of a ramp or a stair.
    radii = [radius, 0.8 * radius] if end[1] > start[1] + SLACK else [radius]
    return all(_clear(solids, graph, start, end, own, False) for own in radii)


def _clear(solids: Solids, graph: Graph, start: np.ndarray, end: np.ndarray, radius: float, brief: bool) -> bool:
    agent, cell = graph.agent, graph.grid.cell
    length = np.linalg.norm((end - start)[::2])
    places = np.linspace(start[::2], end[::2], int(2 * length / cell) + 2)[1:]
    stands = Stands.of(solids.at(places, radius), len(places), agent.height)
    options: list[list[tuple[float, float, float]]] = [[] for _ in places]
    for point, *own in zip(
        *(a.tolist() for a in (stands.point, stands.floor, stands.ceiling, stands.footing)), strict=True
    ):
        options[point].append(tuple(own))
    y, above, lowest = start[1], np.inf, min(start[1], end[1])
    for column in options:
        floor, ceiling, footing = max(own for own in column if own[0] <= y + agent.step + SLACK)
        cramped = min(ceiling, above) - max(floor, y) < agent.height - SLACK
        if cramped or (floor > y + SLACK and floor - footing > agent.step + SLACK):
            return False
        if floor < lowest - agent.step - SLACK:
            # The thinner body has slipped off a brink that the whole one is still on.
            return brief
        y, above = floor, ceiling
    return bool(abs(y - end[1]) <= (agent.step + SLACK if brief else agent.step / 2 + SLACK))
