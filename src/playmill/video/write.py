"""Frames out: H.264 in MP4."""

from fractions import Fraction
from pathlib import Path
from typing import BinaryIO, Self

import av
import numpy as np


class VideoWriter:
    """Encodes frames at a constant rate. The same frames and settings give the same bytes."""

    def __init__(
        self,
        target: Path | BinaryIO,
        fps: Fraction | int,
        width: int,
        height: int,
        *,
        crf: float = 23,
        preset: str = "veryfast",
    ) -> None:
        self._container = av.open(target, "w", format="mp4", options={"fflags": "+bitexact"})
        self._stream = self._container.add_stream("libx264", rate=fps, options={"crf": str(crf), "preset": preset})
        self._stream.width, self._stream.height, self._stream.pix_fmt = width, height, "yuv420p"
        # x264's output depends on its thread count, and the cores are already busy with other videos.
        self._stream.codec_context.thread_count = 1
        self._tick = 1 / Fraction(fps)
        self._count = 0

    def write(self, picture: np.ndarray | av.VideoFrame) -> None:
        """Add one frame: a decoded one, or an RGB array of shape (height, width, 3)."""
        frame = picture if isinstance(picture, av.VideoFrame) else av.VideoFrame.from_ndarray(picture, format="rgb24")
        frame.pts, frame.time_base = self._count, self._tick
        self._container.mux(self._stream.encode(frame))
        self._count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            self._container.mux(self._stream.encode(None))
        self._container.close()
