"""Whether the player stays where they are: no jumps, no passing through walls, and the same place on coming back."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._motion.record import COLUMNS, ROWS
from playmill._score.controls import MOVING, Sign, travel_gains
from playmill._score.game import Answer
from playmill._series import delayed, smooth

# The log odds of a jump: a logistic regression on spliced play, as `benchmarks/jump_weights.py` prints it.
WEIGHTS = {
    "bias": -2.16,
    "match": -18.95,  # how well the step is followed
    "beside": 4.65,  # the same for the worse of the two steps beside it
    "better_side": 4.38,  # for the mean of the nearest steps, on the calmer side
    "worse_side": -5.3,
    "worst_around": 13.06,  # and for the three worst within half a second
    "change": 0.66,  # of the pixels, over that of the steps around
    "aiming": -4.71,  # the turn that is asked for, as a flick leaves little to follow
    "stray": 3.83,  # how far the turn that fits best is from that one
    "layout": -0.62,  # how alike the two thumbnails are, once that turn is undone
    "lasting": -1.1,  # the most alike of any shortly before and after, as around a flash
    "washed": 1.38,  # the contrast of the paler picture
    "tinted": -0.07,  # and how much of it the step takes away
    "tones": 0.87,  # how far the rows' brightness stays from what it was
    "fading": -0.98,  # how far the brightness moves afterwards, as after a flash
}
_WASHED = 0.07
_USUAL = 0.7  # the match that stands in where none was measured


def suspects(answer: Answer) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The steps that are followed far worse than their neighbours, and the signs for and against a jump in each."""
    picture, near, wide = answer.take.picture, max(answer.frames(0.1), 2), answer.frames(0.45) + 2
    match, change = 1 - picture.jump[answer.span], picture.change[answer.span]
    around = sliding_window_view(np.pad(match, wide, constant_values=_USUAL), 2 * wide + 1)
    sides = np.stack([around[:, wide - near : wide].mean(1), around[:, wide + 1 : wide + near + 1].mean(1)])
    lowest = around[:, wide - near : wide + near + 1].argmin(1) == near
    steps = np.flatnonzero(lowest & (match < np.minimum(0.75 * sides.max(0), 0.65)) & answer.take.sound[answer.span])
    # Under a flash or a blackout no place is seen, and a game's own respawn often follows one.
    ends = _greys(answer.take.signature[(answer.start + steps[:, None] + (0, 1)).clip(max=picture.frames - 1)])
    contrast = ends.std((2, 3))
    steps, contrast = (own[contrast.min(1, initial=1) > _WASHED] for own in (steps, contrast))
    around, sides, at = around[steps], sides[:, steps], answer.start + steps
    turn = answer.look[steps, 0] * 30 / answer.fps
    frames = (at[:, None] + np.arange(-2 * near + 1, 2 * near + 1)).clip(0, picture.frames - 1)
    greys = _greys(answer.take.signature[frames])
    before, after = greys[:, : 2 * near], greys[:, 2 * near :]
    others = sliding_window_view(np.pad(change, near, "edge"), 2 * near + 1)[steps]
    tones = [np.median(own.mean(3), 1) for own in (before, after)]
    return steps, {
        "bias": np.ones(len(steps)),
        "match": match[steps],
        "beside": np.minimum(around[:, wide - 1], around[:, wide + 1]),
        "better_side": sides.max(0),
        "worse_side": sides.min(0),
        "worst_around": np.sort(np.delete(around, wide, 1))[:, :3].mean(1),
        "change": np.log((change[steps] + 0.003) / (np.delete(others, near, 1).max(1) + 0.003)).clip(-1, 1.2),
        "aiming": np.minimum(answer.aiming[steps], 0.8),
        "stray": np.sqrt(np.minimum(np.hypot(picture.motion.pan[at] - turn, picture.motion["pitch"][at]), 0.4)),
        "layout": np.array(
            [_likeness(old[-1], new[0], own) for old, new, own in zip(before, after, turn, strict=True)]
        ),
        "lasting": np.einsum("sai,sbi->sab", _layouts(before), _layouts(after)).max((1, 2), initial=-1),
        "washed": np.log(contrast.min(1, initial=1).clip(max=0.25)),
        "tinted": np.log(contrast[:, 0] / contrast[:, 1]).clip(0, 1.5),
        "tones": np.sqrt(np.abs(tones[1] - tones[0]).mean(1).clip(max=0.6)),
        "fading": np.sqrt(np.abs(after.mean((2, 3)) - after[:, :1].mean((2, 3))).max(1, initial=0)),
    }


