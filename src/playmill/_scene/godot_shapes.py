"""A level's bodies to and from the forms that the Godot scripts use."""

from typing import Any

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from playmill._scene.engine import TooMuch
from playmill._scene.level import BOX_FACES, CORNERS, Body, Level, Part, check_place, check_size
from playmill._scene.marks import is_left_out, is_named, marked
from playmill._scene.parts import closed, parts_of, prisms, volume
from playmill._scene.profile import Profile

_MOST_PRISMS = 2000  # of one loose body
_PLANE = 50  # metres to each side at which an endless plane is cut


def placement(numbers: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and the origin."""
    rows = np.reshape(numbers, (4, 3))
    return rows[:3].T, rows[3]


def level_from(scene: dict[str, Any], profile: Profile) -> tuple[Level, dict[str, Any]]:
    """Also what Godot said of each body, by its name."""

    def within(path: str) -> list[str]:
        return ["/".join(path.split("/")[:count]) for count in range(1, path.count("/") + 2)]

    kept = {
        own["name"]: own for own in scene["bodies"] if not any(is_left_out(up, profile) for up in within(own["name"]))
    }
    meshes, bodies = [_mesh(shape) for shape in scene["shapes"]], []
    check_size(len(kept), sum(len(meshes[shape][1]) for own in kept.values() for shape, _ in own["parts"]))
    for name, own in kept.items():
        parts = []
        for shape, numbers in own["parts"]:
            (vertices, faces), (matrix, origin) = meshes[shape], placement(numbers)
            if len(faces):
                check_place(name, vertices := vertices @ matrix.T + origin)
                parts += parts_of(vertices, faces[:, ::-1] if np.linalg.det(matrix) < 0 else faces)
        moved = own["end"] is None or (own["kind"] == "fixed" and not np.allclose(own["start"], own["end"], atol=1e-3))
        moves = moved or any(is_named(up, profile.movers) for up in within(name))
        bodies += [Body(name, parts, "mover" if moves else own["kind"])] if parts else []
    return marked(bodies, {name: np.array(at) for name, at in scene["nodes"].items()}, profile), kept


def _mesh(shape: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    kind, points = shape["kind"], np.reshape(shape.get("points", []), (-1, 3))
    if kind == "BoxShape":
        return CORNERS * np.abs(shape["half"]), BOX_FACES
    if kind == "ConcavePolygonShape":
        return points, np.arange(len(points)).reshape(-1, 3)[:, ::-1]  # Godot's faces run clockwise
    if kind == "PlaneShape":
        up, *along = np.linalg.svd(points[1:])[2]
        return _hull(points[0] - points[1] / 2 + CORNERS @ np.array([up / 2, *(_PLANE * own for own in along)]))
    if kind == "HeightMapShape":
        heights = np.reshape(shape["heights"], (-1, shape["width"]))
        z, x = np.indices(heights.shape) - (np.array(heights.shape)[:, None, None] - 1) / 2
        first, row = np.arange(heights.size).reshape(heights.shape)[:-1, :-1].reshape(-1, 1), shape["width"]
        return np.stack([x, heights, z], -1).reshape(-1, 3), (first + np.array([0, row, 1, 1, row, row + 1])).reshape(
            -1, 3
        )
    if kind != "ConvexPolygonShape":
        angles, half = np.arange(24) * np.pi / 12, shape["height"] / 2
        rises = [0.0] if kind == "CylinderShape" else np.arange(7) * np.pi / 12
        rings = [
            np.c_[shape["radius"] * np.cos(rise) * np.c_[np.cos(angles), np.sin(angles)], np.full(24, side * end)]
            for rise in rises
            for side, end in ((own, half + shape["radius"] * np.sin(rise)) for own in (-1, 1))
        ]
        # A capsule lies along Z, and a cylinder along Y.
        points = np.concatenate(rings)[:, [0, 1, 2] if kind == "CapsuleShape" else [0, 2, 1]]
    return _hull(points)


def _hull(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not len(points):
        return points, np.empty((0, 3), int)
    try:
        hull = ConvexHull(points)
    except QhullError:  # it is flat
        return _hull((points[:, None] + CORNERS / 1000).reshape(-1, 3))
    inwards = np.linalg.det(points[hull.simplices] - points[hull.vertices].mean(0)) < 0
    return points, np.where(inwards[:, None], hull.simplices[:, ::-1], hull.simplices)


def described(body: Body, free: bool) -> dict[str, Any]:
    """For replica.gd. Godot takes a body's origin for its centre of mass.

    Masses are brought closer together, as under Bullet a heavy body crushes a light one.
    """
    centre, mass, parts = body.bounds.mean(0), 1.0, list[dict[str, Any]]()
    if free and all(own.convex or closed(own) for own in body.parts) and (size := sum(map(volume, body.parts))) > 1e-9:
        triangles = np.concatenate([own.triangles for own in body.parts]) - centre
        centre, mass = centre + np.linalg.det(triangles) @ triangles.sum(1) / 24 / size, size**0.5
    for part in body.parts:
        parts += _shapes(part, centre, free)
    if free and len(parts) > _MOST_PRISMS:
        raise TooMuch(f"{body.name} is loose and has over {_MOST_PRISMS:,} concave triangles. Use a simpler shape.")
    return {"loose": free, "centre": centre, "mass": mass, "parts": parts}


def _shapes(part: Part, centre: np.ndarray, free: bool) -> list[dict[str, Any]]:
    if part.box:
        return [{"half": part.box.half, "place": np.r_[part.box.axes.T.ravel(), part.box.centre - centre]}]
    if part.convex:
        return [{"hull": part.vertices - centre}]
    return [{"hull": own - centre} for own in prisms(part.triangles)] if free else [{"faces": part.triangles - centre}]
