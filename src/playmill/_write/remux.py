"""A long video from pieces that were encoded apart. Joining them copies packets, and holds no frame."""

import io
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np

from playmill._video.write import VideoWriter

PIECE_FRAMES = 512
# One header serves all pieces, so it may not depend on their content. Without B-frames, packets are in frame order.
_JOINABLE = "stitchable=1:bframes=0"


def encode_piece(
    frames: Iterator[av.VideoFrame], fps: Fraction, size: tuple[int, int], preset: str, crf: int, x264: str
) -> bytes:
    file = io.BytesIO()
    with VideoWriter(file, fps, *size, crf=crf, preset=preset, x264=f"{x264}:{_JOINABLE}") as writer:
        for frame in frames:
            writer.write(frame)
    return file.getvalue()


class Joiner:
    """Writes an MP4 from pieces of one size and with the same settings."""

    def __init__(self, path: Path, fps: Fraction) -> None:
        self._container = av.open(str(path), "w", format="mp4", options={"fflags": "+bitexact"})
        self._stream: av.VideoStream | None = None
        finer = max(90_000 // fps.numerator, 1)
        self._tick, self._step = Fraction(1, fps.numerator * finer), fps.denominator * finer
        self._last = -self._step

    def add(self, piece: bytes, times: np.ndarray | None = None) -> None:
        """`times` are the frames' seconds in the joined video. Without them, each follows the last at the rate."""
        with av.open(io.BytesIO(piece), "r", format="mp4") as source:
            if self._stream is None:
                self._stream = self._container.add_stream_from_template(source.streams.video[0])
                self._stream.time_base = self._tick
            for number, packet in enumerate(packet for packet in source.demux() if packet.size):
                due = self._last + self._step if times is None else self._ticks(float(times[number]))
                self._last = max(due, self._last + 1)
                packet.stream, packet.time_base = self._stream, self._tick
                packet.pts, packet.dts, packet.duration = self._last, self._last, self._step
                self._container.mux(packet)

    def _ticks(self, seconds: float) -> int:
        """Matroska rounds timestamps to the millisecond, which is no change of rate."""
        exact = seconds / float(self._tick)
        steady = round(exact / self._step) * self._step
        return steady if abs(steady - exact) * self._tick < 0.0011 else round(exact)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()
