"""Every measure of a stretch of play, the kind of failure that each shows, and how real play sets its limit."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from playmill._errors import PlaymillError
from playmill._score import controls, physics, places
from playmill._score.controls import Sign
from playmill._score.game import Answer, Game
from playmill._score.takes import Take
from playmill._series import smooth

SECONDS = 8.0  # of a stretch
LEAST_SECONDS = 4.0
_TAIL = 2.0  # seconds at a stretch's end, which show whether it has recovered

KINDS = {
    "ignored_controls": "The picture does not do what the controls ask",
    "weak_controls": "It does, but too little",
    "late_response": "It does, but too late",
    "invented_motion": "The camera moves unasked",
    "teleportation": "The player is suddenly elsewhere",
    "clipping": "The player passes through a wall",
    "broken_physics": "Motion is too strong, jerks or stops dead, or the scene melts",
    "dissolving": "The scene fades to a haze",
    "forgetting": "On coming back, the place is another",
    "no_recovery": "After trouble, the controls do not work again",
}


@dataclass(frozen=True)
class Measure:
    """Its limit is what all but a few real stretches stay under, but never outside `least` and `most`."""

    kind: str
    least: float
    most: float
    scale: float  # so much more of it leaves 37% of the score


MEASURES = {
    "unheeded_share": Measure("ignored_controls", 0.35, 0.6, 0.2),
    "turn_halvings": Measure("weak_controls", 0.4, 0.7, 0.8),
    "speed_halvings": Measure("weak_controls", 1.0, 2.0, 2.0),
    "delay_seconds": Measure("late_response", 0.045, 0.045, 0.2),
    "stray_share": Measure("invented_motion", 0.1, 0.2, 0.25),
    "stray_pitch_share": Measure("invented_motion", 0.25, 0.4, 0.4),
    "jumps": Measure("teleportation", 0.5, 0.5, 0.7),
    "walls_passed": Measure("clipping", 0.5, 0.5, 0.9),
    "turn_doublings": Measure("broken_physics", 0.4, 0.7, 0.8),
    "speed_doublings": Measure("broken_physics", 1.0, 2.0, 2.0),
    "dead_stop_share": Measure("broken_physics", 0.6, 1.0, 1.5),
    "shaking": Measure("broken_physics", 0.5, 2.0, 2.0),
    "melting": Measure("broken_physics", 0.3, 0.7, 0.4),
    "structure_halvings": Measure("dissolving", 0.7, 1.0, 0.7),
    "unlike_start": Measure("forgetting", 0.4, 0.4, 2.0),
    "unheeded_at_end": Measure("no_recovery", 0.6, 0.8, 0.8),
}


@dataclass(frozen=True)
class Stretch:
    start: int
    end: int
    values: dict[str, float]  # by measure; NaN where it cannot be told
    moments: dict[str, tuple[int, int]]  # by measure: the frames at which it begins to show, and shows most
    stressed: bool  # by a probe
    following: np.ndarray  # (controls, 2): the seconds in which each asks for motion, and those in which it gets it


@dataclass(frozen=True)
class Usual:
    """Of real play."""

    unheeded: np.ndarray  # shares of turning and of travel: players die and meet walls, and not all can be measured
    structure: float


def spans_of(take: Take, seconds: float) -> list[tuple[int, int]]:
    """Equal parts of about this length, of which most can be judged."""
    frames, fps = take.picture.frames, take.picture.fps
    edges = np.linspace(0, frames, max(round(frames / fps / seconds), 1) + 1).astype(int).tolist()
    return [
        (a, b)
        for a, b in pairwise(edges)
        if take.sound[a:b].sum() >= max(0.95 * LEAST_SECONDS * fps, 0.8 * (b - a), 12)
    ]


def usual_of(takes: list[Take], game: Game) -> Usual:
    total = np.zeros((2, 2))
    for take in takes:
        answer = game.follow(take, 0, take.picture.frames, round(game.lag * take.picture.fps))
        total += np.sum(controls.unheeded(answer, take.sound), 2)
    structure = np.concatenate([places.structure(take.signature[take.sound][::8]) for take in takes])
    return Usual(np.minimum(total[1] / (total[0] + 1e-9), 0.6), float(np.median(structure)) if len(structure) else 0)


def measure(take: Take, game: Game, usual: Usual, start: int, end: int) -> Stretch:
    """A late response is taken out first, so that one cause gets one finding."""
    delay = controls.delay_of(take, game, start, end)
    answer = game.follow(take, start, end, delay)
    probe, span = _probe(answer)
    expected, chances = np.ones(end - start), places.jumps(answer)
    walls = places.at_a_wall(answer)
    if probe == "wall":
        expected[: span.stop], walls[: span.stop] = 0, True
    asked, missed = controls.unheeded(answer, expected)
    tail = np.arange(end - start) >= end - start - answer.frames(_TAIL)
    passing = places.through_a_wall(answer, chances, span) if probe == "wall" else places.total(chances * walls)
    gain, speed = controls.turn_gain(answer), physics.speed(answer)
    signs = {
        "unheeded_share": controls.ignored(answer, asked, missed, usual.unheeded),
        "turn_halvings": Sign(-gain.value, gain.steps),
        "speed_halvings": Sign(-speed.value, speed.steps),
        "delay_seconds": Sign(max(delay / answer.fps - game.delays[1], 0) if asked.any() else np.nan, asked.sum(0)),
        "stray_share": controls.stray_motion(answer),
        "stray_pitch_share": controls.stray_pitch(answer),
        "jumps": places.total(chances * ~walls),
        "walls_passed": passing if answer.push.any() else Sign(np.nan, chances),
        "turn_doublings": gain,
        "speed_doublings": speed,
        "dead_stop_share": physics.dead_stops(answer),
        "shaking": physics.shaking(answer),
        "melting": physics.melting(answer),
        "structure_halvings": places.dissolving(answer, usual.structure),
        "unlike_start": places.forgetting(answer, span) if probe == "out_and_back" else Sign(np.nan, chances),
        "unheeded_at_end": controls.ignored(answer, asked * tail, missed * tail, usual.unheeded),
    }
    moments = {name: _moments(answer, own.steps, name in ("jumps", "walls_passed")) for name, own in signs.items()}
    values = {name: own.value for name, own in signs.items()}
    return Stretch(start, end, values, moments, probe in ("wall", "spin"), _following(answer, asked, missed))


def _probe(answer: Answer) -> tuple[str | None, slice]:
    """Which probe a take is, and the steps in which it does its work."""
    meta, steps = answer.take.recording.meta, len(answer.look)
    if (seconds := meta.get("probe_seconds")) is None:
        return None, slice(0)
    try:
        first, last = (int(np.clip(round(own * answer.fps) - answer.start, 0, steps)) for own in seconds)
    except (TypeError, ValueError, OverflowError):
        raise PlaymillError(
            f"The description of {answer.take.recording.id} has a `probe_seconds` that is not two numbers. Keep the "
            "one that `playmill world probes` wrote."
        ) from None
    return (str(meta.get("probe")), slice(first, last)) if first < last else (None, slice(0))


def _moments(answer: Answer, steps: np.ndarray, sudden: bool) -> tuple[int, int]:
    level = steps if sudden else smooth(steps, answer.frames(0.5))
    return answer.start + int(np.argmax(level >= 0.6 * level.max())), answer.start + int(level.argmax())


def _following(answer: Answer, asked: np.ndarray, missed: np.ndarray) -> np.ndarray:
    game, sizes = answer.game, np.abs(answer.actions)
    causes = np.stack([sizes * np.linalg.norm(game.look, axis=1), sizes * np.linalg.norm(game.push, axis=1)])
    main = causes > 0.7 * causes.max(2, keepdims=True, initial=1e-9)
    return np.einsum("ksc,wks->cw", main, np.stack([asked, asked - missed])) / answer.fps


def limits_of(stretches: list[Stretch]) -> dict[str, float]:
    limits = {}
    for name, own in MEASURES.items():
        values = [stretch.values[name] for stretch in stretches if not np.isnan(stretch.values[name])]
        limits[name] = float(np.clip(np.percentile(values, 98) if values else 0, own.least, own.most))
    return limits
