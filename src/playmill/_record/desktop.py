"""Record an X11 screen with its raw input, on one clock and knowing nothing of the game."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from playmill._audit.corpus import audit
from playmill._episode.controls import is_additive
from playmill._errors import PlaymillError
from playmill._record.folder import LATENCY
from playmill._record.raw_input import Event, RawInput
from playmill._run.files import atomic, write_text
from playmill._video.write import VideoWriter


@dataclass(frozen=True)
class Screen:
    display: str
    area: tuple[int, int, int, int]  # left, top, width and height
    size: tuple[int, int]  # of the video
    fps: int


def capture(
    screen: Screen,
    stem: Path,
    seconds: float,
    about: Mapping[str, Any],
    stop: threading.Event,
    watcher: Callable[[av.VideoFrame], None] = lambda _: None,
) -> None:
    """One recording, which ends early if `stop` is set. A frame that comes too late for its turn leaves a hole."""
    left, top, width, height = screen.area
    options = {"video_size": f"{width}x{height}", "framerate": str(screen.fps), "draw_mouse": "0", "probesize": "32"}
    slots: list[int] = []
    times: list[float] = []
    with atomic(stem.with_name(f"{stem.name}.mp4")) as partial:
        with ExitStack() as stack:
            inputs = stack.enter_context(RawInput(screen.display))
            video = stack.enter_context(VideoWriter(partial, screen.fps, *screen.size, crf=20, preset="superfast"))
            try:
                grabber = stack.enter_context(av.open(f"{screen.display}+{left},{top}", "r", "x11grab", options))
            except (av.FFmpegError, OSError, ValueError) as error:
                raise PlaymillError(f"The screen cannot be captured ({error}). Name an area within it.") from None
            for frame in grabber.decode(video=0):
                # The grabber stamps the time of day, which can be set while we record.
                taken = frame.time - time.time() + time.monotonic()
                slot = slots[-1] + max(int((taken - times[0]) * screen.fps + 0.2) - slots[-1], 1) if slots else 0
                if slot >= seconds * screen.fps or (stop.is_set() and slots):
                    break
                watcher(frame)
                video.write(frame, slot)
                slots.append(slot)
                times.append(taken)
            events = inputs.events()
        # The description comes first, so that a later run knows an interrupted recording as its own.
        write_text(stem.with_name(f"{stem.name}.json"), json.dumps(dict(about), indent=1) + "\n")
        write_text(stem.with_name(f"{stem.name}.csv"), _log(events, np.array(times), np.array(slots), screen.fps))


def _log(events: list[Event], times: np.ndarray, slots: np.ndarray, fps: int) -> str:
    """Each event keeps its place between the two frames that were taken around it."""
    taken, shown = np.append(times, times[-1] + 1 / fps), np.append(slots, slots[-1] + 1) / fps
    lines = ["time,control,value", "0,mouse_dx,0"]  # so that a recording with no input is still a log
    for when, name, value in events:
        if when < taken[-1] and (when >= taken[0] or not is_additive(name)):
            lines.append(f"{np.interp(max(when, taken[0]), taken, shown):.4f},{name},{value:g}")
    return "\n".join(lines) + "\n"


def remove_latency(folder: Path, names: list[str]) -> None:
    """Measure how long each recording's picture trails its inputs, and move its log by that.

    Where that cannot be told, the middle one of the others serves. The log's file stays as it was captured.
    """
    described = {name: json.loads((folder / f"{name}.json").read_bytes()) for name in names}
    measured = {name: about[LATENCY] for name, about in described.items() if LATENCY in about}
    waiting = [name for name in names if name not in measured]
    for name in waiting:
        (episode,) = audit(folder / f"{name}.mp4").episodes
        if episode.offset_frames is not None and episode.fps and 0 <= episode.offset_frames < episode.fps:
            measured[name] = episode.offset_frames / episode.fps
    for name in waiting if measured else ():
        seconds = round(measured.get(name, float(np.quantile(list(measured.values()), 0.5, method="lower"))), 5)
        about = described[name] | {LATENCY: seconds, "video_start": 0 - seconds}
        write_text(folder / f"{name}.json", json.dumps(about, indent=1) + "\n")
