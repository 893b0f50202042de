"""Typed text as the picture shows it: glyphs that appear as keys go down, and a line that stays once it is sent.

Nothing is read. Writing is told from the scene by its thin upright strokes, which keep their place on the screen.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from playmill._privacy.footage import Footage
from playmill._privacy.lettering import lightness

Area = tuple[slice, slice]  # rows and columns

_STROKE_REACH = 0.02  # picture heights: a stroke is lighter or darker than this much of its row
_INK, _BOLD = 14, 40  # levels: the least contrast of a stroke, and of a glyph's strongest

_COMPARED = 4  # frames without the text

_WORD_GAP = 0.03  # picture heights between the glyphs of one line
_LOWEST_LINE = 4  # pixels
_LEAST_GLYPH, _LEAST_LINE, _DISTINCT = 8, 24, 100  # pixels of ink
_TALLEST_GLYPH = 0.1  # picture heights
_WIDEST_GLYPH = 1.8  # line heights, with the cursor that follows it
_NARROWEST_PITCH, _WIDEST_PITCH = 0.2, 2.0  # line heights from one glyph to the next; a hotbar's slots lie further
_MOST = 0.6  # of the taps must each put up a glyph
_ENOUGH_GLYPHS = 4  # however many taps there are, as the first may have been steps
_NEARLY_ALL = 0.8  # of the ink among those glyphs must have come with a tap
_DENSITY, _SHORT_DENSITY = 0.2, 0.3  # the least share of a line that is ink, and of a short one
_SHORT = 3.0  # times as wide as high; a number or a face that changes in the HUD is short, and only partly new

# Seconds.
_DELAYS = np.arange(-0.1, 0.4, 0.025)  # from a tap to its glyph, in a log that is roughly in step
_JITTER = 0.1  # by which that delay varies
_SETTLING = 0.08  # a glyph has held still for so long
_LOOK_EVERY = 0.2
_AFTER_TYPING = ((0.0, 0.3), (0.6, 1.6))  # when an unsent line still shows, and when a server has sent one back
_PATIENCE = 2.0  # a line can be lost for this long against a scene of its own brightness
_FADE = 0.5

# Agreement with a line's strokes, from -1 to 1.
_SAME_PLACE, _SCROLLED, _SEEN_BEFORE = 0.5, 0.75, 0.8
_SCROLL_REACH = 0.15  # picture heights by which newer messages push a line at once


def is_echoed(footage: Footage, taps: np.ndarray) -> bool:
    """Whether glyphs appear from left to right along one line, as keys go down at these frames."""
    first = int(taps[0]) + round(_DELAYS[0] * footage.fps) - 1
    last = int(taps[-1]) + footage.count(_DELAYS[-1] + _JITTER + _SETTLING)
    ink = None
    for number, picture in footage.pictures(range(first, last + 1)):
        strokes = _strokes(picture)
        ink = ink or _NewInk(strokes)
        ink.see(number, strokes)
        # Enter may clear the line at any moment after the last tap.
        lines = ink.lines(strokes, number - footage.count(_SETTLING)) if number >= taps[-1] else ()
        if any(_follows_taps(line, taps, footage.fps) for line in lines):
            return True
    return False


def shown_until(footage: Footage, clean: list[int], end: int, is_covered: np.ndarray) -> int:
    """The frame from which nothing shows of the writing that came up with typing that stops at `end`.

    The `clean` frames show the game without it, and the last of them is just before the typing. Where the game
    `is_covered`, by a menu or the chat, the writing may be hidden and come back.
    """
    step, lines = footage.count(_LOOK_EVERY / 2), []
    windows = [range(end + round(a * footage.fps), end + round(b * footage.fps) + 1, step) for a, b in _AFTER_TYPING]
    strokes = {number: _strokes(picture) for number, picture in footage.pictures(sorted({*clean}.union(*windows)))}
    without = [strokes[number] for number in clean if number in strokes]
    # Another message may have stood in the same place just before, so several frames are compared with.
    for window, before in product(windows, without[-_COMPARED:]):
        if shown := [number for number in window if number in strokes]:
            ink = _lasting_ink([strokes[number] for number in shown], before)
            areas = [area for area in _lines(ink != 0) if _is_line(ink[area]) and not _is_patch_of_scene(ink, area)]
            lines += [_Line(ink[area], area, shown[-1]) for area in areas]
    # A weapon that comes to rest, or a HUD that comes back, has been seen before.
    lines = [line for line in lines if not any(map(line.is_in, without))]
    last_seen = _last_seen(footage, lines, end, is_covered) + footage.count(_FADE) if lines else 0
    return min(max(last_seen, windows[0].stop), footage.length)


def _strokes(picture: np.ndarray) -> np.ndarray:
    """How much lighter each pixel is than those beside it. Level edges, such as a box's border, give nothing."""
    light = lightness(picture)
    return light.astype(np.int16) - cv2.blur(light, (max(round(_STROKE_REACH * len(light)), 4) | 1, 1))


