"""Measure where a log lies against its picture."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from playmill._audit.align import Path, best_path, jump_span, last_confirmed
from playmill._audit.evidence import Evidence, sharpen
from playmill._audit.track import REACH, Scorer, Track, explained, follow
from playmill._episode.controls import is_additive
from playmill._episode.log import TableLog
from playmill._episode.timeline import Alignment, Sync, Timeline
from playmill._motion.picture import NOISE, Picture
from playmill._play.gains import busiest, look_gains
from playmill._series import whiten, with_momentum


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
    pair = _Pair(
        actions,
        motion[:, :2],
        valid & np.append(False, valid[:-1]),
        picture.fps,
        first,
        first + lag,
        surplus,
        picture.cadence,
        timeline.log.clock == "time",
    )
    if found := _from_looking(pair):
        return _in_frames(timeline, picture, *found, first)
    held = [not is_additive(timeline.log.controls[column]) for column in busy]
    return _from_moving(pair, actions[:, held], motion[:, [0, 2]])


def _evenly_spaced(positions: np.ndarray, picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    """Pan, pitch and forward motion at the video's usual rate, so that one lag is one span of time."""
    motion, valid = np.column_stack([picture.look, picture.forward]), picture.valid & ~picture.still
    if np.array_equal(positions, np.arange(len(positions))):
        return motion, valid
    even = np.arange(round(float(positions[-1])) + 1)
    totals = np.vstack([np.zeros(3), motion.cumsum(0)])
    motion = np.diff([np.interp(even, positions, total) for total in totals.T]).T
    return motion, valid[np.clip(np.searchsorted(positions, even[:-1] + 0.5) - 1, 0, len(valid) - 1)]


@dataclass(frozen=True)
class _Pair:
    """A log and a picture on one even clock."""

    actions: np.ndarray  # (rows, controls)
    look: np.ndarray  # (steps, 2)
    valid: np.ndarray  # (steps,) whether this step and the one before were measured
    fps: float
    origin: int  # the step that row 0 belongs to with no offset
    expected: int  # and with the game's own lag
    surplus: int  # by how many steps the video outlasts the log
    cadence: int
    timed: bool  # whether the log keeps its own time, rather than counting the video's frames

    def follow(self, scorer: Scorer) -> Track:
        return follow(scorer, len(self.actions), self.fps, self.origin, self.surplus)

    def evidence(self, gains: np.ndarray, beat: int) -> Evidence:
        # Frames that are taken together share their evidence.
        return Evidence(sharpen(self.actions @ gains, beat), sharpen(self.look, beat), self.valid / np.sqrt(beat))

    def gains_along(self, track: Track, memory: float = 0.9) -> np.ndarray:
        rows = (track.rows[:, None] + np.arange(track.length)).ravel()
        steps = rows + np.repeat(track.lags, track.length)
        inside = (rows < len(self.actions)) & (steps >= 0) & (steps < len(self.look))
        rows, steps = rows[inside], steps[inside]
        usable = self.valid[steps] & (np.diff(steps, prepend=0) == 1)
        return look_gains(self.actions[rows], self.look[steps], usable, self.fps, memory)


def _from_looking(pair: _Pair) -> tuple[Evidence, Path, int] | None:
    """Frame by frame if that fits well. A screen capture often does not, as the game draws on a beat of its own."""
    crisp = _at_beat(pair, 1)
    if not pair.timed or (crisp and crisp[2] > 0.3):
        return crisp and (*crisp[:2], 1)
    beat = max(round(pair.fps / 20), 2)
    coarse = _at_beat(pair, beat)
    if coarse and (not crisp or coarse[2] > 1.3 * crisp[2]):
        return *coarse[:2], beat
    return crisp and (*crisp[:2], 1)


def _at_beat(pair: _Pair, beat: int) -> tuple[Evidence, Path, float] | None:
    """Gains and alignment each need the other, so guess the gains, follow the lag, and learn them again.

    Also gives the evidence for each frame that turns.
    """
    for gains in _first_guesses(pair):
        if not gains.any():
            continue
        track = pair.follow(pair.evidence(gains, beat).scorer(pair.fps))
        if not (gains := pair.gains_along(track)).any():
            continue
        evidence = pair.evidence(gains, beat)
        path = best_path(evidence, track, pair.expected, pair.surplus, pair.cadence, max(pair.cadence, beat))
        # Among so many lags, chance alone finds a little evidence somewhere.
        if path.score > (6 if path.lags == [pair.expected] and not path.drift else 16):
            return evidence, path, path.score / np.count_nonzero((pair.actions @ gains).any(1))
    return None


