"""Jumps of place. The motion record names the suspects, and landmarks seen on both sides of one clear it."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._audit.picture import read_picture
from playmill._motion.record import COLUMNS, Motion
from playmill._path.landmarks import Landmarks, agreement, find_landmarks
from playmill._path.pictures import find_scene, read_pictures, unchanged
from playmill._path.stored import stored
from playmill._video.index import VideoIndex
from playmill._video.source import Video

VERSION = 2  # part of the cache's path: raise it whenever a measurement changes

# The log odds of a jump: a logistic regression on spliced bot play. `benchmarks/paths.py --fit` makes such a fit.
WEIGHTS = {
    "bias": -0.1,
    "match": -25.0,  # how well the step is followed
    "worst_around": 14.0,  # the same for the three worst steps within half a second
    "better_side": 8.1,  # and for the worst of the nearest steps, on the calmer side
    "layout": -3.5,  # how alike the two thumbnails are
    "tones": 1.6,  # how far the greys before stay from those after
    "glare": -6.3,  # how unusually bright the highlights are, as in an explosion
    "shared_next": -1.9,  # landmarks in both frames
    "shared_most": -1.1,  # the same, also looking past a few frames on either side
    "shared_own": 1.3,  # landmarks that last on each side, without which their absence says little
}
_SURE = 1.1  # odds of three to one: the weights are fitted to play with far more jumps than is usual

_NEAR, _WIDE = 4, 15  # steps each way, at 30 a second
_USUAL = 0.7  # the match that stands in where none was measured
_SAMPLE = 24  # frames that show where the overlays are


def find_teleports(video: Video, motion: Motion) -> list[int]:
    """The first frame after each jump of place: a teleport, a respawn or an edit."""

    def measure() -> dict[str, np.ndarray]:
        odds = {at: sum(WEIGHTS[name] * signs[name] for name in WEIGHTS) for at, signs in suspects(video, motion)}
        return {"frames": np.array([at for at in odds if odds[at] > _SURE], np.int64)}

    return stored(f"teleports-{VERSION}", motion.digest, measure)["frames"].tolist()


def suspects(video: Video, motion: Motion) -> Iterator[tuple[int, dict[str, float]]]:
    """Each frame that follows its predecessor far worse than its neighbours do, with the signs for and against."""
    picture = read_picture(motion)
    steps = np.flatnonzero(~(unchanged(motion) & ~picture.still)[:-1])  # without those that only repeat a frame
    if not len(steps):
        return
    pace = max(round(picture.fps / 30), 1)
    near, wide = (max(count * pace // picture.cadence, count) for count in (_NEAR, _WIDE))
    # The bottom rows often hold a status bar.
    thumbnails = motion.signature()[:, : -2 * COLUMNS]
    blank = np.ptp(thumbnails, axis=1) < 4
    match = np.nan_to_num(motion["match"][steps], nan=_USUAL)
    windows = sliding_window_view(np.pad(match, wide, constant_values=_USUAL), 2 * wide + 1)
    left, right = windows[:, wide - near : wide], windows[:, wide + 1 : wide + 1 + near]
    odd = match < np.minimum(0.35 * (left.mean(1) + right.mean(1)), 0.55)
    odd &= match <= np.minimum(left.min(1), right.min(1)) + 0.1
    places = np.flatnonzero(odd & (motion["change"][steps] > 0.004) & ~blank[steps] & ~blank[steps + 1])
    frames = steps[np.clip(places[:, None] + (-near, 0, 0, near), 0, len(steps) - 1)] + (0, 0, 1, 1)
    for place, shared in zip(places, _shared(video, motion.index, frames), strict=True):
        at = int(steps[place]) + 1
        followed = {
            "match": match[place],
            "worst_around": np.sort(np.delete(windows[place], wide))[:3].mean(),
            "better_side": max(left[place].min(), right[place].min()),
        }
        yield at, {"bias": 1.0} | followed | _looks(thumbnails, at, pace) | shared


def _looks(thumbnails: np.ndarray, at: int, pace: int) -> dict[str, float]:
    before, after = (
        np.log(np.maximum(side, 12) - 4.0)
        for side in (thumbnails[max(at - 10 * pace, 0) : at], thumbnails[at : at + 10 * pace])
    )
    # Floor, horizon and ceiling look alike everywhere, so each row's mean is left out.
    rows = np.reshape([before[-1], after[0]], (2, -1, COLUMNS))
    old, new = 30 * (rows - rows.mean(2, keepdims=True)).reshape(2, -1)
    usual = np.median(np.percentile(thumbnails[max(at - 60 * pace, 0) : at + 60 * pace], 90, axis=1))
    return {
        "layout": old @ new / (np.linalg.norm(old) + 1) / (np.linalg.norm(new) + 1),
        "tones": np.log(np.abs(np.sort(before)[:, None] - np.sort(after)).mean(2).min() + 0.01),
        "glare": (np.percentile(thumbnails[at - 1 : at + 1], 90, axis=1).max() - usual) / 255,
    }


def _shared(video: Video, index: VideoIndex, frames: np.ndarray) -> Iterator[dict[str, float]]:
    """Compare the frames in each row: a little before a step, its two ends, and a little after it."""
    if not len(frames):
        return
    pool = index.keyframes if len(index.keyframes) >= _SAMPLE else np.arange(index.frames)  # keyframes cost least
    sample = np.unique(pool[np.linspace(0, len(pool) - 1, _SAMPLE).astype(int)]).tolist()
    # The mask is learned from every second picture.
    scene = find_scene(picture for _, picture in read_pictures(video, index, sample) for _ in range(2))
    found = ((at, find_landmarks(picture, scene)) for at, picture in read_pictures(video, index, np.unique(frames)))
    seen: dict[int, Landmarks] = {}
    for early, before, after, late in frames.tolist():
        while max(seen, default=-1) < late and (more := next(found, None)):
            seen[more[0]] = more[1]
        seen = {at: landmarks for at, landmarks in seen.items() if at >= early}
        pairs = [(before, after), (early, after), (before, late), (early, late), (early, before), (after, late)]
        shared = np.log1p([agreement(seen[a], seen[b]) if a in seen and b in seen else 0 for a, b in pairs])
        yield {"shared_next": shared[0], "shared_most": shared[:4].max(), "shared_own": shared[4:].mean()}
