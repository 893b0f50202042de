"""Undo what tools often do to a model's frames on the way to a file: black padding, and the levels of video.

No cheat gains by it, since a model could as well deliver the mended frames.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import av
import numpy as np

from playmill._core.memo import fingerprint
from playmill._media.framing import SMALLEST_CROP, Framing, Pixels
from playmill._media.index import VideoIndex
from playmill._media.read import converted
from playmill._media.source import Frames, Video

Indexed = tuple[Video, VideoIndex]

_MOST_VIDEOS = 12  # of a set, that are looked at
_BLACK = 12  # the highest mean level of a line of padding, which an encoder stirs
_LEAST_ASPECT_GAIN = 0.005  # of the log of the aspect ratio
_VIDEO_BLACK, _VIDEO_WHITE = 16, 235
_LEVEL_ERROR = 5  # that an encoder or another scene makes
_EXTREME_PERCENTILE, _DARK_PERCENTILE = 0.2, 3  # of the pixels
_EXPANDED = np.interp(np.arange(256), (_VIDEO_BLACK, _VIDEO_WHITE), (0, 255)).round().astype(np.uint8)


@dataclass(frozen=True)
class ExpandedVideo(Video):
    """Another video, with its levels from 16 to 235 spread over the whole range."""

    original: Video

    def digest(self) -> str:
        return fingerprint((self.original.digest(), "expanded"))

    def stamp(self) -> str:
        return repr((self.original.stamp(), "expanded"))

    def index(self) -> VideoIndex:
        return self.original.index()

    def frames(self, index: VideoIndex, numbers: Iterable[int], *, rough: bool = False) -> Frames:
        for number, frame in self.original.frames(index, numbers, rough=rough):
            picture = _EXPANDED[np.asarray(converted(frame, "rgb24").to_ndarray(), np.uint8)]
            yield number, converted(av.VideoFrame.from_ndarray(picture, "rgb24"), "yuv420p")


class Surroundings(NamedTuple):
    """What all of a set's pictures share."""

    margins: np.ndarray  # (2, 2): the black shares above and below, and to the left and the right
    size: np.ndarray  # the usual height and width
    pictures: list[np.ndarray]  # a few, as RGB

    @classmethod
    def of(cls, videos: list[Indexed]) -> Self:
        pictures = [
            converted(frame, "rgb24").to_ndarray()
            for video, index in videos[:: len(videos) // _MOST_VIDEOS + 1]
            for _, frame in video.frames(index, sorted({0, int(index.keyframes[len(index.keyframes) // 2])}))
        ]
        margins = np.min([_black_margins(picture) for picture in pictures], axis=0, initial=1)
        return cls(margins, np.median([(index.height, index.width) for _, index in videos], axis=0), pictures)


class Mending(NamedTuple):
    padding: np.ndarray  # as `Surroundings.margins`
    has_video_levels: bool

    @classmethod
    def of(cls, rollouts: list[Indexed], real: list[Indexed]) -> Self:
        theirs, ours = Surroundings.of(rollouts), Surroundings.of(real)
        padding = _padding(theirs, ours)
        inside = [_cropped(picture, padding) for picture in theirs.pictures]
        return cls(padding, bool(inside and ours.pictures) and _has_video_levels(inside, ours.pictures))

    def applied(self, video: Video, index: VideoIndex) -> Video:
        crop = _rectangle(self.padding, index.width, index.height)
        if self.padding.any() and min(crop[2:]) >= SMALLEST_CROP:
            video, _ = Framing.of(crop, ()).applied(video, index)
        return ExpandedVideo(video.path, video) if self.has_video_levels else video

    @property
    def remarks(self) -> list[str]:
        said = {
            "The rollouts have black borders which the real play lacks, and are judged cropped.": self.padding.any(),
            "The rollouts' levels run from 16 to 235, and are judged as if from 0 to 255.": self.has_video_levels,
        }
        return [remark for remark, applies in said.items() if applies]


def _black_margins(picture: np.ndarray) -> np.ndarray:
    margins = []
    for lines in (picture.mean((1, 2)), picture.mean((0, 2))):
        lit = np.flatnonzero(lines > _BLACK)
        margins.append(np.array([lit[0], len(lines) - 1 - lit[-1]]) / len(lines) if len(lit) else np.ones(2))
    return np.array(margins)


def _padding(rollouts: Surroundings, real: Surroundings) -> np.ndarray:
    """The margins beyond the game's own, if the picture has more of the game's shape without them."""
    lit, real_lit = (1 - each.margins.sum(1, keepdims=True) for each in (rollouts, real))
    if min(lit.min(), real_lit.min()) <= 0:
        return np.zeros((2, 2))
    padding = rollouts.margins - real.margins * lit / real_lit
    padding *= padding * rollouts.size[:, None] >= 1  # pixels

    def misfit(size: np.ndarray) -> float:
        return float(abs(np.diff(np.log(size / real.size))[0]))

    gain = misfit(rollouts.size) - misfit(rollouts.size * (1 - padding.sum(1)))
    return padding * (gain > _LEAST_ASPECT_GAIN)


def _rectangle(padding: np.ndarray, width: int, height: int) -> Pixels:
    (top, bottom), (left, right) = np.rint(padding * [[height], [width]]).astype(int).tolist()
    return left, top, width - left - right, height - top - bottom


def _cropped(picture: np.ndarray, padding: np.ndarray) -> np.ndarray:
    left, top, width, height = _rectangle(padding, *picture.shape[1::-1])
    return picture[top : top + height, left : left + width]


def _has_video_levels(rollouts: list[np.ndarray], real: list[np.ndarray]) -> bool:
    """Whether their darkest pixels are where those of the real play would then be, and none is too bright."""
    (black, dark, white), (real_black, real_dark, _) = map(_extremes, (rollouts, real))
    due_black, due_dark = np.interp((real_black, real_dark), (0, 255), (_VIDEO_BLACK, _VIDEO_WHITE))
    is_black_lifted = abs(black - due_black) < _LEVEL_ERROR < black - real_black
    # The darkest may be one small thing that only the real play happens to show.
    is_dark_lifted = abs(dark - due_dark) < abs(dark - real_dark)
    return bool(is_black_lifted and is_dark_lifted and white < _VIDEO_WHITE + _LEVEL_ERROR)


def _extremes(pictures: list[np.ndarray]) -> np.ndarray:
    greys = np.concatenate([picture[::2, ::2].mean(2, dtype=np.float32).ravel() for picture in pictures])
    return np.percentile(greys, [_EXTREME_PERCENTILE, _DARK_PERCENTILE, 100 - _EXTREME_PERCENTILE])
