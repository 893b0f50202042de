"""The ladder: a scene loads, is physically plausible, is functional, and is playable."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from playmill._errors import PlaymillError
from playmill._scene import ways
from playmill._scene.engine import SETTLE_SECONDS, Engine, TooMuch
from playmill._scene.level import Level
from playmill._scene.profile import CHECKS, Profile
from playmill._scene.result import Check, defect, failed, rounded, unloadable
from playmill._scene.walker import Walk, walk

Climb = tuple[list[Check], list[list[float]]]  # the checks, and the route
_TRIES = 6


def climb(engine: Engine, source: Path | bytes, profile: Profile) -> Climb:
    try:
        level = engine.open(source, profile)
        physical = _physical(engine, level, profile)
        functional, route = _functional(engine, level, profile)
    except PlaymillError as error:
        return unloadable(str(error)), []
    triangles = sum(len(part.faces) for body in level.bodies for part in body.parts)
    words = f"{len(level.bodies):,} objects, {len(level.of_kind('loose')):,} of them loose, in {triangles:,} triangles."
    return [Check("load", "pass", words), _scripts(engine), *physical, *functional], route


def _scripts(engine: Engine) -> Check:
    if (errors := engine.script_errors()) is None:
        return Check("scripts", "skipped", "This kind of scene has no scripts.")
    if not errors:
        return Check("scripts", "pass", "No error was logged.", 0)
    files = [re.findall(r"res://([^:'\")]+\w)", own)[-1:] for own in errors]
    defects = [defect("script", own, len(errors), file, None) for own, file in zip(errors, files, strict=True)]
    return failed("scripts", defects)


def _physical(engine: Engine, level: Level, profile: Profile) -> list[Check]:
    if not level.of_kind("loose"):
        return [Check(name, "pass", "No object is loose.", 0.0) for name in ("penetration", "stability")]
    checks = []
    try:
        overlaps, defects = sorted(engine.overlaps(), key=lambda own: -np.linalg.norm(own.push).round(3)), []
        for own in overlaps:
            names, depth = level.names([own.loose, own.other]), float(np.linalg.norm(own.push))
            words = f"{names[0]} is {depth:.2f} m inside {names[-1]}."
            defects.append(defect("overlap", words, depth, names, own.place, push=rounded(own.push)))
        clear = f"No loose object is over {100 * profile.tolerances.penetration:g} cm inside another object."
        checks.append(failed("penetration", defects) if defects else Check("penetration", "pass", clear, 0.0))
        # They would fly apart, and one cause would get two findings.
        checks.append(_stability(engine, level, profile, {body for own in overlaps for body in own[:2]}))
    except TooMuch as error:
        checks += [Check(name, "unknown", str(error)) for name in CHECKS[2 + len(checks) : 4]]
    return checks


def _stability(engine: Engine, level: Level, profile: Profile, held: set[int]) -> Check:
    drifts, limits, defects = engine.settle(held), profile.tolerances, []
    if not drifts:
        return Check("stability", "skipped", "Every loose object overlaps something.")
    drifts.sort(key=lambda own: -np.linalg.norm(own.shift).round(3))
    for own in drifts:
        body, moved = level.bodies[own.body], float(np.linalg.norm(own.shift))
        size = np.ptp(body.bounds, axis=0).min()
        if own.tilt > limits.tilt and abs(own.shift[1]) < size / 100 and moved < size / 2:
            continue  # a ball that rolls onto its nearest face
        if own.tilt > limits.tilt:
            kind, words = "topples", f"{body.name} topples: it tilts by {own.tilt:.0f}° and moves {moved:.2f} m."
        elif moved > limits.drift and -own.shift[1] > 0.9 * moved:
            kind, words = "floats", f"{body.name} floats: it falls {-own.shift[1]:.2f} m."
        elif moved > limits.drift:
            kind, words = "slides", f"{body.name} slides {moved:.2f} m."
        else:
            continue
        defects.append(defect(kind, words, moved, [body.name], body.bounds.mean(0), shift=rounded(own.shift)))
    if defects:
        return failed("stability", defects)
    moved = round(float(np.linalg.norm(drifts[0].shift)), 3)
    return Check(
        "stability",
        "pass",
        f"In {SETTLE_SECONDS:g} s, no loose object moves over {max(1000 * moved, 1):.0f} mm.",
        moved,
    )


def _functional(engine: Engine, level: Level, profile: Profile) -> Climb:
    def only(reachability: Check) -> Climb:
        return [reachability, *(Check(name, "skipped", "It needs a way to the goal.") for name in CHECKS[5:])], []

    if not level.bodies:
        return only(
            Check("reachability", "unknown", "Nothing in it collides. Give it colliders, or export it as glTF.")
        )
    if level.spawn is None or not level.goals:
        what, wanted = ("spawn", [profile.spawn]) if level.spawn is None else ("goals", profile.goals)
        names = " and ".join(own for own in wanted if isinstance(own, str))
        return only(
            Check("reachability", "unknown", f"It needs a node named {names}. Add one, or set `{what}` in a profile.")
        )
    if (survey := ways.survey(level, profile)) is None:
        words = "The level is too wide for an agent of this size. Check that it is in metres, or `ignore` its scenery."
        return only(Check("reachability", "unknown", words))
    if (reachability := ways.reachability(survey)).status != "pass":
        return only(reachability)
    objective, route = _objective(engine, survey, profile)
    return [reachability, ways.soft_lock(survey, profile), objective], route


def _objective(engine: Engine, survey: ways.Survey, profile: Profile) -> tuple[Check, list[list[float]]]:
    agent, turn, rng, defects, walks = profile.agent, survey.solids.turn, np.random.default_rng(profile.seed), [], []
    for name in survey.routes:
        own, stuck = _played(engine, survey, name, rng)
        walks.append(own)
        if stuck is not None:
            near = survey.level.names(
                survey.solids.within((turn @ stuck)[None], 1.5 * agent.radius, 0.05, agent.height)
            )
            defects.append(defect("stuck", f"The agent gets stuck on its way to {name}.", None, [*near, name], stuck))
        elif (seconds := own.seconds(agent.speed)) > profile.bound:
            words = f"The agent needs {seconds:.1f} s to reach {name}, and the bound is {profile.bound:g} s."
            defects.append(defect("slow", words, seconds, [name], own.points[-1]))
    longest = max(walks, key=lambda own: own.seconds(agent.speed))
    seconds, route = round(longest.seconds(agent.speed), 3), [rounded(point) for point in longest.points]
    body = f"An agent {2 * agent.radius:g} m wide and {agent.height:g} m tall, with seed {profile.seed},"
    arrival = Check(
        "objective", "pass", f"{body} arrives in {seconds:.1f} s of the {profile.bound:g} allowed.", seconds
    )
    return failed("objective", defects) if defects else arrival, route


def _played(engine: Engine, survey: ways.Survey, goal: str, rng: np.random.Generator) -> tuple[Walk, np.ndarray | None]:
    """The last walk, and where it got stuck. As a player would, the agent tries a way around such a place."""
    nodes, snags = survey.routes[goal], []
    for _ in range(_TRIES):
        own = walk(survey.solids, survey.graph, nodes, rng)
        own = replace(own, points=own.points @ survey.solids.turn)
        if (stuck := engine.follow(own) if own.arrived else own.points[-1]) is None:
            break
        snags.append(stuck)
        nodes = survey.route_around(goal, snags)
    return own, stuck
