"""Which frames a video shows, and when, read from its packets without decoding them."""

from array import array
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from playmill._errors import PlaymillError
from playmill._run.places import is_local
from playmill._run.watch import beat

MAX_PIXELS = 8192 * 4320
MAX_SECONDS = 24 * 3600
# Before version 19, PyAV refuses a video whose tags are not UTF-8 unless told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_REORDER_DEPTH = 16  # the most frames that H.264 and HEVC may hold back


@dataclass(frozen=True)
class VideoIndex:
    """The frames that a player would show, in order."""

    pts: np.ndarray  # (frames,) int64, in units of `tick`
    keyframes: np.ndarray  # the frames at which decoding can start; always includes 0
    tick: Fraction
    width: int
    height: int
    fps: Fraction  # the usual rate, which the header can misstate
    by_pts: bool  # False where timestamps do not identify frames, so that they must be counted from the start
    promised_frames: int  # more than `frames` in a truncated file

    @property
    def frames(self) -> int:
        return len(self.pts)

    @property
    def times(self) -> np.ndarray:
        """Seconds from the first frame."""
        return (self.pts - self.pts[0]) * float(self.tick)


@contextmanager
def open_video(path: Path) -> Iterator[av.container.InputContainer]:
    # The whitelist keeps a playlist that is named like a video from making us open other files.
    options = {"format_whitelist": "mov,matroska,avi"}
    with ExitStack() as stack:
        try:
            file = str(path.absolute()) if is_local(path) else stack.enter_context(path.open("rb"))
            container = stack.enter_context(av.open(file, "r", container_options=options, **_ANY_TAGS))
        except (av.FFmpegError, OSError) as error:
            raise PlaymillError(f"{path.name} cannot be opened as a video: {_why_unreadable(path, error)}") from None
        yield container


def _why_unreadable(path: Path, error: OSError | av.FFmpegError) -> str:
    if isinstance(error, OSError):
        return f"{error.strerror}. Check the file and its permissions."
    with path.open("rb") as file:
        head = file.read(23)
    if not head:
        return "the file is empty. Copy it again."
    if head == b"version https://git-lfs":
        return "it is a Git LFS pointer, and not the video. Run `git lfs pull` in the dataset."
    if head[4:8] == b"ftyp":
        return (
            "it is an MP4 without a usable index, as when a recorder stops before it finishes the file. "
            "Copy it again, or record to MKV, which survives a crash."
        )
    return "it is not an MP4, MOV, MKV, WebM or AVI file. Copy it again, or convert it to one of those."


def index_video(path: Path) -> VideoIndex:
    with open_video(path) as container:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise PlaymillError(f"{path.name} holds no video that can be decoded. Convert it to H.264.")
        stream = container.streams.video[0]
        width, height = stream.codec_context.width, stream.codec_context.height
        if width * height > MAX_PIXELS:
            raise PlaymillError(f"{path.name} is {width}x{height}, and the limit is 8K. Scale it down.")
        stamps, keys, last_second, cut_short = _scan(container, stream)
        if not len(stamps) or not width:
            raise PlaymillError(f"{path.name} holds no complete frame. Copy it again.")
        tick = Fraction(stream.time_base or 1)
        pts = np.sort(stamps)
        fps = _usual_rate(pts, tick, stream.guessed_rate)
        missing = round((_promised_end(container, stream) - last_second) * fps)
        # An audio codec's own delay can count towards the promised length.
        slack = 3 + 0.25 * fps * bool(container.streams.audio)
        # AVI stores the order of decoding only.
        by_pts = container.format.name != "avi" and bool(np.all(np.diff(pts) > 0))
    if (pts[-1] - pts[0]) * tick > MAX_SECONDS:
        raise PlaymillError(f"{path.name} lasts longer than the limit of 24 hours. Split it, or mend its timestamps.")
    promised = len(pts)
    if cut_short or missing > slack:
        promised += max(missing, 1)
        pts = _without_ragged_end(pts, float(1 / (fps * tick)))
    keyframes = np.searchsorted(pts, keys[keys <= pts[-1]]) if by_pts else np.zeros(0, np.int64)
    return VideoIndex(pts, np.union1d(keyframes, [0]), tick, width, height, fps, by_pts, promised)


def _scan(container: av.container.InputContainer, stream: av.VideoStream) -> tuple[np.ndarray, np.ndarray, float, bool]:
    """Timestamps of shown frames and of keyframes, the second at which the data ends, and whether it broke off."""
    stamps, keys = array("q"), array("q")
    ends: dict[int, int] = {}
    first_key, cut_short, ours, packets = None, False, stream.index, 0
    try:
        for packet in container.demux():
            beat()
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None or not packet.size:
                continue
            source = packet.stream_index
            ends[source] = max(ends.get(source, 0), stamp + (packet.duration or 0))
            if source != ours:
                continue
            cut_short, packets = packet.is_corrupt, packets + 1
            if first_key is None and packet.is_keyframe:
                first_key = stamp
            # A trimmed file keeps packets that only later frames need, and ones whose keyframe is gone.
            if first_key is None or stamp < first_key or packet.is_discard or cut_short:
                continue
            stamps.append(stamp)
            if packet.is_keyframe:
                keys.append(stamp)
    except av.FFmpegError:
        cut_short = True
    if container.format.name.startswith("mov"):
        # At a variable rate an MP4's length can lie beyond its last frame, so its count of packets overrules that.
        complete = packets >= stream.frames > 0
        ends = {ours: (stream.start_time or 0) + (stream.duration or 0) if complete else ends.get(ours, 0)}
    last = max((float(end * (container.streams[i].time_base or 0)) for i, end in ends.items()), default=0.0)
    return np.array(stamps, np.int64), np.array(keys, np.int64), last, cut_short


def _promised_end(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """The second at which the header says that the data ends. Matroska gives one figure for all streams."""
    tick = stream.time_base or 0
    if container.format.name == "avi":
        return float(stream.frames * tick)
    if container.format.name.startswith("mov"):
        return float(((stream.start_time or 0) + (stream.duration or 0)) * tick)
    return (container.duration or 0) / av.time_base


def _usual_rate(pts: np.ndarray, tick: Fraction, declared: Fraction | None) -> Fraction:
    steps = np.diff(pts)
    steps = steps[steps > 0]
    if not len(steps):
        return Fraction(declared or 30)
    # The mean of the ordinary steps, as Matroska rounds each one to a millisecond.
    ordinary = steps[steps < 1.5 * np.median(steps)]
    measured = 1 / (float(ordinary.mean()) * float(tick))
    if declared and abs(measured / declared - 1) < max(2e-4, 2 / float(ordinary.sum())):
        return Fraction(declared)
    return Fraction(measured).limit_denominator(1001)


def _without_ragged_end(pts: np.ndarray, step: float) -> np.ndarray:
    """Drop the last frames of a truncated file if the B-frames before them were lost."""
    tail = max(len(pts) - _REORDER_DEPTH, 0)
    holes = np.flatnonzero(np.diff(pts[tail:]) > 1.5 * step)
    return pts[: tail + holes[0] + 1] if len(holes) else pts
