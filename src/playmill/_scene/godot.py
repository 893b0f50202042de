"""The other engine: Godot 3, with Bullet.

A real scene is played for some seconds, which gives its colliders, its errors and what moves. Overlaps and the walk are
then tried on a replica of those colliders, where nothing moves. A glTF file or a layout has only the replica.
"""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from playmill._errors import PlaymillError
from playmill._scene.engine import SETTLE_SECONDS, Drift, Overlap, candidates
from playmill._scene.godot_link import Link
from playmill._scene.godot_project import Project, refuse_newer
from playmill._scene.godot_shapes import described, level_from, placement
from playmill._scene.level import Level
from playmill._scene.profile import Profile
from playmill._scene.sidecar import scratch
from playmill._scene.sources import is_godot, read_level
from playmill._scene.walker import Walk

# What Godot logs of sound projects, for having no screen.
_NOISE = ("core/image.cpp", "core/rid.h", "drivers/dummy/", "servers/visual", "scene/resources/texture.cpp")


class Godot:
    def __init__(self) -> None:
        self._running: tuple[Project, Path, Link] | None = None

    def open(self, source: Path | bytes, profile: Profile) -> Level:
        self._profile, self._built = profile, ""
        self._errors: list[str] | None = None
        self._played: dict[str, Any] = {}
        if isinstance(source, Path) and is_godot(source):
            self._level = self._play(source)
        else:
            self._level = read_level(source, profile)
            self._start(Project())
        return self._level

    def _play(self, source: Path) -> Level:
        try:
            if reason := refuse_newer(source):
                raise PlaymillError(reason)
            resource = (project := Project.of(source)).resource(source)
            link = self._start(project)
        except OSError as error:
            raise PlaymillError(f"{error.filename or source} cannot be copied: {error.strerror}.") from None
        link.errors()
        scene = self._ask("run", resource, SETTLE_SECONDS, self._profile.seed)
        noise = (*_NOISE, *self._profile.noise)
        self._errors = [own for own in (*self._boot, *link.errors()) if not any(words in own for words in noise)]
        if scene is None:
            raise PlaymillError(f"Godot cannot load it. {' '.join(self._errors[:3])}")
        level, self._played = level_from(scene, self._profile)
        return level

    def _start(self, project: Project) -> Link:
        if self._running is None or self._running[0] != project:
            self._stop()
            project.copy((home := Path(tempfile.mkdtemp(prefix=scratch(os.getpid())))) / "project")
            link = Link("godot3-server", home / "project", "verifier.gd", "--fixed-fps", "60", "--disable-render-loop")
            self._running, self._boot = (project, home, link), link.errors()
        return self._running[2]

    def _stop(self) -> None:
        if self._running:
            self._running[2].close()
            shutil.rmtree(self._running[1], ignore_errors=True)
        self._running = None

    def _ask(self, method: str, *arguments: Any) -> Any:
        assert self._running is not None
        try:
            return self._running[2].ask(method, *arguments)
        except PlaymillError:
            self._stop()
            raise

    def _build(self, kind: str) -> None:
        """As "loose", with the bodies that can be let go; as "still", with everything where it starts."""
        if self._built not in (kind, "loose"):
            bodies = [described(own, own.kind == kind) for own in self._level.bodies]
            self._ask("build", bodies, self._profile.agent.gravity)
            self._built = kind

    def script_errors(self) -> list[str] | None:
        return self._errors

    def overlaps(self) -> list[Overlap]:
        self._build("loose")
        level, pairs, found = self._level, list[dict[str, Any]](), []
        for loose, other in candidates(level):
            boxes = (level.bodies[own].parts[0].box for own in (loose, other))
            ways = np.concatenate([np.eye(3), *(box.axes.T for box in boxes if box)])
            ways = np.unique(np.r_[ways, -ways].round(4) + 0.0, axis=0)
            most = np.linalg.norm(np.ptp(level.bounds[[loose, other]], axis=(0, 1)))
            pairs.append({"loose": loose, "other": other, "ways": ways, "most": most})
        for pair, push in zip(pairs, self._ask("overlaps", pairs, self._profile.tolerances.penetration), strict=True):
            if push:
                both = level.bounds[[pair["loose"], pair["other"]]]
                found.append(
                    Overlap(pair["loose"], pair["other"], np.array(push), (both[:, 0].max(0) + both[:, 1].min(0)) / 2)
                )
        return found

    def settle(self, held: set[int]) -> list[Drift]:
        bodies, free = self._level.bodies, [number for number in self._level.of_kind("loose") if number not in held]
        if self._played:
            moves = [[self._played[bodies[number].name][name] for name in ("start", "end")] for number in free]
        else:
            self._build("loose")
            starts = (np.r_[np.eye(3).ravel(), described(bodies[number], True)["centre"]] for number in free)
            moves, self._built = (
                list(map(list, zip(starts, self._ask("settle", free, SETTLE_SECONDS), strict=True))),
                "",
            )
        drifts = []
        for number, ((before, start), (after, end)) in zip(free, (map(placement, own) for own in moves), strict=True):
            up = after @ np.linalg.pinv(before)[:, 1]
            drifts.append(Drift(number, end - start, float(np.degrees(np.arctan2(np.hypot(up[0], up[2]), up[1])))))
        return drifts

    def follow(self, walk: Walk) -> np.ndarray | None:
        self._build("still")
        stuck = self._ask("follow", walk.points, walk.jumps, self._profile.agent.model_dump())
        return None if stuck is None else np.array(stuck)
