"""Open-P2P: a video beside a binary protobuf message that holds an annotation for each frame."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from playmill._episode.controls import MOUSE
from playmill._episode.log import TableLog
from playmill._episode.recording import LogFile, Reading, Recording
from playmill._errors import PlaymillError
from playmill._formats.folder import VIDEOS, Folder
from playmill._formats.gather import MISSHAPEN, Gathered, minecraft_pose, pace_remarks
from playmill._formats.keys import MOUSE_BUTTONS, mouse_button, named_key
from playmill._formats.meta import Meta
from playmill._formats.protobuf import Message, fields, packed
from playmill._video.index import VideoIndex
from playmill._video.source import Video

MAX_BYTES = 256 << 20
_USUAL = "annotation.proto"
_PAD_BUTTONS = (
    *("south", "north", "east", "west", "dpad_up", "dpad_down", "dpad_left", "dpad_right"),
    *("start", "select", "left_bumper", "right_bumper"),
)

# Field numbers, from the makers' video_annotation.proto.
_METADATA, _FRAMES = 2, 3
_USER, _ENVIRONMENT, _SOURCE_INFO = 3, 6, 9
_USER_ACTION, _MINECRAFT, _SYSTEM_ACTION, _TEXT, _TIME, _EVENTS = 1, 2, 6, 7, 8, 9
_OLD_MOUSE, _KEYBOARD, _KNOWN, _MOUSE, _PAD = 1, 2, 3, 4, 5
_DELTA, _SCROLL, _BUTTONS = 3, 4, 9
_BUTTON_EVENT, _KEY_EVENT, _MOVE_EVENT, _EVENT_TIME = 1, 2, 5, 6


def find(folder: Folder) -> Iterator[Recording]:
    logs = [path for path in folder.ending(".proto") if path.name.lower() == _USUAL or _is_binary(path)]
    for path in logs:
        folder.take(path.name)
        video, others = folder.take_video(path.stem), []
        if video is None and len(logs) == 1 and (videos := _videos(folder)):
            video, *others = videos
        yield folder.recording(
            "" if path.name.lower() == _USUAL else path.stem,
            Video(video) if video else None,
            P2pLog(path),
            {"format": "open-p2p"},
            description=folder.take(f"{path.stem}.json"),
            remarks=tuple(f"{other.name} is not read, because it is a smaller copy." for other in others),
            lacks=None if video else f"{path.name} has no video.mp4 or {path.stem}.mp4 beside it.",
        )


def _is_binary(path: Path) -> bool:
    """A .proto is usually a schema in text, and that is no recording."""
    try:
        with path.open("rb") as file:
            return file.read(1) in (bytes([_METADATA << 3 | 2]), bytes([_FRAMES << 3 | 2]))
    except OSError:
        return True  # so that it is reported


def _videos(folder: Folder) -> list[Path]:
    """Takes the original, then the scaled copies from the largest down."""
    sized = {p: re.fullmatch(r"video|(\d{1,5})x(\d{1,5})", p.stem.lower()) for p in folder.ending(*VIDEOS)}
    pixels = {path: int(size[1]) * int(size[2]) if size[1] else np.inf for path, size in sized.items() if size}
    for path in pixels:
        folder.take(path.name)
    return sorted(pixels, key=lambda path: -pixels[path])


class P2pLog(LogFile):
    def read(self, meta: Meta, index: VideoIndex) -> Reading:
        if self.path.stat().st_size > MAX_BYTES:
            raise PlaymillError("is larger than the limit of 256 MB. Split the recording.")
        data, rows = memoryview(self.path.read_bytes()), _Rows()
        try:
            about = Message()
            for number, value in fields(data):
                if number == _METADATA:
                    about = Message(value)
                elif number == _FRAMES:
                    if len(rows.times) > 4 * index.frames + 100_000:
                        raise PlaymillError(f"has far more rows than the video's {index.frames} frames. Pair it anew.")
                    rows.add(Message(value))
            source = about.part(_SOURCE_INFO).part(1)
            converted = any(kind in source for kind in (1, 2, 3))
            said = _described(about, source, converted)
        except MISSHAPEN as error:
            raise PlaymillError(
                f"is not a complete Open-P2P annotation ({str(error)[:80]}), after {len(rows.times)} frames. "
                "Copy it again."
            ) from None
        # The recorder's row sums up what led to its frame. A converted row keeps its origin's timing, which is ours.
        return rows.reading(0 if converted else 1, index, said)


def _described(about: Message, source: Message, converted: bool) -> Meta:
    """The window's title is private, and is not read."""
    platform, game = about.part(_ENVIRONMENT).text(1), about.part(_ENVIRONMENT).text(2)
    streamed = source.part(1).text(1) or source.part(3).text(1)
    said = {
        "title": None if platform == "other" else platform if converted else game or platform,
        "contributor": about.text(_USER) or (streamed and f"video-{streamed}"),
        # Nobody logged the inputs of a video from YouTube or Twitch.
        "provenance": (1 in source or 3 in source) and "inferred",
    }
    return {name: value for name, value in said.items() if value}


