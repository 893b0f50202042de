"""Draw a level from above at a slant, cut open at head height, with its defects and the agent's route."""

from typing import NamedTuple

import cv2
import numpy as np

from playmill._scene.columns import Solids
from playmill._scene.level import Body, Level, Part, about_y
from playmill._scene.parts import normals
from playmill._scene.result import Scene

_SIZE = (720, 480)
_SLANT = np.radians(56)
_CLOSE = 3.2  # agent heights across a close-up
_BATCH = 1 << 21  # pixels
_UNDER = 1e-4  # metres by which a section lies below the cut
_GROUND, _INK = (238, 241, 245), (27, 35, 48)
_KINDS = {"fixed": (205, 208, 214), "loose": (222, 176, 110), "mover": (170, 130, 220)}
_BAD, _ROUTE, _GOAL = (226, 66, 60), (37, 99, 201), (28, 150, 84)


class View(NamedTuple):
    check: str | None = None  # a close-up of its worst defect; otherwise the whole
    turn: float = 0  # degrees


def picture(level: Level, scene: Scene, view: View, height: float) -> bytes:
    """A PNG."""
    problems = [scene[view.check]] if view.check else scene.problems
    places = np.reshape([own["place"] for check in problems for own in check.defects[:20] if own["place"]], (-1, 3))
    marks = np.reshape([*([] if level.spawn is None else [level.spawn]), *level.goals.values(), *scene.route], (-1, 3))
    close, heights = bool(view.check and len(places)), level.bounds[..., 1]
    shown = places[:1] if close else np.r_[marks, places]
    cut = shown[:, 1].max() + 1.15 * height if len(shown) else heights.min() + 0.7 * np.ptp(heights)
    square = about_y(np.radians(view.turn)) @ Solids(level, 45).turn
    eye = np.array([[1, 0, 0], [0, -np.cos(_SLANT), np.sin(_SLANT)], [0, np.sin(_SLANT), np.cos(_SLANT)]])
    eye = eye @ about_y(np.radians(-30)) @ square
    triangles, owners, cuts = _cut_open(level, square, cut, marks[:, 1].min(initial=cut - 0.1) + 0.1)
    above = triangles[..., 1] - cuts[:, None]
    corners = (triangles - np.maximum(above, 0)[..., None] * [0, 1, 0])[above.min(1) < 0].reshape(-1, 3)
    seen = (shown if close else np.r_[corners, shown, shown + np.array([0, 1.3 * height, 0])]) @ eye.T
    low, high = seen.min(0), seen.max(0)
    scale = _SIZE[1] / (_CLOSE * height) if close else 0.94 * (_SIZE / np.maximum(high - low, 1e-3)[:2]).min()

    def on_screen(points: np.ndarray) -> np.ndarray:
        return (points @ eye.T - (low + high) / 2) * scale + np.array([*_SIZE, 0]) / 2

    defects = (own for check in problems if check.status == "fail" for own in check.defects)
    blamed = {name for own in defects if own["kind"] not in ("trap", "fall") for name in own["objects"]}
    colours = np.array([_colour(body, body.name in blamed) for body in level.bodies])[owners]
    outward = normals(triangles)
    facing = outward @ eye[2]
    light = 0.72 + 0.28 * outward @ np.array([-0.45, 0.85, 0.27])
    light[np.isclose(above, -_UNDER).all(1)] = 0.42
    kept = (above.min(1) < 0) & (facing > 0)
    colours, nearest = (colours * light[:, None])[kept], _nearest(on_screen(triangles[kept]), above[kept])
    image = np.r_[colours, [_GROUND]].astype(np.uint8)[nearest]
    surface = np.r_[(owners + outward.round(1) @ [0.11, 0.23, 0.05])[kept], -9][nearest]
    edges = np.abs(np.diff(surface, axis=0, prepend=surface[:1])) + np.abs(np.diff(surface, prepend=surface[:, :1]))
    image[edges > 0.04] = image[edges > 0.04] * 0.72
    _annotate(image, level, on_screen(marks), on_screen(places), height * scale * np.cos(_SLANT))
    return cv2.imencode(".png", image[..., ::-1], [cv2.IMWRITE_PNG_COMPRESSION, 4])[1].tobytes()


