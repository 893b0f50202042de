"""Find another program's notification over the game: a plain grey card with writing, which comes and goes at an edge.

The motion record's cells (see `Motion.cells`) show writing that is put up and then holds still, unlike the rest of the
picture. Two decoded frames then tell a card from the game's messages, which are written over the scene or on a panel
that was there before.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from playmill._audit.privacy.frames import FrameReader, Span
from playmill._audit.privacy.screens.candidates import sampled_frames
from playmill._core.series import runs
from playmill._vision.record import CELL_COLUMNS, CELL_ROWS

# Levels of a cell. Its contrast is the mean step between its pixels.
_NEW_CHANGE = 10  # the least that its pixels change when a card comes or goes
_STEADY_CHANGE = 0.55  # the most that they change under a card, as a share of the contrast
_WRITING_CONTRAST = 6
_BOLD_CONTRAST = 10  # in a line's densest cell
_SAME_BRIGHTNESS = 16
_SAME_CELL = 8  # in both brightness and contrast

# Levels of a pixel.
_BARE = 4  # from the card's brightness
_INK = 30
_GREY_TINT = 24  # the most that the channels of a grey differ

# Cells.
_NARROWEST_LINE = 4
_WIDEST_LINE = CELL_COLUMNS // 2
_EDGE_ROWS = CELL_ROWS // 4
_SIDE_COLUMNS = CELL_COLUMNS // 4

# Shares.
_OFTEN = 0.15
_MOST = 0.6
_LARGEST_CARD = 0.15  # of the picture
_BARE_ROW = 0.6  # of the pixels of a row above or below the writing
_LEAST_BARE_ROWS = 0.2  # of a card
_LEAST_INK = 0.05  # of a line's pixels

# Picture heights.
_CARD_HEIGHTS = 0.04, 0.32
_TALLEST_WRITING = 0.09
_LEAST_TOP_MARGIN = 0.011  # a game's messages hang from the top edge, and a desktop's stand off it

_LUMA = np.array([0.299, 0.587, 0.114])
_LONGEST_SECONDS = 30.0
_HUD_SAMPLES = 12  # writing that holds one place for longer, and often, is the HUD's


@dataclass(frozen=True)
class _StillWriting:
    """A line of cells with writing that holds still from one sample to another."""

    row: int
    columns: slice
    first: int
    last: int  # included


def notification_spans(video: FrameReader) -> Iterator[Span]:
    samples = sampled_frames(video.motion)
    borders = [0, *samples.tolist(), video.length]
    is_found = np.zeros(len(samples), bool)
    for line in _still_writing(video.motion.cells()):
        # It came after the sample before its first, and went before the sample after its last.
        start, end = borders[line.first], borders[line.last + 2]
        is_brief = end - start <= min(_LONGEST_SECONDS * video.fps, video.length - 1)
        shown = slice(line.first, line.last + 1)
        if is_brief and not is_found[shown].all() and _is_on_a_card(video, line, samples):
            is_found[shown] = True
            yield start, end


def _still_writing(cells: np.ndarray) -> Iterator[_StillWriting]:
    """Writing at the picture's edge that is put up or taken down, and holds still meanwhile."""
    if len(cells) < 3:
        return
    is_message = _message_cells(cells)
    seen = set()
    for pair, row in np.argwhere(is_message.sum(2) >= _NARROWEST_LINE).tolist():
        for left, right in runs(is_message[pair, row], bridge=1, least=_NARROWEST_LINE):
            line = cells[:, :2, row, left:right]  # (samples, brightness and contrast, cells)
            shows = _samples_like(line, pair + 1)
            shows[pair] = True
            if shows[0] and shows[-1]:
                continue  # a HUD that something covered for a while
            first, stop = next((start, end) for start, end in runs(shows) if start <= pair < end)
            is_bold = line[pair + 1, 1].max() >= _BOLD_CONTRAST
            if is_bold and _is_at_an_edge(row, left, right) and (row, first) not in seen:
                seen.add((row, first))
                yield _StillWriting(row, slice(left, right), first, stop - 1)


def _message_cells(cells: np.ndarray) -> np.ndarray:
    """(pairs, rows, columns): steady writing that has just come or is about to go. Pair i is samples i and i + 1."""
    brightness, contrast, change = cells.transpose(1, 0, 2, 3)
    is_new = change[1:] > _NEW_CHANGE
    is_steady = change[1:] <= _STEADY_CHANGE * np.maximum(contrast[1:], _WRITING_CONTRAST)
    is_steady &= _is_as_bright(brightness[1:], brightness[:-1])
    is_writing = is_steady & (contrast[1:] >= _WRITING_CONTRAST)

    pairs = len(is_writing)
    is_usual = is_writing.sum(0) > np.clip(_HUD_SAMPLES, _OFTEN * pairs, _MOST * pairs)
    is_hud = is_usual & _is_as_bright(brightness[1:], np.median(brightness, axis=0).astype(np.uint8))

    comes_or_goes = np.zeros_like(is_new)
    comes_or_goes[1:] |= _new_and_steady(is_new[:-1], is_steady[1:])
    comes_or_goes[:-1] |= _new_and_steady(is_new[1:], is_steady[:-1])
    return comes_or_goes & is_writing & ~is_hud