class _Rows:
    def __init__(self) -> None:
        self.values = Gathered()
        self.times: list[float] = []
        self._known: list[bool] = []
        self._annotated = 0
        self._held: set[str] = set()
        self._buttons: set[str] = set()  # those that the events say are down

    def add(self, frame: Message) -> None:
        row, time = len(self.times), frame.number(_TIME)
        system = frame.part(_SYSTEM_ACTION)
        action = system if system.number(_KNOWN) else frame.part(_USER_ACTION)
        events = [Message(event) for event in frame.all(_EVENTS)]
        held, motion, passing = _switches(action), _motion(action), set()
        for name, down, when in _changes(events):
            # A row lists the keys that are down at its end. Its events show taps, and keys held for most of it.
            if name not in self._held if down else name in self._held and 2 * when > time + self.times[-1]:
                passing.add(name)
            if name in MOUSE_BUTTONS:
                self._buttons = self._buttons | {name} if down else self._buttons - {name}
        if action is system:
            # The recorder can leave a model's mouse out of its action, though the events show what the game got.
            held |= self._buttons
            moves = [event.part(_MOVE_EVENT) for event in events if _MOVE_EVENT in event]
            if moves and not (motion.get("mouse_dx") or motion.get("mouse_dy")):
                motion |= {name: sum(move.number(axis) for move in moves) for axis, name in enumerate(MOUSE, 1)}
        if known := bool(action.number(_KNOWN)):
            self.values.add_all(row, dict.fromkeys(held | passing, 1) | motion | _pad(action))
            self.values.add("by_model", row, action is system)
        if _MINECRAFT in frame:
            state = frame.part(_MINECRAFT)
            self.values.add_all(row, minecraft_pose(*(state.number(field) for field in range(1, 6))))
        self._held = held
        self._annotated += _TEXT in frame
        self._known.append(known)
        self.times.append(time)

    def reading(self, shift: int, index: VideoIndex, said: Meta) -> Reading:
        known = np.array(self._known[shift:], bool)
        if not known.any():
            raise PlaymillError("has no frame whose action is known. Move it out of the source, or label it.")
        table = self.values.table(len(self.times))
        by_model = table.state_columns.pop("by_model")[shift:]
        actions = {name: np.where(known, column[shift:], np.nan) for name, column in table.action_columns.items()}
        state = {name: column[: len(known)] for name, column in table.state_columns.items()}
        remarks = pace_remarks(_seconds(np.array(self.times, float)), index)
        if not known.all():
            remarks.append(f"{np.sum(~known)} of its {len(known)} actions are not labelled, and are not taken as idle.")
        if self._annotated:
            remarks.append(f"the text annotations of {self._annotated} of its frames are not read.")
        if modelled := int(np.nansum(by_model)):
            state["by_model"] = by_model
            remarks.append(f"a model, not a person, played {modelled} of its {len(known)} frames: see `by_model`.")
        actions = actions or {"mouse_dx": np.where(known, 0, np.nan)}
        return Reading(TableLog("frame", table.times[: len(known)], actions, state, sparse=True), remarks, said)


def _seconds(times: np.ndarray) -> np.ndarray:
    """The recorder counts nanoseconds and converters microseconds. No game takes a second a frame, or a millisecond."""
    return times / (1e9 if len(times) > 1 and np.median(np.diff(times)) > 1e6 else 1e6)


def _switches(action: Message) -> set[str]:
    old = action.part(_OLD_MOUSE).all(5)
    buttons = [number for value in old for number in (packed(value) if isinstance(value, memoryview) else [value])]
    buttons += map(int, action.part(_MOUSE).texts(_BUTTONS))
    return {*map(named_key, action.part(_KEYBOARD).texts(1)), *map(mouse_button, buttons)}


def _changes(events: list[Message]) -> Iterator[tuple[str, bool, float]]:
    """The key or button, whether it went down, and when."""
    for event in events:
        change = event.part(_KEY_EVENT if _KEY_EVENT in event else _BUTTON_EVENT)
        name = named_key(change.text(1)) if _KEY_EVENT in event else f"mouse_{change.text(1).lower()}"
        if _KEY_EVENT in event or name in MOUSE_BUTTONS:
            yield name, bool(change.number(2)), event.number(_EVENT_TIME)


def _motion(action: Message) -> dict[str, float]:
    if _MOUSE not in action:
        old = action.part(_OLD_MOUSE)
        return {"mouse_dx": old.number(3), "mouse_dy": old.number(4)} if _OLD_MOUSE in action else {}
    mouse = action.part(_MOUSE)
    delta, wheel = mouse.part(_DELTA), mouse.part(_SCROLL).number(2)
    return {"mouse_dx": delta.number(1), "mouse_dy": delta.number(2)} | ({"mouse_wheel": -wheel} if wheel else {})


def _pad(action: Message) -> dict[str, float]:
    if _PAD not in action:
        return {}
    pad = action.part(_PAD)
    buttons = pad.part(1)
    values = {f"pad_{name}": float(bool(buttons.number(field))) for field, name in enumerate(_PAD_BUTTONS, 1)}
    for side, stick, trigger in (("left", pad.part(2), pad.number(4)), ("right", pad.part(3), pad.number(5))):
        values |= {f"pad_{side[0]}x": stick.number(1), f"pad_{side[0]}y": -stick.number(2)}
        values |= {f"pad_{side}_stick": bool(stick.number(3)), f"pad_{side}_trigger": trigger}
    return values
