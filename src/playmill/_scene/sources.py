"""Find the scenes that a user named, and read those that are plain data."""

from collections.abc import Iterable
from pathlib import Path

from playmill._errors import PlaymillError
from playmill._scene.layout import MOST_BYTES, parse_layout
from playmill._scene.level import Level
from playmill._scene.profile import Profile

PROJECT = "project.godot"
GODOT_SCENES = (".tscn", ".scn", ".escn")
_SUFFIXES = (".glb", ".gltf", ".json", *GODOT_SCENES)


def is_godot(source: Path | bytes) -> bool:
    return isinstance(source, Path) and (source.name == PROJECT or source.suffix.lower() in GODOT_SCENES)


def scene_id(path: Path) -> str:
    return path.resolve().parent.name if path.name == PROJECT else path.stem


def find_scenes(paths: Iterable[str | Path]) -> list[Path]:
    """A folder stands for the scenes in and below it, and a Godot project for its main scene."""
    found = []
    for path in map(Path, paths):
        if not path.exists():
            raise PlaymillError(f"{path} does not exist. Name a scene's file, a folder of them, or a Godot project.")
        if not (own := _below(path) if path.is_dir() else [path]):
            raise PlaymillError(f"{path} holds no scene. Scenes end in {', '.join(_SUFFIXES)}.")
        found += own
    if not found:
        raise PlaymillError("Name at least one scene.")
    return list(dict.fromkeys(found))


def _below(folder: Path) -> list[Path]:
    if (folder / PROJECT).is_file():
        return [folder / PROJECT]
    entries = sorted(own for own in folder.iterdir() if not own.name.startswith("."))
    files = [own for own in entries if own.suffix.lower() in _SUFFIXES and not own.is_dir()]
    return files + [path for own in entries if own.is_dir() and not own.is_symlink() for path in _below(own)]


def read_level(source: Path | bytes, profile: Profile) -> Level:
    """Bytes are a layout."""
    if not (level := _read(source, profile)).bodies:
        raise PlaymillError("It holds nothing solid. Add a floor, at the least.")
    return level


def _read(source: Path | bytes, profile: Profile) -> Level:
    if isinstance(source, bytes):
        return parse_layout(source).level(profile)
    try:
        if not source.is_file():
            raise PlaymillError("It is not a regular file.")
        if source.suffix.lower() == ".json":
            with source.open("rb") as file:
                return parse_layout(file.read(MOST_BYTES + 1)).level(profile)
        if source.suffix.lower() in (".glb", ".gltf"):
            from playmill._scene.gltf import read_gltf

            return read_gltf(source, profile)
    except OSError as error:
        raise PlaymillError(f"{error.filename or source} cannot be read: {error.strerror}.") from None
    raise PlaymillError(f"Its name does not end in {', '.join(_SUFFIXES)}. Export it as glTF.")
