"""What each kind of event in an OWL Control log says."""

import math
import re
from typing import Any, NamedTuple, TypedDict

import numpy as np

from playmill._episode.log import EventLog
from playmill._formats.logs.builder import LogBuilder, Span
from playmill._formats.logs.fast_mouse import MouseMerger
from playmill._formats.logs.keys import WHEEL_NOTCH, virtual_key
from playmill._formats.owl.pads import Pads, PadState

MARKS = ("START", "END", "VIDEO_START", "VIDEO_END", "HOOK_START", "FOCUS", "UNFOCUS")  # events that are no input
LATEST_SECONDS = 1e11  # beyond any true Unix time


class Moves(NamedTuple):
    """Many of the mouse's."""

    times: np.ndarray
    dx: np.ndarray
    dy: np.ndarray


class _HeldInputs(TypedDict, total=False):
    """What START and END say is down."""

    keyboard: list[int]
    mouse: list[int]
    gamepads: dict[str, PadState]


class OwlEvents:
    """An event that cannot be right raises one of MALFORMED."""

    def __init__(self) -> None:
        self.marks: dict[str, float] = {}  # the first time of each
        self.rows = 0
        self.has_fractions = False  # of a second, in any time
        self.last_time = -LATEST_SECONDS
        self._builder = LogBuilder()
        self._pads = Pads()
        self._unknown_kinds: set[str] = set()
        self._is_start_damaged = False
        self._focus: list[tuple[float, bool]] = []

    def add(self, time: float, kind: str, arguments: Any) -> None:
        if kind == "MOUSE_MOVE":
            dx, dy = arguments
            self._builder.add("mouse_dx", time, dx)
            self._builder.add("mouse_dy", time, dy)
        elif kind in ("KEYBOARD", "MOUSE_BUTTON"):
            if arguments[1] not in (0, 1):
                raise ValueError("a key is down or up")
            self._builder.add(virtual_key(arguments[0]), time, arguments[1])
        elif kind == "SCROLL":
            self._builder.add("mouse_wheel", time, -arguments[0] / WHEEL_NOTCH)
        elif kind in ("GAMEPAD_BUTTON", "GAMEPAD_BUTTON_VALUE", "GAMEPAD_AXIS"):
            self._pads.add(time, kind, *arguments)
        elif kind in MARKS:
            self._add_mark(time, kind, arguments)
        elif re.fullmatch(r"\w{1,40}", kind):
            self._unknown_kinds.add(kind)
        else:
            raise ValueError("not an event")
        self.rows += 1
        self.has_fractions |= bool(time % 1)
        self.last_time = max(self.last_time, time)

    def add_moves(self, moves: Moves, merger: MouseMerger) -> None:
        if not len(moves.times):
            return
        starts = merger.run_starts(moves.times)
        for name, counts in (("mouse_dx", moves.dx), ("mouse_dy", moves.dy)):
            self._builder.extend(name, moves.times[starts], np.add.reduceat(counts, starts))
        self.rows += len(moves.times)
        self.has_fractions |= bool(np.any(moves.times % 1))
        self.last_time = max(self.last_time, float(moves.times.max()))

    def _add_mark(self, time: float, kind: str, arguments: Any) -> None:
        self.marks.setdefault(kind, time)
        held: _HeldInputs = (arguments.get("inputs") or {}) if isinstance(arguments, dict) else {}
        if kind in ("FOCUS", "UNFOCUS"):
            self._focus.append((time, kind == "FOCUS"))
        elif kind == "START":
            self._is_start_damaged |= arguments is None
            for code in [*held.get("keyboard", ()), *held.get("mouse", ())]:
                self._builder.add(virtual_key(code), time, 1)
            self._pads.start(time, held.get("gamepads") or {})
        elif kind == "END":
            self._pads.end(held.get("gamepads") or {})

    def finish(self, start: float, remarks: list[str]) -> EventLog:
        """The log, in seconds from `start`."""
        if self._is_start_damaged:
            remarks.append("START's arguments are not valid JSON, so keys that were already down then are not known.")
        if self._unknown_kinds:
            remarks.append(f"events of the kind {', '.join(sorted(self._unknown_kinds)[:8])} are not read.")
        self._pads.add_to(self._builder, remarks)
        unfocused = self._unfocused()
        self._builder.forget_keys_within(unfocused)
        # Until the recorder has hooked the game, the picture is black and obeys nothing.
        hooked = self.marks.get("HOOK_START", start)
        black = [(-math.inf, hooked)] if hooked > start else []
        self._builder.mark_outside_game(black + unfocused, min(start, self.marks.get("START", start)) - 1)
        return self._builder.events(lambda times: times - start)

    def _unfocused(self) -> list[Span]:
        spans: list[Span] = []
        for time, focused in sorted(self._focus):
            is_away = bool(spans) and spans[-1][1] == math.inf
            if is_away and focused:
                spans[-1] = spans[-1][0], time
            elif not is_away and not focused:
                spans.append((time, math.inf))
        return spans
