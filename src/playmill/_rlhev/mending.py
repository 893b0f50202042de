"""A repairer that works from the diagnostics: it moves what they name, and keeps every object."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from playmill._scene.layout import Layout, Thing, parse_layout
from playmill._scene.result import Scene

_CLEAR = 0.02  # metres
_WAY = 0.8  # metres that are left free for the agent


def repair(layout: Mapping[str, Any], scene: Scene) -> dict[str, Any] | None:
    """Give a layout with the scene's defects mended, as far as their diagnostics tell how, or None if they do not."""
    before, done = parse_layout(dict(layout)).to_dict(), set[str]()
    mended = copy.deepcopy(before)
    objects = {own["name"]: own for own in mended.get("objects", [])}
    for defect in (own for check in scene.problems for own in check.defects):
        kind, named = defect["kind"], [objects[name] for name in defect["objects"] if name in objects]
        if not named or done.intersection(defect["objects"]):
            continue
        own = (
            min(named, key=lambda one: math.prod(one["size"])) if kind not in ("overlap", "low", "ledge") else named[0]
        )
        done.add(own["name"])
        if kind == "overlap" and (push := np.array(defect["push"])).any():
            gone = _moved(own, push * (1 + _CLEAR * (abs(push[1]) < 0.01) / np.linalg.norm(push)))
            if (push[1] > 0.01 and own["at"][1] > -0.01) or not _has_room(mended, gone):
                _relocate(mended, own)
            else:
                own.update(gone)
        elif kind == "floats" and own["at"][1] + defect["shift"][1] > -0.1:
            own["at"][1] = _support(mended, own, own["at"][1] + defect["shift"][1])
        elif kind == "ledge" and not own.get("loose") and _add_stairs(mended, defect):
            pass
        elif kind == "low" and own["at"][1] > 0.5:
            own["at"][1] = round(own["at"][1] + 2 - defect["value"], 3)
        else:
            _relocate(mended, own)
    return None if mended == before else mended


def _moved(own: dict[str, Any], by: np.ndarray) -> dict[str, Any]:
    return own | {"at": (np.add(own["at"], by).round(3) + 0.0).tolist()}


def _bounds(own: dict[str, Any]) -> np.ndarray:
    corners = np.concatenate([part.bounds for part in Thing.model_validate(own).parts()])
    return np.array([corners.min(0), corners.max(0)])


def _support(layout: dict[str, Any], own: dict[str, Any], height: float) -> float:
    """The top on which it landed, as the simulation lets it sink in a little."""
    tops = [0, *(other["at"][1] + other["size"][1] for other in layout["objects"] if other is not own)]
    return round(min([*(top for top in tops if abs(top - height) < 0.03), height], key=lambda top: top == height), 3)


def _gaps(layout: dict[str, Any], own: dict[str, Any], shifts: np.ndarray) -> np.ndarray:
    """For each shift, how far it then is from the other objects and from the spawn and goal. Negative, outside."""
    low, high = _bounds(own)[:, None] + shifts
    others = [_bounds(other) for other in layout["objects"] if other["name"] != own["name"]]
    others += [np.add(layout[name], [[-0.4, 0, -0.4], [0.4, 2, 0.4]]) for name in ("spawn", "goal")]
    apart = [
        np.where(
            (low[:, 1] < top[1] - 0.005) & (high[:, 1] > base[1] + 0.005),
            np.maximum(base - high, low - top)[:, ::2].max(1),
            np.inf,
        )
        for base, top in others
    ]
    half = np.array(layout.get("room", [np.inf] * 3))[::2] / 2 + 1e-6
    return np.where((np.maximum(-low, high)[:, ::2] <= half).all(1), np.min(apart, 0), -1)


def _has_room(layout: dict[str, Any], own: dict[str, Any]) -> bool:
    return bool(_gaps(layout, own, np.zeros((1, 3)))[0] >= 0)


def _relocate(layout: dict[str, Any], own: dict[str, Any]) -> None:
    """To the nearest other place on the floor that leaves a way around it, or failing that the roomiest."""
    steps = np.arange(-24, 25) / 4
    x, z = (axis.ravel() for axis in np.meshgrid(steps, steps))
    shifts = np.c_[x, np.full(len(x), layout["spawn"][1] - own["at"][1]), z]
    half, (low, high) = np.array(layout.get("room", [np.inf] * 3))[::2] / 2, _bounds(own)[:, ::2]
    shifts[:, ::2] = shifts[:, ::2].clip(-half - low, half - high)
    shifts = shifts[np.hypot(x, z) >= 0.5]
    beside = np.maximum(low + shifts[:, ::2] + half, half - high - shifts[:, ::2]).min(1)
    gaps = np.minimum(_gaps(layout, own, shifts), beside)
    if gaps[best := np.lexsort([np.linalg.norm(shifts, axis=1), -np.minimum(gaps, _WAY).round(2)])[0]] >= 0:
        own.update(_moved(own, shifts[best]))


def _add_stairs(layout: dict[str, Any], defect: dict[str, Any]) -> bool:
    """Against the side of the ledge at which the agent stood."""
    ledge = next(own for own in layout["objects"] if own["name"] in defect["objects"])
    place, rise, turn = np.array(defect["place"]), defect["value"], ledge.get("turn", 0)
    if layout["goal"][1] < place[1] - 0.1:  # it only stands in the way
        return False
    ways = {
        turn + own: np.array([math.sin(math.radians(turn + own)), 0, math.cos(math.radians(turn + own))])
        for own in range(0, 360, 90)
    }
    beyond = [
        -(place - ledge["at"]) @ way - ledge["size"][0 if n % 2 else 2] / 2 for n, way in enumerate(ways.values())
    ]
    (angle, way), deep = list(ways.items())[int(np.argmax(beyond))], 1.5 * rise
    at = place + way * (max(beyond) - deep / 2) - [0, rise, 0]
    stairs = {"name": f"stairs{len(layout['objects']) + 1}", "shape": "stairs", "size": [1.2, rise, round(deep, 3)]}
    stairs |= {"at": at.round(3).tolist(), "turn": angle}
    try:
        Layout.model_validate(layout | {"objects": [*layout["objects"], stairs]})
    except ValueError:
        return False
    layout["objects"].append(stairs)
    return True
