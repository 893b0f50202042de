"""The two engines by name. Each is started once in a process, and serves scene after scene."""

from functools import cache
from pathlib import Path
from typing import Any

from playmill._errors import PlaymillError
from playmill._scene.engine import Engine
from playmill._scene.godot import Godot
from playmill._scene.godot_link import program
from playmill._scene.godot_project import refuse_newer
from playmill._scene.ladder import climb
from playmill._scene.level import Level, outline
from playmill._scene.physics import MuJoCo
from playmill._scene.picture import View, picture
from playmill._scene.profile import Profile
from playmill._scene.result import Check, Scene
from playmill._scene.sources import is_godot

ENGINES: dict[str, type[Engine]] = {"mujoco": MuJoCo, "godot": Godot}


def engine_for(source: Path | bytes, named: str | None) -> str:
    return named or ("godot" if is_godot(source) else "mujoco")


def require(source: Path | bytes, engine: str) -> None:
    """Before the work, not in the middle of it."""
    if isinstance(source, Path) and is_godot(source):
        if engine != "godot":
            raise PlaymillError(f"Only Godot opens {source}. Leave the engine out, or export the scene as glTF.")
        if refuse_newer(source):
            return  # its `load` check will say so, with or without Godot
    if engine == "godot":
        program("godot3-server")


@cache
def _engine(name: str) -> Engine:
    return ENGINES[name]()


def judge(engine: str, source: Path | bytes, profile: Profile) -> tuple[list[Check], list[list[float]]]:
    return climb(_engine(engine), source, profile)


def drawn(source: Path | bytes, profile: Profile, scene: Scene, views: list[View]) -> list[bytes]:
    level = opened(scene.engine, source, profile)
    return [picture(level, scene, view, profile.agent.height) for view in views] if level.bodies else []


def outlined(engine: str, source: Path | bytes, profile: Profile) -> dict[str, Any]:
    return outline(opened(engine, source, profile))


def opened(engine: str, source: Path | bytes, profile: Profile) -> Level:
    return _engine(engine).open(source, profile)
