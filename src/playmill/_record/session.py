"""Check what was asked for, and record the episodes that are missing."""

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from playmill._errors import PlaymillError
from playmill._record.movement import Movement
from playmill._record.styles import STYLES
from playmill._run.pool import Pool, Progress, no_progress

if TYPE_CHECKING:
    from playmill._record.freedoom import Take

TITLES = ("freedoom",)


def record(
    title: str,
    out: str | Path,
    *,
    episodes: int = 4,
    seconds: float = 60,
    size: tuple[int, int] = (640, 360),
    seed: int = 0,
    styles: Sequence[str] | None = None,
    maps: Sequence[str] | None = None,
    speed: float = 1,
    friction: float = 1,
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[str]:
    """Record bot play into the plain folder `out`, and return the episodes' ids.

    Episodes take `styles` and `maps` in turn. One that is already there with the same settings is kept.
    `speed` and `friction` multiply the game's own.
    `progress` is called with the stage, the episodes done and their total.
    """
    _check_names("title", [title], TITLES)
    if find_spec("vizdoom") is None:
        raise PlaymillError('Recording needs ViZDoom. Run `pip install ".[record]"` in the playmill checkout.')
    from playmill._record.folder import is_recorded

    if workers is not None:
        _check_count("workers", workers, 1)
    # The engine caps a body's speed, and in mud it changes the push with the speed.
    for name, factor, low, high in (("speed", speed, 0.25, 1.75), ("friction", friction, 0.25, 1)):
        if not low <= factor <= high:
            raise PlaymillError(f"{name} must be from {low} to {high}, not {factor}.")
    takes = _plan(episodes, seconds, size, seed, styles, maps, Movement(float(speed), float(friction)))
    folder = Path(out).absolute()
    missing = [take for take in takes if not is_recorded(folder, take.name, take.about())]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PlaymillError(f"Cannot make the folder {out}: {error.strerror}. Choose another.") from error
    report, done = progress or no_progress, episodes - len(missing)
    report("Recording", done, episodes)
    with Pool(workers, ahead=2) as pool:
        for _ in pool.map(partial(_record_take, folder), missing):
            done += 1
            report("Recording", done, episodes)
    return [take.name for take in takes]


def _plan(
    episodes: int,
    seconds: float,
    size: tuple[int, int],
    seed: int,
    styles: Sequence[str] | None,
    maps: Sequence[str] | None,
    movement: Movement,
) -> list["Take"]:
    from playmill._record.engine import FPS, SIZES
    from playmill._record.freedoom import DEFAULT_MAPS, MAPS, Take

    _check_count("episodes", episodes, 1)
    _check_count("seed", seed, 0)
    if not 1 <= seconds < math.inf:
        raise PlaymillError(f"seconds must be a finite number, 1 or more, not {seconds}.")
    _check_names("size", ["x".join(map(str, size))], [f"{width}x{height}" for width, height in SIZES])
    styles = styles or list(STYLES)
    _check_names("style", styles, STYLES)
    # Each seed starts at another of the default maps.
    first = seed * 7 % len(DEFAULT_MAPS)
    maps = [name.lower() for name in maps] if maps else DEFAULT_MAPS[first:] + DEFAULT_MAPS[:first]
    _check_names("map", maps, MAPS)
    frames, size = round(seconds * FPS), (size[0], size[1])
    return [
        Take(maps[number % len(maps)], STYLES[styles[number % len(styles)]], seed, number, frames, size, movement)
        for number in range(episodes)
    ]


def _record_take(folder: Path, take: "Take") -> None:
    from playmill._record.folder import write_episode

    with closing(take.play()) as steps:
        write_episode(folder, take.name, take.about(), steps)


def _check_names(kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise PlaymillError(f"Unknown {kind} {name!r}. Choose from: {', '.join(valid)}.")


def _check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise PlaymillError(f"{name} must be a whole number, {least} or more, not {value}.")
