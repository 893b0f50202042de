"""Whether footage that looks the same in two recordings is the same play.

A game's enemies may do the same in every run and fill most of the picture, and all runs show its intro and its menus.
"""

from enum import Enum, auto

import numpy as np

from playmill._audit.alignment.track import search_radius
from playmill._audit.searchable import Searchable, Span
from playmill._core.series import mask_of, runs, smooth
from playmill._vision.duplicates.altered import are_other_runs, is_nearly_still
from playmill._vision.duplicates.pairing import VideoPair

_SAME_INPUTS = 0.9  # the correlation of half of the controls in two logs of the same play
_SOUND_SHARE = 0.5  # of a span, that must be free of faults in both for their logs to be compared
_REPAIR_ERROR_SECONDS = 0.1  # between two repairs of one log
_END_ERROR_SECONDS, _END_ERROR_SHARE = 1, 0.1  # a span's ends may reach this far into other play
_EDGE_SECONDS = 2  # within which a span lies at a recording's start or end
_LONGEST_INTRO_SECONDS = 30
_INTRO_SHARE = 0.5  # of either recording, at most


class _Logs(Enum):
    SAME = auto()
    DIFFERENT = auto()
    IDLE = auto()  # no control changes in either
    UNKNOWN = auto()


def is_same_play(
    copy: Searchable, original: Searchable, pairing: VideoPair, span: Span, needs_logs: bool = False
) -> bool:
    """Over these frames of the copy. The logs decide if they can, and otherwise the picture does."""
    margin = round(min(_END_ERROR_SECONDS * pairing.copy.fps, _END_ERROR_SHARE * (span[1] - span[0])))
    inner = span[0] + margin, span[1] - margin
    logs = _compare_logs(copy, original, inner, pairing.in_original(np.arange(*inner)))
    if needs_logs or logs in (_Logs.SAME, _Logs.DIFFERENT):
        return logs is _Logs.SAME
    return not _is_shared_screen(pairing, span, logs) and not are_other_runs(pairing, *span)


def _is_shared_screen(pairing: VideoPair, span: Span, logs: _Logs) -> bool:
    """An intro, a menu or a loading screen: nobody plays, and before or after it the two recordings differ."""
    start, end = pairing.copy.edges[list(span)]
    before = start, start + pairing.shift
    after = pairing.copy.seconds - end, pairing.original.seconds - end - pairing.shift
    if max(min(before), min(after)) < _EDGE_SECONDS:
        return False
    if logs is _Logs.IDLE or is_nearly_still(pairing.copy, *span):
        return True
    opens_or_closes_both = min(max(before), max(after)) < _EDGE_SECONDS
    shorter = min(pairing.copy.seconds, pairing.original.seconds)
    return bool(opens_or_closes_both and end - start < min(_LONGEST_INTRO_SECONDS, _INTRO_SHARE * shorter))


def _compare_logs(copy: Searchable, original: Searchable, span: Span, in_original: np.ndarray) -> _Logs:
    """`in_original` has the original's frame for each of the span's."""
    if not (copy.has_captured_log and original.has_captured_log):
        return _Logs.UNKNOWN
    if not _used_controls(copy, span) and not _used_controls(original, _span_of(in_original)):
        return _Logs.IDLE
    is_faulty = _is_faulty(copy, np.arange(*span)) | _is_faulty(original, in_original)
    start, end = max(runs(~is_faulty), key=lambda run: run[1] - run[0], default=(0, 0))
    if end - start <= _SOUND_SHARE * len(is_faulty):
        return _Logs.UNKNOWN
    span, in_original = (span[0] + start, span[0] + end), in_original[start:end]

    ours = _used_controls(copy, span)
    theirs = _used_controls(original, _span_of(in_original))
    in_both = ours.keys() & theirs.keys()
    if not in_both:
        return _Logs.UNKNOWN

    fps = copy.fps
    most_apart = round(_REPAIR_ERROR_SECONDS * fps)
    if not (copy.is_confirmed and original.is_confirmed):  # a log that the picture does not bear out may be out of step
        most_apart = search_radius(fps)
    most_apart = min(most_apart, len(in_original) // 3)
    by_shift = [_correlations(ours[name], theirs[name][in_original - in_original[0]], most_apart) for name in in_both]
    # In a few seconds, one key of several agrees by chance at some shift.
    best = np.percentile(by_shift, 50, axis=0, method="higher").max()
    return _Logs.SAME if best >= _SAME_INPUTS else _Logs.DIFFERENT


def _span_of(frames: np.ndarray) -> Span:
    return int(frames[0]), int(frames[-1]) + 1


def _correlations(one: np.ndarray, other: np.ndarray, most_apart: int) -> list[float]:
    """With one moved by each number of frames, up to so many."""
    middle = other[most_apart : len(other) - most_apart]
    middle = middle - middle.mean()
    windows = np.lib.stride_tricks.sliding_window_view(one, len(middle))
    return [float(window @ middle / (window.std() * middle.std() * len(middle) + 1e-9)) for window in windows]


def _is_faulty(episode: Searchable, frames: np.ndarray) -> np.ndarray:
    return mask_of(list(episode.unrepaired), int(frames.max(initial=0)) + 1)[frames]


def _used_controls(episode: Searchable, span: Span) -> dict[str, np.ndarray]:
    """Those that change in the span, each with a smoothed value for each frame."""
    return {name: smooth(values, 3) for name, values in episode.actions(span).items() if np.ptp(values)}
