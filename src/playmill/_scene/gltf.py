"""Read a glTF 2 scene's nodes and geometry.

trimesh's own scene renames nodes, and drops sparse accessors and triangle fans without a word, any of which could
turn a verdict. So the node graph is walked here.
"""

import base64
import json
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from scipy.spatial.transform import Rotation

from playmill._errors import PlaymillError
from playmill._scene.level import MOST_BODIES, MOST_TRIANGLES, Body, Kind, Level, check_place, check_size
from playmill._scene.marks import is_left_out, is_named, marked, plain
from playmill._scene.parts import parts_of
from playmill._scene.profile import Profile

MOST_BYTES = 512 << 20
_MOST_HEADER = 64 << 20
_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_PACKED = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")


@dataclass(frozen=True)
class _Node:
    name: str
    matrix: np.ndarray
    mesh: int | None
    owner: tuple[int, str]  # the node whose body its mesh is part of
    kind: Kind
    solid: bool


def read_gltf(path: Path, profile: Profile) -> Level:
    try:
        file, marks, names = _File(path), {}, Counter[str]()
        meshes: dict[tuple[tuple[int, str], Kind], list[_Node]] = {}
        nodes = list(_nodes(file.header, profile))
        check_size(0, sum(file.count(node.mesh) for node in nodes if node.mesh is not None and node.solid))
        for node in nodes:
            marks[_unique(node.name, names)] = node.matrix[:3, 3]
            if node.mesh is not None and node.solid:
                meshes.setdefault((node.owner, node.kind), []).append(node)
        check_size(len(meshes), 0)
        names.clear()
        bodies = [_body(file, _unique(owner[1], names), kind, own) for (owner, kind), own in meshes.items()]
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error) as error:
        raise PlaymillError(f"It is not valid glTF 2 ({type(error).__name__}: {error}). Export it again.") from None
    return marked([body for body in bodies if body.parts], marks, profile)


def _unique(name: str, names: Counter[str]) -> str:
    """glTF lets names repeat. A copy gets a number, as in Blender."""
    names[name] += 1
    return name if names[name] == 1 else f"{name}.{names[name] - 1:03}"


def _nodes(header: dict[str, Any], profile: Profile) -> Iterator[_Node]:
    nodes, seen = header.get("nodes", []), set()
    if len(nodes) > 10 * MOST_BODIES:
        raise PlaymillError(f"It has more nodes than the limit of {10 * MOST_BODIES:,}. Export a part of it.")
    if "scenes" in header:
        roots = header["scenes"][header.get("scene", 0)].get("nodes", [])
    else:
        roots = sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", [])})
    channels = (channel for own in header.get("animations", []) for channel in own["channels"])
    animated = {channel["target"].get("node") for channel in channels}
    waiting = [(number, _Node("", np.eye(4), None, (-1, ""), "fixed", True)) for number in roots[::-1]]
    while waiting:
        number, parent = waiting.pop()
        if number in seen or number < 0:
            raise ValueError(f"node {number} has two parents, or is its own")
        seen.add(number)
        own, kind, owner = nodes[number], parent.kind, parent.owner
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
        yield (node := _Node(name, parent.matrix @ _matrix(own), own.get("mesh"), owner, kind, solid))
        # A goal can be a real object's parent only by accident, so its children are left out with it.
        waiting += [(child, replace(node, mesh=None)) for child in own.get("children", [])[::-1]]


