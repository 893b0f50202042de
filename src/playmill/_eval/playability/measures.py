"""Every measure of a stretch of play, before it is held against the limits."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from playmill._core.errors import PlaymillError
from playmill._core.series import smooth
from playmill._eval.playability import controls, physics, places
from playmill._eval.playability.controls import FailureSignal
from playmill._eval.playability.effects import Effects
from playmill._eval.playability.episodes import MeasuredEpisode
from playmill._eval.playability.game import GameResponse, ObservedMotion
from playmill._eval.playability.leaps import Landings, foreign_leap
from playmill._eval.playability.look import GameLook
from playmill._eval.playability.traits import StretchTraits, measure_traits
from playmill._eval.playability.walls import APPROACH_SECONDS, MAX_HELD_SECONDS, Wall, known_wall

SECONDS = 8.0  # of a stretch
LEAST_SECONDS = 4.0
_TAIL_SECONDS = 2.0  # seconds at a stretch's end, which show whether it has recovered
# A stretch is judged only if its usable frames reach all of these.
_MIN_USABLE_SECONDS = 0.95 * LEAST_SECONDS
_MIN_USABLE_SHARE = 0.8
_MIN_USABLE_FRAMES = 12
_ONSET_SHARE = 0.6  # of a signal's peak, at which a failure is said to begin
_ONSET_SECONDS = 0.5  # over which a gradual signal is smoothed for that
_MAIN_CAUSE_SHARE = 0.7  # of the strongest control's effect, from which another shares the credit
_SUDDEN = ("jumps", "leap_doublings", "walls_passed")  # the measures that show in a single step


class FailureFrames(NamedTuple):
    onset: int  # the frame at which it begins to show
    peak: int  # and that at which it shows most
    detail: str = ""  # what shows, in words


@dataclass(frozen=True)
class LearnedGame:
    """All that a stretch is measured by."""

    camera: GameResponse
    ignored: np.ndarray  # shares of turning and of travel: players die and meet walls, and not all can be measured
    structure: float  # the usual one
    walls: list[Wall]
    look: GameLook
    currents: np.ndarray  # as `learn_currents` gives them
    landings: Landings
    effects: Effects
    delays: np.ndarray  # the seconds after an input at which its effect is looked for
    least_rate: float  # frames a second at which it can be played


@dataclass(frozen=True)
class MeasuredStretch:
    start: int
    end: int
    values: dict[str, float]  # by measure; NaN where it cannot be told
    moments: dict[str, FailureFrames]  # by measure
    stressed: bool  # whether a probe has spun the camera, or pushed at a wall
    following: np.ndarray  # (controls, 2): the seconds in which each asks for motion, and those in which it gets it
    traits: StretchTraits
    effects: np.ndarray  # as `Effects.sums` gives them, for `LearnedGame.delays`


def spans_of(episode: MeasuredEpisode, seconds: float) -> list[tuple[int, int]]:
    """Equal parts of about this length, of which most can be judged."""
    frames = episode.picture.frames
    fps = episode.picture.fps
    parts = min(round(frames / fps / seconds), int(frames / fps / LEAST_SECONDS))
    edges = np.linspace(0, frames, max(parts, 1) + 1).astype(int).tolist()
    spans = []
    for start, end in pairwise(edges):
        needed = max(_MIN_USABLE_SECONDS * fps, _MIN_USABLE_SHARE * (end - start), _MIN_USABLE_FRAMES)
        if episode.usable[start:end].sum() >= needed:
            spans.append((start, end))
    return spans


def measure(episode: MeasuredEpisode, game: LearnedGame, start: int, end: int) -> MeasuredStretch:
    """A late response is taken out first, so that one cause gets one finding."""
    delay = controls.delay_of(episode, game.camera, start, end)
    motion = game.camera.observe(episode, start, end, delay)
    wall = _wall(motion, game.walls)
    expected = np.ones(end - start)  # 0 where a push should not move the player
    expected[: wall.stop if wall else 0] = 0
    asked, missed = controls.ignored_steps(motion, expected)
    signals = _place_signals(motion, wall) | {"structure_halvings": places.dissolving(motion, game.structure)}
    if game.camera.view_moves:
        signals["melting"] = physics.melting(motion)
    if game.camera.has_sprites:
        signals["leap_doublings"] = foreign_leap(episode, motion.span, game.landings)
    if game.camera.moving_controls:
        signals |= _camera_signals(motion, game, delay, asked, missed)
    return MeasuredStretch(
        start,
        end,
        values={name: signal.value for name, signal in signals.items()},
        moments={name: _moments(motion, signal.steps, name in _SUDDEN) for name, signal in signals.items()},
        stressed=bool(wall or _marked(motion, "spin")),
        following=_following(motion, asked, missed),
        traits=measure_traits(motion, game.look, game.currents),
        effects=game.effects.sums(episode, start, end, np.round(game.delays * motion.fps).astype(int)),
    )


def _camera_signals(
    motion: ObservedMotion, game: LearnedGame, delay: int, asked: np.ndarray, missed: np.ndarray
) -> dict[str, FailureSignal]:
    steps = len(motion.look)
    tail = np.arange(steps) >= steps - motion.frames(_TAIL_SECONDS)
    excess_delay = max(delay / motion.fps - game.camera.delays[1], 0) if asked.any() else np.nan
    gain = controls.turn_gain(motion)
    speed = physics.speed(motion)
    return {
        "unheeded_share": controls.ignored(motion, asked, missed, game.ignored),
        "turn_halvings": FailureSignal(-gain.value, gain.steps),
        "speed_halvings": FailureSignal(-speed.value, speed.steps),
        "delay_seconds": FailureSignal(excess_delay, asked.sum(0)),
        "stray_share": controls.stray_motion(motion),
        "stray_pitch_share": controls.stray_pitch(motion),
        "turn_doublings": gain,
        "speed_doublings": speed,
        "dead_stop_share": physics.dead_stops(motion),
        "shaking": physics.shaking(motion),
        "unheeded_at_end": controls.ignored(motion, asked * tail, missed * tail, game.ignored),
    }


def _place_signals(motion: ObservedMotion, wall: slice | None) -> dict[str, FailureSignal]:
    """A jump at a wall counts as passing through it, and only faintly as a teleport."""
    jump_chances = places.jumps(motion)
    cannot_tell = FailureSignal(np.nan, jump_chances)
    at_a_wall = places.at_a_wall(motion)
    if wall:
        at_a_wall[: wall.stop] = True
        passing = places.through_a_wall(motion, jump_chances, wall)
    else:
        passing = places.total(jump_chances * at_a_wall)
    passing = max(passing, places.swelling(motion), key=lambda signal: signal.value)
    away = places.turn_and_return(motion) or _marked(motion, "out_and_back")
    return {
        "jumps": places.total(jump_chances.clip(max=np.where(at_a_wall, places.FAINT_CHANCE, 1))),
        "walls_passed": passing if motion.push.any() else cannot_tell,
        "unlike_start": places.forgetting(motion, away) if away else cannot_tell,
    }


def _wall(motion: ObservedMotion, walls: list[Wall]) -> slice | None:
    """Known from the real play, or else from the probe's mark, which excuses no more than a probe's length."""
    marked = _marked(motion, "wall")
    longest = motion.frames(APPROACH_SECONDS) + motion.frames(MAX_HELD_SECONDS) + 1
    return known_wall(motion, walls) or (marked if marked and marked.stop <= longest else None)


def _marked(motion: ObservedMotion, probe: str) -> slice | None:
    """The steps in which the episode does the work of this probe, if its description says that it is one."""
    meta = motion.episode.meta
    steps = len(motion.look)
    seconds = meta.get("probe_seconds")
    if seconds is None or meta.get("probe") != probe:
        return None
    try:
        first, last = (int(np.clip(round(edge * motion.fps) - motion.start, 0, steps)) for edge in seconds)
    except (TypeError, ValueError, OverflowError):
        raise PlaymillError(
            f"The description of {motion.episode.id} has a `probe_seconds` that is not two numbers. Keep the "
            "one that `playmill world probes` wrote."
        ) from None
    return slice(first, last) if first < last else None


def _moments(motion: ObservedMotion, steps: np.ndarray, sudden: bool) -> FailureFrames:
    level = steps if sudden else smooth(steps, motion.frames(_ONSET_SECONDS))
    onset = int(np.argmax(level >= _ONSET_SHARE * level.max()))
    return FailureFrames(motion.start + onset, motion.start + int(level.argmax()))


def _following(motion: ObservedMotion, asked: np.ndarray, missed: np.ndarray) -> np.ndarray:
    """`MeasuredStretch.following`. Each step's turning and travel are credited to the controls that cause most."""
    game = motion.game
    sizes = np.abs(motion.actions)
    causes = np.stack([sizes * np.linalg.norm(game.look, axis=1), sizes * np.linalg.norm(game.push, axis=1)])
    is_main_cause = causes > _MAIN_CAUSE_SHARE * causes.max(2, keepdims=True, initial=1e-9)
    return np.einsum("ksc,wks->cw", is_main_cause, np.stack([asked, asked - missed])) / motion.fps
