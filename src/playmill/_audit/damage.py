"""Frames that a video file has lost."""

from collections.abc import Iterator

import numpy as np

from playmill._audit.findings import LEFT_OUT, Finding, count
from playmill._motion.record import Motion
from playmill._series import mask_of, runs


def find_damage(motion: Motion) -> Iterator[Finding]:
    index = motion.index
    broken = runs(~motion.decoded)
    good = broken.pop()[0] if broken and broken[-1][1] == index.frames else index.frames
    if good < index.promised_frames:
        yield Finding(
            "truncated_video",
            good,
            index.promised_frames,
            f"The file breaks off after {count(good, 'frame')}; its header promises {index.promised_frames:,}.",
            "Copy it again if you can. `curate` keeps the frames before the break.",
        )
    # Frames up to the next keyframe are built on the lost ones, and so may be the B-frames just before.
    keyframes = np.append(index.keyframes, index.frames)
    tainted = [(start - 4, int(keyframes[np.searchsorted(keyframes, end)])) for start, end in broken]
    for start, end in runs(mask_of(tainted, index.frames)):
        message = f"The video is damaged at frame {start}, and does not decode rightly until frame {end}."
        yield Finding("unreadable", start, end, message, f"Copy it again if you can. {LEFT_OUT}")
