"""Measure where a log lies against its picture."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from playmill._audit.align import Path, best_path, jump_span
from playmill._audit.evidence import Evidence, sharpen
from playmill._audit.picture import NOISE, Picture
from playmill._audit.response import busiest, look_gains
from playmill._audit.series import whiten, with_momentum
from playmill._audit.track import REACH, Scorer, Track, explained, follow
from playmill._episode.controls import is_additive
from playmill._episode.log import TableLog
from playmill._episode.timeline import Alignment, Timeline


@dataclass(frozen=True)
class Sync:
    alignment: Alignment
    blur: int = 0  # frames by which it may be out, when only movement told, whose momentum hides the timing
    jumps: list[tuple[int, int]] = field(default_factory=list)  # for each jump, the frames among which it lies


def find_sync(timeline: Timeline, picture: Picture, lag: int) -> Sync | None:
    """The alignment under which the inputs explain the picture, or None. `lag` is the game's own."""
    steps = round(float(timeline.positions[-1]))
    first, last = (round(end / timeline.unit) for end in timeline.log.span)
    surplus = steps - (last - first) if isinstance(timeline.log, TableLog) else 0
    margin = round(max(0.1 * steps, 10 * picture.fps) if timeline.log.clock == "time" else 600 * picture.fps)
    first, last = max(first - 1, -margin), min(last + 1, steps + margin)
    if last - first < 8 or steps < 8:
        return None
    actions = timeline.at(np.arange(first, last + 1.0)).actions
    busy = busiest(actions)
    if not len(busy):
        return None
    actions = actions[:, busy]
    motion, valid = _evenly_spaced(timeline.positions, picture)
    if sync := _from_looking(timeline, picture, actions, motion[:, :2], valid, first, surplus, lag):
        return sync
    held = [not is_additive(timeline.log.controls[column]) for column in busy]
    return _from_moving(picture, actions[:, held], motion[:, [0, 2]], first, surplus)


