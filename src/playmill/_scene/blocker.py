"""Why a goal cannot be reached: the way that a thinner, shorter, climbing agent takes, and where it needs that."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from playmill._scene.columns import SLACK, Solids, Stands
from playmill._scene.graph import Graph, route
from playmill._scene.level import Level
from playmill._scene.profile import Agent
from playmill._scene.result import defect, listed

_RULER = 0.005  # metres between the points at which a gap is measured


def blocker(
    level: Level, solids: Solids, graph: Graph, reached: np.ndarray, name: str, tolerance: float
) -> dict[str, Any]:
    agent, goal = graph.agent, solids.turn @ level.goals[name]
    way, headroom = _eased_way(solids, graph, reached, goal, tolerance)
    # The agent itself gets as far as `last`, and has room again at `first`.
    nodes = graph.stands.below(graph.grid.cells(way[:, ::2]), way[:, 1] + agent.step)
    fits = np.abs(graph.floor[nodes] - way[:, 1]) <= agent.step + SLACK
    if len(way) < 2 or (fits & reached[nodes])[-1]:
        points = graph.points(np.flatnonzero(reached & ~graph.void))
        nearest = points[(distances := np.linalg.norm(points - goal, axis=1)).argmin()]
        around = level.names(solids.within(goal[None], 0.01, SLACK, agent.height))
        words = f"{name} lies in {listed(around)}." if around else f"Nothing leads to {name}."
        words += f" The agent comes within {distances.min():.2f} m of it."
        return defect("cut_off", words, distances.min(), [*around, name], nearest @ solids.turn)
    last = int(np.flatnonzero(fits & reached[nodes]).max(initial=0))
    first = last + 1 + next(iter(np.flatnonzero(fits[last + 1 :])), len(way))
    way, headroom = way[last : first + 1], headroom[last : first + 1]
    rises = np.diff(way[:, 1])
    if rises.max() > max(agent.step, agent.jump) + SLACK:
        top = way[rises.argmax() + 1]
        objects = level.names(solids.within(top[None], graph.grid.cell, -0.02, 0))
        kind, value, place = "ledge", rises.max(), top
        words = f"a rise of {value:.2f} m at {listed(objects)}; the agent can climb {max(agent.step, agent.jump):g} m"
    elif headroom.min() < agent.height - SLACK:
        kind, value, place = "low", headroom.min(), way[headroom.argmin()]
        objects = level.names(solids.within(place[None], graph.grid.cell, value - 0.01, value + 0.01))
        words = f"a height of {value:.2f} m under {listed(objects)}; the agent needs {agent.height:g} m"
    elif (narrowest := _narrowest(solids, agent, way))[0] < 2.5 * agent.radius:
        kind, (value, place) = "narrow", narrowest
        objects = level.names(solids.within(place[None], value + 0.02, agent.step + SLACK, agent.height - SLACK))
        words = f"a gap of {value:.2f} m at {listed(objects)}; the agent needs {2 * agent.radius:g} m"
    else:
        kind, value, place = "steep", None, way[-1]
        objects = level.names(solids.within(place[None], agent.radius, -agent.step, agent.height))
        words = f"a climb at {listed(objects)} that is too steep or too cramped"
    return defect(kind, f"The way to {name} is barred by {words}.", value, objects, place @ solids.turn)


def _eased_way(
    solids: Solids, graph: Graph, reached: np.ndarray, goal: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Its points and the room above each. It squeezes or stoops as little as it can, and climbs only at a last need."""
    agent, cell = graph.agent, graph.grid.cell
    thin = {"radius": 0.75 * cell, "height": agent.height / 4, "jump": 0}  # any thinner would tunnel
    eased = Graph(solids, agent.model_copy(update=thin), graph.grid)
    own = graph.stands.below(eased.stands.point, eased.floor + agent.step)
    fits = np.abs(graph.floor[own] - eased.floor) <= agent.step + SLACK
    ends = eased.at_goal(goal, tolerance, agent.height + agent.jump)
    starts = np.flatnonzero(fits & reached[own] & ~eased.void & (np.abs(graph.floor[own] - eased.floor) < 0.02))
    if not len(ends) or not len(starts):
        return np.empty((0, 3)), np.empty(0)
    edges, (low, high) = eased.edges.copy(), eased.climbs(3 * agent.height + agent.jump)
    edges.data *= np.where(fits[edges.indices], 0.1, 10)
    rises = eased.floor[high] - eased.floor[low]
    hard = (rises > agent.step + SLACK) | ~eased.firm[high]
    edges += csr_array((50 + 10 * rises[hard], (low[hard], high[hard])), edges.shape)
    costs, before, _ = dijkstra(edges, indices=starts, return_predecessors=True, min_only=True)
    end = ends[costs[ends].argmin()]
    nodes = route(before, end)[::-1] if np.isfinite(costs[end]) else np.empty(0, int)
    return eased.points(nodes), (eased.ceiling - eased.floor)[nodes]


def _narrowest(solids: Solids, agent: Agent, way: np.ndarray) -> tuple[float, np.ndarray]:
    """The shortest line through a point of the way that ends on an obstacle at both sides."""
    # Points between the grid's own, or a thin wall could fall between them.
    way = np.concatenate([way, (way[1:] + way[:-1]) / 2]) if len(way) < 10 else way[:: len(way) // 12 + 1]
    reach, angles = round(2.5 * agent.radius / _RULER), np.arange(12) * np.pi / 12
    lines = _RULER * np.arange(-reach, reach + 1)[:, None] * np.c_[np.cos(angles), np.sin(angles)][:, None]
    places = (way[:, None, None, ::2] + lines).reshape(-1, 2)
    stands = Stands.of(solids.at(places, _RULER / 2), len(places), agent.height)
    heights = np.repeat(way[:, 1], lines.size // 2)
    free = stands.ceiling[stands.below(np.arange(len(places)), heights + agent.step)] >= heights + agent.height - SLACK
    free = free.reshape(len(way), len(angles), -1)
    sides = [np.cumprod(half, -1).sum(-1) for half in (free[..., reach::-1], free[..., reach + 1 :])]
    widths = np.where((sides[0] > reach) | (sides[1] == reach), np.inf, (sum(sides) + 1) * _RULER).min(1)
    return float(widths.min()), way[widths.argmin()]
