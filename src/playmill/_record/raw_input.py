"""What happens on an X11 display: raw keys and mouse motion, whichever window has the focus, and when it is drawn."""

import re
import select
import struct
import threading
import time
from typing import Any, Self

from Xlib import XK, display, error
from Xlib.ext import damage, ge, xinput

from playmill._errors import PlaymillError
from playmill._formats.keys import named_key

Event = tuple[float, str, float]  # the time on `time.monotonic`'s clock, a control and its value

_BUTTONS = {1: "mouse_left", 2: "mouse_middle", 3: "mouse_right", 8: "mouse_x1", 9: "mouse_x2"}
_WHEEL = {4: -1, 5: 1}
_KINDS = xinput.RawKeyPress, xinput.RawKeyRelease, xinput.RawButtonPress, xinput.RawButtonRelease, xinput.RawMotion
_SYMBOLS = {code: name[3:] for name, code in reversed(vars(XK).items()) if name.startswith("XK_")}
_SPELLINGS = {"bracketleft": "leftbracket", "bracketright": "rightbracket", "Prior": "pageup", "Next": "pagedown"}
_HEAD = struct.Struct("=HIIHHI4x")  # the rest of XI2proto.h's xXIRawEvent, up to its mask


def connect(name: str) -> Any:
    try:
        return display.Display(name)
    except (error.DisplayError, error.XauthError, OSError) as cause:
        raise PlaymillError(f"The X11 display {name!r} cannot be opened ({cause}). Set DISPLAY to one.") from None


def key_name(connection: Any, code: int) -> str:
    symbol = _SYMBOLS.get(connection.keycode_to_keysym(code, 0), f"x{code}")
    return named_key(
        _SPELLINGS.get(symbol) or re.sub(r"(.+)_([LR])$", lambda m: {"L": "left", "R": "right"}[m[2]] + m[1], symbol)
    )


class RawInput:
    """Listens while it is entered."""

    def __init__(self, name: str) -> None:
        self._connection, self._ending = connect(name), threading.Event()
        self._events: list[Event] = []
        self._drawn: list[float] = []
        self._drawing = threading.Event()
        self._held: set[str] = set()
        self._ahead = float("inf")  # our clock less the server's: the least that any event took to arrive
        self._thread = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self) -> Self:
        connection = self._connection
        if not connection.has_extension("XInputExtension"):
            raise PlaymillError("The X server has no XInput 2, which gives raw input. Use one that has.")
        # Before 2.1, a game that grabs the mouse keeps its raw events to itself.
        opcode = connection.display.get_extension_major("XInputExtension")
        xinput.XIQueryVersion(display=connection.display, opcode=opcode, major_version=2, minor_version=2)
        connection.screen().root.xinput_select_events([(xinput.AllMasterDevices, sum(1 << kind for kind in _KINDS))])
        if connection.has_extension(damage.extname):
            connection.damage_query_version()
            connection.screen().root.damage_create(damage.DamageReportNonEmpty)
        down = connection.query_keymap()
        self._held = {key_name(connection, code) for code in range(8, 256) if down[code >> 3] >> (code & 7) & 1}
        self._events = [(-float("inf"), name, 1) for name in sorted(self._held)]
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._thread.join()
        self._connection.close()

    def events(self) -> list[Event]:
        return [(when if when == -float("inf") else when + self._ahead, *rest) for when, *rest in self._events[:]]  # type: ignore[misc]

    def drawn(self) -> list[float]:
        return [when + self._ahead for when in self._drawn[:]]

    def await_draw(self, seconds: float) -> None:
        self._drawing.clear()
        self._drawing.wait(seconds)

    def _listen(self) -> None:
        while not self._ending.is_set():
            while self._connection.pending_events():
                event = self._connection.next_event()
                if event.type == ge.GenericEventCode and event.evtype in _KINDS:
                    self._note(event.evtype, bytes(event.data))
                elif event.type == getattr(self._connection.extension_event, "DamageNotify", None):
                    self._drawn.append(self._timed(event.timestamp))
                    self._connection.damage_subtract(event.damage)  # or it would not report again
                    self._connection.flush()
                    self._drawing.set()
            select.select([self._connection], [], [], 0.05)

    def _timed(self, milliseconds: int) -> float:
        self._ahead = min(self._ahead, time.monotonic() - milliseconds / 1000)
        return milliseconds / 1000

    def _note(self, kind: int, data: bytes) -> None:
        _, milliseconds, detail, _, words, _ = _HEAD.unpack_from(data)
        when = self._timed(milliseconds)
        if kind == xinput.RawMotion:
            mask = int.from_bytes(data[_HEAD.size : _HEAD.size + 4 * words], "little")
            axes = [axis for axis in range(mask.bit_length()) if mask >> axis & 1]
            # The accelerated values come first, and then the device's own.
            values = struct.iter_unpack("=iI", data[_HEAD.size + 4 * words + 8 * len(axes) :][: 8 * len(axes)])
            for axis, (whole, fraction) in zip(axes, values, strict=True):
                if axis < 2 and (counts := whole + fraction / 2**32):
                    self._events.append((when, ("mouse_dx", "mouse_dy")[axis], counts))
            return
        is_key, down = kind in _KINDS[:2], kind in (xinput.RawKeyPress, xinput.RawButtonPress)
        if not is_key and detail in _WHEEL:
            self._events += [(when, "mouse_wheel", _WHEEL[detail])] * down
            return
        name = key_name(self._connection, detail) if is_key else _BUTTONS.get(detail, f"key_mouse{detail}")
        if down != (name in self._held):  # a key that is held repeats
            self._held ^= {name}
            self._events.append((when, name, int(down)))
