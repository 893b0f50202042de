"""`scene verify`: a batch of scenes through the ladder."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from playmill._errors import PlaymillError
from playmill._run.pool import Pool, Progress, Workers, no_progress
from playmill._scene import sidecar
from playmill._scene.engines import ENGINES, drawn, engine_for, judge, require
from playmill._scene.picture import View
from playmill._scene.profile import Profile, ProfileSource, load_profile
from playmill._scene.result import Scene, Verification, unloadable
from playmill._scene.sources import find_scenes, scene_id

Given = str | Path | Mapping[str, Any]


def verify(
    scenes: Given | Iterable[Given],
    *,
    profile: ProfileSource = None,
    engine: str | None = None,
    workers: Workers = None,
    progress: Progress | None = None,
) -> Verification:
    """Check that each scene loads, is physically plausible, is functional and is playable.

    A scene is a glTF file, a layout as a file or a mapping, a Godot 3 scene or project, or a folder of them. The
    `engine`, "mujoco" or "godot", follows from the scene unless it is named. A Godot project's code is run.
    """
    own, sources = load_profile(profile), list[Path | bytes]()
    for given in [scenes] if isinstance(scenes, str | Path | Mapping) else scenes:
        sources += [layout_bytes(given)] if isinstance(given, Mapping) else find_scenes([given])
    if not sources:
        raise PlaymillError("Name at least one scene.")
    engine = engine_named(engine)
    for source in sources:
        require(source, engine_for(source, engine))
    ids = [scene_id(own) if isinstance(own, Path) else f"layout{number}" for number, own in enumerate(sources)]
    results = []
    with Pool(1 if workers is None and len(sources) < 16 else workers) as pool:
        for result in pool.map(
            partial(checked, profile=own, engine=engine, folder=Path.cwd()), zip(ids, sources, strict=True)
        ):
            results.append(result)
            (progress or no_progress)("Verifying", len(results), len(sources))
    return Verification(results, own, [own.absolute() if isinstance(own, Path) else own for own in sources])


def engine_named(engine: str | None) -> str | None:
    if engine is not None and (engine := engine.strip().lower()) not in ENGINES:
        raise PlaymillError(f"Unknown engine {engine!r}. Choose from: {', '.join(ENGINES)}.")
    return engine


def layout_bytes(layout: Mapping[str, Any]) -> bytes:
    def plain(own: Any) -> Any:
        return own.tolist() if hasattr(own, "tolist") else dict(own) if isinstance(own, Mapping) else repr(own)

    return json.dumps(layout, default=plain).encode()


def checked(
    named: tuple[str, Path | bytes], profile: Profile, engine: str | None = None, folder: Path = Path()
) -> Scene:
    """Within the deadline."""
    name, source = named
    engine, path = engine_for(source, engine), str(source) if isinstance(source, Path) else None
    try:
        whole = folder / source if isinstance(source, Path) else source
        checks, route = sidecar.call(judge, engine, whole, profile, deadline=profile.deadline)
    except sidecar.Lost as error:
        checks, route = unloadable(str(error)), []
    return Scene(name, checks, engine, path, route)


def pictures(source: Path | bytes, profile: Profile, scene: Scene, views: list[View]) -> list[bytes]:
    """A PNG for each view, or none of a scene that does not load."""
    try:
        if scene["load"].status == "pass":
            return sidecar.call(drawn, source, profile, scene, views, deadline=profile.deadline)
    except (sidecar.Lost, PlaymillError):
        pass
    return []
