"""From a track to the simplest exact alignment: one offset, a drift, jumps, or a drift with jumps."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from playmill._audit.evidence import JUMP, Evidence
from playmill._audit.track import MAX_DRIFT, Track

# The evidence that a drift must bring, and an offset.
_DRIFT = 7.0
_OFFSET = 2.0


@dataclass(frozen=True)
class Path:
    """Step p matches row p - round(drift * p + lags[s]), in the stretch s that holds p."""

    starts: list[int]
    lags: list[float]
    drift: float = 0.0
    score: float = 0.0


def _line(steps: np.ndarray, drift: float, lag: float | np.ndarray) -> np.ndarray:
    return np.round(drift * steps + lag).astype(int)


def best_path(evidence: Evidence, track: Track, expected: int, surplus: int, cadence: int, grain: int) -> Path:
    """`expected` is the lag of a sound recording, which gets the benefit of the doubt.

    An offset of less than `cadence` frames, and a change of less than `grain`, mean nothing in this recording.
    """
    best = _with_jumps(evidence, track, 0.0, grain)
    if len(best.lags) == 1:
        sound = float(evidence.at(np.arange(evidence.steps), expected).sum())
        apart = abs(best.lags[0] - expected)
        halfway = apart == 1 and sound > 0.85 * best.score  # a true offset of half a frame
        if sound > best.score - _OFFSET or halfway or apart < cadence:
            best = replace(best, lags=[expected])
        if abs(surplus) > grain and best.lags[0] in (expected, expected + surplus):
            best = _with_known_jump(evidence, best, expected, expected + surplus)
    for line in _lines(track):
        if abs(line.drift) * evidence.steps > 1:
            path = _with_jumps(evidence, track, _sharpened(evidence, line).drift, grain)
            path = _sharpened(evidence, _sharpened(evidence, path), reach=0.15)
            if abs(path.drift) * evidence.steps > 0.5 + grain and path.score - _DRIFT > best.score + _margin(best):
                best = replace(path, score=path.score - _DRIFT)
    return best


def _margin(path: Path) -> float:
    """A latency that wanders lets some drift gain a little in any long recording. A true drift gains much."""
    return 0.15 * abs(path.score) if len(path.lags) == 1 and not path.drift else 0.0


def _with_known_jump(evidence: Evidence, path: Path, before: int, after: int) -> Path:
    """When the lengths differ by just this much, a jump of that size needs far less evidence."""
    early, late = _either_side(evidence, np.arange(evidence.steps), 0.0, before, after)
    when = int(np.argmax(early + late))
    total = float(early[when] + late[when])
    if min(early[when], late[when], total - path.score) > 0.6 * JUMP:
        return Path([0, when], [before, after], 0.0, total - 0.6 * JUMP)
    return path


def _either_side(
    evidence: Evidence, steps: np.ndarray, drift: float, before: float, after: float
) -> tuple[np.ndarray, np.ndarray]:
    """For a jump at each step, the evidence before it and after. A jump forward passes over steps that have no row."""
    early, late = (evidence.at(steps, _line(steps, drift, lag)) for lag in (before, after))
    passed = max(round(after - before), 0)
    return np.cumsum(early) - early, np.append(np.cumsum(late[::-1])[::-1], np.zeros(passed))[passed:]


def _lines(track: Track) -> list[Path]:
    """Lines through the track with one slope, broken at its jumps. Each try counts smaller steps as jumps."""
    order = np.argsort(track.middles)
    times, lags, weights = track.middles[order], track.lags[order].astype(float), track.scores[order]
    lines: list[Path] = []
    slope = 0.0
    for slack in (MAX_DRIFT, 0.01, 0.0):
        jumps = np.abs(np.diff(lags) - slope * np.diff(times)) > 1.4 + slack * np.diff(times)
        stretch = np.append(0, np.cumsum(jumps))
        total = np.bincount(stretch, weights)
        mean_time, mean_lag = (np.bincount(stretch, weights * series) / total for series in (times, lags))
        spread = times - mean_time[stretch]
        slope = float(np.sum(weights * spread * lags) / (np.sum(weights * spread**2) + 1))
        if abs(slope) <= 1.5 * MAX_DRIFT and all(abs(slope - line.drift) * np.ptp(times) > 0.5 for line in lines):
            starts = np.clip((times[:-1] + times[1:])[jumps] / 2, 0, None).astype(int)
            lines.append(Path([0, *starts.tolist()], (mean_lag - slope * mean_time).tolist(), slope))
    return lines


def _with_jumps(evidence: Evidence, track: Track, drift: float, grain: int) -> Path:
    """The best jumps on top of a drift (Viterbi), trying in each cell only the lags that the track has near it."""
    order = np.argsort(track.middles)
    middles = track.middles[order]
    # Under a drift it matters where between two frames the line starts.
    part, moves = (0.25, range(-4, 5)) if drift else (1, range(-1, 2))
    nearby = np.round((track.lags[order] - drift * middles) / part).astype(int).tolist()
    cell = 8 * track.length
    # For each lag in the running: its total, and its stretches as a linked list of (start, lag, earlier).
    states: dict[float, tuple[float, tuple]] = {}
    for first in range(0, evidence.steps, cell):
        steps = np.arange(first, min(first + cell, evidence.steps))
        low, high = np.searchsorted(middles, [first, first + cell]).tolist()
        tried = {part * (lag + move) for lag in set(nearby[max(low - 3, 0) : high + 3]) for move in moves}
        lags = sorted(tried.union(sorted(states, key=lambda lag: -states[lag][0])[:3]))
        states = states or {lag: (0.0, (0, lag, None)) for lag in lags}
        gained = np.zeros((len(lags), len(steps) + 1))
        gained[:, 1:] = evidence.at(steps, _line(steps, drift, np.array(lags)[:, None])).cumsum(1)
        stayed = np.array([states[lag][0] if lag in states else -np.inf for lag in lags])[:, None] + gained
        jumped = (stayed.max(0) - JUMP + gained[:, -1:] - gained)[:, :-1]
        before, states = states, {}
        for row, (lag, when) in enumerate(zip(lags, jumped.argmax(1).tolist(), strict=True)):
            if stayed[row, -1] >= jumped[row, when]:
                states[lag] = stayed[row, -1], before[lag][1]
            else:
                states[lag] = jumped[row, when], (first + when, lag, before[lags[stayed[:, when].argmax()]][1])
    link = max(states.values(), key=lambda state: state[0])[1]
    stretches = []
    while link is not None:
        start, lag, link = link
        stretches.append((start, lag))
    return _pruned(evidence, drift, stretches[::-1], grain)


def _pruned(evidence: Evidence, drift: float, stretches: list[tuple[int, float]], grain: int) -> Path:
    """Undo the jumps that are not borne out.

    While the player is dead, any lag at which the log is idle beats the true one, but it earns nothing itself. And a
    true offset between two frames wavers from one to the other, gaining little for the length of each stretch.
    """

    def score(start: int, end: int, lag: float) -> float:
        steps = np.arange(start, end)
        return float(evidence.at(steps, _line(steps, drift, lag)).sum())

    def borne_out(start: int, end: int, lag: float, other: float, returns: bool = False) -> bool:
        own, apart = score(start, end, lag), abs(lag - other)
        least = max(0.5 * own, 1.5 * JUMP) if apart <= grain else 0
        return apart > grain - 1 and own > (4 if returns else 1.5) * JUMP and own - score(start, end, other) > least

    kept = stretches[:1]
    for (start, lag), (end, following) in pairwise([*stretches[1:], (evidence.steps, np.inf)]):
        # Losing frames and then just as many rows would be a rare accident.
        if borne_out(start, end, lag, kept[-1][1], returns=abs(following - kept[-1][1]) < 1):
            if len(kept) == 1 and not borne_out(0, start, kept[0][1], lag):
                kept, start = [], 0
            kept.append((start, lag))
    total = sum(score(start, end, lag) for (start, lag), (end, _) in pairwise([*kept, (evidence.steps, 0)]))
    return Path([start for start, _ in kept], [lag for _, lag in kept], drift, total - JUMP * (len(kept) - 1))


def _sharpened(evidence: Evidence, path: Path, reach: float = 1.0) -> Path:
    """Tilt the line and shift each stretch, by fractions of a frame, to where they explain most."""
    spans = [np.arange(*span) for span in pairwise(np.minimum([*path.starts, evidence.steps], evidence.steps))]
    tilts = reach * np.arange(-2, 2.01, 0.25) / max(map(len, spans))
    shifts = reach * np.arange(-1, 1.01, 0.125)
    tables, pivots = [], []
    for steps, lag in zip(spans, path.lags, strict=True):
        pivots.append(float(steps.mean()) if len(steps) else 0.0)
        line, base = path.drift * steps + lag, _line(steps, path.drift, lag)
        around = evidence.at(steps, base + np.arange(-3, 4)[:, None])
        telling = np.flatnonzero(np.ptp(around, axis=0) > 0.1)
        stride = len(telling) // 4000 + 1
        telling = telling[::stride]
        rest, lever = (line - base)[telling] + shifts[:, None], steps[telling] - pivots[-1]
        tables.append(
            [stride * around[np.round(rest + tilt * lever).astype(int) + 3, telling].sum(1) for tilt in tilts]
        )
    scores = np.array(tables)  # (stretches, tilts, shifts)
    total = scores.max(2).sum(0)
    chosen = _middle_of_best(total)
    lags = [
        lag + shifts[_middle_of_best(table[chosen])] - tilts[chosen] * pivot
        for lag, table, pivot in zip(path.lags, scores, pivots, strict=True)
    ]
    return Path(path.starts, lags, path.drift + float(tilts[chosen]), float(total[chosen]) - JUMP * (len(lags) - 1))


def _middle_of_best(scores: np.ndarray) -> int:
    best = np.flatnonzero(scores > scores.max() - 0.5)
    return int(best[len(best) // 2])


def last_confirmed(evidence: Evidence, path: Path) -> int:
    """The step after which nothing more speaks for the path."""
    steps = np.arange(path.starts[-1], evidence.steps)
    total = np.cumsum(evidence.at(steps, _line(steps, path.drift, path.lags[-1])))
    return int(steps[np.argmax(total > total.max() - 2)])


def jump_span(evidence: Evidence, path: Path, stretch: int) -> tuple[int, int]:
    """The first and last step that the jump into this stretch could touch."""
    end = path.starts[stretch + 1] if stretch + 1 < len(path.starts) else evidence.steps
    steps, (before, after) = np.arange(path.starts[stretch - 1], end), path.lags[stretch - 1 : stretch + 1]
    total = np.add(*_either_side(evidence, steps, path.drift, before, after))
    likely = steps[total > total.max() - 8]
    return int(likely[0]), int(likely[-1]) + max(round(after - before), 0)
