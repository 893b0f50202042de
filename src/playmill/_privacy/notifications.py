"""Another program's notification over the game: a plain grey card with writing, which comes and goes at an edge.

The motion record shows writing that is put up and then holds still, unlike the rest of the picture. A closer
look tells a card from the game's own messages, which are written over the scene or on a panel that was there before.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from playmill._motion.record import CELL_COLUMNS, CELL_ROWS
from playmill._privacy.footage import Footage, Span
from playmill._series import runs

# Levels.
_NEW = 10  # the least that a cell's pixels change when a card comes or goes
_STEADY = 0.55  # the most that they change under it, as a share of the step between them
_WRITTEN, _BOLD = 6, 10  # the least such step in writing, and in its densest cell
_SAME_LEVEL = 16  # of a cell's mean brightness
_EXACT, _PLAIN, _INK = 4, 8, 30  # from the card's colour
_TINT = 24  # between the channels of a grey

# Cells.
_NARROWEST, _WIDEST = 4, CELL_COLUMNS // 2  # a line of its writing
_EDGE_ROWS, _SIDE_COLUMNS = CELL_ROWS // 4, CELL_COLUMNS // 4

# Shares.
_LARGEST = 0.15  # of the picture, that a card covers
_OFTEN, _MOST = 0.15, 0.6
_BARE, _BARE_BESIDE_AN_ICON = 0.75, 0.55  # of a row of the card above or below its writing
_SOME_INK = 0.05  # of a line's pixels
_HEIGHTS = 0.04, 0.32  # of the picture, that a card has
_MARGINS = 0.015  # picture heights, above and below its writing together
_FLUSH = 0.011  # picture heights; a game's own messages hang from the top edge, and a desktop's stand off it

_EDGE = 4  # pixels, in which a card's colour must end
_LONGEST_SECONDS = 30.0
_LONGEST_SAMPLES = 12  # writing that holds one place for longer, and often, is the HUD's


@dataclass(frozen=True)
class _Line:
    """Cells with writing that holds still in some samples."""

    row: int
    columns: slice
    first: int
    last: int  # included


def notification_spans(footage: Footage) -> Iterator[Span]:
    frames = np.flatnonzero(~np.isnan(footage.motion["page"]))
    borders, is_found = [0, *frames.tolist(), footage.length], np.zeros(len(frames), bool)
    for line in _lines(footage.motion.cells()):
        # It came and went at some time between two samples.
        start, end = borders[line.first], borders[line.last + 2]
        is_brief = end - start <= min(_LONGEST_SECONDS * footage.fps, footage.length - 1)
        if is_brief and not is_found[line.first : line.last + 1].all() and _is_on_a_card(footage, line, frames):
            is_found[line.first : line.last + 1] = True
            yield start, end


def _lines(cells: np.ndarray) -> Iterator[_Line]:
    """Writing at the picture's edge that is put up or taken down, and holds still meanwhile."""
    if len(cells) < 3:
        return
    level, step, change = cells.transpose(1, 0, 2, 3)
    # Row i of these is about the samples i and i + 1.
    is_new = change[1:] > _NEW
    is_steady = (change[1:] <= _STEADY * np.maximum(step[1:], _WRITTEN)) & _is_alike(level[1:], level[:-1])
    is_writing = is_steady & (step[1:] >= _WRITTEN)
    is_usual = is_writing.sum(0) > np.clip(_LONGEST_SAMPLES, _OFTEN * len(is_writing), _MOST * len(is_writing))
    is_hud = is_usual & _is_alike(level[1:], np.median(level, axis=0).astype(np.uint8))
    found = np.zeros_like(is_new)
    found[1:] |= _swapped(is_steady[1:], is_new[:-1])
    found[:-1] |= _swapped(is_steady[:-1], is_new[1:])
    found &= is_writing & ~is_hud
    seen = set()
    for pair, row in np.argwhere(found.sum(2) >= _NARROWEST).tolist():
        for left, right in runs(found[pair, row], bridge=1, least=_NARROWEST):
            shows = _samples_with(cells[:, :2, row, left:right], pair + 1)
            first, last = next((start, end - 1) for start, end in runs(shows) if start <= pair < end)
            if shows[0] and shows[-1]:
                continue  # a HUD that something covered for a while
            is_bold = step[pair + 1, row, left:right].max() >= _BOLD
            if is_bold and _is_at_an_edge(row, left, right) and (row, first) not in seen:
                seen.add((row, first))
                yield _Line(row, slice(left, right), first, last)


