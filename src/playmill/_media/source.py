"""An episode's pictures, wherever they are stored."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import lru_cache, partial
from pathlib import Path
from typing import ClassVar

import av
import numpy as np

from playmill._core.cache import content_digest
from playmill._core.errors import PlaymillError
from playmill._core.places import stamp
from playmill._media.audio import AudioFormat, format_in, read_audio
from playmill._media.container import open_container
from playmill._media.hdr import planes_of
from playmill._media.index import GAP_FRAMES, VideoIndex, index_video
from playmill._media.read import converted, read_frames
from playmill._media.scan import is_transport_stream

Frames = Iterator[tuple[int, av.VideoFrame]]
Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the picture


@dataclass(frozen=True)
class Video:
    """A video file. A subclass's further fields say which pictures of its file it means."""

    path: Path
    is_video_file: ClassVar[bool] = True  # False for pictures that are stored one by one

    @property
    def name(self) -> str:
        return self.path.name

    def digest(self) -> str:
        """The same for the same pictures, under any name."""
        settings = [getattr(self, field.name) for field in fields(self)[1:]]
        file_digest = content_digest(self.path)
        return hashlib.sha256(repr((file_digest, settings)).encode()).hexdigest() if settings else file_digest

    def stamp(self) -> str:
        """Text that changes whenever the pictures do, and that needs none of them to be read."""
        return stamp(self.path)

    def index(self) -> VideoIndex:
        return index_video(self.path)

    def frames(self, index: VideoIndex, numbers: Iterable[int], *, rough: bool = False) -> Frames:
        """Yield each wanted number with its frame, as a player shows it. One that does not decode is left out.

        `rough` frames decode faster, and are good for measuring but not for showing.
        """
        return read_frames(self.path, index, numbers, rough=rough)

    def bytes_per_frame(self, index: VideoIndex) -> float:
        return self.path.stat().st_size / index.frames

    def audio_format(self, index: VideoIndex) -> AudioFormat | None:
        """None if it has no audio, or if its clock starts again midway, so that a time names no one place."""
        if not self.is_video_file:
            return None
        with open_container(self.path) as container:
            return None if is_transport_stream(container) and not index.by_pts else format_in(container)

    def audio(self, index: VideoIndex, wanted: AudioFormat, start: float, samples: int) -> np.ndarray:
        """(samples, channels) int16, from `start` seconds after the first frame. Where there is none, it is 0."""
        first_frame = float(int(index.pts[0]) * index.tick)
        return read_audio(partial(open_container, self.path), wanted, first_frame + start, samples)


@dataclass(frozen=True)
class Excerpt(Video):
    """Part of a video file, with any boxes painted over."""

    seconds: tuple[float, float] | None = None  # from the file's first frame; the end is not included
    hidden: tuple[Box, ...] = ()

    def index(self) -> VideoIndex:
        file_index = self._file_index()
        if self.seconds is None:
            return file_index
        step = float(1 / file_index.fps)
        start, end = self.seconds
        first, last = np.searchsorted(file_index.times, [start - step / 2, end - step / 2]).tolist()
        lasts = float(file_index.times[-1]) + step
        if not 0 <= start < end <= lasts + GAP_FRAMES * step or first == last:
            raise PlaymillError(
                f"{self.name} lasts {lasts:.2f} s, and the recording is said to run from {start:.2f} s to {end:.2f} s "
                "of it. Copy the video again, or mend those times."
            )
        keyframes = file_index.keyframes[(file_index.keyframes >= first) & (file_index.keyframes < last)] - first
        return replace(
            file_index,
            pts=file_index.pts[first:last],
            keyframes=np.union1d(keyframes, [0]),
            promised_frames=last - first,
        )

    def frames(self, index: VideoIndex, numbers: Iterable[int], *, rough: bool = False) -> Frames:
        file_index = self._file_index()
        first = int(np.searchsorted(file_index.pts, index.pts[0]))
        for number, frame in read_frames(self.path, file_index, (first + number for number in numbers), rough=rough):
            yield number - first, _painted(frame, self.hidden) if self.hidden else frame

    def bytes_per_frame(self, index: VideoIndex) -> float:
        return super().bytes_per_frame(self._file_index())

    def _file_index(self) -> VideoIndex:
        return _remembered_index(self.path, stamp(self.path))


@dataclass(frozen=True)
class Reduced(Video):
    """Some of another video's frames, at a smaller size."""

    original: Video
    every: Fraction  # of its frames, one is kept in so many
    size: tuple[int, int]
    phase: int = 0  # by which all but the first come later, in frames over the denominator of `every`

    def digest(self) -> str:
        return hashlib.sha256(repr((self.original.digest(), self.every, self.size, self.phase)).encode()).hexdigest()

    def kept(self, frames: int) -> np.ndarray:
        """The numbers of the frames that are kept of so many."""
        places = np.arange(self.phase, frames * self.every.denominator, self.every.numerator)
        return places.clip(0) // self.every.denominator

    def index(self) -> VideoIndex:
        original_index = self.original.index()
        kept = self.kept(original_index.frames)
        keyframes = np.unique(np.searchsorted(kept, original_index.keyframes).clip(max=len(kept) - 1))
        return replace(steady_index(len(kept), original_index.fps / self.every, *self.size), keyframes=keyframes)

    def frames(self, index: VideoIndex, numbers: Iterable[int], *, rough: bool = False) -> Frames:
        original_index = self.original.index()
        width, height = self.size
        kept = self.kept(original_index.frames)
        wanted = (int(kept[number]) for number in numbers)
        for number, frame in self.original.frames(original_index, wanted, rough=rough):
            small = converted(frame, "yuv420p", width=width, height=height, interpolation="AREA")
            yield int(np.searchsorted(kept, number)), small


@lru_cache(8)
def _remembered_index(path: Path, _stamp: str) -> VideoIndex:
    """Hundreds of episodes can share one file."""
    return index_video(path)


def _painted(frame: av.VideoFrame, boxes: tuple[Box, ...]) -> av.VideoFrame:
    frame = converted(frame, "yuv420p")
    frame.make_writable()  # the decoder builds later frames on this one
    for pixels in planes_of(frame):
        height, width = pixels.shape
        for box in boxes:
            left, top, right, bottom = np.clip(box, 0, 1) * (width, height, width, height)
            pixels[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = 128
    return frame


def steady_index(frames: int, fps: Fraction, width: int, height: int) -> VideoIndex:
    """The index of pictures that are stored one by one, at a constant rate."""
    numbers = np.arange(frames, dtype=np.int64)
    return VideoIndex(numbers, numbers, 1 / fps, width, height, fps, by_pts=True, promised_frames=frames)
