"""What each window holds, in numbers. docs/curate.md defines each feature."""

import numpy as np

from playmill._audit.consistency import judge_frames
from playmill._audit.picture import NOISE
from playmill._audit.play import Play
from playmill._audit.series import smooth
from playmill._episode.controls import is_additive

FEATURES = {
    "aim_speed": "degrees a second",
    "movement_speed": "scene distances a second",
    "input_entropy": "bits",
    "idle_share": "share of frames",
    "blocked_share": "share of frames",
    "impacts": "in the window",
    "consistency": "0 to 1",
    "brightness": "0 to 1",
    "pixel_shift": "picture widths a second",
    "shift_per_action": "picture widths a second",
}
PER_CONTROL = ("pixel_shift_", "share_")

_DEAD_ZONE = 0.1  # of a stick, which never rests at exactly 0


def is_feature(name: str) -> bool:
    return name in FEATURES or any(name.startswith(prefix) and name != prefix for prefix in PER_CONTROL)


def window_features(
    play: Play, brightness: np.ndarray, position: np.ndarray | None, starts: np.ndarray, ends: np.ndarray
) -> dict[str, np.ndarray]:
    """A float32 column for each feature; NaN where it cannot be measured. `position` is the pose's, if there is one."""
    picture, response = play.picture, play.response

    def mean(series: np.ndarray, where: np.ndarray | bool = True) -> np.ndarray:
        where = np.broadcast_to(where, series.shape) & ~np.isnan(series)
        total, count = (np.append(0, np.cumsum(x, dtype=float)) for x in (np.where(where, series, 0), where))
        count = count[ends] - count[starts]
        return np.where(count > 0, (total[ends] - total[starts]) / np.maximum(count, 1), np.nan)

    dead_zones = [_DEAD_ZONE * name.startswith("pad_") for name in play.controls]
    active = np.abs(play.actions) > dead_zones
    # What is left of the picture's motion once the player's own turning is taken out.
    sideways = picture.look[:, 0] - play.look[:, 0]
    speed = np.hypot(*(smooth(x * picture.valid, play.frames(0.15)) for x in (sideways, picture.forward)))
    blocked = _blocked(play, speed, position)
    features = {
        "aim_speed": _aim_speed(play, mean(np.hypot(*play.look.T)), mean(active[:, _mouse(play)].any(1))),
        "movement_speed": 30 * mean(speed, picture.valid),
        "input_entropy": _entropy(np.sign(play.actions) * active, starts, ends),
        "idle_share": mean(~active.any(1)),
        "blocked_share": mean(blocked),
        "impacts": np.round(mean(np.diff(blocked, prepend=0).clip(0)) * (ends - starts)),
        "consistency": judge_frames(play).scores(starts, ends),
        "brightness": mean(brightness),
        "pixel_shift": 30 * mean(picture.shift, picture.valid),
    }
    # At the nominal field of view the picture is two focal lengths wide, and its points lie 0.6 from its centre.
    without_turning = np.hypot(sideways, 0.6 * picture.forward) / 2
    features["shift_per_action"] = 30 * mean(without_turning, play.pushing & picture.valid)
    for name, used, looks in zip(play.controls, active.T, response.looks, strict=True):
        shift = picture.shift if looks or not response.looks.any() else without_turning
        features[f"pixel_shift_{name}"] = 30 * mean(shift, used & picture.valid)
    features |= {f"share_{name}": mean(used) for name, used in zip(play.controls, active.T, strict=True)}
    return {name: values.astype(np.float32) for name, values in features.items()}


def _mouse(play: Play) -> list[int]:
    return [place for place, name in enumerate(play.controls) if is_additive(name)]


def _aim_speed(play: Play, turning: np.ndarray, mouse_share: np.ndarray) -> np.ndarray:
    """Inputs times their learned gain: exact in a flick that blurs the picture, and the same at any sensitivity."""
    if play.response.looks.any():
        return np.degrees(turning) * 30
    return np.where((mouse_share == 0) & bool(_mouse(play)), 0, np.nan)


def _entropy(states: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Of the combinations of keys and axis directions that occur in each window."""
    if not states.size or not len(starts):
        return np.zeros(len(starts))
    rows = np.ascontiguousarray(states, np.int8)
    codes = np.unique(rows.view(f"V{rows.shape[1]}").ravel(), return_inverse=True)[1]
    entropy = np.empty(len(starts))
    for place, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        counts = np.bincount(codes[start:end])
        shares = counts[counts > 0] / (end - start)
        entropy[place] = shares @ np.log2(1 / shares)
    return entropy


def _blocked(play: Play, speed: np.ndarray, position: np.ndarray | None) -> np.ndarray:
    """1 where a movement key is held and the player hardly moves, else 0; NaN where that cannot be told."""
    if not play.response.moves.any():
        return np.full(len(speed), np.nan)
    if position is not None:
        speed = np.linalg.norm(np.diff(position, axis=0, append=np.nan), axis=1)
    else:
        speed = np.where(play.picture.valid, speed, np.nan)
    held = play.pushing & ~np.isnan(speed)
    usual = np.percentile(speed[held], 75) if held.any() else NOISE
    return np.where(play.pushing & ~held, np.nan, held & (speed < 0.15 * usual))
