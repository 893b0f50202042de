"""Record a person who plays on this machine's X11 desktop."""

import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count, islice
from pathlib import Path

from playmill._errors import PlaymillError
from playmill._record.desktop import Screen, capture
from playmill._record.latency import remove_latency
from playmill._record.raw_input import connect
from playmill._run.pool import Progress


def record_person(
    folder: Path,
    about: dict[str, str],
    episodes: int,
    seconds: float,
    area: str | None,
    size: tuple[int, int] | None,
    fps: int,
    progress: Progress,
) -> list[str]:
    """New recordings beside any that are there. Ctrl-C ends the one under way, and keeps it."""
    if not 1 <= fps <= 240:
        raise PlaymillError(f"fps must be from 1 to 240, not {fps}.")
    screen = _screen(os.environ.get("DISPLAY", ""), area, size, fps)
    free = (name for number in count() if not any(folder.glob(f"{(name := f'desktop-{number:04}')}.*")))
    names: list[str] = []
    with _until_interrupted() as stop:
        for name in islice(free, episodes):
            if not stop.is_set():
                progress("Recording", len(names), episodes)
                capture(screen, folder / name, seconds, about | {"provenance": "captured"}, stop)
                names.append(name)
    remove_latency(folder, names)
    return names


def _screen(display: str, area: str | None, size: tuple[int, int] | None, fps: int) -> Screen:
    with closing(connect(display)) as connection:
        whole = connection.screen().width_in_pixels, connection.screen().height_in_pixels
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)(?:\+(\d+)\+(\d+))?", (area or "{}x{}".format(*whole)).strip())):
        raise PlaymillError(f"area must be WIDTHxHEIGHT+LEFT+TOP, such as 1280x720+0+0, not {area!r}.")
    width, height, left, top = map(int, match.groups("0"))
    if min(width, height) < 16 or left + width > whole[0] or top + height > whole[1]:
        raise PlaymillError(
            f"The area {area} must be 16 pixels or more each way, within the screen's {whole[0]}x{whole[1]}."
        )
    across = min(width, 640)
    return Screen(
        display, (left, top, width, height), size or (across // 2 * 2, round(height * across / width / 2) * 2), fps
    )


@contextmanager
def _until_interrupted() -> Iterator[threading.Event]:
    stop, is_main = threading.Event(), threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, lambda *_: stop.set()) if is_main else None
    try:
        yield stop
    finally:
        if is_main:
            signal.signal(signal.SIGINT, before)
