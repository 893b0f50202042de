"""Read a glTF 2 scene's nodes and geometry.

trimesh's own scene renames nodes, and drops sparse accessors and triangle fans without a word, any of which could
turn a verdict. So the node graph is walked here.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from playmill._errors import PlaymillError
from playmill._scene.gltf_file import GltfFile
from playmill._scene.gltf_mesh import mesh_colour, triangle_count, triangles
from playmill._scene.level import MOST_BODIES, Body, Kind, Level, check_place, check_size
from playmill._scene.marks import is_left_out, is_named, marked, plain
from playmill._scene.parts import parts_of
from playmill._scene.profile import Profile

_ANIMATED_SHAPE = re.compile(r"/nodes/(\d+)/(?:translation|rotation|scale|weights)")


@dataclass(frozen=True)
class _Node:
    number: int
    name: str
    matrix: np.ndarray
    mesh: int | None
    owner: tuple[int, str]  # the node whose body its mesh is part of
    kind: Kind
    solid: bool


def read_gltf(path: Path, profile: Profile) -> Level:
    try:
        file, marks, names = GltfFile(path), {}, Counter[str]()
        meshes: dict[tuple[tuple[int, str], Kind], list[_Node]] = {}
        nodes = list(_nodes(file, profile))
        matrices = {node.number: node.matrix for node in nodes}
        check_size(0, sum(triangle_count(file, node.mesh) for node in nodes if node.mesh is not None and node.solid))
        for node in nodes:
            marks[_unique(node.name, names)] = node.matrix[:3, 3]
            if node.mesh is not None and node.solid:
                meshes.setdefault((node.owner, node.kind), []).append(node)
        check_size(len(meshes), 0)
        names.clear()
        bodies = [_body(file, _unique(owner[1], names), kind, own, matrices) for (owner, kind), own in meshes.items()]
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error) as error:
        raise PlaymillError(f"It is not valid glTF 2 ({type(error).__name__}: {error}). Export it again.") from None
    return marked([body for body in bodies if body.parts], marks, profile)


def _unique(name: str, names: Counter[str]) -> str:
    """glTF lets names repeat. A copy gets a number, as in Blender."""
    names[name] += 1
    return name if names[name] == 1 else f"{name}.{names[name] - 1:03}"


def _nodes(file: GltfFile, profile: Profile) -> Iterator[_Node]:
    header = file.header
    nodes, seen = header.get("nodes", []), set()
    if len(nodes) > 10 * MOST_BODIES:
        raise PlaymillError(f"It has more nodes than the limit of {10 * MOST_BODIES:,}. Export a part of it.")
    if "scenes" in header:
        roots = file.item("scenes", header.get("scene", 0)).get("nodes", [])
    else:
        roots = sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", [])})
    channels = (channel for own in header.get("animations", []) for channel in own["channels"])
    animated = {_animated_node(channel["target"]) for channel in channels}
    waiting = [(number, _Node(-1, "", np.eye(4), None, (-1, ""), "fixed", True)) for number in roots[::-1]]
    while waiting:
        number, parent = waiting.pop()
        if number in seen:
            raise ValueError(f"node {number} has two parents, or is its own")
        seen.add(number)
        own, kind, owner = file.item("nodes", number), parent.kind, parent.owner
        if "EXT_mesh_gpu_instancing" in own.get("extensions", {}):
            raise PlaymillError("It uses GPU instancing, which is not read. Export it without.")
        name = str(own.get("name") or f"node{number}")[:200].encode(errors="replace").decode()
        if number in animated or "skin" in own or is_named(name, profile.movers):
            kind, owner = "mover", (number, name)
        elif plain(name).endswith("-rigid"):
            kind, owner = "loose", (number, name)
        elif kind == "fixed" and (own.get("name") or owner[0] < 0):
            owner = (number, name)
        solid = parent.solid and not is_left_out(name, profile)
        yield (node := _Node(number, name, parent.matrix @ _matrix(own), own.get("mesh"), owner, kind, solid))
        # A goal can be a real object's parent only by accident, so its children are left out with it.
        waiting += [(child, replace(node, mesh=None)) for child in own.get("children", [])[::-1]]


def _animated_node(target: dict[str, Any]) -> int | None:
    pointer = target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", "")
    match = _ANIMATED_SHAPE.match(pointer)
    return int(match[1]) if match else target.get("node")


def _matrix(node: dict[str, Any]) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.diag([*map(float, node.get("scale", (1, 1, 1))), 1])
    if "rotation" in node:
        matrix[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix() @ matrix[:3, :3]
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _body(file: GltfFile, name: str, kind: Kind, nodes: list[_Node], matrices: dict[int, np.ndarray]) -> Body:
    parts, colour = [], None
    for node in nodes:
        assert node.mesh is not None
        with np.errstate(all="ignore"):
            vertices, faces = triangles(file, node.number, matrices)
        check_place(name, vertices)
        if len(faces):
            parts += parts_of(vertices, faces)
        colour = colour or mesh_colour(file, node.mesh)
    return Body(name, parts, kind, colour)
