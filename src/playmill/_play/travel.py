"""How the player moves, beside how they ask to."""

from dataclasses import dataclass

import numpy as np

from playmill._episode.controls import is_additive
from playmill._motion.picture import NOISE
from playmill._play.gains import busiest
from playmill._play.play import Play
from playmill._series import delayed, running_median, smooth, with_momentum


@dataclass(frozen=True)
class Travel:
    """Vectors are to the right and ahead, with a row for each step."""

    velocity: np.ndarray  # in units of the recording's usual speed
    known: np.ndarray
    directions: np.ndarray  # (controls, 2): the way that each control moves the player, or 0
    push: np.ndarray  # the way that the controls ask for, of length 1, or 0
    exact: bool  # whether it comes from a pose

    @property
    def pushing(self) -> np.ndarray:
        return np.count_nonzero(self.push, axis=1) > 0


def seen_travel(play: Play) -> np.ndarray:
    """(frames, 2): the picture's motion without the player's own turning, in scene distances per 1/30 s."""
    picture = play.picture
    # The flow falls short of a fast zoom. This undoes what was measured by leaving out every other frame.
    zoom = np.abs(picture.forward) * 30 / picture.fps * picture.cadence
    return _unturned(play) / np.column_stack([np.ones_like(zoom), np.maximum(1 - zoom / 0.07, 0.4)])


def _unturned(play: Play) -> np.ndarray:
    picture = play.picture
    return np.column_stack([picture.look[:, 0] - play.look[:, 0], picture.forward]) * picture.valid[:, None]


def read_travel(play: Play, steps: np.ndarray | None = None) -> Travel:
    """`steps` is the true travel, where a pose gives it: (frames, 2), or (frames,) if only its length is known."""
    velocity, known = _from_picture(play)
    velocity = velocity / _usual(velocity, 0.2 * NOISE, NOISE)
    directions = _directions(play, velocity, known)
    if steps is None:
        return Travel(velocity, known, directions, _push(play, directions), exact=False)
    true = np.nan_to_num(steps).reshape(len(steps), -1)
    true = true / _usual(true, 0.1 * float(np.percentile(np.linalg.norm(true, axis=1), 95)), 1)
    known = ~np.isnan(steps.reshape(true.shape).sum(1))
    if steps.ndim == 1:
        seen = np.linalg.norm(velocity, axis=1, keepdims=True)
        true = true * np.where(seen > 0.2, velocity / np.maximum(seen, 0.2), _push(play, directions))
    else:
        directions = np.where((own := _directions(play, true, known)).any(1, keepdims=True), own, directions)
    return Travel(true, known, directions, _push(play, directions), exact=True)


def _from_picture(play: Play) -> tuple[np.ndarray, np.ndarray]:
    picture, seen = play.picture, _unturned(play)
    seen[:, 0] /= 1 + (play.look[:, 0] / 0.1) ** 2  # what is left of a flick is mostly error
    # A bare wall up close has nothing to follow, but a picture that does not change is no travel.
    measured = picture.valid | picture.still
    if measured.any():
        seen = np.column_stack([np.interp(np.arange(len(seen)), np.flatnonzero(measured), x[measured]) for x in seen.T])
    return running_median(seen, play.frames(0.17)), smooth(measured, play.frames(0.3)) > 0.3


def _usual(velocity: np.ndarray, least: float, otherwise: float) -> float:
    """Among the steps that move at all, so that a player who is mostly stuck has the same."""
    speed = np.linalg.norm(velocity, axis=1)
    return float(np.percentile(speed[speed > least], 60)) if np.any(speed > least) else otherwise


def _directions(play: Play, velocity: np.ndarray, known: np.ndarray) -> np.ndarray:
    """From the way that the player goes. How fast says less: a wall takes it away, and a near one adds to it."""
    directions = np.zeros((len(play.controls), 2))
    held = [c for c in busiest(play.actions) if not is_additive(play.controls[c]) and not play.response.looks[c]]
    usable = known & play.covered
    rows = np.flatnonzero(usable)[:: play.frames(0.12)]
    if not held or len(rows) < 4 * len(held) or not play.aligned:
        return directions
    actions = play.actions[:, held] / np.abs(play.actions[:, held]).max(0)
    x = with_momentum(actions, 0.22 * play.picture.fps)
    y = velocity / (np.linalg.norm(velocity, axis=1, keepdims=True) + 0.25)
    x, y = ((series - 0.4 * delayed(series, play.frames(0.25)))[rows] for series in (x, y))
    inverse = np.linalg.inv(x.T @ x + 0.5 * np.eye(len(held)))
    gains = inverse @ x.T @ y
    sureness = np.abs(gains) / np.sqrt(np.outer(inverse.diagonal(), (y - x @ gains).var(0)) + 1e-9)
    taken: dict[tuple[int, float], np.ndarray] = {}  # for each direction, when its controls were lately in use
    for best in np.argsort(-np.minimum(np.abs(gains), 0.8) * sureness, axis=None):
        place, axis = divmod(int(best), 2)
        sign, used = float(np.sign(gains[place, axis])), np.abs(actions[:, place]) > 0.25
        # Firing shakes the picture, so a mouse button must show more.
        needed = 8 if play.controls[held[place]].startswith("mouse_") else 3
        least = max(0.12, 0.5 * np.abs(gains[place]).max())
        if directions[held[place]].any() or sureness[place, axis] < needed or abs(gains[place, axis]) < least:
            continue
        if (axis, sign) in taken:
            # A run key also goes with moving ahead, but moves nobody by itself.
            alone = (sign * np.sign(actions[:, place]) * velocity[:, axis])[usable & used & ~taken[axis, sign]]
            if len(alone) < play.frames(0.4) or np.median(alone) < 0.4:
                continue
        directions[held[place], axis] = sign
        taken[axis, sign] = taken.get((axis, sign), False) | (smooth(used, play.frames(1.2)) > 0)
    return directions


def _push(play: Play, directions: np.ndarray) -> np.ndarray:
    """Opposite keys cancel, and a stick near its centre asks for nothing."""
    push = play.actions @ (directions / (np.abs(play.actions).max(0)[:, None] + 1e-9))
    length = np.linalg.norm(push, axis=1, keepdims=True)
    return np.where(length > 0.25, push / np.maximum(length, 0.25), 0)
