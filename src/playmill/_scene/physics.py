"""The default engine: MuJoCo.

It collides meshes as their convex hulls, under which a stool would lie inside its table. So a concave mesh becomes one
thin prism for each triangle, which is exact and takes no search for a decomposition.
"""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.transform import Rotation

from playmill._scene.engine import SETTLE_SECONDS, TOUCH, Drift, Overlap, TooMuch, candidates
from playmill._scene.level import Level, Part, touching
from playmill._scene.parts import THIN, closed, normals, prisms, volume
from playmill._scene.profile import Profile
from playmill._scene.sources import read_level
from playmill._scene.walker import Walk

_RATE = 120
_MOST_PRISMS = 20_000
_AXES = np.concatenate([np.eye(3), -np.eye(3)])


class MuJoCo:
    def open(self, source: Path | bytes, profile: Profile) -> Level:
        self._level, self._profile = read_level(source, profile), profile
        self._world: _World | None = None
        return self._level

    def script_errors(self) -> None:
        return None

    def overlaps(self) -> list[Overlap]:
        self._world = _World(self._level, self._profile, set())
        found = [self._world.overlap(*pair) for pair in candidates(self._level)]
        return [own for own in found if own and np.linalg.norm(own.push) > self._profile.tolerances.penetration + 1e-5]

    def settle(self, held: set[int]) -> list[Drift]:
        return (self._world if self._world and not held else _World(self._level, self._profile, held)).settle()

    def follow(self, walk: Walk) -> None:
        return None