def _first_guesses(pair: _Pair) -> Iterator[np.ndarray]:
    # A rough track may be a frame or two out, which only unsharpened gains survive.
    yield pair.gains_along(pair.follow(_any_mix(pair)), memory=0.3)
    # In a short clip, chance may have drawn that track away from a log that is in step.
    yield pair.gains_along(Track(np.array([0]), np.array([pair.expected]), np.ones(1), len(pair.actions)))
    # A fast drift smears it altogether. Then let the liveliest axis pan the picture, with their extremes alike.
    actions = pair.actions
    liveliest = int(np.argmax(np.count_nonzero(np.diff(actions, axis=0), axis=0) * (actions.min(0) < 0)))
    if extreme := np.percentile(np.abs(actions[:, liveliest]), 97):
        for sign in (1, -1):
            gains = np.zeros((actions.shape[1], 2))
            gains[liveliest, 0] = sign * np.percentile(np.abs(pair.look[:, 0]), 97) / extreme
            yield gains


def _any_mix(pair: _Pair) -> Scorer:
    """Lets any mix of controls explain each two seconds, which needs no gains."""
    typical = np.array([np.median(np.abs(column[column != 0])) for column in pair.actions.T])
    x, y = whiten(np.arcsinh(pair.actions / (2 * typical)), 0.7), sharpen(pair.look, memory=0.7) * pair.valid[:, None]
    length = max(round(2 * pair.fps), 16)

    def scores(starts: np.ndarray, low: int, count: int) -> np.ndarray:
        return np.stack([explained(x[row : row + length], y, row + low, count) for row in starts.tolist()])

    return Scorer(scores, length, jump=0.7, slip=0.04, locked=0.15)


def _in_frames(timeline: Timeline, picture: Picture, evidence: Evidence, path: Path, beat: int, origin: int) -> Sync:
    """Turn steps into frames, and pin each jump to the break in the picture, if one stands out."""
    starts, jumps = [0], []
    for stretch in range(1, len(path.starts)):
        first, last = np.searchsorted(timeline.positions, jump_span(evidence, path, stretch)).tolist()
        first, last = max(first - 3, starts[-1]), min(last + 3, picture.frames - 1)
        if last <= first:
            first = last - 1
        breaks = picture.jump[first:last]
        likeliest = first + int(breaks.argmax()) + 1
        lost_frames = path.lags[stretch] < path.lags[stretch - 1]  # lost rows leave no mark in the picture
        clear = lost_frames and breaks.max() > max(np.sort(np.append(0, breaks))[-2] + 0.15, 0.4)
        starts.append(max(likeliest, starts[-1]))
        jumps.append((likeliest - 1, likeliest + 1) if clear else (first, last + 1))
    offsets = tuple(float(lag - origin) for lag in path.lags)
    confirmed = int(np.searchsorted(timeline.positions, last_confirmed(evidence, path)))
    return Sync(Alignment(tuple(starts), offsets, path.drift), 0, beat, jumps, confirmed)


def _from_moving(pair: _Pair, held: np.ndarray, motion: np.ndarray) -> Sync | None:
    """With no control that turns the camera, one offset can still be had from keys that move it with momentum."""
    fps, origin = pair.fps, pair.origin
    if not held.size:
        return None
    measured = whiten(np.arcsinh(motion / NOISE), 0.6)
    surplus = int(np.clip(pair.surplus, -30 * fps, 30 * fps))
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
    blur = max(round(0.2 * fps / np.sqrt(len(chunks))), 2)
    lead = curve.max() - curve[np.abs(offsets - best) > 0.5 * fps].max()
    # Chance leads by more in a short clip, and has many more wrong offsets to choose from than right ones.
    needed = (0.11 if abs(origin + best - pair.expected) <= blur else 0.2) * max(np.sqrt(2 * length / len(held)), 1)
    return Sync(Alignment(offsets=(float(best),)), blur) if lead > needed else None
