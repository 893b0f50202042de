"""Footage that occurs in two recordings: a copy, a re-encoded copy, or overlapping clips."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from playmill._audit.findings import Finding
from playmill._audit.result import Case
from playmill._audit.track import reach
from playmill._audit.unchanged import unchanged
from playmill._motion.record import COLUMNS, ROWS, Motion
from playmill._play.play import load_timeline
from playmill._series import runs, smooth

_APART = 6  # frames between the two thumbnails of one mark
_SAME_INPUTS = 0.9  # the correlation of a control in two logs of the same play
_CROWD = 32  # each mark is compared with this many of its equals, so that a common loading screen stays cheap


def marks(motion: Motion) -> np.ndarray:
    """(marks, 2): a hash of two nearby thumbnails, and the frame. Which frames get one depends on content alone."""
    signature = motion.signature()
    waves = [
        np.outer(
            np.cos((np.arange(ROWS) + 0.5) * np.pi * down / ROWS),
            np.cos((np.arange(COLUMNS) + 0.5) * np.pi * across / COLUMNS),
        )
        for down in range(4)
        for across in range(1, 6)
    ]
    basis = np.array(waves, np.float32).reshape(len(waves), -1).T
    parts = np.array_split(signature, len(signature) // 4096 + 1)
    codes = np.concatenate([(part @ basis > 0) @ (1 << np.arange(20)) for part in parts])
    first, second = codes[:-_APART], codes[_APART:]
    hashes = first << 20 | second
    frames = np.flatnonzero((first != second) & (hashes % 1009 % 4 == 0))
    _, once = np.unique(hashes[frames], return_index=True)
    return np.column_stack([hashes[frames[once]], frames[once]])


def with_duplicates(cases: list[Case], all_marks: list[np.ndarray | None]) -> list[Case]:
    """The soundest, then longest, recording keeps shared footage; each other one gets a fault over its share."""
    order = [place for place, case in enumerate(cases) if case.readable]
    order.sort(
        key=lambda place: (len(cases[place].result.faults), -cases[place].result.frames, len(cases[place].result.id))
    )
    order.sort(key=lambda place: not cases[place].recording.has_inputs)  # a copy with a log is worth more
    ranked, cases = [cases[place] for place in order], list(cases)
    shared: dict[int, list[tuple[int, int, int, int]]] = defaultdict(list)  # copy: original, start, end, shift
    first_with: dict[str | None, int] = {}
    for rank, case in enumerate(ranked):
        if (original := first_with.setdefault(case.digest, rank)) != rank:
            shared[rank].append((original, 0, case.result.frames, 0))
    signature = lru_cache(4)(lambda rank: Motion(ranked[rank].digest or "").signature())
    for copy, original, shift in _candidates({rank: all_marks[order[rank]] for rank in first_with.values()}):
        fps = ranked[copy].result.fps or 30
        for start, end in _same_frames(signature(copy), signature(original), shift, fps):
            if _played_otherwise(ranked[copy], ranked[original], range(start, end), shift):
                continue
            if not any(first <= start + fps and end - fps <= last for _, first, last, _ in shared[copy]):
                shared[copy].append((original, start, end, shift))
    for rank, spans in shared.items():
        case = ranked[rank]
        found = [_finding(case, ranked[original], *span) for original, *span in spans]
        result = replace(case.result, findings=found + case.result.findings)
        cases[order[rank]] = replace(case, result=result, copy_of=tuple(ranked[span[0]].result.id for span in spans))
    return cases


def _candidates(by_rank: dict[int, np.ndarray | None]) -> Iterator[tuple[int, int, int]]:
    """Pairs of recordings, with the shift from the later-ranked one to the other, on which several marks agree."""
    tables = [np.column_stack([own, np.full(len(own), rank)]) for rank, own in by_rank.items() if own is not None]
    table = np.concatenate([np.zeros((0, 3), np.int64), *tables])
    table = table[np.lexsort((table[:, 2], table[:, 0]))]
    votes = [np.zeros((0, 3), np.int64)]
    for distance in range(1, _CROWD):
        equal = np.flatnonzero(table[distance:, 0] == table[:-distance, 0])
        if not len(equal):
            break
        earlier, later = table[equal], table[equal + distance]
        votes.append(np.column_stack([later[:, 2], earlier[:, 2], earlier[:, 1] - later[:, 1]]))
    pairs, counts = np.unique(np.concatenate(votes), axis=0, return_counts=True)
    best_first = np.lexsort((-counts, pairs[:, 1], pairs[:, 0]))
    yield from map(tuple, pairs[best_first][counts[best_first] >= 2].tolist())


def _same_frames(copy: np.ndarray, original: np.ndarray, shift: int, fps: float) -> Iterator[tuple[int, int]]:
    """Spans of `copy` that equal `original`, `shift` frames on.

    Steps are compared, as an encoder's errors last for many frames and so cancel in them.
    """
    first, last = max(-shift, 0), min(len(copy), len(original) - shift)
    sums = np.zeros((3, last - first))
    for start in range(first, last, 4096):
        end = min(start + 4096, last)
        ours, theirs = (
            x[max(start - 1, first) + by : end + by].astype(np.float32) for x, by in ((copy, 0), (original, shift))
        )
        a, b = np.diff(ours, axis=0), np.diff(theirs, axis=0)
        own = sums[:, end - first - len(a) : end - first]
        own[:] = (a * b).mean(1), (a * a + b * b).mean(1) / 2, np.abs(ours - theirs)[1:].mean(1)
    # Each step has one vote, however large, and a still one abstains.
    agreed, moving = sums[0] / (sums[1] + 1), sums[1] / (sums[1] + 1)
    alike = (smooth(agreed, fps / 2) > 0.65 * smooth(moving, fps / 2) - 0.15) & (sums[2] < 20)
    for start, end in runs(alike, bridge=round(fps / 2)):
        # Two players can walk off from one spawn alike, but not for long. Clips that overlap agree to their ends.
        least = 1 if end - start > 0.9 * (last - first) else 5
        if (
            agreed[start:end].sum() > max(0.5 * least * fps, 0.6 * moving[start:end].sum())
            and end - start > least * fps
        ):
            yield first + start, first + end


def _played_otherwise(copy: Case, original: Case, span: range, shift: int) -> bool:
    """A game's enemies may do the same in every run, and fill most of the picture. The players' logs tell."""
    own, other = _sure_inputs(copy, span), _sure_inputs(original, range(span.start + shift, span.stop + shift))
    used = [name for name in own.keys() & other.keys() if np.ptp(own[name]) and np.ptp(other[name])]
    # A log that the picture does not bear out may be out of step.
    most = 0 if copy.is_confirmed and original.is_confirmed else min(reach(copy.result.fps or 0), len(span) // 3)
    return bool(used) and max(_likeness(own[name], other[name], most) for name in used) < _SAME_INPUTS


def _likeness(one: np.ndarray, other: np.ndarray, most_apart: int) -> float:
    """Their best correlation, with one moved by up to so many frames."""
    middle = other[most_apart : len(other) - most_apart]
    middle = middle - middle.mean()
    windows = np.lib.stride_tricks.sliding_window_view(one, len(middle))
    return max(float(own @ middle / (own.std() * middle.std() * len(middle) + 1e-9)) for own in windows)


def _sure_inputs(case: Case, span: range) -> dict[str, np.ndarray]:
    is_faulty = any(
        not f.repairable and f.start_frame < span.stop and span.start < f.end_frame for f in case.result.faults
    )
    if is_faulty or not case.recording.has_inputs or case.recording.provenance != "captured":
        return {}
    with unchanged(case):
        timeline, _ = load_timeline(case.recording, Motion(case.digest or ""))
    actions = timeline.inputs(case.repair, np.arange(span.start, span.stop + 1)).actions
    return dict(zip(timeline.log.controls, smooth(actions, 3).T, strict=True))


def _finding(copy: Case, original: Case, start: int, end: int, shift: int) -> Finding:
    if end - start == copy.result.frames == original.result.frames:
        message = f"This is the same footage as {original.result.id}."
    else:
        message = f"These frames are also frames {start + shift} to {end + shift - 1} of {original.result.id}."
    return Finding("duplicate", start, end, message, f"`curate` takes them from {original.result.id} only.")
