"""Video that shows nothing: black, or one flat colour."""

from collections.abc import Iterator

import numpy as np

from playmill._audit.findings import LEFT_OUT, Finding
from playmill._audit.series import runs
from playmill._motion.record import Motion

_CURSOR = 0.002  # share of the picture: a capture that fails often still shows the cursor
_FLAT = 1  # levels between a thumbnail's cells, in which a camera's noise cancels

# Seconds. A game fades to a colour and back within the longer one.
_SHORTEST, _SHORTEST_AT_END, _LONGEST_FADE = 0.5, 0.1, 3.0
_FADE = 0.25
_FADED = 0.6  # of the contrast that the picture had a moment before


def find_blanks(motion: Motion) -> Iterator[Finding]:
    fps, frames, signature = float(motion.index.fps), motion.index.frames, motion.signature()
    is_blank = motion.decoded & ((motion["detail"] <= _CURSOR) | (np.ptp(signature, axis=1) <= _FLAT))
    reach = max(round(_FADE * fps), 2)
    for start, end in runs(is_blank):
        before, after = signature[max(start - reach, 0) : start][::-1], signature[end : end + reach]
        shortest = _SHORTEST_AT_END if end == frames else _SHORTEST
        if _fades(before) or _fades(after):
            shortest = _LONGEST_FADE
        if end - start >= min(max(shortest * fps, 2), frames):
            colour = "black" if motion["brightness"][start] < 0.05 else "one flat colour"
            message = f"The picture is {colour} for {(end - start) / fps:.1f} s: the capture shows nothing."
            yield Finding("blank_video", start, end, message, LEFT_OUT)


def _fades(thumbnails: np.ndarray) -> bool:
    """Whether the picture gains its contrast by degrees, going away from a blank span."""
    contrast = thumbnails.std(1) if len(thumbnails) else np.zeros(1)
    return bool(contrast[0] < _FADED * contrast.max())
