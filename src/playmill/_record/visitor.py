"""A bot that walks a verified level: to its goal, and then from place to place."""

import math

import numpy as np
from scipy.sparse.csgraph import connected_components

from playmill._record.hands import RATE, Keys, Mouse, Timers
from playmill._record.step import Action, State
from playmill._record.styles import Style
from playmill._scene.graph import route
from playmill._scene.ways import Survey

_AHEAD = 5  # nodes of the route that it walks towards
_SIGHT = 14  # and that it looks towards


class Visitor:
    def __init__(self, survey: Survey, style: Style, rng: np.random.Generator) -> None:
        self._survey, self._style, self._rng = survey, style, rng
        self._mouse, self._keys, self._timers = Mouse(style, rng), Keys(rng), Timers(rng)
        self._islands = connected_components(survey.graph.edges, connection="strong")[1]
        self._goals = [ends[survey.reached[ends]] for name, ends in survey.ends.items() if name not in survey.missed][
            :1
        ]
        self._way, self._running, self._glance, self._pitch = np.empty((0, 3)), False, 0.0, 0.0

    def act(self, feet: np.ndarray, state: State) -> Action:
        style, rng, timers = self._style, self._rng, self._timers
        timers.tick()
        near = np.linalg.norm(self._way[: 2 * _SIGHT] - feet, axis=1)
        if len(near) and near.argmin():
            self._way = self._way[near.argmin() :]
            timers.begin("gaining", 2 * RATE)
        if len(self._way) <= _AHEAD or near.min() > 4 * self._survey.graph.agent.radius or not timers.during("gaining"):
            self._plan(feet)
        if rng.random() < style.pauses_per_minute / 60 / RATE:
            timers.begin("pause", RATE * 0.7)
            timers.begin("gaining", RATE, after="pause")
        if rng.random() < style.glances_per_minute / 60 / RATE:
            timers.begin("glance", RATE)
            self._glance, self._pitch = rng.normal(0, 70), rng.normal(8, 10)
        towards, looked = (self._bearing(feet, count) - state.yaw for count in (_AHEAD, _SIGHT))
        left = (looked + self._glance * timers.during("glance") + 180) % 360 - 180
        if not self._mouse.busy and math.hypot(left, self._pitch - state.pitch) > 7:
            self._mouse.stroke(-np.clip(left, -100, 100), self._pitch - state.pitch)
        forward, leftward = math.cos(math.radians(towards)), math.sin(math.radians(towards))
        pulls = {"w": forward, "s": -forward, "a": leftward, "d": -leftward}
        wanted = {key for key, pull in pulls.items() if pull > 0.42 and not timers.during("pause")}
        down = self._keys.step(wanted | {"shift"} if self._running and wanted else wanted)
        dx, dy = self._mouse.step()
        return Action(**dict.fromkeys(down, True), mouse_dx=dx, mouse_dy=dy)

    def _bearing(self, feet: np.ndarray, ahead: int) -> float:
        x, _, z = self._way[min(ahead, len(self._way) - 1)] - feet
        return math.degrees(math.atan2(-z, x))

    def _plan(self, feet: np.ndarray) -> None:
        """It keeps to places from which it can come back."""
        graph, turn = self._survey.graph, self._survey.solids.turn
        here = graph.start(turn @ feet)
        here = self._survey.start if here is None or graph.void[here] else here
        assert here is not None
        costs, before = graph.away_from(here)
        wanted = (
            self._goals.pop()
            if self._goals
            else self._rng.choice(np.flatnonzero(self._islands == self._islands[here]), 3)
        )
        self._way = graph.points(route(before, wanted[np.nan_to_num(costs[wanted], posinf=-1).argmax()])[::-1]) @ turn
        self._running = self._rng.random() < self._style.run_share
        self._timers.begin("gaining", 3 * RATE)