def _lines(ink: np.ndarray) -> Iterator[Area]:
    """The places where ink lies side by side."""
    joined = cv2.dilate(ink.view(np.uint8), np.ones((1, max(round(_WORD_GAP * len(ink)), 1)), np.uint8))
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
        if height >= _LOWEST_LINE:
            rows = slice(top, top + height)
            columns = left + np.flatnonzero(ink[rows, left : left + width].any(0))
            yield rows, slice(columns[0], columns[-1] + 1)


@dataclass(frozen=True)
class _Written:
    """The pixels of new ink in one line."""

    height: int
    rows: np.ndarray
    columns: np.ndarray
    contrast: np.ndarray
    since: np.ndarray  # the frame at which each appeared

    def is_glyph(self, chosen: np.ndarray) -> bool:
        """The key that opens the chat puts up a whole prompt, and the scene leaves faint specks."""
        if np.count_nonzero(chosen) < max(_LEAST_GLYPH, self.height):
            return False
        left, right = np.percentile(self.columns[chosen], [10, 90])
        is_tall = len(np.unique(self.rows[chosen])) >= self.height / 2
        return bool(is_tall and right - left <= _WIDEST_GLYPH * self.height and self.contrast[chosen].max() >= _BOLD)


class _NewInk:
    """The strokes that a first frame lacks, and since when each has shown without a break."""

    def __init__(self, first: np.ndarray) -> None:
        self._first = first
        self._sign = np.zeros(first.shape, np.int16)
        self._since = np.zeros(first.shape, np.int32)

    def see(self, number: int, strokes: np.ndarray) -> None:
        # Half the contrast keeps a stroke, as the scene moves on behind it.
        is_kept = strokes * self._sign > _INK // 2
        is_new = (np.abs(strokes) > _INK) & (np.abs(strokes - self._first) > _INK)
        self._sign = np.where(is_kept, self._sign, np.sign(strokes) * is_new)
        self._since[~is_kept] = number

    def lines(self, strokes: np.ndarray, latest: int) -> Iterator[_Written]:
        """What appeared after the frame `latest` may be passing by."""
        is_settled = (self._sign != 0) & (self._since <= latest)
        # Faint strokes are needed for faint writing, but join bold writing to a scene that has come to rest.
        for ink in (is_settled, is_settled & (np.abs(strokes) > _BOLD)):
            for area in _lines(ink):
                own = ink[area]
                if len(own) <= _TALLEST_GLYPH * len(ink) and _is_line(own) and self._stands_clear(ink, area):
                    rows, columns = np.nonzero(own)
                    yield _Written(len(own), rows, columns, np.abs(strokes[area][own]), self._since[area][own])

    def _stands_clear(self, ink: np.ndarray, area: Area) -> bool:
        """Whether little appeared just above and below it while it grew, as it would in a scene that moves."""
        rows, columns = area
        margin = rows.stop - rows.start
        around = slice(max(rows.start - margin, 0), rows.stop + margin), columns
        own, all_of = (self._since[where][ink[where]] for where in (area, around))
        # A chat's history comes up with its prompt, before the first glyph.
        begun = np.percentile(own, 25)
        return bool(np.sum(own > begun) >= _NEARLY_ALL * np.sum(all_of > begun))


def _follows_taps(line: _Written, taps: np.ndarray, fps: float) -> bool:
    delays, jitter = np.unique(np.round(_DELAYS * fps)), max(_JITTER * fps, 1)
    return any(_grows_when_due(line, taps + delay, jitter) for delay in delays)


