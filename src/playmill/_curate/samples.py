"""Turn chosen windows into samples: a video clip, its actions, its state and its description."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from playmill._audit.play import load_timeline
from playmill._audit.result import Case
from playmill._curate.table import LABELS
from playmill._curate.windows import source_frames
from playmill._dataset.format import TIMING, Sample
from playmill._episode.timeline import Repair, Timeline
from playmill._errors import PlaymillError
from playmill._motion.record import Motion
from playmill._run.places import stamp
from playmill._video.index import VideoIndex
from playmill._video.source import Video
from playmill._video.write import VideoWriter

_CRF = 22
_DEBLOCK = "deblock=1"  # which x264's fastest preset would give up, though it is cheap


@dataclass(frozen=True)
class Output:
    """What is the same for every sample of a dataset."""

    controls: list[str]
    size: tuple[int, int] | None
    fps: float | None
    crf: int | None
    preset: str


@dataclass(frozen=True)
class Batch:
    """Windows of one recording, in order, that one pass over its video serves."""

    case: Case
    repair: Repair
    frames: int
    spans: list[tuple[int, int]]
    features: list[dict[str, float | None]]


def make_samples(output: Output, batch: Batch) -> list[Sample]:
    recording = batch.case.recording
    assert recording.video is not None and recording.log is not None
    index, timeline = _open(_Source(batch.case, stamp(recording.log.path)))
    picks = [source_frames(timeline, *span, batch.frames, output.fps) for span in batch.spans]
    clips = _encode(recording.video, index, [frames[:-1] for frames in picks], output)
    return [
        _sample(batch, output, timeline, frames, clip, features)
        for frames, clip, features in zip(picks, clips, batch.features, strict=True)
    ]


class _Source:
    """A recording as a cache key, so that a worker reads a long log once and not for each batch."""

    def __init__(self, case: Case, log_written: str) -> None:
        self.case, self._key = case, (repr(case.recording), case.digest, log_written)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Source) and self._key == other._key


@lru_cache(1)
def _open(source: _Source) -> tuple[VideoIndex, Timeline]:
    motion = Motion(source.case.digest or "")
    return motion.index, load_timeline(source.case.recording, motion)[0]


def _encode(video: Video, index: VideoIndex, picks: list[np.ndarray], output: Output) -> Iterator[bytes]:
    """Decode each frame once and hand it to every clip that holds it."""
    width, height = output.size or (index.width // 2 * 2, index.height // 2 * 2)
    fps = Fraction(output.fps).limit_denominator(1001) if output.fps else index.fps
    x264 = (
        _DEBLOCK if output.crf is not None else f"{_DEBLOCK}:{_cap(video, index, width * height, len(picks[0]), fps)}"
    )
    crf = _CRF if output.crf is None else output.crf
    files, written = [io.BytesIO() for _ in picks], [0] * len(picks)
    writers: dict[int, VideoWriter] = {}
    for number, frame in video.frames(index, np.unique(np.concatenate(picks)).tolist()):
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
    for frames, done, file in zip(picks, written, files, strict=True):
        if done < len(frames):
            raise PlaymillError(
                f"Frame {frames[done]} of {video.path} no longer decodes. Did the file change? Run again."
            )
        yield file.getvalue()


def _cap(video: Video, index: VideoIndex, pixels: int, frames: int, fps: Fraction) -> str:
    """Hold a clip to about 2.7 times its source's bytes: more would only store the source's own artefacts."""
    bits = max(8 * video.bytes_per_frame(index), 0.05 * pixels, 1500)
    rate, burst = 2.1 * bits * float(fps), max(0.65 * bits * frames, pixels)
    return f"vbv-maxrate={np.ceil(rate / 1000):.0f}:vbv-bufsize={np.ceil(burst / 1000):.0f}"


def _sample(
    batch: Batch, output: Output, timeline: Timeline, frames: np.ndarray, clip: bytes, features: dict[str, Any]
) -> Sample:
    recording, log = batch.case.recording, timeline.log
    inputs = timeline.inputs(batch.repair, frames)
    actions = np.zeros((batch.frames, len(output.controls)), np.float32)
    actions[:, [output.controls.index(name) for name in log.controls]] = inputs.actions
    about: dict[str, Any] = {
        "episode": recording.id,
        "start_frame": int(frames[0]),
        "end_frame": max(int(frames[-1]), int(frames[-2]) + 1),
        "frames": batch.frames,
        "fps": output.fps or timeline.fps,
        "controls": output.controls,
        "state": log.state,
        "timing": TIMING,
        **{name: recording.text(name) for name in LABELS},
        "provenance": recording.provenance,
        "features": features,
    }
    times = timeline.times[frames[:-1]] - timeline.times[frames[0]]
    if np.abs(times - np.arange(batch.frames) / about["fps"]).max() > 0.002:
        about["times"] = times.round(5).tolist()
    members = {"mp4": clip, "actions.npy": _npy(actions)} | ({"state.npy": _npy(inputs.state)} if log.state else {})
    return Sample(_key(recording.id, int(frames[0])), members | {"json": json.dumps(about).encode()})


def _npy(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def _key(episode: str, start: int) -> str:
    """WebDataset ends a key at its first dot. The hash keeps apart ids that look alike once they have none."""
    readable = re.sub(r"[^A-Za-z0-9-]+", "_", episode)[-48:].strip("_-") or "episode"
    return f"{readable}-{hashlib.sha256(episode.encode()).hexdigest()[:12]}-{start:07d}"
