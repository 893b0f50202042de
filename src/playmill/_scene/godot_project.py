"""A user's Godot project, and the copy of it that is run."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from playmill._errors import PlaymillError
from playmill._scene.godot_link import SCRIPTS, environment, program
from playmill._scene.sources import PROJECT

_MOST_BYTES, _MOST_FILES = 4 << 30, 100_000
_TEXT = (".tscn", ".escn", ".tres", ".gd")
_ASSETS = (".import", ".png", ".jpg", ".svg", ".wav", ".ogg", ".glb", ".gltf", ".dae", ".obj", ".escn")
# Godot's other physics engine gives another result on each run.
_SETTINGS = '\n[physics]\n3d/physics_engine="Bullet"\n'
_PLUGIN = '[plugin]\nname="playmill"\ndescription=""\nauthor=""\nversion=""\nscript="importer.gd"\n'


def refuse_newer(source: Path) -> str | None:
    """The reason, for a scene or project of Godot 4."""
    root = _root(source)
    settings = _text(root / PROJECT) if root else ""
    if re.search(r"^config_version\s*=\s*([5-9]|\d\d)", settings, re.MULTILINE) or re.match(
        r"\W*gd_scene[^]]*\bformat=[3-9]", _text(source, 1000)
    ):
        return "It is from Godot 4, and playmill runs Godot 3. Export it as glTF (Scene > Export As > glTF 2.0 Scene)."
    return None


def _root(source: Path) -> Path | None:
    return next((own for own in source.absolute().parents if (own / PROJECT).is_file()), None)


def _text(path: Path, most: int = 64 << 20) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(most)


@dataclass(frozen=True)
class Project:
    """Two are equal while no file has changed."""

    root: Path = Path()
    files: tuple[tuple[Path, int, int], ...] = ()  # each with its size and time

    @classmethod
    def of(cls, source: Path) -> Self:
        """A scene outside any project stands alone, with the files below its folder that it names."""
        root, files, size = _root(source), [], 0
        for path in _all_files(root) if root else _named_files(source.absolute()):
            files.append((path, (stat := path.stat()).st_size, stat.st_mtime_ns))
            if (size := size + stat.st_size) > _MOST_BYTES or len(files) > _MOST_FILES:
                raise PlaymillError("Its project is over the limit of 4 GB or 100,000 files. Export it as glTF.")
        return cls(root or source.absolute().parent, tuple(files))

    def resource(self, source: Path) -> str:
        if source.name != PROJECT:
            return f"res://{source.absolute().relative_to(self.root).as_posix()}"
        if main := re.search(r'^run/main_scene\s*=\s*"(.+)"', _text(source), re.MULTILINE):
            return main[1]
        raise PlaymillError("The project has no main scene. Name one of its scenes' files.")

    def copy(self, folder: Path) -> None:
        folder.mkdir()
        for path, _, _ in self.files:
            (target := folder / path.relative_to(self.root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        settings = (_text(folder / PROJECT) or "config_version=4\n") + _SETTINGS
        if any(path.suffix.lower() in _ASSETS for path, _, _ in self.files):
            _import(folder, settings)
        (folder / PROJECT).write_text(settings, encoding="utf-8")


def _all_files(root: Path) -> Iterator[Path]:
    for folder, below, names in os.walk(root, followlinks=True):
        below[:] = sorted(own for own in below if own == ".import" or not own.startswith("."))
        yield from filter(Path.is_file, (Path(folder, own) for own in sorted(names)))


def _named_files(scene: Path) -> list[Path]:
    found = [scene]
    for path in found:
        for name in re.findall(r'"res://([^"\n\0]{1,200})"', _text(path)) if path.suffix.lower() in _TEXT else ():
            if ".." not in Path(name).parts and (own := scene.parent / name.lstrip("/")).is_file() and own not in found:
                found.append(own)
    return found


def _import(folder: Path, settings: str) -> None:
    """Only the editor can turn images and models into what a scene loads."""
    (plugin := folder / "addons/playmill").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(SCRIPTS / "importer.gd", plugin / "importer.gd")
    (plugin / "plugin.cfg").write_text(_PLUGIN)
    (folder / PROJECT).write_text(f'{settings}\n[editor_plugins]\nenabled=PoolStringArray("playmill")\n', "utf-8")
    with subprocess.Popen(
        [program("godot3-server"), "--path", str(folder), "-e"], env=environment(folder.parent),
        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
    ) as editor:  # fmt: skip
        done = any(b"playmill: imported" in line for line in editor.stderr or ())
        editor.kill()
    if not done:
        raise PlaymillError("Godot could not import the project's assets. Open it in the editor to see why.")