def _grows_when_due(line: _Written, due: np.ndarray, jitter: float) -> bool:
    """Whether a glyph appeared at most of the frames that are `due`, each just to the right of the last."""
    tap = np.searchsorted(due, line.since, "right") - 1
    tap[line.since - due[tap] > jitter] = -1
    places = [place for place in np.unique(tap[tap >= 0]) if line.is_glyph(tap == place)]
    if len(places) < np.clip(_MOST * len(due), 2, _ENOUGH_GLYPHS):
        return False
    centres = np.array([np.median(line.columns[tap == place]) for place in places])
    pitch = np.diff(centres) / np.diff(places) / line.height
    advances = (pitch > _NARROWEST_PITCH) & (pitch <= _WIDEST_PITCH)
    is_within = (line.columns >= centres.min()) & (line.columns <= centres.max())
    return bool(advances.mean() >= _MOST and np.isin(tap[is_within], places).mean() >= _NEARLY_ALL)


def _lasting_ink(strokes: list[np.ndarray], before: np.ndarray) -> np.ndarray:
    """1 where all of these frames have a light stroke that was not there before, and -1 for a dark one."""
    is_light, is_dark = np.min(strokes, axis=0) > _INK, np.max(strokes, axis=0) < -_INK
    sign = is_light.astype(np.int16) - is_dark
    return sign * (before * sign <= _INK // 2)


def _is_line(ink: np.ndarray) -> bool:
    height, width = ink.shape
    density = _DENSITY if width >= _SHORT * height else _SHORT_DENSITY
    return width >= height and int(np.count_nonzero(ink)) >= max(density * ink.size, _LEAST_LINE)


def _is_patch_of_scene(ink: np.ndarray, area: Area) -> bool:
    """A scene that has come to rest is new all over, and some of its patches look like a short word."""
    rows, columns = area
    height, own = rows.stop - rows.start, int(np.count_nonzero(ink[area]))
    around = tuple(slice(max(side.start - 2 * height, 0), side.stop + 2 * height) for side in area)
    return columns.stop - columns.start < _SHORT * height and own < _MOST * int(np.count_nonzero(ink[around]))


class _Line:
    """A line of writing, followed as newer messages push it up or down."""

    def __init__(self, ink: np.ndarray, area: Area, seen: int) -> None:
        self._template = (ink / np.abs(ink).sum()).astype(np.float32)
        self._top, self._columns = area[0].start, area[1]
        self.last_seen = seen
        # A few strokes agree with a scene by chance, so they count only while they show in place without a break.
        self.is_distinct = np.count_nonzero(ink) >= _DISTINCT

    def is_in(self, strokes: np.ndarray) -> bool:
        """Whether it shows just where it was last seen."""
        return bool(self._agreement(strokes, self._top, self._top)[0] >= _SEEN_BEFORE)

    def look_in(self, number: int, strokes: np.ndarray) -> None:
        reach = round(_SCROLL_REACH * len(strokes)) if self.is_distinct else 0
        first = max(self._top - reach, 0)
        agreement = self._agreement(strokes, first, self._top + reach)
        if agreement.max() >= _SCROLLED:
            self._top = first + int(agreement.argmax())
        if agreement[self._top - first] >= _SAME_PLACE:
            self.last_seen = max(number, self.last_seen)

    def _agreement(self, strokes: np.ndarray, first: int, last: int) -> np.ndarray:
        """With its top at each row from `first` to `last`."""
        strip = strokes[first : last + len(self._template), self._columns]
        signs = np.clip(strip.astype(np.float32) / _INK, -1, 1)
        return cv2.matchTemplate(signs, self._template, cv2.TM_CCORR)[:, 0]


def _last_seen(footage: Footage, lines: list[_Line], start: int, is_covered: np.ndarray) -> int:
    in_view = np.cumsum(~is_covered) / footage.fps

    def is_followed(line: _Line, number: int) -> bool:
        patience = _PATIENCE if line.is_distinct else _FADE
        return bool(in_view[number] - in_view[line.last_seen] <= patience)

    for number, picture in footage.pictures(range(start, footage.length, footage.count(_LOOK_EVERY))):
        if not (followed := [line for line in lines if is_followed(line, number)]):
            break
        strokes = _strokes(picture)
        for line in followed:
            line.look_in(number, strokes)
    return max(line.last_seen for line in lines)