class _World:
    def __init__(self, level: Level, profile: Profile, held: set[int]) -> None:
        self._level, self._spec = level, mujoco.MjSpec()
        self._free = [number for number in level.of_kind("loose") if number not in held]
        self._spec.option.timestep, self._spec.option.gravity = 1 / _RATE, [0, -profile.agent.gravity, 0]
        self._spec.compiler.boundmass, self._spec.compiler.boundinertia = 1e-3, 1e-8
        # What a loose body could meet on its way down.
        reach = level.bounds[self._free]
        reach += np.ptp(reach, axis=1).max(1)[:, None, None] * np.array([[-1.0, -np.inf, -1], [1, 0.1, 1]])
        added = {number: self._add(number, reach) for number in range(len(level.bodies))}
        try:
            self._model = self._spec.compile()
        except ValueError as error:
            raise TooMuch(f"MuJoCo cannot model it ({str(error).splitlines()[0]}).") from None
        self._data = mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, self._data)
        self._geoms = {number: np.array([geom.id for geom, _ in own], int) for number, own in added.items()}
        self._bounds = {number: np.reshape([box for _, box in own], (-1, 2, 3)) for number, own in added.items()}

    def _add(self, number: int, reach: np.ndarray) -> list[tuple[Any, np.ndarray]]:
        """Its geoms, each with its bounds."""
        body, holder, origin, added = self._level.bodies[number], self._spec.worldbody, np.zeros(3), []
        if free := number in self._free:
            holder = holder.add_body(pos=(origin := body.bounds.mean(0)))
            holder.add_freejoint()
            if not all(part.convex for part in body.parts):
                _set_mass(holder, body.parts, origin)
        elif not len(reach := reach[touching(reach, body.bounds)]):
            return []
        for part in body.parts:
            if part.box:
                quat = np.empty(4)
                mujoco.mju_mat2Quat(quat, part.box.axes.ravel())
                shape = {"type": mujoco.mjtGeom.mjGEOM_BOX, "size": part.box.half, "quat": quat}
                added.append((holder.add_geom(pos=part.box.centre - origin, **shape), part.bounds))
                continue
            for vertices in self._hulls(number, part, None if free else reach):
                name, middle = f"{number}-{len(added)}", vertices.mean(0)
                self._spec.add_mesh(name=name, uservert=(vertices - middle).ravel())
                geom = holder.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, pos=middle - origin)
                added.append((geom, np.array([vertices.min(0), vertices.max(0)])))
        return added

    def _hulls(self, number: int, part: Part, reach: np.ndarray | None) -> Any:
        if part.convex:
            return [part.vertices]
        if reach is None and not self._crowded(number):
            try:
                return [part.vertices[ConvexHull(part.vertices).vertices]]
            except QhullError:  # it is flat
                pass
        triangles = part.triangles
        if reach is not None:
            bounds = np.stack([triangles.min(1), triangles.max(1)], 1)
            triangles = triangles[np.logical_or.reduce([touching(bounds, own) for own in reach])]
        if len(self._spec.meshes) + len(triangles) > _MOST_PRISMS:
            raise TooMuch(f"Over {_MOST_PRISMS:,} concave triangles lie in or near loose objects. Use simpler shapes.")
        return prisms(triangles)

    def _crowded(self, number: int) -> bool:
        """Whether its hull would be wrong: something reaches into its bounds, or may come to rest on it."""
        level = self._level
        inside, near = (touching(level.bounds, level.bounds[number], margin) for margin in (-TOUCH, 0.05))
        return bool(inside.sum() > 1 or near[level.of_kind("loose")].sum() > 1)

    def overlap(self, loose: int, other: int) -> Overlap | None:
        hits = self._hits(loose, other, np.zeros(3))
        if not hits and not self._swallowed(loose, other, np.zeros(3)):
            return None
        place = hits[0][2] if hits else self._level.bounds[loose].mean(0)
        if hits and len(self._geoms[loose]) == len(self._geoms[other]) == 1:
            return Overlap(loose, other, hits[0][0] * hits[0][1], place)
        # Parts push in different ways, so each way is followed until all are clear.
        ways = np.concatenate([np.reshape([way for _, way, _ in hits[:12]], (-1, 3)), _AXES])
        best = float(np.linalg.norm(np.ptp(self._level.bounds[[loose, other]], axis=(0, 1))))
        push = best * ways[0]
        for way in ways[np.sort(np.unique(ways.round(3) + 0.0, axis=0, return_index=True)[1])]:
            gone, own = 0.0, hits
            while gone < best and (own or self._swallowed(loose, other, gone * way)):
                gone += max(own[0][0] if own else 0.02, 0.002, gone / 200)
                own = self._hits(loose, other, gone * way)
            if gone < best:
                best, push = gone, gone * way
        return Overlap(loose, other, push, place)

    def _hits(self, loose: int, other: int, shift: np.ndarray) -> list[tuple[float, np.ndarray, np.ndarray]]:
        """With the loose body moved: each depth, the way out and the place, deepest first."""
        mine, theirs, ends, hits = self._geoms[loose], self._geoms[other], np.empty(6), []
        bounds, rest = self._bounds[loose] + shift, self._data.geom_xpos[mine]
        self._data.geom_xpos[mine] += shift
        for first in np.flatnonzero(touching(bounds, self._level.bounds[other], THIN)):
            for second in theirs[touching(self._bounds[other], bounds[first], -TOUCH)]:
                depth = -mujoco.mj_geomDistance(self._model, self._data, mine[first], second, 0.01, ends)
                if depth > TOUCH:
                    way = ends[3:] - ends[:3]
                    hits.append((depth, way / (np.linalg.norm(way) + 1e-12), (ends[:3] + ends[3:]) / 2))
        self._data.geom_xpos[mine] = rest
        return sorted(hits, key=lambda hit: -hit[0])

    def _swallowed(self, loose: int, other: int, shift: np.ndarray) -> bool:
        """Prisms are a skin, which a body wholly inside does not touch."""
        first, second = self._level.bodies[loose], self._level.bodies[other]
        return any(
            _winding(part, _inner_point(inner.parts[0]) + offset) > 0.5
            for inner, outer, offset in ((first, second, shift), (second, first, -shift))
            for part in outer.parts
            if not part.convex and (inner.bounds[0] + offset >= part.bounds[0] - 0.02).all()
            and (inner.bounds[1] + offset <= part.bounds[1] + 0.02).all() and closed(part)
        )  # fmt: skip

    def settle(self) -> list[Drift]:
        model, data = self._model, self._data
        if not self._free:
            return []
        mujoco.set_mju_user_warning(lambda _: None)  # or it writes a log into the current folder
        try:
            for _ in range(round(4 * SETTLE_SECONDS)):
                mujoco.mj_step(model, data, _RATE // 4)
                if np.abs(data.qvel).max() < 2e-4:
                    break
        except mujoco.FatalError as error:
            raise TooMuch(f"MuJoCo gave up ({str(error).splitlines()[0]}).") from None
        finally:
            mujoco.set_mju_user_warning(None)
        if data.warning.number.any():
            raise TooMuch("The simulation broke down, as it does with too many contacts or with tiny objects.")
        poses, rests = data.qpos.reshape(-1, 7), model.qpos0.reshape(-1, 7)
        ups = Rotation.from_quat(poses[:, 3:], scalar_first=True).as_matrix()[:, 1, 1]
        return list(map(Drift, self._free, poses[:, :3] - rests[:, :3], np.degrees(np.arccos(ups.clip(-1, 1)))))


def _set_mass(holder: Any, parts: list[Part], origin: np.ndarray) -> None:
    """As a solid, where the mesh is closed. Otherwise it weighs what its prisms do."""
    from trimesh.triangles import mass_properties

    if all(closed(part) and volume(part) > 1e-9 for part in parts):
        mass = mass_properties(np.concatenate([part.triangles for part in parts]) - origin, density=1000)
        holder.explicitinertial, holder.mass, holder.ipos = True, mass.mass, mass.center_mass
        holder.fullinertia = np.asarray(mass.inertia)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]


def _inner_point(part: Part) -> np.ndarray:
    first = part.triangles[:1]
    return part.vertices.mean(0) if part.convex else first[0].mean(0) - 2 * THIN * normals(first)[0]


def _winding(part: Part, point: np.ndarray) -> float:
    """1 inside a closed mesh and 0 outside: the sum of its triangles' solid angles."""
    rays = part.triangles - point
    rays /= np.maximum(np.linalg.norm(rays, axis=2, keepdims=True), 1e-12)
    return float(np.arctan2(np.linalg.det(rays), 1 + (rays * np.roll(rays, 1, 1)).sum((1, 2))).sum() / (2 * np.pi))