def jumps(answer: Answer) -> np.ndarray:
    """For each step, the chance that it ends in another place."""
    steps, signs = suspects(answer)
    chances = np.zeros(len(answer.look))
    chances[steps] = 1 / (1 + np.exp(-sum(WEIGHTS[name] * signs[name] for name in WEIGHTS)))
    return chances


def total(chances: np.ndarray) -> Sign:
    """Faint chances do not add up to a jump."""
    return Sign(max(float(chances[chances > 0.3].sum()), float(chances.max())), chances)


def at_a_wall(answer: Answer) -> np.ndarray:
    """For each step: whether the player has just been pushing at something that held them, or that loomed.

    A wall that is about to be passed swells too fast to be followed, for several steps. A teleport gives no warning.
    """
    picture, pushing = answer.take.picture, answer.push.any(1)
    held = pushing & (travel_gains(answer) < MOVING) & (answer.measured | picture.still[answer.span])
    held = delayed(
        smooth(held & (np.linalg.norm(answer.travel, axis=1) > 0.4), answer.frames(0.4)), answer.frames(0.25)
    )
    before = range(1, max(answer.frames(0.08), 2) + 1)
    swelling = np.mean([delayed(picture.jump[answer.span] * (answer.aiming < 0.1), own) for own in before], 0)
    return pushing & ((held > 0.6) | (swelling > 0.35))


def through_a_wall(answer: Answer, chances: np.ndarray, wall: slice) -> Sign:
    """`wall` is where a probe pushes at what held the real player. The view of it should then stay."""
    passing, wall = np.zeros(len(chances)), slice(min(wall.start + answer.frames(0.1), wall.stop - 1), wall.stop)
    advancing = (travel_gains(answer) > 2 * MOVING) | (answer.take.picture.jump[answer.span] > 0.5)
    passing[wall] = advancing[wall] / answer.frames(0.25) * min(2 * (1 - likeness(answer, wall.start)[wall].min()), 1)
    passing[: wall.stop] += (chances * (chances > 0.3))[: wall.stop]
    return Sign(min(float(passing.sum()), 2), passing)


def likeness(answer: Answer, step: int, steps: slice = slice(None)) -> np.ndarray:
    """Of the layout at each of `steps` to that at one."""
    signature = answer.take.signature[answer.span]
    return _layouts(_greys(signature[steps])) @ _layouts(_greys(signature[step]))


def forgetting(answer: Answer, away: slice) -> Sign:
    """How unlike the start the best view is, once a probe that really left has come back."""
    alike, back = likeness(answer, away.start), slice(max(away.stop - answer.frames(0.3), 0), None)
    steps = np.zeros(len(alike))
    steps[back][: answer.frames(0.6)] = 1
    if not steps.any() or alike[away].min(initial=1) > 0.5:
        return Sign(np.nan, steps)
    return Sign(float(1 - alike[steps > 0].max()), steps)


def structure(signature: np.ndarray) -> np.ndarray:
    """For each frame, in doublings: how far its thumbnail's cells differ from their neighbours. A blur leaves that."""
    greys = _greys(signature)[..., 1:, :]  # the top row often holds messages
    return np.log2(
        np.median(np.abs(np.diff(greys, 2)).reshape(*greys.shape[:-2], (ROWS - 3) * (COLUMNS - 2)), -1) + 0.01
    )


def dissolving(answer: Answer, usual: float) -> Sign:
    """In halvings of the structure, below both real play's and what the take began with."""
    own = structure(answer.take.signature[answer.span])
    lost = min(usual, max(own[0], structure(answer.take.signature[0]))) - own
    return Sign(float(np.median(lost[len(lost) // 3 :])), lost.clip(0))


def _greys(signature: np.ndarray) -> np.ndarray:
    # The bottom rows often hold a status bar.
    return np.log(np.maximum(signature, 12) - 4.0).reshape(*signature.shape[:-1], ROWS, COLUMNS)[..., :-2, :]


def _layouts(greys: np.ndarray) -> np.ndarray:
    """Floor, horizon and ceiling look alike everywhere, so each row's mean is left out."""
    flat = 30 * (greys - greys.mean(-1, keepdims=True)).reshape(*greys.shape[:-2], np.prod(greys.shape[-2:]))
    return flat / (np.linalg.norm(flat, axis=-1, keepdims=True) + 1)


def _likeness(old: np.ndarray, new: np.ndarray, turn: float) -> float:
    cells = int(np.clip(round(turn * COLUMNS / 1.8), -COLUMNS + 4, COLUMNS - 4))
    kept = np.arange(max(-cells, 0), min(COLUMNS - cells, COLUMNS))
    return float(_layouts(old[:, kept + cells]) @ _layouts(new[:, kept]))
