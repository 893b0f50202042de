"""Jumps of place. The motion record names the suspects, and landmarks seen on both sides of one clear it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._audit.picture import read_picture
from playmill._motion.record import COLUMNS, ROWS, Motion
from playmill._path.landmarks import agreement, find_landmarks
from playmill._path.pictures import find_scene, read_pictures
from playmill._path.stored import stored

VERSION = 0  # part of the cache's path: raise it whenever a measurement changes

# The log odds of a jump, as `benchmarks/paths.py --fit` prints them.
WEIGHTS = {"bias": 0.0, "match": -10.0, "worst_near": 12.0, "shared_next": -1.0, "shared_most": -1.0}

_NEAR, _WIDE = 4, 15  # steps each way, at 30 a second
_SAMPLE = 24  # frames that show where the overlays are


def find_teleports(video: Path, motion: Motion) -> list[int]:
    """The first frame after each jump of place: a teleport, a respawn or an edit."""

    def measure() -> dict[str, np.ndarray]:
        frames = [frame for frame, signs in suspects(video, motion) if sum(WEIGHTS[k] * signs[k] for k in WEIGHTS) > 0]
        return {"frames": np.array(frames, np.int64)}

    return stored(f"teleports-{VERSION}", motion.digest, measure)["frames"].tolist()


def suspects(video: Path, motion: Motion) -> Iterator[tuple[int, dict[str, float]]]:
    """Each frame that follows its predecessor far worse than its neighbours do, with the signs for and against."""
    signature, index = motion.signature(), motion.index
    steps, pace = _steps(motion)
    if not len(steps):
        return
    near, wide = _NEAR * pace, _WIDE * pace
    match = np.nan_to_num(motion["match"][steps], nan=0.7)
    around = np.delete(sliding_window_view(np.pad(match, near, constant_values=0.7), 2 * near + 1), near, axis=1)
    blank = signature[:, : -2 * COLUMNS].std(1) < 1
    odd = (match < np.minimum(0.7 * around.mean(1), 0.55)) & (match <= around.min(1) + 0.1)
    places = np.flatnonzero(odd & (motion["change"][steps] > 0.004) & ~blank[steps] & ~blank[steps + 1])
    if not len(places):
        return
    # Keyframes cost least to decode.
    pool = index.keyframes if len(index.keyframes) >= _SAMPLE else np.arange(index.frames)
    sample = np.unique(pool[np.linspace(0, len(pool) - 1, _SAMPLE).astype(int)]).tolist()
    scene = find_scene(picture for _, picture in read_pictures(video, index, sample) for _ in range(2))
    ends = steps[np.clip(places[:, None] + (-near, 0, 0, near), 0, len(steps) - 1)] + (0, 0, 1, 1)
    pictures = read_pictures(video, index, np.unique(ends).tolist())
    seen, number = {}, -1
    for place, four in zip(places.tolist(), ends.tolist(), strict=True):
        while number < four[-1]:
            number, picture = next(pictures, (index.frames, None))
            if picture is not None:
                seen[number] = find_landmarks(picture, scene)
        seen = {frame: landmarks for frame, landmarks in seen.items() if frame >= four[0]}
        early, before, after, late = four
        if before not in seen or after not in seen:
            continue
        pairs = [(before, after), (early, after), (before, late), (early, late), (early, before), (after, late)]
        shared = np.log1p([agreement(seen[a], seen[b]) if a in seen and b in seen else 0 for a, b in pairs])
        others = np.delete(match[max(place - wide, 0) : place + wide + 1], min(place, wide))
        beside = steps[np.clip([place - 1, place + 1], 0, len(steps) - 1)]
        top = np.sort(signature[:, :-2*COLUMNS][[before,after]],1)[:,-12].max()/255
        ch=np.log(np.nan_to_num(motion["change"])+.003)
        yield after, {
            "bias": 1.0,
            "match": match[place],
            "worst_near": around[place].min(),
            "mean_near": around[place].mean(),
            "worst_wide": np.sort(np.append(others, 0.7))[:3].mean(),
            "speed": np.log(np.nan_to_num(motion["shift"][beside]).max() + 0.005),
            "layout": _likeness(signature[before], signature[after]),
            "shared_next": shared[0],
            "shared_most": shared[:4].max(),
            "shared_sum": np.log1p(np.expm1(shared[:4]).sum()),
            "own_min": shared[4:].min(),
            "own_mean": shared[4:].mean(),
            "count": np.log1p(min(len(seen[before][0]),len(seen[after][0]))),
            "hi": top-np.median(np.sort(signature[::10, :-2*COLUMNS],1)[:,-12])/255,
            "ch": ch[before], "ch1": ch[before]-ch[beside].max(), "nb1": around[place,near-1:near+1].min(),
            "zmax": max(_likeness(signature[a], signature[b]) for a,b in pairs[:4]),
            "zown": min(_likeness(signature[a], signature[b]) for a,b in pairs[4:]),
            "changed": motion["changed"][before], "shift": np.log(motion["shift"][before]+.005),
        }


def _steps(motion: Motion) -> tuple[np.ndarray, int]:
    """The steps that do not merely repeat a frame, and how many of them take 1/30 s."""
    picture = read_picture(motion)
    repeated = (motion["changed"] < 0.02) & ~picture.still & (motion["shift"] < 0.001)
    return np.flatnonzero(~repeated[:-1]), max(round(picture.fps / picture.cadence / 30), 1)


def _likeness(first: np.ndarray, second: np.ndarray) -> float:
    """How alike two thumbnails' layouts are, under any tint."""
    layouts = 30 * np.log(np.maximum([first, second], 12).reshape(2, ROWS, COLUMNS) - 4.0)
    # Floor, horizon and ceiling look alike everywhere, and so does the status bar.
    a, b = (layouts - layouts.mean(2, keepdims=True))[:, :-2].reshape(2, -1)
    return float(a @ b / (np.linalg.norm(a) + 1) / (np.linalg.norm(b) + 1))
