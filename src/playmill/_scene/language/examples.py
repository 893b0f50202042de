"""What a language model imitates in its warm-up: sound rooms, and repairs of rooms that were broken on purpose."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from playmill._core.errors import PlaymillError
from playmill._scene.feedback.procedural import seeded_rng
from playmill._scene.language.grid_rooms import grid_plan, grid_room
from playmill._scene.layout import LayoutJson, compact
from playmill._scene.profile import Profile
from playmill._scene.result import Scene
from playmill._scene.verify import layout_bytes, verify_one

_TRIES = 8  # to make a sound room, or to break one
_FAULTS_SHOWN = 2  # of each check


class Example(NamedTuple):
    brief: str
    request: str  # the brief, or a broken layout and its faults
    answer: str


class ExampleOrder(NamedTuple):
    brief: str
    seed: int
    is_repair: bool


def make_example(profile: Profile, order: ExampleOrder) -> Example | None:
    """None if no sound room is found for the brief."""
    rng = seeded_rng(order.brief, order.seed)
    try:
        plan = grid_plan(order.brief)
    except PlaymillError:
        return None
    rooms = (grid_room(plan, rng) for _ in range(_TRIES))
    room = next((room for room in rooms if room and _verify(room, order.brief, profile).passed), None)
    if room is None:
        return None
    room = _counted_down(room)
    if order.is_repair and room["objects"]:
        for _ in range(_TRIES):
            broken = _broken(room, rng)
            if not (scene := _verify(broken, order.brief, profile)).passed:
                return Example(order.brief, repair_request(broken, scene), _written(room))
    return Example(order.brief, order.brief, _written(room))


def repair_request(layout: Mapping[str, object], scene: Scene) -> str:
    faults = []
    for check in scene.problems:
        messages = [defect["message"] for defect in check.defects if defect["kind"] != "unchecked"]
        faults += messages[:_FAULTS_SHOWN] or [check.message]
    return f"{_written(layout)}\nMend: {' '.join(faults)}"


def _verify(layout: LayoutJson, brief: str, profile: Profile) -> Scene:
    return verify_one(("example", layout_bytes(layout)), profile, brief=brief)


def _broken(room: LayoutJson, rng: np.random.Generator) -> LayoutJson:
    """With a prop dropped, added, lifted, or put on another's place or on the goal."""
    items = [item.copy() for item in room["objects"]]
    index = int(rng.integers(len(items)))
    item = items[index]
    match rng.choice(["drop", "add", "lift", "collide", "collide", "collide"]):
        case "drop":
            del items[index]
        case "add":
            x, z = np.fix(rng.uniform(-0.5, 0.5, 2) * room["room"][::2]).tolist()
            items.insert(index + 1, {**item, "at": [x, 0, z]})
        case "lift":
            item["at"] = [item["at"][0], item["at"][1] + 1, item["at"][2]]
        case _:
            places = [room["goal"], *(other["at"] for other in items if other is not item)]
            item["at"] = places[rng.integers(len(places))]
    return _counted_down({**room, "objects": items})


def _counted_down(room: LayoutJson) -> LayoutJson:
    """With names such as crate3, crate2 and crate1.

    A model then copies each count from the brief once. Counting up, it must compare the two after every prop.
    """
    numbers = Counter[str]()
    items = [item.copy() for item in room["objects"]]
    for item in reversed(items):
        kind = item["name"].rstrip("0123456789")
        numbers[kind] += 1
        item["name"] = f"{kind}{numbers[kind]}"
    return {**room, "objects": items}


def _written(layout: Mapping[str, Any]) -> str:
    """In the compact form. Each prop bears its number, so that a model need not count lines."""
    lines = compact(layout).splitlines()
    for place, item in enumerate(reversed(layout.get("objects", [])), 1):
        stem, rest = lines[-place].split(" ", 1)
        if item["name"].rstrip("0123456789") == stem:
            lines[-place] = f"{item['name']} {rest}"
    return "\n".join(lines)
