"""Compare a candidate's picture with the gameplay of the same recording."""

from functools import cached_property

import cv2
import numpy as np

from playmill._audit.privacy.frames import FrameReader, Span
from playmill._audit.privacy.pixels import local_range
from playmill._audit.privacy.screens.classifier import at_measuring_size, measure_screen
from playmill._audit.privacy.screens.log_cues import LogCues

_SAMPLED_FRAMES = 12
_ODDS_PERCENTILE = 75  # of those frames
_ODDS_MARGIN = 2.0  # log odds by which a program must stand out from them

_PATCH_PIXELS = 7
_CHANGED_LEVELS = 12  # the least change of a patch
_OUTLINE_LEVELS = 30  # the step at which an outline counts in full
_LEAST_CHANGED_AREA = 0.02  # of the picture
_LEAST_HUD_OUTLINES = 0.005  # of the picture
_SAME_OUTLINES = 0.55  # a correlation

_COLOUR_BINS = 8  # of each channel
_SAME_COLOURS = 0.5  # the intersection of two histograms
_OFTEN_NEW = 0.25  # of the sampled pictures


class GameplaySample:
    """A few pictures of the game being played, decoded when they are first needed."""

    def __init__(self, video: FrameReader, cues: LogCues, is_candidate: np.ndarray) -> None:
        self._video = video
        self._is_gameplay = cues.playing & ~is_candidate
        self._holding = cues.holding

    def nearest_to(self, span: Span) -> list[np.ndarray]:
        """The last picture of gameplay before the span, and the first after it."""
        frames = np.flatnonzero(self._is_gameplay)
        before = frames[frames < span[0]][-1:]
        after = frames[frames >= span[1]][:1]
        return self._video.pictures([*before, *after])

    def lacks_colours_of(self, picture: np.ndarray, neighbours: list[np.ndarray]) -> bool:
        """False if there is no gameplay to compare with."""
        histogram = _colour_histogram(picture)
        others = [*self._pictures.values(), *neighbours]
        shared = [np.minimum(histogram, _colour_histogram(other)).sum() for other in others]
        return bool(shared) and max(shared) < _SAME_COLOURS

    @cached_property
    def changes_its_colours(self) -> bool:
        """Whether the game itself often has a picture with no HUD and new colours, as when each level has its own."""
        pictures = [picture for frame, picture in self._pictures.items() if self._holding[frame]]
        if len(pictures) < _SAMPLED_FRAMES / 2 or shares_hud(pictures[0], pictures[-1]):
            return False
        histograms = np.array(list(map(_colour_histogram, pictures)))
        shared = np.minimum(histograms[:, None], histograms).sum(2)
        np.fill_diagonal(shared, 0)
        return bool(np.mean(shared.max(1) < _SAME_COLOURS) >= _OFTEN_NEW)

    def scores_as_high(self, program_odds: float) -> bool:
        """Whether the game itself has about these log odds of being a program, as a game of flat greys has."""
        return program_odds < self._program_odds + _ODDS_MARGIN

    @cached_property
    def _program_odds(self) -> float:
        # A page that scrolls under the mouse passes for play too, so a key must be held.
        steered = [picture for frame, picture in self._pictures.items() if self._holding[frame]]
        odds = [measure_screen(picture).program_odds for picture in steered]
        return float(np.percentile(odds, _ODDS_PERCENTILE)) if odds else -np.inf

    @cached_property
    def _pictures(self) -> dict[int, np.ndarray]:
        return dict(self._video.read(self._video.sample(self._is_gameplay, _SAMPLED_FRAMES)))


def keeps_outlines(picture: np.ndarray, gameplay: np.ndarray) -> bool:
    """Whether all that differs from the gameplay keeps its outlines, as under a flash, a tint or a freeze.

    A window hides the outlines behind it and brings others, however much of the scene shows around it.
    """
    picture, gameplay = at_measuring_size(picture), at_measuring_size(gameplay)
    is_changed = _changed(picture, gameplay)
    if is_changed.mean() < _LEAST_CHANGED_AREA:
        return True
    now = _outlines(picture)[is_changed]
    before = _outlines(gameplay)[is_changed]
    now, before = now - now.mean(), before - before.mean()
    return bool(now @ before > _SAME_OUTLINES * np.linalg.norm(now) * np.linalg.norm(before))


def shares_hud(picture: np.ndarray, gameplay: np.ndarray) -> bool:
    """Whether something with outlines, such as a HUD, is the same in both."""
    picture, gameplay = at_measuring_size(picture), at_measuring_size(gameplay)
    is_shared_outline = (_outlines(picture) == 1) & ~_changed(picture, gameplay)
    return bool(is_shared_outline.mean() >= _LEAST_HUD_OUTLINES)


def _changed(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.absdiff(one, other).max(2), (_PATCH_PIXELS, _PATCH_PIXELS)) > _CHANGED_LEVELS


def _outlines(picture: np.ndarray) -> np.ndarray:
    return np.minimum(local_range(picture).max(2) / _OUTLINE_LEVELS, 1)


def _colour_histogram(picture: np.ndarray) -> np.ndarray:
    """The share of the picture in each colour. The root gives dark colours finer bins."""
    bins = (np.sqrt(picture[::4, ::4] / 256) * _COLOUR_BINS).astype(int)
    colours = bins @ _COLOUR_BINS ** np.arange(3)
    counts = np.bincount(colours.ravel(), minlength=_COLOUR_BINS**3)
    return counts / counts.sum()
