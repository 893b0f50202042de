"""Where an upright cylinder fits: at each point of the plan, the heights that solids take within its radius.

The answer is exact at each point, so a grid of them errs only between its points.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from playmill._scene.level import Level, Part, about_y
from playmill._scene.parts import normals

VOID = -20_000.0  # the floor below everything
SLACK = 0.002  # metres by which a step may be too high, or a ceiling too low
_TICKS = 10_000  # a metre, so that a point's number and a height sort as one integer
_BATCH = 1 << 17


class Spans(NamedTuple):
    point: np.ndarray
    low: np.ndarray
    high: np.ndarray
    footing: np.ndarray  # the top of what is level enough to stand on
    body: np.ndarray


@dataclass(frozen=True)
class Grid:
    origin: np.ndarray
    cell: float
    shape: tuple[int, int]

    def places(self, cells: np.ndarray) -> np.ndarray:
        return self.origin + self.cell * np.stack(np.divmod(cells, self.shape[1]), -1)

    def cells(self, places: np.ndarray) -> np.ndarray:
        rows, columns = np.rint((places - self.origin) / self.cell).astype(int).clip(0, np.array(self.shape) - 1).T
        return rows * self.shape[1] + columns

    def around(self, place: np.ndarray, reach: float) -> np.ndarray:
        """The cells within reach, nearest first."""
        low, high = (np.floor((place + side * reach - self.origin) / self.cell).astype(int) for side in (-1, 1))
        rows, columns = (np.arange(max(low[n], 0), min(high[n] + 2, self.shape[n])) for n in (0, 1))
        cells = (rows[:, None] * self.shape[1] + columns).ravel()
        distances = np.linalg.norm(self.places(cells) - place, axis=1)
        return cells[np.argsort(distances, kind="stable")][: np.count_nonzero(distances <= reach)]


class Solids:
    """A level, turned so that most of its walls run along the axes. `turn` takes the level's points to these."""

    def __init__(self, level: Level, slope: float) -> None:
        parts = [(number, part) for number, body in enumerate(level.bodies) for part in body.parts]
        boxes = [(number, part.box) for number, part in parts if part.box and part.box.upright]
        meshes = [(number, *_lid(part)) for number, part in parts if not (part.box and part.box.upright)]
        triangles = np.concatenate([np.empty((0, 3, 3)), *(own for _, own, _ in meshes)])
        centres, halves = (np.reshape([getattr(box, name) for _, box in boxes], (-1, 3)) for name in ("centre", "half"))
        along = np.reshape([box.axes[:, 0] for _, box in boxes], (-1, 3))
        faces = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
        sides = 8 * halves[:, 1:2] * halves[:, ::2].sum(1, keepdims=True) * along
        self.turn = about_y(_main_direction(np.concatenate([faces, sides])))
        self._centres, self._halves, self._along = centres @ self.turn.T, halves, (along @ self.turn.T)[:, ::2]
        self._triangles = triangles @ self.turn.T
        self._normals = normals(self._triangles)
        self._level = np.abs(self._normals[:, 1]) >= math.cos(math.radians(slope + 0.1))
        owners, self._depths = (np.repeat([own[n] for own in meshes], [len(own[1]) for own in meshes]) for n in (0, 2))
        self._bodies = np.concatenate([[number for number, _ in boxes], owners]).astype(int)
        reach = np.abs(self._along) * halves[:, :1] + np.abs(self._along[:, ::-1]) * halves[:, 2:]
        self._low = np.concatenate([self._centres[:, ::2] - reach, self._triangles.min(1)[:, ::2]])
        self._high = np.concatenate([self._centres[:, ::2] + reach, self._triangles.max(1)[:, ::2]])

    def grid(self, cell: float, margin: float) -> Grid:
        low, high = self._low.min(0) - margin, self._high.max(0) + margin
        rows, columns = np.ceil((high - low) / cell).astype(int).tolist()
        return Grid((low + high) / 2 - cell * np.array([rows, columns]) / 2, cell, (rows + 1, columns + 1))

    def on_grid(self, grid: Grid, radius: float) -> Iterator[Spans]:
        first = np.ceil((self._low - radius - grid.origin) / grid.cell).astype(int)
        sizes = np.floor((self._high + radius - grid.origin) / grid.cell).astype(int) + 1 - first
        counts = sizes.prod(1)
        ends = counts.cumsum()
        for start in range(0, ends[-1], _BATCH):
            numbers = np.arange(start, min(start + _BATCH, ends[-1]))
            solids = np.searchsorted(ends, numbers, "right")
            rows, columns = np.divmod(numbers - (ends - counts)[solids], sizes[:, 1][solids])
            rows, columns = rows + first[:, 0][solids], columns + first[:, 1][solids]
            x, z = grid.origin[0] + grid.cell * rows, grid.origin[1] + grid.cell * columns
            yield from self._spans(rows * grid.shape[1] + columns, x, z, solids, radius)

    def at(self, places: np.ndarray, radius: float) -> Iterator[Spans]:
        """For places that lie close together."""
        near = np.flatnonzero(((self._low <= places.max(0) + radius) & (self._high >= places.min(0) - radius)).all(1))
        for start in range(0, len(near), size := max(16 * _BATCH // len(places), 1)):
            own = near[start : start + size]
            within = (self._low[own, None] <= places + radius) & (self._high[own, None] >= places - radius)
            solids, points = np.nonzero(within[..., 0] & within[..., 1])
            yield from self._spans(points, places[points, 0], places[points, 1], own[solids], radius)

    def within(self, feet: np.ndarray, radius: float, low: float, high: float) -> list[int]:
        """The bodies that a cylinder meets at any of these points, from `low` to `high` above them. Most met first."""
        met = [
            own.body[(own.high > feet[own.point, 1] + low) & (own.low < feet[own.point, 1] + high)]
            for own in self.at(feet[:, ::2], radius)
        ]
        bodies, counts = np.unique(np.concatenate([np.empty(0, int), *met]), return_counts=True)
        return bodies[np.argsort(-counts, kind="stable")].tolist()

    def _spans(self, points: np.ndarray, x: np.ndarray, z: np.ndarray, solids: np.ndarray, r: float) -> Iterator[Spans]:
        """`solids` is in order, so the boxes come first."""
        split = np.searchsorted(solids, len(self._centres))
        if split:
            own = solids[:split]
            dx, dz = x[:split] - self._centres[:, 0][own], z[:split] - self._centres[:, 2][own]
            cos, sin = self._along[:, 0][own], self._along[:, 1][own]
            u = np.maximum(np.abs(dx * cos + dz * sin) - self._halves[:, 0][own], 0)
            v = np.maximum(np.abs(dz * cos - dx * sin) - self._halves[:, 2][own], 0)
            own = own[hit := u * u + v * v < r * r]
            low, high = ((self._centres[:, 1] + side * self._halves[:, 1])[own] for side in (-1, 1))
            yield Spans(points[:split][hit], low, high, high, self._bodies[own])
        if split < len(solids):
            own = solids[split:] - len(self._centres)
            low, high = _heights(self._triangles[own], self._normals[own], x[split:], z[split:], r)
            own = own[hit := low <= high]
            footing = np.where(self._level[own], high[hit], VOID)
            yield Spans(
                points[split:][hit],
                low[hit] - self._depths[own],
                high[hit],
                footing,
                self._bodies[own + len(self._centres)],
            )


def _lid(part: Part) -> tuple[np.ndarray, float]:
    """Its triangles, and how far each reaches down. Of an upright prism, such as a barrel, the top says all."""
    triangles, (low, high) = part.triangles, part.bounds[:, 1]
    if part.convex:
        top, base = (part.vertices[np.abs(part.vertices[:, 1] - own) < 1e-5, ::2] for own in (high, low))
        even = len(top) == len(base) == len(part.vertices) / 2 and len(top) <= 256
        if even and np.abs(top[:, None] - base).sum(2).min(1).max() < 1e-4:
            return triangles[triangles[..., 1].min(1) > high - 1e-5], high - low
    return triangles, 0.0


def _main_direction(faces: np.ndarray) -> float:
    """The turn, within a quarter, that the most wall has."""
    weights, angles = np.hypot(faces[:, 0], faces[:, 2]), np.arctan2(faces[:, 2], faces[:, 0])
    bins = np.rint(angles * 1440 / np.pi).astype(int) % 720
    chosen = bins == np.bincount(bins, weights).argmax()
    return float(np.angle((weights * np.exp(4j * angles))[chosen].sum()) / 4)


def _heights(
    triangles: np.ndarray, normal: np.ndarray, x: np.ndarray, z: np.ndarray, r: float
) -> tuple[np.ndarray, np.ndarray]:
    """Of each triangle's part over a disc. A plane is extreme on an edge, or on the rim in the way that it slopes."""
    px, py, pz = triangles[..., 0].T - x, triangles[..., 1].T.copy(), triangles[..., 2].T - z
    ex, ey, ez = (own[[1, 2, 0]] - own for own in (px, py, pz))
    squared = ex * ex + ez * ez + 1e-18
    middle = -(px * ex + pz * ez) / squared
    spare = r * r - (px + middle * ex) ** 2 - (pz + middle * ez) ** 2
    reach = np.sqrt(np.maximum(spare, 0) / squared)
    first, last = np.maximum(middle - reach, 0), np.minimum(middle + reach, 1)
    cut, one, other = (spare > 0) & (first <= last), py + first * ey, py + last * ey
    low = np.where(cut, np.minimum(one, other), np.inf).min(0)
    high = np.where(cut, np.maximum(one, other), -np.inf).max(0)
    nx, ny, nz = normal.T
    slant, sloped = np.hypot(nx, nz), np.abs(ny) > 1e-6
    qx, qz = r * np.where(slant > 1e-9, nx / (slant + 1e-30), 1), r * np.where(slant > 1e-9, nz / (slant + 1e-30), 0)
    base, shift = ez * px - ex * pz, ex * qz - ez * qx
    for side in (-1, 1):
        sides = base + side * shift
        inside = sloped & ((sides.min(0) >= 0) | (sides.max(0) <= 0))
        y = py[0] - (nx * (side * qx - px[0]) + nz * (side * qz - pz[0])) / np.where(sloped, ny, 1)
        low, high = np.where(inside, np.minimum(low, y), low), np.where(inside, np.maximum(high, y), high)
    return low, high


def _key(points: np.ndarray, heights: np.ndarray | float) -> np.ndarray:
    return (points << 30) + ((np.minimum(heights, -VOID) - VOID) * _TICKS + 0.5).astype(np.int64)


def _height(keys: np.ndarray) -> np.ndarray:
    return (keys & ((1 << 30) - 1)) / _TICKS + VOID


@dataclass(frozen=True)
class Stands:
    """Each place where the cylinder fits, by point and then by height. Each point has one over the void."""

    keys: np.ndarray
    ceiling: np.ndarray
    footing: np.ndarray

    @classmethod
    def of(cls, batches: Iterator[Spans], points: int, height: float) -> Self:
        gap, bottom = round((height - SLACK) * _TICKS), np.arange(points) << 30
        held = [np.stack([bottom] * 3)]
        for own in batches:
            held.append(np.stack([_key(own.point, heights) for heights in (own.low, own.high, own.footing)]))
            # Merging as they come keeps memory to the size of the answer.
            if sum(part.shape[1] for part in held[1:]) > max(8 * _BATCH, held[0].shape[1]):
                held = [_merged(held, gap)]
        low, high, footing = _merged(held, gap)
        above = np.r_[low[1:], -1]
        return cls(high, np.where(above >> 30 == high >> 30, _height(above), np.inf), _height(footing))

    @cached_property
    def floor(self) -> np.ndarray:
        return _height(self.keys)

    @cached_property
    def point(self) -> np.ndarray:
        return self.keys >> 30

    def below(self, points: np.ndarray, heights: np.ndarray | float) -> np.ndarray:
        """At each point, the highest that is no higher."""
        return np.searchsorted(self.keys, _key(points, np.add(heights, SLACK)), "right") - 1


def _merged(held: list[np.ndarray], gap: int) -> np.ndarray:
    spans = np.concatenate(held, 1)
    low, high, footing = spans.take(np.argsort(spans[0], kind="stable"), 1)
    high, footing = np.maximum.accumulate(high), np.maximum.accumulate(footing)
    first = np.flatnonzero(np.r_[True, low[1:] - high[:-1] >= gap])
    last = np.r_[first[1:], len(low)] - 1
    return np.stack([low[first], high[last], footing[last]])
