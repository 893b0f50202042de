"""Check what was asked for, and record the episodes that are missing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from operator import methodcaller
from pathlib import Path
from typing import Any

from playmill._core.errors import PlaymillError, needs_extra
from playmill._core.job import Job, Progress
from playmill._record.bots.episode import BotEpisode, BotSettings, SteppedEpisode, check_names
from playmill._record.bots.styles import STYLES
from playmill._record.doom.movement import Movement
from playmill._record.folder import is_recorded
from playmill._record.games.profiles import PROFILES
from playmill._record.replay.source import read_sequences

TITLES = ("freedoom", *PROFILES, "scene", "desktop")

_CAPTURED = ("supertux", "desktop")  # from the screen. The others are stepped
_DESKTOP_FPS = 30


def record(
    title: str,
    out: str | Path,
    *,
    episodes: int = 4,
    seconds: float = 60,
    size: tuple[int, int] | None = None,
    seed: int = 0,
    styles: Sequence[str] | None = None,
    maps: Sequence[str] | None = None,
    inputs_from: str | Path | None = None,
    improvise: bool = False,
    vary: bool = False,
    speed: float = 1,
    friction: float = 1,
    game: str | None = None,
    contributor: str | None = None,
    area: str | None = None,
    fps: int | None = None,
    judged_by: str = "human",
    profile: str | Path | Mapping[str, Any] | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[str]:
    """Record play into a plain folder. An episode that is already there with the same settings is kept.

    Args:
        title: A game for bots to play: "freedoom", "openarena", "minetest", "supertux", or "scene" for verified
            levels. "desktop" records you instead, in the X11 window that you click.
        out: The folder. Each episode is a video, a CSV log and a JSON description.
        episodes: How many to record.
        seconds: The length of each.
        size: The video's width and height, in pixels.
        seed: For the bots' play.
        styles: The bots' styles of play, taken in turn. By default, all.
        maps: The maps, taken in turn. For "scene", these are levels' files or trace stores.
        inputs_from: A source of people's recordings, whose inputs are replayed in place of a bot's. A warning says
            which are left out.
        improvise: With `inputs_from`: changes the inputs' tempo, timing and turns, so that no two episodes share a
            sequence. In "freedoom", some lives are then fought at close quarters.
        vary: Gives each episode its own light, field of view, mouse sensitivity and compression, and its own size
            unless `size` is set.
        speed: For "freedoom": multiplies the player's speed.
        friction: For "freedoom": multiplies the ground's friction.
        game: For "desktop": the name of the game.
        contributor: For "desktop": who plays.
        area: For "desktop": a part of the screen to record, in which all but the game's window is black.
        fps: For "desktop": frames a second, 30 by default.
        judged_by: For "scene": whose verdicts say which of a store's levels are accepted.
        profile: For "scene": the profile under which levels' files must pass.
        workers: The number of processes.
        progress: Called with the name of the step, the episodes done and their total.

    Returns:
        The episodes' ids.

    Raises:
        PlaymillError: If a setting is not valid for the title, the game is not installed, or an episode's name is
            taken by other files.
    """
    _require_title(title)
    for settings, given, applies in (
        ("speed and friction", (speed, friction) != (1, 1), title == "freedoom"),
        ("game, contributor, area and fps", any((game, contributor, area, fps)), title == "desktop"),
        ("judged_by and profile", (judged_by, profile) != ("human", None), title == "scene"),
        ("inputs_from and vary", inputs_from is not None or vary, title not in _CAPTURED),
        ("seed, styles and maps", any((seed, styles, maps)), title != "desktop"),
    ):
        if given and not applies:
            raise PlaymillError(f"The settings {settings} do not apply to {title}. Leave them out.")
    if styles and inputs_from is not None:
        raise PlaymillError("Replayed inputs have no bot's style. Leave out styles or inputs_from.")
    if improvise and inputs_from is None:
        raise PlaymillError("Only people's inputs can be improvised on. Add inputs_from, or leave out improvise.")
    bots = BotSettings(episodes, seconds, size, seed, styles or list(STYLES), maps or ())
    _check_settings(bots, workers)
    folder = Path(out).absolute()
    job = Job(workers, progress, ahead=2)
    in_real_time = Job(workers or 1, progress, ahead=2)  # such a game drops frames on a busy machine

    if title not in _CAPTURED:
        movement = Movement(float(speed), float(friction))
        planned = _plan_stepped(title, bots, movement, judged_by, profile, is_replay=inputs_from is not None)
        planned = _adapted(planned, bots, inputs_from, vary, job)
        if improvise:
            planned = [episode.improvised() for episode in planned]
        return _record_missing(folder, planned, in_real_time if title == "minetest" else job)

    from playmill._record.desktop.latency import remove_latency
    from playmill._record.desktop.person import CaptureSettings, record_person
    from playmill._record.games.real_time_episode import plan_real_time

    if title == "desktop":
        fps = _DESKTOP_FPS if fps is None else fps
        names = record_person(folder, CaptureSettings(episodes, seconds, area, size, fps, game, contributor), job)
    else:
        names = _record_missing(folder, plan_real_time(title, bots), in_real_time)
    remove_latency(folder, names, job)
    return names


def _require_title(title: str) -> None:
    """Raise if it is unknown, or needs the extra `record` and that is missing."""
    check_names("title", [title], TITLES)
    if title != "scene":
        with needs_extra("record", "Recording"):
            import_module("vizdoom" if title == "freedoom" else "Xlib")


def _check_settings(bots: BotSettings, workers: int | None) -> None:
    _check_count("episodes", bots.episodes, 1)
    _check_count("seed", bots.seed, 0)
    _check_count("workers", 1 if workers is None else workers, 1)
    if not 1 <= bots.seconds < math.inf:
        raise PlaymillError(f"seconds must be a finite number, 1 or more, not {bots.seconds}.")
    check_names("style", bots.styles, STYLES)


def _check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise PlaymillError(f"{name} must be a whole number, {least} or more, not {value}.")


def _plan_stepped(
    title: str,
    bots: BotSettings,
    movement: Movement,
    judged_by: str,
    profile: str | Path | Mapping[str, Any] | None,
    is_replay: bool,
) -> Sequence[SteppedEpisode]:
    if title == "freedoom":
        from playmill._record.doom.episode import plan_freedoom

        return plan_freedoom(bots, movement, is_replay)
    if title == "scene":
        with needs_extra("scene", "Recording a scene"):
            from playmill._record.scenes.episode import plan_scenes

        return plan_scenes(bots, judged_by, profile)

    from playmill._record.games.first_person_episode import plan_first_person

    return plan_first_person(title, bots)


def _adapted(
    episodes: Sequence[SteppedEpisode], bots: BotSettings, inputs_from: str | Path | None, vary: bool, job: Job
) -> Sequence[SteppedEpisode]:
    """With varied settings, and with the source's recordings taken in turn, as far as those were asked for."""
    if vary:
        episodes = [episode.varied(keep_size=bots.size is not None) for episode in episodes]
    if inputs_from is None:
        return episodes
    sequences = read_sequences(inputs_from, episodes[0].fps, bots.seed, job)
    return [replace(episode, inputs=sequences[episode.number % len(sequences)]) for episode in episodes]


def _record_missing(folder: Path, episodes: Sequence[BotEpisode], job: Job) -> list[str]:
    missing = [episode for episode in episodes if not is_recorded(folder / episode.name, episode.description())]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PlaymillError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from error
    kept = len(episodes) - len(missing)
    job.report("Recording", kept, len(episodes))
    with job:
        for done, _ in enumerate(job.map(methodcaller("record", folder), missing), kept + 1):
            job.report("Recording", done, len(episodes))
    return [episode.name for episode in episodes]
