"""Frames out: H.264 in MP4."""

from fractions import Fraction
from pathlib import Path
from typing import BinaryIO, Self

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter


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
        x264: str = "",
        pixels: str = "yuv420p",
    ) -> None:
        """`x264` holds further settings in the encoder's own `name=value:name=value` form."""
        self._container = av.open(target, "w", format="mp4", options={"fflags": "+bitexact"})
        options = {"crf": str(crf), "preset": preset, "x264-params": f"cpu-independent=1:{x264}".strip(":")}
        self._stream = self._container.add_stream("libx264", rate=fps, options=options)
        encoder = self._stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, pixels
        # x264's output depends on its thread count, and the cores are already busy with other videos.
        encoder.thread_count = 1
        self._tick = 1 / Fraction(fps)
        self._count = 0
        self._reformatter = VideoReformatter()

    def write(self, picture: np.ndarray | av.VideoFrame, number: int | None = None) -> None:
        """Add one frame: a decoded one, or an RGB array of shape (height, width, 3). It is scaled to fit.

        A `number` beyond the next one leaves a hole in the timestamps.
        """
        frame = picture if isinstance(picture, av.VideoFrame) else av.VideoFrame.from_ndarray(picture, format="rgb24")
        encoder = self._stream.codec_context
        if (frame.width, frame.height, frame.format.name) != (encoder.width, encoder.height, encoder.pix_fmt):
            was_rgb = frame.format.is_rgb
            frame = self._reformatter.reformat(
                frame,
                encoder.width,
                encoder.height,
                encoder.pix_fmt,
                interpolation="AREA",
                threads=1,
                dst_colorspace=Colorspace.ITU601 if was_rgb else None,
                dst_color_range=ColorRange.MPEG if was_rgb else None,
            )
        if not self._count:
            # Without the source's colour tags, a reader would turn these values into other colours.
            for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
                setattr(encoder, tag, getattr(frame, tag))
        self._count = self._count if number is None else number
        frame.pts, frame.time_base = self._count, self._tick
        frame.pict_type = PictureType.NONE  # or the encoder would copy the source's choice of frame types
        self._container.mux(self._stream.encode(frame))
        self._count += 1

    def close(self) -> None:
        self._container.mux(self._stream.encode(None))
        self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            self.close()
        else:
            self._container.close()
