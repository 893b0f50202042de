"""Find the spawn and the goals among a scene's named nodes."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

import numpy as np

from playmill._scene.level import Body, Level, Part
from playmill._scene.profile import Profile


def plain(name: str) -> str:
    """Without its case, and the number that Blender gives a copy."""
    return re.sub(r"\.\d{3}$", "", name.strip().lower())


def is_named(name: str, patterns: Iterable[object]) -> bool:
    """A pattern is a node's name or the end of its path, and may hold * and ?."""
    own = plain(name).split("/")
    return any(
        name.lower() == wanted or fnmatchcase("/".join(own[-1 - wanted.count("/") :]), wanted)
        for wanted in (pattern.strip().lower() for pattern in patterns if isinstance(pattern, str))
    )


def is_left_out(name: str, profile: Profile) -> bool:
    """A marker often has a mesh, so that its author can see it. That is no obstacle."""
    return is_named(name, [profile.spawn, *profile.goals, *profile.ignore])


def marked(bodies: list[Body], nodes: Mapping[str, np.ndarray], profile: Profile) -> Level:
    """A goal that the profile names and the scene lacks leaves the level with none, so that it cannot pass."""

    def find(wanted: str | tuple[float, float, float]) -> dict[str, np.ndarray]:
        if not isinstance(wanted, str):
            return {f"({', '.join(f'{own:g}' for own in wanted)})": np.array(wanted)}
        return {name: at for name, at in nodes.items() if is_named(name, [wanted])}

    spawn, found = next(iter(find(profile.spawn).values()), None), [find(wanted) for wanted in profile.goals]
    goals = {name: at for own in found for name, at in own.items()} if all(found) else {}
    if spawn is not None:
        points = np.array([spawn, *goals.values()]) + np.array([0, profile.agent.height / 2, 0])
        bodies = [_hollowed(body, points) for body in bodies]
    return Level(bodies, spawn, goals)


def _hollowed(body: Body, points: np.ndarray) -> Body:
    """One box around the spawn and all goals is a room or a sky, whichever way it faces."""
    box = body.parts[0].box
    if body.kind != "fixed" or len(body.parts) > 1 or box is None:
        return body
    if not (np.abs((points - box.centre) @ box.axes) < box.half).all():
        return body
    return Body(body.name, [Part(body.parts[0].vertices, body.parts[0].faces[:, ::-1])], "fixed", body.colour)
