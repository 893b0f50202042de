"""The JSON layout: a room and simple objects, small enough for a model to write."""

import json
import math
import re
from collections import Counter
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from playmill._errors import PlaymillError
from playmill._scene.fields import Fields, Point, problems
from playmill._scene.level import Body, Box, Level, Part, about_y
from playmill._scene.marks import is_left_out, is_named, marked
from playmill._scene.profile import Profile

MOST_BYTES = 1 << 20
SHELL = ("floor", "ceiling", "wall-west", "wall-east", "wall-north", "wall-south")
_THICK = 0.2  # of the shell
_SIDES = 16  # of a cylinder

Length = Annotated[float, Field(ge=0.01, le=500)]
Lower = BeforeValidator(lambda given: given.strip().lower() if isinstance(given, str) else given)


class Thing(Fields):
    name: str = Field(min_length=1, max_length=100)
    shape: Annotated[Literal["box", "cylinder", "ramp", "stairs", "table"], Lower] = "box"
    size: tuple[Length, Length, Length]
    at: Point  # the middle of its base
    turn: float = Field(default=0, ge=-3600, le=3600)  # degrees, anticlockwise from above
    loose: bool = False
    colour: str | None = Field(default=None, pattern="^#[0-9a-fA-F]{6}$")

    def parts(self) -> list[Part]:
        turn, at, size = about_y(math.radians(self.turn)), np.array(self.at), np.array(self.size)
        if self.shape in ("cylinder", "ramp"):
            vertices, faces = _cylinder() if self.shape == "cylinder" else _ramp()
            return [Part(at + (vertices * size) @ turn.T, faces, True)]
        boxes = _boxes(self.shape, *self.size)
        return [Part.of_box(Box(at + turn @ centre, turn, np.array(own) / 2)) for centre, own in boxes]


class Layout(Fields):
    version: Literal[1] = 1
    room: tuple[Length, Length, Length] | None = None  # inside, around the origin, with its floor at 0
    spawn: Point
    goal: Point
    objects: list[Thing] = Field(default=[], max_length=1000)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        names = Counter([*(own.name for own in self.objects), "spawn", "goal", *(SHELL if self.room else ())])
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"the name {twice[0]!r} is taken. Give each object one of its own")
        if self.room:
            points = {"spawn": self.spawn, "goal": self.goal} | {own.name: own.at for own in self.objects}
            for name, (x, y, z) in points.items():
                if abs(x) > self.room[0] / 2 or abs(z) > self.room[2] / 2 or not -_THICK <= y <= self.room[1]:
                    raise ValueError(f"{name} is outside the room, whose middle is at x = 0 and z = 0. Move it in")
        return self

    def to_dict(self) -> dict[str, Any]:
        return {"version": 1} | self.model_dump(mode="json", exclude_defaults=True)

    def level(self, profile: Profile) -> Level:
        bodies = _shell(*self.room) if self.room else []
        for own in self.objects:
            colour = tuple(part / 255 for part in bytes.fromhex(own.colour[1:])) if own.colour else None
            kind = "mover" if is_named(own.name, profile.movers) else "loose" if own.loose else "fixed"
            bodies.append(Body(own.name, own.parts(), kind, colour))  # type: ignore[arg-type]
        nodes = {"spawn": self.spawn, "goal": self.goal} | {own.name: own.at for own in self.objects}
        # An object cannot slip past the checks by calling itself "Goal".
        kept = [own for own in bodies if is_named(own.name, ["spawn", "goal"]) or not is_left_out(own.name, profile)]
        return marked(kept, {name: np.array(at) for name, at in nodes.items()}, profile)


def parse_layout(given: Any) -> Layout:
    """From its fields, a file's bytes, or a model's text with the JSON somewhere in it."""
    try:
        if isinstance(given, str | bytes) and len(given) > MOST_BYTES:
            raise PlaymillError("The layout is larger than the limit of 1 MB. Export a large level as glTF.")
        if isinstance(given, bytes):
            given = json.loads(given)
        elif isinstance(given, str):
            answer = given.rpartition("</think>")[2]
            start = re.search(r'\{\s*"', answer)
            given = json.JSONDecoder().raw_decode(answer, start.start() if start else 0)[0]
        return Layout.model_validate(given)
    except ValidationError as error:
        raise PlaymillError(f"The layout is wrong. {problems(error)}") from None
    except (ValueError, RecursionError) as error:
        raise PlaymillError(f"The layout is not valid JSON ({error}). Mend it, or save it again.") from None


def _shell(wide: float, high: float, deep: float) -> list[Body]:
    half, bodies = np.array([wide, high, deep]) / 2, []
    for name, axis, side in zip(SHELL, (1, 1, 0, 0, 2, 2), (-1, 1) * 3, strict=True):
        centre, own = np.array([0, half[1], 0]), half + _THICK
        centre[axis] += side * (half[axis] + _THICK / 2)
        own[axis] = _THICK / 2
        bodies.append(Body(name, [Part.of_box(Box(centre, np.eye(3), own))]))
    return bodies


def _boxes(shape: str, wide: float, high: float, deep: float) -> list[tuple[tuple, tuple]]:
    """Each one's centre and size. Stairs rise towards +z, as a ramp does."""
    if shape == "box":
        return [((0, high / 2, 0), (wide, high, deep))]
    if shape == "table":
        thick = min(0.06, wide / 4, high / 4, deep / 4)
        legs = [(x * (wide - thick) / 2, (high - thick) / 2, z * (deep - thick) / 2) for x in (-1, 1) for z in (-1, 1)]
        return [((0, high - thick / 2, 0), (wide, thick, deep)), *((leg, (thick, high - thick, thick)) for leg in legs)]
    count = min(math.ceil(high / 0.2 - 1e-9), 50)
    rise, run = high / count, deep / count
    return [((0, rise * (n + 1) / 2, run * (n + 0.5) - deep / 2), (wide, rise * (n + 1), run)) for n in range(count)]


def _ramp() -> tuple[np.ndarray, np.ndarray]:
    vertices = [(x, y, z) for x in (-0.5, 0.5) for y, z in ((0, -0.5), (0, 0.5), (1, 0.5))]
    faces = [(0, 1, 2), (3, 5, 4), (0, 3, 4), (0, 4, 1), (1, 4, 5), (1, 5, 2), (0, 2, 5), (0, 5, 3)]
    return np.array(vertices), np.array(faces)


def _cylinder() -> tuple[np.ndarray, np.ndarray]:
    angles, top = np.arange(_SIDES) * 2 * np.pi / _SIDES, _SIDES
    vertices = [(np.cos(angle) / 2, y, np.sin(angle) / 2) for y in (0, 1) for angle in angles]
    faces = [face for n in range(1, _SIDES - 1) for face in ((0, n, n + 1), (top, top + n + 1, top + n))]
    for n in range(_SIDES):
        after = (n + 1) % _SIDES
        faces += [(n, top + n, top + after), (n, top + after, after)]
    return np.array(vertices), np.array(faces)
