"""The functional checks: can each goal be reached, and can the agent get stuck or fall out of the world."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra

from playmill._scene.blocker import blocker
from playmill._scene.columns import Solids
from playmill._scene.graph import Graph, cell_for, route
from playmill._scene.level import Level
from playmill._scene.profile import Profile
from playmill._scene.result import Check, defect, failed, listed

_CELLS = 3  # to a radius
_MOST_NAMED = 5  # defects of one kind that are looked into


@dataclass(frozen=True)
class Survey:
    """A level as one graph has it."""

    level: Level
    solids: Solids
    graph: Graph
    tolerance: float

    @cached_property
    def start(self) -> int | None:
        return self.graph.start(self.solids.turn @ self.level.spawn)

    @cached_property
    def reached(self) -> np.ndarray:
        return np.zeros(len(self.graph.floor), bool) if self.start is None else self.graph.reached(self.start)

    @cached_property
    def ends(self) -> dict[str, np.ndarray]:
        goals = self.level.goals.items()
        return {name: self.graph.at_goal(self.solids.turn @ at, self.tolerance) for name, at in goals}

    @cached_property
    def missed(self) -> list[str]:
        return [name for name, ends in self.ends.items() if not self.reached[ends].any()]

    @cached_property
    def to_any(self) -> tuple[np.ndarray, np.ndarray]:
        return self.graph.towards(np.concatenate(list(self.ends.values())))

    @cached_property
    def trapped(self) -> np.ndarray:
        """Reached, and with no way on to any goal."""
        return self.reached & ~self.graph.void & np.isinf(self.to_any[0])

    @property
    def flaws(self) -> tuple[int, float]:
        return len(self.missed), 0 if self.missed else self.trapped.sum() * self.graph.grid.cell**2

    @cached_property
    def routes(self) -> dict[str, np.ndarray]:
        """From the spawn to each goal."""
        assert self.start is not None
        if len(self.ends) == 1:
            return {name: route(self.to_any[1], self.start) for name in self.ends}
        costs, before = self.graph.away_from(self.start)
        return {name: route(before, ends[costs[ends].argmin()])[::-1] for name, ends in self.ends.items()}

    def route_around(self, goal: str, snags: list[np.ndarray]) -> np.ndarray:
        """One that keeps away from these points of the level, where it can."""
        graph, edges = self.graph, self.graph.edges.copy()
        points = graph.points(np.arange(len(graph.floor)))
        for snag in snags:
            near = np.linalg.norm((points - self.solids.turn @ snag) * [1, 0.3, 1], axis=1) < 1.5 * graph.agent.radius
            edges.data[near[edges.indices]] *= 10
        costs, before = dijkstra(edges, indices=self.start, return_predecessors=True)
        return route(before, self.ends[goal][costs[self.ends[goal]].argmin()])[::-1]


def survey(level: Level, profile: Profile) -> Survey | None:
    """None for a level too large for the agent.

    A grid can miss a passage that is only just wide enough. So where an agent that is thinner by a cell does better,
    the real one tries again on a finer grid.
    """
    agent, solids = profile.agent, Solids(level, profile.agent.slope)

    def surveyed(radius: float, cell: float) -> Survey:
        graph = Graph(solids, agent.model_copy(update={"radius": radius}), solids.grid(cell, agent.radius + 2 * cell))
        return Survey(level, solids, graph, profile.tolerances.goal + agent.radius - radius)

    if (cell := cell_for(solids, agent.radius / _CELLS)) > agent.radius:
        return None
    first, fine = surveyed(agent.radius, cell), cell_for(solids, cell / 5)
    if first.start is None or not any(first.flaws) or fine > 0.7 * cell:
        return first
    thin = surveyed(agent.radius - cell / 2, cell)
    if thin.missed == first.missed and (first.missed or not _freed(first, thin)):
        return first
    second = surveyed(agent.radius, fine)
    return second if second.flaws < (first.flaws[0], 0.9 * first.flaws[1]) else first


def _freed(first: Survey, thin: Survey) -> bool:
    points = first.graph.points(np.flatnonzero(first.trapped))
    nodes = thin.graph.stands.below(thin.graph.grid.cells(points[:, ::2]), points[:, 1] + first.graph.agent.step)
    return bool(np.isfinite(thin.to_any[0][nodes]).any())


def reachability(own: Survey) -> Check:
    level, graph = own.level, own.graph
    assert level.spawn is not None
    if own.start is None or graph.void[own.start]:
        spawn = (own.solids.turn @ level.spawn)[None]
        around = level.names(own.solids.within(spawn, graph.agent.radius, graph.agent.step, graph.agent.height))
        words = f"The agent has no room at the spawn, for {listed(around)}." if around else "The spawn has no floor."
        defects = [defect("spawn", words, None, [*around, "spawn"], level.spawn)]
        return _unless_moving(level, failed("reachability", defects))
    if own.missed:
        defects = [blocker(level, own.solids, graph, own.reached, name, own.tolerance) for name in own.missed[:2]]
        defects += [
            defect("cut_off", f"{name} is not reached.", None, [name], level.goals[name]) for name in own.missed[2:]
        ]
        return _unless_moving(level, failed("reachability", defects))
    ways = [graph.points(nodes) for nodes in own.routes.values()]
    if movers := set(level.of_kind("mover")):
        legs = (way[start : start + 64] for way in ways for start in range(0, len(way), 64))
        if met := movers & {body for leg in legs for body in own.solids.within(leg, graph.agent.radius, -0.01, 0)}:
            names = level.names(sorted(met))
            return Check("reachability", "unknown", f"The route stands on {listed(names)}, which moves.", None, names)
    length = max(np.linalg.norm(np.diff(way, axis=0), axis=1).sum() for way in ways)
    words = "The goal is" if len(ways) == 1 else f"All {len(ways)} goals can be reached. The farthest is"
    return Check("reachability", "pass", f"{words} {length:.1f} m from the spawn.", round(float(length), 3))


def soft_lock(own: Survey, profile: Profile) -> Check:
    """A trap from which the agent can jump to its end is none, in a game that allows falls."""
    graph, trapped, falls = own.graph, own.trapped, own.reached & own.graph.void
    if profile.falls == "allow" and falls.any() and trapped.any():
        trapped = trapped & np.isinf(graph.towards(np.flatnonzero(falls))[0])
    traps = _traps(own, np.flatnonzero(trapped)) if trapped.any() else []
    if profile.falls == "fail" and falls.any():
        return failed("soft_lock", [*traps, _fall(own, falls)])
    if traps:
        return _unless_moving(own.level, failed("soft_lock", traps))
    area = np.count_nonzero(own.reached & ~graph.void) * graph.grid.cell**2
    return Check("soft_lock", "pass", f"From all {area:.0f} m² that the agent can reach, it can go on to a goal.", 0.0)


def _traps(own: Survey, nodes: np.ndarray) -> list[dict[str, Any]]:
    graph, found = own.graph, []
    labels = connected_components(graph.edges[nodes][:, nodes], connection="weak")[1]
    sizes = np.bincount(labels)
    for label in np.argsort(-sizes, kind="stable")[:_MOST_NAMED]:
        points, area = graph.points(nodes[labels == label]), sizes[label] * graph.grid.cell**2
        place = points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]
        sample, agent = points[:: len(points) // 200 + 1], graph.agent
        objects = own.level.names(own.solids.within(sample, agent.radius + 2 * graph.grid.cell, -0.01, agent.height))
        words = f"The agent can get into {area:.2f} m² at {listed(objects)}, and cannot get out."
        found.append(defect("trap", words, area, objects[:10], place @ own.solids.turn))
    return found


def _fall(own: Survey, falls: np.ndarray) -> dict[str, Any]:
    graph = own.graph
    brinks = graph.points(np.flatnonzero(own.reached & (graph.edges @ falls.astype(float) > 0)))
    place = brinks[np.linalg.norm(brinks - own.solids.turn @ own.level.spawn, axis=1).argmin()]
    objects, length = (
        own.level.names(own.solids.within(place[None], graph.agent.radius, -0.01, 0)),
        len(brinks) * graph.grid.cell,
    )
    words = (
        f"The agent can fall out of the world, along about {length:.0f} m of edge, such as that of {listed(objects)}."
    )
    return defect("fall", words, length, objects, place @ own.solids.turn)


def _unless_moving(level: Level, check: Check) -> Check:
    if not (movers := level.names(level.of_kind("mover"))):
        return check
    words = f"{listed(movers)} may change this by moving. With all at rest: {check.message}"
    return replace(check, status="unknown", message=words, objects=list(dict.fromkeys([*movers, *check.objects])))
