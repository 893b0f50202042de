"""Rollouts that were saved at a higher rate than the model's own, so that frames repeat in a regular pattern."""

from fractions import Fraction

import numpy as np

from playmill._media.source import Reduced, Video
from playmill._vision.record import Motion

_USUAL_RATES = (10, 12, 15, 16, 20, 24, 25, 30, 35, 40, 50, 60)
_USUAL_REPEATS = (2, 3, 4)  # of each frame
LEAST_RATE = 8  # frames a second. Anything slower is a slideshow, and nobody can play it
_MOST_PHASES = 16
_REPEATED_PERCENTILE = 90  # of the steps that should be repeats
_REPEATED_SHARE = 0.25  # of the usual change in the other steps, which an encoder leaves in a repeat
_FAINTEST_CHANGE = 1e-5  # of full brightness


def without_repeats(videos: list[Video], motions: list[Motion]) -> list[Video]:
    """Each frame once, if most of the videos repeat theirs alike. Else they are left as they are."""
    rates = [motion.index.fps for motion in motions]
    fps = max(rates, key=rates.count, default=Fraction(0))
    places = [place for place, rate in enumerate(rates) if rate == fps]
    strides = {(fps / rate).limit_denominator(_MOST_PHASES) for rate in _USUAL_RATES} | set(
        map(Fraction, _USUAL_REPEATS)
    )
    for stride in sorted((each for each in strides if 1 < each <= fps / LEAST_RATE), reverse=True):
        fits = {place: _best_phase(videos[place], motions[place], stride) for place in places}
        if np.median([share for share, _ in fits.values()]) < _REPEATED_SHARE:
            return [fits[place][1] if place in fits else video for place, video in enumerate(videos)]
    return videos


def _best_phase(video: Video, motion: Motion, stride: Fraction) -> tuple[float, Video]:
    """The change in the supposed repeats, as a share of that in the other steps, and the video without them."""
    index = motion.index
    change = np.nan_to_num(motion["change"][:-1]) + _FAINTEST_CHANGE
    size = max(index.width // 2 * 2, 2), max(index.height // 2 * 2, 2)
    fits = [(np.inf, video)]
    for phase in range(stride.denominator - stride.numerator, stride.denominator):
        reduced = Reduced(video.path, video, stride, size, phase)
        is_new = np.isin(np.arange(1, index.frames), reduced.kept(index.frames))
        if is_new.any() and not is_new.all():
            fits.append((np.percentile(change[~is_new], _REPEATED_PERCENTILE) / np.median(change[is_new]), reduced))
    return min(fits, key=lambda fit: fit[0])
