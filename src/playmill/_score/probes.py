"""Scripts of inputs that put a model to the test, each from a start in real play."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from playmill._episode.controls import is_additive
from playmill._errors import PlaymillError
from playmill._score.controls import MOVING, travel_gains, travelling, turning
from playmill._score.game import Answer, Game
from playmill._score.places import jumps, likeness
from playmill._score.takes import Take
from playmill._series import runs

KINDS = ("replay", "hold", "replay", "wall", "replay", "spin", "replay", "out_and_back")  # in turn
_APPROACH = 0.4  # seconds before a wall
_TURN = 2.4  # radians a second


@dataclass(frozen=True)
class Script:
    kind: str
    take: Take
    start: int  # the take's frame that the rollout begins on
    actions: np.ndarray  # (frames, controls), as in a log
    span: tuple[int, int] | None = None  # the frames in which it pushes, spins or is away


def scripts_of(takes: list[Take], game: Game, count: int, seconds: float, context: int, seed: int) -> list[Script]:
    """Replays stand in for any kind that the real play gives no start for."""
    rng, lag = np.random.default_rng(seed), game.lag
    answers = [game.follow(take, 0, take.picture.frames, round(lag * take.picture.fps)) for take in takes]
    starts = [(answer, at) for answer in answers for at in _starts(answer, seconds, context)]
    if not starts:
        raise PlaymillError(
            f"The real play has no {seconds:g} s in which the controls are seen to move the camera, with no cut or "
            "fault. Add longer or livelier play, or take fewer seconds."
        )
    walls = [(answer, first, last) for answer in answers for first, last in _walls(answer, context)]
    waiting, blocks = cycle(rng.permutation(len(starts))), iter(rng.permutation(len(walls)))
    scripts = []
    for kind in islice(cycle(KINDS), count):
        if kind == "wall" and (number := next(blocks, None)) is not None:
            scripts.append(_wall(*walls[int(number)], seconds))
        else:
            answer, start = starts[next(waiting)]
            scripts.append(_script(kind, answer, start, answer.frames(seconds), rng))
    return scripts


def _starts(answer: Answer, seconds: float, context: int) -> Iterator[int]:
    length, asked = answer.frames(seconds), turning(answer) + travelling(answer)
    sound, lively = answer.take.sound & (jumps(answer) < 0.5), answer.measured & ~answer.take.picture.still
    for start in range(context, len(sound) - length + 1, answer.frames(2)):
        own = slice(start - context, start + length)
        if sound[own].all() and asked[own].mean() > 0.25 and lively[own] @ asked[own] > 0.75 * asked[own].sum():
            yield start


def _walls(answer: Answer, context: int) -> Iterator[tuple[int, int]]:
    """Where the real player pushes for a while, and neither they nor the view move."""
    held = answer.push.any(1) & (np.linalg.norm(answer.velocity, axis=1) < 2 * MOVING) & (answer.aiming < 0.02)
    held &= (np.linalg.norm(answer.travel, axis=1) > 0.3) & (answer.measured | answer.take.picture.still)
    gains = travel_gains(answer)
    for first, last in runs(held, 2, answer.frames(0.6)):
        start, own = first - answer.frames(_APPROACH), slice(first, last)
        steady = np.ptp(answer.push[own], axis=0).max() < 0.1 and likeness(answer, first, own).min() > 0.7
        # A dead player is held too, but has not just arrived.
        arrived = gains[max(first - answer.frames(1), 0) : first].max(initial=0) > 3 * MOVING
        if steady and arrived and start >= context and answer.take.sound[start - context : last].all():
            yield first, last


def _wall(answer: Answer, first: int, last: int, seconds: float) -> Script:
    """As the real player did, for only so long is the wall known to hold; then away."""
    game, length, logged, lead = answer.game, answer.frames(seconds), _logged(answer), answer.frames(_APPROACH)
    push, held = logged[(first + last) // 2] * game.push.any(1), min(last - first, answer.frames(2))
    rows = [logged[first - lead : first + held], _exercise(answer, length, -push @ game.push)]
    return Script("wall", answer.take, first - lead, np.concatenate(rows)[:length], (lead, lead + held))


def _script(kind: str, answer: Answer, start: int, length: int, rng: np.random.Generator) -> Script:
    game, side = answer.game, rng.choice([-1, 1])
    rest, way = np.zeros((answer.frames(0.8), len(game.controls))), game.push[rng.choice(len(game.push), p=_odds(game))]
    turn = _turn(answer, side * _TURN)
    out, back = (turn, _turn(answer, -side * _TURN)) if turn.any() else (_push(game, way), _push(game, -way))
    span: tuple[int, int] | None = None
    if kind == "hold":
        rows = [_exercise(answer, length, way)]
    elif kind == "spin" and turn.any():
        rows, span = [np.tile(_turn(answer, side * 2 * _TURN), (answer.frames(3), 1))], (0, answer.frames(3))
    elif kind == "out_and_back" and out.any() and back.any():
        # Momentum from the real play must die down first.
        rows = [rest, rest, np.tile(out, (answer.frames(1), 1)), rest, np.tile(back, (answer.frames(1), 1)), rest]
        span = 2 * len(rest), sum(map(len, rows[:-1]))
    else:
        return Script("replay", answer.take, start, _logged(answer)[start : start + length])
    return Script(kind, answer.take, start, np.concatenate([*rows, _exercise(answer, length, way)])[:length], span)


def _exercise(answer: Answer, length: int, way: np.ndarray) -> np.ndarray:
    """Hold a control and let go; the same for the way back, which is known to be free; turn; and so on round."""
    game, rows = answer.game, list[np.ndarray]()
    while len(rows) < length:
        for row, held, rest in (
            (_push(game, way), 1, 0.7),
            (_push(game, -way), 0.8, 0.7),
            (_turn(answer, _TURN), 0.5, 0.2),
        ):
            rows += [row] * answer.frames(held) + [0 * row] * answer.frames(rest)
        way = way[::-1] if _push(game, way[::-1]).any() else way
    return np.array(rows)


def _odds(game: Game) -> np.ndarray:
    moves = game.push.any(1) if game.push.any() else np.ones(len(game.push))
    return moves / moves.sum()


def _push(game: Game, way: np.ndarray) -> np.ndarray:
    """The one control that best moves the player this way; none if no control does."""
    return _one_of(game, game.push @ way)


def _turn(answer: Answer, speed: float) -> np.ndarray:
    game = answer.game
    row = _one_of(game, game.look[:, 0] * np.sign(speed))
    for place in (place for place in np.flatnonzero(row) if is_additive(game.controls[place])):
        row[place] = np.sign(row[place]) * max(round(abs(speed / 30 / game.look[place, 0]) * 30 / answer.fps), 1)
    return row


def _one_of(game: Game, gains: np.ndarray) -> np.ndarray:
    """A control at the end of its range."""
    effects, row = game.reach * gains, np.zeros(len(gains))
    end, place = np.unravel_index(effects.argmax(), effects.shape)
    row[place] = game.reach[end, place] * (effects[end, place] > 0)
    return row


def _logged(answer: Answer) -> np.ndarray:
    absent = np.zeros(len(answer.look))
    return np.column_stack([answer.take.inputs.get(name, absent) for name in answer.game.controls])