def _samples_like(line: np.ndarray, sample: int) -> np.ndarray:
    """Whether each sample has much the same brightness and contrast in a line's cells as this one."""
    is_same = np.abs(line.astype(np.int16) - line[sample]).max(1) <= _SAME_CELL
    return is_same.mean(1) >= _MOST


def _new_and_steady(is_new: np.ndarray, is_steady: np.ndarray) -> np.ndarray:
    """The cells that are both, unless that is because the player stopped and the entire scene is."""
    is_both = is_new & is_steady
    new_share = is_new.mean((1, 2), keepdims=True)
    scene_moves_on = is_both.mean((1, 2), keepdims=True) < (1 - _MOST) * new_share
    return is_both & ((new_share < _LARGEST_CARD) | scene_moves_on)


def _is_as_bright(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.maximum(one, other) - np.minimum(one, other) <= _SAME_BRIGHTNESS


def _is_at_an_edge(row: int, left: int, right: int) -> bool:
    """Along the top or in a bottom corner. Low in the middle, a game puts its subtitles and dialogue."""
    is_at_a_side = left < _SIDE_COLUMNS or right > CELL_COLUMNS - _SIDE_COLUMNS
    is_in_a_bottom_corner = row >= CELL_ROWS - _EDGE_ROWS and is_at_a_side
    return right - left <= _WIDEST_LINE and (row < _EDGE_ROWS or is_in_a_bottom_corner)


def _is_on_a_card(video: FrameReader, line: _StillWriting, samples: np.ndarray) -> bool:
    """Whether the line is writing on a plain grey box that came and went with it."""
    first, last = samples[line.first], samples[line.last]
    pictures = video.pictures([shown := video.cheapest(first, last)])
    if not pictures:
        return False
    picture = pictures[0]
    height, width = picture.shape[:2]
    rows = slice(line.row * height // CELL_ROWS, (line.row + 1) * height // CELL_ROWS + 1)
    columns = slice(line.columns.start * width // CELL_COLUMNS, line.columns.stop * width // CELL_COLUMNS + 1)
    card = _card_rows(picture[:, columns], rows)
    if card is None:
        return False
    # A plain wall behind the game's own message passes by. One end may show a card that is still fading.
    ends = video.pictures(end for end in (first, last) if end != shown)
    if ends and all(_is_new_card(picture[card, columns], end[card, columns]) for end in ends):
        return False
    sample_without = line.first - 1 if line.first else line.last + 1
    without = video.pictures([samples[sample_without]])
    return any(_is_new_card(picture[card, columns], other[card, columns]) for other in without)


def _card_rows(strip: np.ndarray, line: slice) -> slice | None:
    """The rows of a card behind a line's rows. `strip` is the part of the picture that has the line's columns."""
    # Compression smears the colour of an icon or of the scene into a card, so only its brightness is exact.
    luma = strip @ _LUMA
    around = slice(max(2 * line.start - line.stop, 0), 2 * line.stop - line.start)
    histogram = np.bincount(luma[around].astype(int).ravel(), minlength=256)
    card_level = np.convolve(histogram, np.ones(_BARE + 1), "same").argmax()
    contrast = np.abs(luma - card_level)
    is_bare = contrast <= _BARE
    is_grey = np.ptp(np.median(strip[around][is_bare[around]], axis=0)) <= _GREY_TINT
    if not is_grey or np.mean(contrast[line] >= _INK) < _LEAST_INK:
        return None
    # A scene or a textured HUD is never as plain as the rows above and below a card's writing.
    is_bare_row = is_bare.mean(1) >= _BARE_ROW
    middle = (line.start + line.stop) // 2
    for top, bottom in runs(is_bare_row, bridge=round(_TALLEST_WRITING * len(strip))):
        has_margins = top < middle < bottom and is_bare_row[top:bottom].mean() >= _LEAST_BARE_ROWS
        has_height = _CARD_HEIGHTS[0] <= (bottom - top) / len(strip) <= _CARD_HEIGHTS[1]
        if has_margins and has_height and top >= _LEAST_TOP_MARGIN * len(strip):
            return slice(top, bottom)
    return None


def _is_new_card(card: np.ndarray, without: np.ndarray) -> bool:
    """A game writes its messages on a panel or a sky that is there anyway."""
    level = np.median(card @ _LUMA)
    bare_with = np.mean(np.abs(card @ _LUMA - level) <= _BARE)
    bare_without = np.mean(np.abs(without @ _LUMA - level) <= _BARE)
    return bool(bare_without < _MOST * bare_with)