def _cut_open(level: Level, square: np.ndarray, cut: float, low: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Triangles, their bodies, and the heights at which they are cut. The two outer walls in front are cut low."""
    parts = [(number, part) for number, body in enumerate(level.bodies) for part in body.parts]
    plans = [(part.vertices @ square.T)[:, ::2] for _, part in parts]
    starts, ends = np.array([own.min(0) for own in plans]), np.array([own.max(0) for own in plans])
    spans = ends.max(0) - starts.min(0)
    fronts = ((starts > ends.max(0) - 0.2 * spans) & ((ends - starts) > 0.6 * spans)[:, ::-1]).any(1)
    cuts = np.where(fronts, low, cut)
    pieces = [np.r_[part.triangles, _section(part, own - _UNDER)] for (_, part), own in zip(parts, cuts, strict=True)]
    counts = list(map(len, pieces))
    return np.concatenate(pieces), np.repeat([number for number, _ in parts], counts), np.repeat(cuts, counts)


def _section(part: Part, height: float) -> np.ndarray:
    """The triangles that close a convex solid where it is cut."""
    if not part.convex or not part.bounds[0, 1] < height < part.bounds[1, 1]:
        return np.empty((0, 3, 3))
    low, high = part.triangles.reshape(-1, 3), np.roll(part.triangles, 1, 1).reshape(-1, 3)
    low, high = (own[(low[:, 1] < height) & (height <= high[:, 1])] for own in (low, high))
    rim = low + (high - low) * ((height - low[:, 1]) / (high - low)[:, 1])[:, None]
    rim[:, 1] = height
    rim = rim[np.argsort(np.arctan2(*(rim - rim.mean(0))[:, ::2].T))]
    return np.stack(np.broadcast_arrays(rim[:1], rim[1:-1], rim[2:]), 1)


def _colour(body: Body, blamed: bool) -> np.ndarray:
    own = (
        np.array(_KINDS[body.kind]) if body.colour is None or body.kind == "mover" else 60 + 195 * np.array(body.colour)
    )
    # A floor that a defect only stands on would turn the whole picture red.
    share = blamed * (0.85 if body.kind == "loose" else 0.3)
    return own + share * (_BAD - own)


def _nearest(screen: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """For each pixel, the triangle in front that is below its cut there, or -1."""
    wide, high = _SIZE
    corners = np.concatenate([screen, heights[..., None]], -1)
    corners = np.take_along_axis(corners, corners[..., 1].argsort(1)[..., None], 1)
    first, last = np.ceil(corners[:, ::2, 1].T - 0.5).clip(0, high).astype(int)
    best, far = np.full(wide * high, -1), np.abs(screen[..., 2]).max(initial=1)
    sizes = (last - first) * (np.ptp(corners[..., 0].clip(0, wide), axis=1) + 4)
    for batch in np.split(np.arange(len(corners)), np.flatnonzero(np.diff(sizes.cumsum() // _BATCH)) + 1):
        which, rows = _runs(first[batch], last[batch])
        top, middle, bottom = corners[numbers := batch[which]].transpose(1, 0, 2)
        upper = (rows + 0.5 < middle[:, 1])[:, None]
        ends = [
            start + (end - start) * ((rows + 0.5 - start[:, 1]) / np.maximum(end[:, 1] - start[:, 1], 1e-9))[:, None]
            for start, end in ((top, bottom), (np.where(upper, top, middle), np.where(upper, middle, bottom)))
        ]
        left, right = np.where((ends[0][:, 0] < ends[1][:, 0])[:, None], ends, ends[::-1])
        slope = (right - left) / np.maximum(right[:, :1] - left[:, :1], 1e-9)
        origin = left + slope * (0.5 - left[:, :1])
        line, columns = _runs(*(np.ceil(own[:, 0] - 0.5).clip(0, wide).astype(int) for own in (left, right)))
        depth, level = (origin[:, axis][line] + slope[:, axis][line] * columns for axis in (2, 3))
        keys = ((depth / far + 2) * 2**22).astype(np.int64) << 24 | numbers[line]
        np.maximum.at(best, (rows * wide)[line] + columns, np.where(level <= 0, keys, -1))
    return np.where(best < 0, -1, best & (1 << 24) - 1).reshape(high, wide)


def _runs(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number in each range, with the range that it is in."""
    which = np.repeat(np.arange(len(first)), counts := np.maximum(last - first, 0))
    return which, np.arange(len(which)) + (first - counts.cumsum() + counts)[which]


def _annotate(image: np.ndarray, level: Level, marks: np.ndarray, places: np.ndarray, tall: float) -> None:
    points, has_spawn = marks[:, :2].clip(-1e5, 1e5).round().astype(np.int32), level.spawn is not None
    posts = points[: has_spawn + len(level.goals)].tolist()
    cv2.polylines(image, [points[len(posts) :]], False, _ROUTE, 2, cv2.LINE_AA)
    for number, (x, y) in enumerate(posts):
        colour, words = (_ROUTE, "spawn") if number < has_spawn else (_GOAL, "goal")
        cv2.circle(image, (x, y), 5 if len(posts) < 6 else 3, colour, -1, cv2.LINE_AA)
        if number < has_spawn or len(posts) < 6:
            top = y - round(min(max(tall, 12), 300))
            cv2.line(image, (x, y), (x, top), colour, 2, cv2.LINE_AA)
            cv2.rectangle(image, (x, top - 17), (x + 10 * len(words) + 2, top), colour, -1)
            cv2.putText(image, words, (x + 3, top - 5), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255,) * 3, 1, cv2.LINE_AA)
    for x, y in places[:, :2].clip(-1e5, 1e5).round().astype(int).tolist():
        for colour, width in ((_INK, 4), (_BAD, 2)):
            cv2.circle(image, (x, y), 13, colour, width, cv2.LINE_AA)
