"""A level as every check sees it: named bodies of triangles, in metres with Y up."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Literal, Self

import numpy as np

from playmill._errors import PlaymillError

MOST_TRIANGLES = 1_000_000
MOST_BODIES = 20_000
FARTHEST = 10_000  # metres from the origin

Kind = Literal["fixed", "loose", "mover"]

CORNERS = np.array(list(product((-1.0, 1.0), repeat=3)))
BOX_FACES = np.array([
    (0, 1, 3), (0, 3, 2), (4, 7, 5), (4, 6, 7), (0, 4, 5), (0, 5, 1),
    (2, 3, 7), (2, 7, 6), (0, 2, 6), (0, 6, 4), (1, 5, 7), (1, 7, 3),
])  # fmt: skip


def about_y(radians: float) -> np.ndarray:
    cos, sin = np.cos(radians), np.sin(radians)
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])


@dataclass(frozen=True)
class Box:
    centre: np.ndarray
    axes: np.ndarray  # as the columns of a rotation, with the most upright one second
    half: np.ndarray

    @property
    def upright(self) -> bool:
        return bool(np.hypot(self.axes[0, 1], self.axes[2, 1]) * self.half.max() < 2e-4)


@dataclass(frozen=True)
class Part:
    """Faces run anticlockwise, seen from outside."""

    vertices: np.ndarray
    faces: np.ndarray
    convex: bool = False  # and closed, so that it is its own hull
    box: Box | None = None

    @classmethod
    def of_box(cls, box: Box) -> Self:
        return cls(box.centre + (CORNERS * box.half) @ box.axes.T, BOX_FACES, True, box)

    @property
    def triangles(self) -> np.ndarray:
        return self.vertices[self.faces]

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.array([self.vertices.min(0), self.vertices.max(0)])


@dataclass(frozen=True)
class Body:
    name: str
    parts: list[Part]
    kind: Kind = "fixed"
    colour: tuple[float, float, float] | None = None

    @cached_property
    def bounds(self) -> np.ndarray:
        corners = np.concatenate([part.bounds for part in self.parts])
        return np.array([corners.min(0), corners.max(0)])


@dataclass(frozen=True)
class Level:
    bodies: list[Body]
    spawn: np.ndarray | None
    goals: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_size(len(self.bodies), sum(len(part.faces) for body in self.bodies for part in body.parts))
        marks = self.goals | ({} if self.spawn is None else {"spawn": self.spawn})
        for name, points in (*((body.name, body.bounds) for body in self.bodies), *marks.items()):
            check_place(name, points)

    @cached_property
    def bounds(self) -> np.ndarray:
        """(bodies, 2, 3)"""
        return np.array([body.bounds for body in self.bodies])

    def names(self, bodies: np.ndarray | list[int]) -> list[str]:
        return list(dict.fromkeys(self.bodies[number].name for number in bodies))

    def of_kind(self, kind: Kind) -> list[int]:
        return [number for number, body in enumerate(self.bodies) if body.kind == kind]


def outline(level: Level) -> dict[str, Any]:
    """The spawn, the goals, and each object's kind and bounds, as plain data."""
    return {
        "spawn": None if level.spawn is None else level.spawn.round(3).tolist(),
        "goals": {name: at.round(3).tolist() for name, at in level.goals.items()},
        "objects": {own.name: {"kind": own.kind, "bounds": own.bounds.round(3).tolist()} for own in level.bodies},
    }


def check_size(bodies: int, triangles: int) -> None:
    for count, most, what in ((bodies, MOST_BODIES, "objects"), (triangles, MOST_TRIANGLES, "triangles")):
        if count > most:
            raise PlaymillError(f"It has more {what} than the limit of {most:,}. Export its collision shapes alone.")


def check_place(name: str, points: np.ndarray) -> None:
    if not (np.abs(points) <= FARTHEST).all():
        raise PlaymillError(f"{name} lies over {FARTHEST:,} m from the origin, or is not a number. Use metres.")


def touching(bounds: np.ndarray, box: np.ndarray, margin: float = 0) -> np.ndarray:
    """Which of many bounds, (n, 2, 3), meet one."""
    return ((bounds[:, 0] <= box[1] + margin) & (bounds[:, 1] >= box[0] - margin)).all(1)