def _evenly_spaced(positions: np.ndarray, picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    """Pan, pitch and forward motion at the video's usual rate, so that one lag is one span of time."""
    motion, valid = np.column_stack([picture.look, picture.forward]), picture.valid & ~picture.still
    if np.array_equal(positions, np.arange(len(positions))):
        return motion, valid
    even = np.arange(round(float(positions[-1])) + 1)
    totals = np.vstack([np.zeros(3), motion.cumsum(0)])
    motion = np.diff([np.interp(even, positions, total) for total in totals.T]).T
    return motion, valid[np.clip(np.searchsorted(positions, even[:-1] + 0.5) - 1, 0, len(valid) - 1)]


def _from_looking(
    timeline: Timeline,
    picture: Picture,
    actions: np.ndarray,
    look: np.ndarray,
    valid: np.ndarray,
    origin: int,
    surplus: int,
    lag: int,
) -> Sync | None:
    """First any mix of controls may explain each chunk. That gives gains, and one set of gains must explain all."""
    valid = valid & np.append(False, valid[:-1])
    fps, measured = picture.fps, sharpen(look)
    for gains in _first_guesses(actions, look, valid, fps, origin, surplus):
        if not gains.any():
            continue
        evidence = Evidence(sharpen(actions @ gains), measured, valid)
        track = follow(evidence.scorer(fps), len(actions), fps, origin, surplus)
        gains = _gains_along(track, actions, look, valid, memory=0.9)
        if not gains.any():
            continue
        evidence = Evidence(sharpen(actions @ gains), measured, valid)
        path = best_path(evidence, track, origin + lag, picture.cadence)
        # Among so many lags, chance alone finds a little evidence somewhere.
        if path.score > (8 if path.lags == [origin + lag] and not path.drift else 20):
            return _in_frames(timeline, picture, evidence, path, origin)
    return None


def _first_guesses(
    actions: np.ndarray, look: np.ndarray, valid: np.ndarray, fps: float, origin: int, surplus: int
) -> Iterator[np.ndarray]:
    """Gains to start from, which cannot yet rest on an exact alignment."""
    track = follow(_any_mix(actions, look, valid, fps), len(actions), fps, origin, surplus)
    # That track may be a frame or two out, which only unsharpened gains survive.
    yield _gains_along(track, actions, look, valid, memory=0.3)
    # A fast drift smears it altogether. Then let the liveliest axis pan the picture, with their extremes alike.
    liveliest = int(np.argmax(np.count_nonzero(np.diff(actions, axis=0), axis=0) * (actions.min(0) < 0)))
    if typical := np.percentile(np.abs(actions[:, liveliest]), 97):
        for sign in (1, -1):
            gains = np.zeros((actions.shape[1], 2))
            gains[liveliest, 0] = sign * np.percentile(np.abs(look[:, 0]), 97) / typical
            yield gains


def _any_mix(actions: np.ndarray, look: np.ndarray, valid: np.ndarray, fps: float) -> Scorer:
    typical = np.array([np.median(np.abs(column[column != 0])) for column in actions.T])
    x, y = whiten(np.arcsinh(actions / (2 * typical)), 0.7), sharpen(look, 0.7) * valid[:, None]
    length = max(round(2 * fps), 16)

    def scores(starts: np.ndarray, low: int, count: int) -> np.ndarray:
        return np.stack([explained(x[row : row + length], y, row + low, count) for row in starts.tolist()])

    return Scorer(scores, length, jump=0.7, slip=0.04, locked=0.15)


def _gains_along(track: Track, actions: np.ndarray, look: np.ndarray, valid: np.ndarray, memory: float) -> np.ndarray:
    rows = (track.rows[:, None] + np.arange(track.length)).ravel()
    steps = rows + np.repeat(track.lags, track.length)
    inside = (rows < len(actions)) & (steps >= 0) & (steps < len(look))
    rows, steps = rows[inside], steps[inside]
    if len(rows) < 2:
        return np.zeros((actions.shape[1], 2))
    return look_gains(actions[rows], look[steps], valid[steps] & (np.diff(steps, prepend=0) == 1), memory)


def _in_frames(timeline: Timeline, picture: Picture, evidence: Evidence, path: Path, origin: int) -> Sync:
    """Turn steps into frames, and pin each jump to the break in the picture, if one stands out."""
    starts, jumps = [0], []
    for stretch in range(1, len(path.starts)):
        first, last = np.searchsorted(timeline.positions, jump_span(evidence, path, stretch)).tolist()
        first, last = max(first - 3, starts[-1]), min(last + 3, picture.frames - 1)
        if last <= first:
            first = last - 1
        breaks = picture.jump[first:last]
        likeliest = first + int(breaks.argmax()) + 1
        clear = breaks.max() > np.sort(np.append(0, breaks))[-2] + 0.15
        starts.append(max(likeliest, starts[-1]))
        jumps.append((likeliest - 1, likeliest + 1) if clear else (first, last + 1))
    offsets = tuple(float(lag - origin) for lag in path.lags)
    return Sync(Alignment(tuple(starts), offsets, path.drift), 0, jumps)


def _from_moving(picture: Picture, held: np.ndarray, motion: np.ndarray, origin: int, surplus: int) -> Sync | None:
    """With no control that turns the camera, one offset can still be had from keys that move it with momentum."""
    fps = picture.fps
    if not held.size:
        return None
    measured = whiten(np.arcsinh(motion / NOISE), 0.6)
    surplus = int(np.clip(surplus, -30 * fps, 30 * fps))
    low, high = min(surplus, 0) - round(REACH * fps), max(surplus, 0) + round(REACH * fps)
    length, curves = round(10 * fps), []
    for seconds in (0.05, 0.15, 0.3):
        speeds = whiten(with_momentum(held, seconds * fps), 0.6)
        chunks = [
            explained(speeds[row : row + length], measured, row + origin + low, high - low + 1)
            for row in range(0, max(len(held) - length // 2, 1), length)
        ]
        curves.append(np.sum(chunks, axis=0) / np.sqrt(len(chunks)))
    curve = np.max(curves, axis=0)
    offsets = np.arange(low, high + 1)
    best = int(offsets[curve.argmax()])
    if curve.max() - curve[np.abs(offsets - best) > 0.5 * fps].max() < 0.14:
        return None
    return Sync(Alignment(offsets=(float(best),)), blur=max(round(0.2 * fps / np.sqrt(len(chunks))), 2))
