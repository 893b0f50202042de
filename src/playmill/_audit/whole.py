"""What holds for a recording's controls as a whole: what they do, which are inverted, or that none fits."""

from collections.abc import Iterator

import numpy as np

from playmill._audit.evidence import sharpen
from playmill._audit.findings import Finding, count
from playmill._episode.timeline import Sync
from playmill._motion.picture import NOISE
from playmill._play.gains import Response
from playmill._play.play import Play

_DIRECTIONS = [
    ("turns left", "turns right"),
    ("looks up", "looks down"),
    ("moves left", "moves right"),
    ("moves back", "moves forward"),
]


def mismatch(frames: int) -> Finding:
    return Finding(
        "log_mismatch",
        0,
        frames,
        "The camera turns and so does the log, but at no offset do they agree: the log belongs to other footage, "
        "or is more than 2 s out of step.",
        "Pair the video with its own log, or give its `video_start`. `curate` leaves the recording out.",
    )


def is_unrelated(play: Play) -> bool:
    """Whether both an axis and the camera move so much that a right log would have been recognised."""
    axes = [place for place, name in enumerate(play.controls) if name == "mouse_dx" or name.startswith("pad_")]
    swings = [play.actions[:, place] for place in axes if play.actions[:, place].min() < 0]
    turning = np.abs(play.picture.look[:, 0]) > 3 * NOISE
    least = play.frames(1.3)
    swings = [
        sharpen(NOISE * axis / np.median(np.abs(axis[axis != 0])))
        for axis in swings
        if np.count_nonzero(np.diff(axis)) > least
    ]
    pan = sharpen(play.picture.look[:, 0])
    # Too weak a likeness to measure an offset by is still no sign of another recording's log.
    alike = any(abs(axis @ pan) > 3.5 * np.sqrt(axis**2 @ pan**2) for axis in swings)
    return bool(turning[play.covered].sum() > least and swings and not alike)


def why_not(play: Play, sync: Sync | None) -> str:
    picture = play.picture
    if sync is not None:
        return (
            "No control turns the camera, so the log is checked against movement alone: its offset is known to within "
            f"{count(sync.blur, 'frame')}, and drift is not looked for."
        )
    if not play.actions.any():
        reason = "the log holds no input"
    elif np.sum(picture.valid & (picture.shift > 0.002)) < play.frames(0.5):
        reason = "the camera hardly moves"
    elif picture.frames < play.frames(4):
        reason = "the recording is too short"
    else:
        reason = "no control moves the camera, as in a 2D game or one with a cursor"
    return f"Cannot tell whether the log fits the picture: {reason}."


def inverted_axes(play: Play) -> Iterator[str]:
    """Right and down are positive, and a stick pulled down moves back."""
    look, travel = play.response.look, play.response.travel
    for place, name in enumerate(play.controls):
        if name in ("mouse_dx", "mouse_dy"):
            gains = look[place, [int(name == "mouse_dy")]]
        elif name.startswith("pad_") and play.actions[:, place].min() < 0:
            # A stick that merely goes along with walking can seem to cause a little of it.
            main = np.abs(travel[place]) >= np.abs(travel).max(0)
            gains = look[place] if look[place].any() else travel[place] * main * (1, -1)
        else:
            continue
        if gains[np.abs(gains).argmax()] < 0:
            yield name


def inverted_axis(name: str, frames: int) -> Finding:
    return Finding(
        "inverted_axis",
        0,
        frames,
        f"The camera moves against {name}: right and down should be positive.",
        f'`curate` flips its sign. If the player chose inverted controls, declare "inverted": ["{name}"] to keep it.',
        repairable=True,
    )


def effects(controls: list[str], response: Response) -> dict[str, str]:
    """What a positive value of each control mainly does, in words."""
    gains = np.hstack([response.look, response.travel * ~response.looks[:, None]])
    return {
        name: _DIRECTIONS[main][int(row[main] > 0)]
        for name, row, main in zip(controls, gains, np.abs(gains).argmax(1), strict=True)
        if row.any()
    }
