"""Follow points through a few mouse strokes, within any bars around its picture."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from playmill._path.bundle import Tracks
from playmill._path.pictures import find_scene
from playmill._path.strokes import Stroke
from playmill._path.view import HEIGHT, WIDTH, View
from playmill._video.index import VideoIndex
from playmill._video.read import luma
from playmill._video.source import Video

_CENTRE = np.array([WIDTH - 1, HEIGHT - 1]) / 2
_FEWEST_POINTS = 8
_LEAST_TRUST = 0.2  # from 0 to 1, by how alike a point's two patches look
_LEAST_MOTION = 0.3  # of a point, as a share of what the turn alone gives
_CLOSE_GUESS = 0.015  # radians
_BAR_CHANGE = 0.2  # a line of pixels is part of a bar if it changes by under this share of what lively lines do


def follow_strokes(
    video: Video, index: VideoIndex, strokes: list[Stroke], half_width: float
) -> Iterator[tuple[Stroke, Tracks]]:
    """Each stroke whose frames all decode. `half_width` is a guess of the tangent of half the view."""
    decoded = video.frames(index, np.unique([stroke.numbers for stroke in strokes]).tolist(), rough=True)
    planes = {number: _reduced(luma(frame)) for number, frame in decoded if not frame.is_corrupt}
    if not planes:
        return
    area = _active_area(list(planes.values()))
    pictures = {number: cv2.resize(plane[area], (WIDTH, HEIGHT)) for number, plane in planes.items()}
    height, width = next(iter(planes.values()))[area].shape
    pixel = np.array([2 / WIDTH, 2 * height / width / HEIGHT])  # its width and height, in half widths of the picture
    scene = find_scene(pictures.values())
    for stroke in strokes:
        if all(number in pictures for number in stroke.numbers):
            views = [View(pictures[number]) for number in stroke.numbers]
            yield stroke, _follow(views, scene, np.append(0, stroke.pan.cumsum()), pixel, half_width)


def _active_area(planes: list[np.ndarray]) -> tuple[slice, slice]:
    """The rows and columns between any bars. A bar need not be black: it is what stays the same as the camera turns."""
    change = np.array(planes[::3], np.float32).std(0)

    def between_bars(lines: np.ndarray) -> slice:
        lively = np.flatnonzero(lines >= _BAR_CHANGE * np.percentile(lines, 75))
        return slice(lively[0], lively[-1] + 1)

    return between_bars(change.mean(1)), between_bars(change.mean(0))


def _reduced(plane: np.ndarray) -> np.ndarray:
    """A copy in 8 bits, halved for as long as it stays wider than a `View`."""
    while plane.shape[1] >= 2 * WIDTH and len(plane) >= 2 * HEIGHT:
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return plane.copy() if plane.dtype == np.uint8 else (plane // 4).astype(np.uint8)


def _follow(views: list[View], scene: np.ndarray, guess: np.ndarray, pixel: np.ndarray, half_width: float) -> Tracks:
    """From the middle frame to each end. `guess` is the camera's heading in each frame."""
    middle, focal = len(views) // 2, 1 / (pixel * half_width)
    corners = views[middle].corners(scene, np.zeros(0, int))
    places = np.tile(corners, (len(views), 1, 1))
    whiten, turns = np.zeros((2, 2, len(views), len(corners))), np.zeros(len(views))
    for order in (range(middle, len(views)), range(middle, -1, -1)):
        alive = np.arange(len(corners))
        for old, new in pairwise(order):
            step = _step(views[old], views[new], places[old, alive], guess[new] - guess[old], focal)
            column, row = step.places.round().astype(int).T
            kept = scene[row, column] & (step.trust > _LEAST_TRUST)
            # A weapon turns with the camera, and would pass for something near that the player circles.
            moved = np.abs(step.places[:, 0] - places[old, alive[step.found], 0])
            kept &= moved >= _LEAST_MOTION * abs(step.turn) * focal[0]
            alive = alive[step.found][kept]
            places[new, alive] = step.places[kept]
            whiten[:, :, new, alive] = (step.whiten * np.sqrt(step.trust) / pixel[:, None])[..., kept]
            turns[new] = turns[old] + step.turn
    return Tracks(((places - _CENTRE) * pixel).transpose(2, 0, 1), whiten, turns)


class _Step(NamedTuple):
    """What `View.follow` gives, and the turn that the points suggest."""

    found: np.ndarray
    places: np.ndarray
    whiten: np.ndarray
    trust: np.ndarray
    turn: float


def _step(before: View, after: View, points: np.ndarray, turn: float, focal: np.ndarray) -> _Step:
    """Patches match best once the turn is undone, so a guess that proves wrong is corrected and tried again."""
    step = _Step(np.zeros(len(points), bool), points[:0], np.zeros((2, 2, 0)), np.zeros(0), turn)
    for _ in range(2 if len(points) >= _FEWEST_POINTS else 0):
        guess = step.turn
        found, places, whiten, trust = before.follow(after, points, points, _warp(guess, focal))
        if len(places) < _FEWEST_POINTS:
            break
        turn = float(np.median(_bearing(points[found], focal) - _bearing(places, focal)))
        step = _Step(found, places, whiten, trust, turn)
        if abs(turn - guess) < _CLOSE_GUESS:
            break
    return step


def _bearing(places: np.ndarray, focal: np.ndarray) -> np.ndarray:
    return np.arctan((places[:, 0] - _CENTRE[0]) / focal[0])


def _warp(turn: float, focal: np.ndarray) -> np.ndarray:
    """The homography of a turn to the right."""
    lens = np.array([[focal[0], 0, _CENTRE[0]], [0, focal[1], _CENTRE[1]], [0, 0, 1]])
    cos, sin = np.cos(turn), np.sin(turn)
    return lens @ np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]]) @ np.linalg.inv(lens)
