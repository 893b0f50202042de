"""Three samples of one size: of the rollouts, of real play, and of other real play."""

from typing import NamedTuple

import numpy as np

from playmill._appearance.clips import FRAMES, Clip, Footage, View, listed
from playmill._audit.findings import count


class Samples(NamedTuple):
    rollouts: list[Clip]
    real: list[Clip]
    other_real: list[Clip]


class _Stretch(NamedTuple):
    footage: Footage
    starts: range  # of clips that do not overlap, in frames at the rollouts' rate


def samples(
    rollouts: list[Footage], real: list[Footage], view: View, clips: int, seed: int, warnings: list[str]
) -> Samples | None:
    """None if there is too little play for a covariance."""
    ours, theirs = _stretches(rollouts, view, warnings), _stretches(real, view, warnings)
    n = min(clips, _room(ours), _room(theirs) // 2)
    if n < clips:
        outcome = f"Each sample has {n} clips, not {clips:,}" if n > 1 else "Distributions are not compared"
        warnings.append(
            f"{outcome}: the rollouts hold {count(_room(ours), 'clip')} of {FRAMES} frames, and the real play holds "
            f"{_room(theirs):,} for its two samples. Give more play. Scores compare only at equal sample sizes."
        )
    if n < 2:
        return None
    # Each side has its own generator, so that all rollouts meet the same real clips.
    our_rng, their_rng = np.random.default_rng(seed).spawn(2)
    halves = _by_recording(theirs, their_rng)
    if min(map(_room, halves)) < n:
        halves = _by_time(theirs)
        warnings.append(
            "The two real samples share recordings, so real against real may be too low. Give more recordings."
        )
    return Samples(_spread(ours, view, n, our_rng), *(_spread(half, view, n, their_rng) for half in halves))


def _stretches(footage: list[Footage], view: View, warnings: list[str]) -> list[_Stretch]:
    lengths = [own.frames_at(view.fps) for own in footage]
    # What is left over comes off the start: a rollout's first frame is given, and its last are the hardest.
    found = [_Stretch(own, range(n % FRAMES, n, FRAMES)) for own, n in zip(footage, lengths, strict=True)]
    if short := [own.footage for own in found if not own.starts]:
        warnings.append(f"Left out for being shorter than a clip of {FRAMES / view.fps:.2f} s: {listed(short)}.")
    return [own for own in found if own.starts]


def _room(stretches: list[_Stretch]) -> int:
    return sum(len(own.starts) for own in stretches)


def _by_recording(stretches: list[_Stretch], rng: np.random.Generator) -> tuple[list[_Stretch], list[_Stretch]]:
    halves: tuple[list[_Stretch], list[_Stretch]] = [], []
    lead = 0
    for own in sorted(stretches, key=lambda own: (-len(own.starts), rng.random())):
        halves[lead > 0].append(own)
        lead += -len(own.starts) if lead > 0 else len(own.starts)
    return halves


def _by_time(stretches: list[_Stretch]) -> tuple[list[_Stretch], list[_Stretch]]:
    early, late, odd = [], [], 0
    for footage, starts in stretches:
        middle, odd = divmod(len(starts) + odd, 2)
        early.append(_Stretch(footage, starts[:middle]))
        late.append(_Stretch(footage, starts[middle:]))
    return early, late


def _spread(stretches: list[_Stretch], view: View, n: int, rng: np.random.Generator) -> list[Clip]:
    """As many clips from each stretch as from any other that has room, evenly spaced within it."""
    rooms = np.array([len(own.starts) for own in stretches])
    quotas = np.zeros_like(rooms)
    while missing := n - quotas.sum():
        quotas[rng.permutation(np.flatnonzero(quotas < rooms))[:missing]] += 1
    used = np.flatnonzero(quotas)
    # Staggered, so that even one clip from each rollout covers early and late frames alike.
    phases = (rng.permutation(len(used)) + rng.random()) / len(used)
    clips = []
    for i, phase in zip(used, phases, strict=True):
        footage, starts = stretches[i]
        chosen = (np.arange(quotas[i]) * rooms[i] + int(phase * rooms[i])) // quotas[i]
        clips += [footage.clip(view, starts[k] / view.fps) for k in chosen]
    return clips
