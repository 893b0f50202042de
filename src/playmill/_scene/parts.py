"""Find the boxes and other convex solids in a mesh, which both engines treat exactly and quickly."""

from itertools import combinations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull

from playmill._scene.level import Box, Part

_CLOSE = 1e-4  # metres
THIN = 0.004  # a prism
_MOST_PIECES = 256
_FEW_FACES = 500  # for which the quadratic test of convexity is the quicker
_TRIPLES = np.array(list(combinations(range(7), 3)))


def parts_of(vertices: np.ndarray, faces: np.ndarray) -> list[Part]:
    """Pieces that touch stay apart if the file kept them so, but flat shading splits every corner and needs a weld."""
    whole = _welded(vertices, faces)
    if not len(whole.faces):
        return []
    if len(whole.faces) == 12 and (solid := _solid(whole)):
        return [solid]
    for own, indices in ((vertices, faces), (whole.vertices, whole.faces)):
        links = coo_array((np.ones(indices.size), (indices.ravel(), np.roll(indices, 1, 1).ravel())), (len(own),) * 2)
        labels = connected_components(links, directed=False)[1][indices[:, 0]]
        found, counts = np.unique(labels, return_counts=True)
        if len(found) > _MOST_PIECES or (own is vertices and counts.min() < 4):
            continue
        pieces = [_welded(own, indices[labels == label]) for label in found]
        solids = [_solid(piece) for piece in pieces]
        # A piece that faces inwards makes a hollow of the one around it.
        if all(solids) or (own is not vertices and all(volume(piece) > -1e-9 for piece in pieces if closed(piece))):
            return [solid or piece for solid, piece in zip(solids, pieces, strict=True) if len(piece.faces)]
    return [whole]


def _welded(vertices: np.ndarray, faces: np.ndarray) -> Part:
    corners = vertices[faces.ravel()]
    keys = np.rint(corners * 1e5).astype(np.int64)
    order = np.lexsort(keys.T)
    fresh = np.r_[True, (keys[order[1:]] != keys[order[:-1]]).any(1)]
    merged = np.empty(len(order), int)
    merged[order] = fresh.cumsum() - 1
    faces = merged.reshape(-1, 3)
    return Part(corners[order[fresh]], faces[(faces != faces[:, [1, 2, 0]]).all(1)])


def closed(part: Part) -> bool:
    first, second, count = part.faces.ravel(), part.faces[:, [1, 2, 0]].ravel(), len(part.vertices)
    return bool(np.array_equal(np.sort(first * count + second), np.sort(second * count + first)))


def volume(part: Part) -> float:
    return float(np.linalg.det(part.triangles - part.vertices[0]).sum() / 6)


def normals(triangles: np.ndarray) -> np.ndarray:
    across = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return across / np.maximum(np.linalg.norm(across, axis=1, keepdims=True), 1e-30)


def prisms(triangles: np.ndarray) -> np.ndarray:
    """A skin of convex solids just inside a concave mesh. Slivers are left out, as no engine can make them solid."""
    sides = np.roll(triangles, 1, 1) - triangles
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    triangles = triangles[areas > 2e-4 * np.linalg.norm(sides, axis=2).max(1)]
    return np.concatenate([triangles, triangles - THIN * normals(triangles)[:, None]], 1)


def _solid(part: Part) -> Part | None:
    if len(part.faces) < 4 or not closed(part) or (inside := volume(part)) < 1e-9:
        return None
    if len(part.vertices) == 8 and (box := _box(part.vertices)) and abs(8 * box.half.prod() / inside - 1) < 0.01:
        return Part.of_box(box)
    if len(part.faces) > _FEW_FACES:
        convex = ConvexHull(part.vertices, qhull_options="QJ").volume - inside < _CLOSE * inside ** (2 / 3)
        return Part(part.vertices, part.faces, True) if convex else None
    outward = normals(triangles := part.triangles)
    if (part.vertices @ outward.T - (triangles[:, 0] * outward).sum(1)).max() < 10 * _CLOSE:
        return Part(part.vertices, part.faces, True)
    return None


def _box(vertices: np.ndarray) -> Box | None:
    """Of the seven ways from one corner, the three edges are the shortest three that add up to the diagonal."""
    ways, centre = vertices[1:] - vertices[0], vertices.mean(0)
    triples = ways[_TRIPLES]
    edges = triples[np.abs(triples.sum(1) - 2 * (centre - vertices[0])).sum(1).argmin()]
    # Rounding bends a short edge most, so the long ones set the axes.
    edges = edges[np.argsort(-np.linalg.norm(edges, axis=1), kind="stable")]
    axes = np.linalg.qr(edges.T)[0]
    axes = axes[:, np.roll(np.arange(3), 1 - np.abs(axes[1]).argmax())]
    axes[:, 1] *= np.sign(axes[1, 1])
    axes[:, 0] *= np.linalg.det(axes).round()
    reach = np.abs((vertices - centre) @ axes)
    return Box(centre, axes, reach.mean(0)) if np.ptp(reach, axis=0).max() < _CLOSE else None