def _matrix(node: dict[str, Any]) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.diag([*map(float, node.get("scale", (1, 1, 1))), 1])
    if "rotation" in node:
        matrix[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix() @ matrix[:3, :3]
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _body(file: "_File", name: str, kind: Kind, nodes: list[_Node]) -> Body:
    parts, colour = [], None
    for node in nodes:
        vertices, faces, own = file.mesh(node.mesh)
        with np.errstate(all="ignore"):
            check_place(name, vertices := vertices @ node.matrix[:3, :3].T + node.matrix[:3, 3])
        if len(faces):
            parts += parts_of(vertices, faces[:, ::-1] if np.linalg.det(node.matrix[:3, :3]) < 0 else faces)
        colour = colour or own
    return Body(name, parts, kind, colour)


class _File:
    def __init__(self, path: Path) -> None:
        self._path, self._left, self._chunk = path, MOST_BYTES, memoryview(b"")
        text = content = self._read(path)
        if content[:4] == b"glTF":
            version, _, length = struct.unpack_from("<3I", content, 4)
            if version != 2:
                raise ValueError(f"its version is {version}")
            text, self._chunk = content[20 : 20 + length], memoryview(content)[28 + length :]
        if len(text) > _MOST_HEADER:
            raise PlaymillError("Its JSON is larger than the limit of 64 MB. Export it as .glb.")
        self.header = json.loads(text)
        if not str(version := self.header["asset"]["version"]).startswith("2"):
            raise ValueError(f"its version is {version}")
        if packed := [own for own in _PACKED if own in self.header.get("extensionsRequired", [])]:
            raise PlaymillError(f"Its meshes are compressed ({packed[0]}). Export it without compression.")
        self._buffer, self.mesh = cache(self._read_buffer), cache(self._read_mesh)

    def _read(self, path: Path) -> bytes:
        self._left -= path.stat().st_size
        if self._left < 0:
            raise PlaymillError(f"It is larger than the limit of {MOST_BYTES >> 20} MB. Export it without textures.")
        return path.read_bytes()

    def _read_buffer(self, number: int) -> bytes | memoryview:
        if (uri := self.header["buffers"][number].get("uri")) is None:
            return self._chunk
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        folder = self._path.parent.resolve()
        if ":" in uri or not (path := (folder / unquote(uri)).resolve()).is_relative_to(folder):
            raise PlaymillError(
                f"Its buffer {uri[:200]} lies outside its folder, and is not followed. Export it as .glb."
            )
        if not path.is_file():
            raise PlaymillError(f"Its buffer {uri[:200]} is missing. Put it beside the scene, or export it as .glb.")
        return self._read(path)

    def _surfaces(self, mesh: int) -> list[dict[str, Any]]:
        """Points and lines are not solid."""
        return [own for own in self.header["meshes"][mesh]["primitives"] if own.get("mode", 4) >= 4]

    def count(self, mesh: int) -> int:
        """Of triangles, before any is read."""
        return sum(
            max(self.header["accessors"][own.get("indices", own["attributes"]["POSITION"])]["count"], 0)
            // (3 if own.get("mode", 4) == 4 else 1)
            for own in self._surfaces(mesh)
        )

    def _read_mesh(self, mesh: Any) -> tuple[np.ndarray, np.ndarray, Any]:
        vertices, faces, colour, offset = [np.empty((0, 3))], [np.empty((0, 3), int)], None, 0
        for own in self._surfaces(mesh):
            points = self._accessor(own["attributes"]["POSITION"], 3)
            order = self._accessor(own["indices"], 1).ravel() if "indices" in own else np.arange(len(points))
            used, order = np.unique(order, return_inverse=True)
            n = np.arange(max(len(order) - 2, 0))
            if (mode := own.get("mode", 4)) == 4:
                corners = np.arange(len(order) // 3 * 3).reshape(-1, 3)
            else:
                corners = np.c_[n, n + 1 + n % 2, n + 2 - n % 2] if mode == 5 else np.c_[n + 1, n + 2, 0 * n]
            vertices.append(points[used].astype(float))
            faces.append(order[corners] + offset)
            offset += len(used)
            if "material" in own and not colour:
                factor = (
                    self.header["materials"][own["material"]].get("pbrMetallicRoughness", {}).get("baseColorFactor")
                )
                colour = factor and tuple((np.clip(factor[:3], 0, 1) ** (1 / 2.2)).tolist())
        return np.concatenate(vertices), np.concatenate(faces), colour

    def _accessor(self, number: int, width: int) -> np.ndarray:
        own = self.header["accessors"][number]
        if own["type"] != {1: "SCALAR", 3: "VEC3"}[width]:
            raise ValueError(f"accessor {number} has the wrong type")
        check_size(0, own["count"] // 3 if own["count"] > 3 * MOST_TRIANGLES else 0)
        kind, shape = np.dtype(_TYPES[own["componentType"]]), (own["count"], width)
        values = self._view(own, kind, shape) if "bufferView" in own else np.zeros(shape, kind)
        if sparse := own.get("sparse"):
            where = self._view(
                sparse["indices"], np.dtype(_TYPES[sparse["indices"]["componentType"]]), (sparse["count"], 1)
            )
            values = values.copy()
            values[where.ravel()] = self._view(sparse["values"], kind, (sparse["count"], width))
        return np.maximum(values / np.iinfo(kind).max, -1) if own.get("normalized") else values

    def _view(self, own: dict[str, Any], kind: np.dtype, shape: tuple[int, int]) -> np.ndarray:
        """NumPy refuses one that runs past its buffer."""
        view = self.header["bufferViews"][own["bufferView"]]
        start, stride = view.get("byteOffset", 0), view.get("byteStride") or shape[1] * kind.itemsize
        content = memoryview(self._buffer(view["buffer"]))[start : start + view["byteLength"]]
        if not len(content):
            raise ValueError("its data is cut short")
        return np.ndarray(shape, kind, content, own.get("byteOffset", 0), (stride, kind.itemsize))
