"""Encode chosen frames as clips."""

import io
from collections.abc import Iterator
from fractions import Fraction
from typing import Literal

import av
import numpy as np

from playmill._errors import PlaymillError
from playmill._run.watch import beat, watched
from playmill._video.index import VideoIndex
from playmill._video.source import Video
from playmill._video.write import VideoWriter
from playmill._write.batch import Batch, Output, even

Preset = Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow"]
DEFAULT_PRESET: Preset = "veryfast"

_CRF = 22
_DEBLOCK = "deblock=1"  # which x264's fastest preset would give up, though it is cheap


def decode(video: Video, index: VideoIndex, numbers: np.ndarray) -> Iterator[tuple[int, av.VideoFrame]]:
    """Each of these frames once, in order. The audit saw them all decode, so one that is missing is an error."""
    wanted = np.unique(numbers).tolist()
    with watched():
        frames = video.frames(index, wanted)
        for expected in wanted:
            number, frame = next(frames, (None, None))
            if number != expected or frame is None:
                raise PlaymillError(f"Frame {expected} of {video.path} no longer decodes. Did it change? Run again.")
            beat()
            yield expected, frame


def encode(video: Video, index: VideoIndex, picks: list[np.ndarray], output: Output) -> list[bytes]:
    """An MP4 for each array of rising frame numbers. Each frame is decoded once for all the clips that hold it."""
    width, height = output.size or even(index.width, index.height)
    fps = Fraction(output.fps).limit_denominator(1001) if output.fps else index.fps
    crf, x264 = quality(output, video.bytes_per_frame(index), width * height, len(picks[0]), fps)
    files, written = [io.BytesIO() for _ in picks], [0] * len(picks)
    writers: dict[int, VideoWriter] = {}
    for number, frame in decode(video, index, np.concatenate(picks)):
        for clip, frames in enumerate(picks):
            while written[clip] < len(frames) and frames[written[clip]] == number:
                if clip not in writers:
                    writers[clip] = VideoWriter(
                        files[clip], fps, width, height, crf=crf, preset=output.preset, x264=x264
                    )
                writers[clip].write(frame)
                written[clip] += 1
                if written[clip] == len(frames):
                    writers.pop(clip).close()
    return [file.getvalue() for file in files]


def quality(output: Output, source_bytes: float | None, pixels: int, frames: int, fps: Fraction) -> tuple[int, str]:
    """The CRF and x264's other settings. Without the bytes of a source frame, nothing caps the size."""
    if output.crf is not None or source_bytes is None:
        return _CRF if output.crf is None else output.crf, _DEBLOCK
    return _CRF, f"{_DEBLOCK}:{_cap(_source_bits(source_bytes, pixels), pixels, frames, fps)}"


def expected_bytes(batch: Batch, output: Output) -> float:
    """Roughly, of one frame of the batch's clips. Files are planned by this, so that each can be written alone."""
    sources, (width, height) = batch.sources, batch.size(output)
    pixels = width * height
    own = sources.bytes_per_frame * min(pixels / (sources.width * sources.height), 1) ** 0.75
    bits = min(1.8 * _source_bits(own, pixels), pixels)
    return bits / 8 * 2 ** (0 if output.crf is None else (_CRF - output.crf) / 7) * (1 + len(sources.cameras))


def _source_bits(bytes_per_frame: float, pixels: int) -> float:
    return max(8 * bytes_per_frame, 0.05 * pixels, 1500)


def _cap(bits: float, pixels: int, frames: int, fps: Fraction) -> str:
    """Hold a clip to about 2.7 times its source's bytes: more would only store the source's own artefacts."""
    rate, burst = 2.1 * bits * float(fps), max(0.65 * bits * frames, pixels)
    return f"vbv-maxrate={np.ceil(rate / 1000):.0f}:vbv-bufsize={np.ceil(burst / 1000):.0f}"
