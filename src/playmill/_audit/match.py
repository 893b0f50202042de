"""Measure where a robot's motion lies against a camera's picture.

No gain ties a joint to the picture, since what it moves depends on all the other joints. But for a second or two the
flow is close to some mix of the joints' speeds, and the two speed up and change direction together. Each such block
ranks the lags by that, and a lag that many blocks rank high is the right one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from playmill._audit.track import MAX_DRIFT, REACH
from playmill._motion.record import Motion
from playmill._play.joints import are_moving
from playmill._series import delayed, smooth

SURE = 9.0  # log odds that a lag needs, as chance finds about 5 somewhere
LIKELY = 4.0  # the same for one that was expected
_BLOCK = 1.5  # seconds
_RIVALS = 6  # seconds of lags, either way, that a block ranks
_PARTS = 3  # of the flow and of the joints' motion in a block, in order of size
_CHUNK = 64  # blocks that are worked on at once


@dataclass(frozen=True)
class Match:
    """A row for each block of the picture, and a column for each offset that was searched."""

    offsets: np.ndarray
    starts: np.ndarray  # the blocks' first frames; each overlaps half of the one before
    length: int
    chances: np.ndarray  # the share of lags that score as well; NaN where the joints rest or the log has ended

    @cached_property
    def evidence(self) -> np.ndarray:
        """Log odds of a right lag against a wrong one. A quarter of the blocks are expected to show nothing."""
        return np.nan_to_num(np.log(0.25 + 0.245 * self.chances**-0.75)) / 2

    def best(self, blocks: slice = slice(None), expected: int = 0) -> tuple[int, int, float]:
        """The offset, the frames by which it may be out towards the `expected` one, and its evidence."""
        votes = self.evidence[blocks]
        place = int(votes.sum(0).argmax())
        near = np.flatnonzero(np.abs(self.offsets - self.offsets[place]) <= self.length // 4)
        leads = votes[:, [place]] - votes[:, near]
        telling = leads[votes[:, place] != 0]
        # Two standard errors, from blocks that overlap by half.
        doubt = 2 * np.sqrt(2 * len(telling)) * telling.std(0) if len(telling) > 2 else np.inf
        possible = self.offsets[near[leads.sum(0) <= doubt]]
        blur = np.abs(possible - self.offsets[place]).max()
        if not possible[0] <= expected <= possible[-1]:
            blur = min(blur, abs(expected - self.offsets[place]) - 1)  # the doubt lies on the far side
        return int(self.offsets[place]), int(blur), float(votes[:, place].sum())

    def change(self) -> tuple[int, int] | None:
        """An earlier and a later offset, if a jump or a drift between them fits clearly better than any one."""
        totals = self.evidence.cumsum(0)
        steady, jumps = totals[-1].max(), totals.max(1) + (totals[-1] - totals).max(1)
        split = int(jumps.argmax()) + 1
        (early, blur, one), (late, more, other) = self.best(slice(split)), self.best(slice(split, None))
        apart = abs(early - late) > 1 + blur + more
        if jumps.max() > max(steady, SURE) + LIKELY and min(one, other) > LIKELY + 1 and apart:
            return early, late
        evidence, early, late = self._best_drift()
        return (early, late) if evidence > max(steady, SURE) + LIKELY else None

    def _best_drift(self) -> tuple[float, int, int]:
        most = min(round(MAX_DRIFT * self.starts[-1]), len(self.offsets) // 2)
        votes = np.pad(self.evidence, ((0, 0), (most, most)))
        blocks, along = np.arange(len(votes))[:, None], self.starts[:, None] / self.starts[-1]
        best = (-np.inf, 0, 0)
        for gained in np.unique(np.linspace(-most, most, 81).round().astype(int)).tolist():
            if abs(gained) > 2:
                totals = votes[blocks, np.round(gained * along).astype(int) + most + np.arange(len(self.offsets))].sum(
                    0
                )
                early = int(self.offsets[totals.argmax()])
                best = max(best, (float(totals.max()), early, early + gained))
        return best


def match_motion(
    motion: Motion, positions: np.ndarray, steps: np.ndarray, first: int, surplus: int, fps: float
) -> Match | None:
    """`steps` is the joints' motion from position `first` on, and `positions` places the picture's frames.

    `surplus`, by which the video outlasts the log, widens the search.
    """
    length, frames = max(round(min(_BLOCK * fps, 90)), 12), min(motion.index.frames, len(positions)) - 1
    if min(frames, len(steps)) < 3 * length or not steps.any():
        return None
    surplus, reach = int(np.clip(surplus, -30 * fps, 30 * fps)), round(min(REACH * fps, 300))
    searched = np.arange(min(surplus, 0) - reach, max(surplus, 0) + reach + 1)
    more = max(min(round(_RIVALS / REACH * reach), len(steps) // 2) - reach, 0)
    lags = np.arange(searched[0] - more, searched[-1] + more + 1)
    steps = _main_parts(steps)
    log_signs = _signs(steps, np.linalg.norm(steps, axis=1), fps)
    flow = motion.flow()[:frames].reshape(frames, -1)
    seen_signs = _signs(flow, np.nan_to_num(motion["change"][:frames]), fps)
    lively = smooth(np.roll(are_moving(steps, fps), -(length // 2)), length) > 0.15
    starts = np.arange(0, frames - length + 1, length // 2)
    chances = np.zeros((len(starts), len(searched)), np.float32)
    for chunk in range(0, len(starts), _CHUNK):
        own = starts[chunk : chunk + _CHUNK]
        rows = np.round(positions[own]).astype(int)[:, None] - first - lags
        # Lags beyond the log's ends wrap round. They cannot be right, but show what chance can do.
        needed, places = np.unique(rows % len(steps), return_inverse=True)
        windows = (needed[:, None] + np.arange(length)) % len(steps)
        bases, signs = _bases(steps[windows]), _unit(log_signs[windows])
        for block, (start, row, place) in enumerate(zip(own, rows, places.reshape(rows.shape), strict=True), chunk):
            span, counts = slice(start, start + length), lively[needed[place]]
            score = _explained(np.nan_to_num(flow[span].astype(np.float32)), bases[place])
            score += np.arctanh(0.98 * np.einsum("lts,ts->ls", signs[place], _unit(seen_signs[span]))) @ (1, 0.5)
            rivals = np.sort(score[counts])
            valid = counts & (row >= 0) & (row + length <= len(steps)) & (np.ptp(score) > 1e-4)
            chance = np.where(valid, 1 - np.searchsorted(rivals, score) / max(len(rivals), 1), np.nan)
            chances[block] = chance[more : more + len(searched)]
    return Match(searched, starts, length, chances)


def _main_parts(steps: np.ndarray) -> np.ndarray:
    """A humanoid has dozens of joints, which move in far fewer ways."""
    return steps @ np.linalg.eigh(steps.T @ steps)[1][:, -12:] if steps.shape[1] > 12 else steps


def _signs(motion: np.ndarray, speed: np.ndarray, fps: float) -> np.ndarray:
    """(steps, 2): by what factor the motion has lately sped up, and how far it has changed in any way."""
    apart = max(round(0.15 * fps), 1)
    size, altered = np.empty((2, len(motion)))
    for start in range(0, len(motion), 4096):
        rows = np.arange(start, min(start + 4096, len(motion)))
        now, before = (np.nan_to_num(motion[own].astype(np.float32)) for own in (rows, np.maximum(rows - apart, 0)))
        size[rows], altered[rows] = np.linalg.norm(now, axis=1), np.linalg.norm(now - before, axis=1)
    level, least = np.log(speed + 0.1 * speed.mean() + 1e-12), 0.1 * size.mean() + 1e-12
    gain = level - delayed(level, apart)
    gain = np.arcsinh(gain / (2 * np.median(np.abs(gain)) + 0.01))
    return np.column_stack([gain, np.log((altered + least / 3) / (size + delayed(size, apart) + least))])


def _unit(series: np.ndarray) -> np.ndarray:
    series = series - series.mean(-2, keepdims=True)
    return series / (np.linalg.norm(series, axis=-2, keepdims=True) + 1e-6)


def _bases(windows: np.ndarray) -> np.ndarray:
    """(windows, parts, length): the main ways in which the joints move in each. Faint ones fade out."""
    windows = windows - windows.mean(1, keepdims=True)
    powers, mixes = np.linalg.eigh((windows.mT @ windows).astype(float))
    sizes = np.sqrt(powers[:, -_PARTS:].clip(0) + 1e-3 * powers[:, -1:] + 1e-20)
    return (windows @ (mixes[..., -_PARTS:] / sizes[:, None])).mT


def _explained(flow: np.ndarray, bases: np.ndarray) -> np.ndarray:
    flow = flow - flow.mean(0)
    powers, courses = np.linalg.eigh((flow @ flow.T).astype(float))
    sizes = np.sqrt(powers[-_PARTS:].clip(0))
    shares = ((bases @ courses[:, -_PARTS:]) ** 2).sum(1)
    return -np.log(1 - 0.98 * shares) @ (sizes / (sizes.sum() + 1e-20))