def _samples_with(line: np.ndarray, sample: int) -> np.ndarray:
    """Whether each sample has much the same level and steps in a line's cells as this one, and the one before it."""
    is_same = np.abs(line.astype(np.int16) - line[sample]).max(1) <= _PLAIN
    shows = is_same.mean(1) >= _MOST
    shows[sample - 1] = True
    return shows


def _swapped(is_steady: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    """The cells that are new and then steady, unless that is because the player stopped and the whole scene is."""
    both = is_steady & is_new
    new, share = (cells.mean((1, 2), keepdims=True) for cells in (is_new, both))
    return both & ((new < _LARGEST) | (share < (1 - _MOST) * new))


def _is_alike(level: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.maximum(level, other) - np.minimum(level, other) <= _SAME_LEVEL


def _is_at_an_edge(row: int, left: int, right: int) -> bool:
    """Not low in the middle, where a game puts its subtitles and dialogue."""
    is_at_a_side = left < _SIDE_COLUMNS or right > CELL_COLUMNS - _SIDE_COLUMNS
    return right - left <= _WIDEST and (row < _EDGE_ROWS or (row >= CELL_ROWS - _EDGE_ROWS and is_at_a_side))


def _is_on_a_card(footage: Footage, line: _Line, frames: np.ndarray) -> bool:
    """Whether the line is writing on a plain grey that came and went with it."""
    for _, picture in footage.pictures([footage.cheapest(frames[line.first], frames[line.last])]):
        height, width = picture.shape[:2]
        rows = slice(line.row * height // CELL_ROWS, (line.row + 1) * height // CELL_ROWS + 1)
        columns = slice(line.columns.start * width // CELL_COLUMNS, line.columns.stop * width // CELL_COLUMNS + 1)
        colour = _commonest_colour(picture[max(2 * rows.start - rows.stop, 0) : 2 * rows.stop - rows.start, columns])
        offsets = _offsets(picture[:, columns], colour)
        is_written = np.ptp(colour) <= _TINT and np.mean(offsets[rows] >= _INK) >= _SOME_INK
        card = _card_around(offsets, rows) if is_written else None
        if card is None or np.mean(_offsets(picture[::4, ::4], colour) <= _PLAIN) > 1 - _MOST:
            return False
        for _, without in footage.pictures([frames[line.first - 1 if line.first else line.last + 1]]):
            bare, formerly = (np.mean(_offsets(one[card, columns], colour) <= _PLAIN) for one in (picture, without))
            return bool(formerly < _MOST * bare)
    return False


def _offsets(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return np.abs(pixels - colour).max(2)


def _commonest_colour(pixels: np.ndarray) -> np.ndarray:
    levels = pixels[..., 1].astype(int)
    counts = np.convolve(np.bincount(levels.ravel(), minlength=256), np.ones(_PLAIN // 2 + 1), "same")
    return np.median(pixels[np.abs(levels - counts.argmax()) <= _PLAIN // 2], axis=0)


def _card_around(offsets: np.ndarray, line: slice) -> slice | None:
    """The rows from a bare one above the line to a bare one below it. `offsets` are from the card's colour."""
    height, middle = len(offsets), (line.start + line.stop) // 2
    is_near = np.abs(np.arange(height) - middle) < _HEIGHTS[1] * height / 2
    bare = np.flatnonzero(is_near & (np.mean(offsets <= _PLAIN, axis=1) >= _BARE_BESIDE_AN_ICON))
    # A scene or a textured HUD is never as plain as a card's margin.
    is_margin = is_near & (np.mean(offsets <= _EXACT, axis=1) >= _BARE)
    if is_margin.sum() < _MARGINS * height or not bare[0] < middle < bare[-1]:
        return None
    is_card = bare[-1] - bare[0] >= _HEIGHTS[0] * height and bare[0] >= _FLUSH * height
    # The colour of a dark scene behind a game's message goes on and on.
    beyond = np.concatenate([offsets[: bare[0]][-_EDGE:], offsets[bare[-1] + 1 :][:_EDGE]])
    return slice(bare[0], bare[-1] + 1) if is_card and np.mean(beyond <= _PLAIN) < 1 - _MOST else None
