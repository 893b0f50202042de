"""Screens that take the game's place, and that nothing ties to the game: a photo, a video, a wallpaper, a login.

They have no look in common, so the burden of proof is turned round. A screen is the game's if a key opens or closes
it, if it has the HUD or the colours of the play, or if it has a game's large lettering or a menu's layout.
"""

from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise

import numpy as np

from playmill._play.screens import unlike
from playmill._privacy.footage import Footage, Span
from playmill._privacy.hints import Hints
from playmill._series import mask_of

NEW_LAYOUT = 0.45  # one minus the correlation of two thumbnails; a scene that shows through a menu keeps it lower
_UNFOLLOWED = 0.6  # the most that two frames match, once the flow is undone, across a swap
_SHORTEST_SECONDS = 0.6  # flashes and explosions are shorter
_STEERED, _PLAYED = 0.15, 0.8  # shares of a screen's frames; its first and last half second pass for play
_BLANK = 0.002  # the share of pixels with detail; blank video is a fault of its own

# Shares of the picture.
_HEADING, _LOGO = 0.033, 0.07  # the least height of each
_OFF_CENTRE = 0.04
_PLAIN_GROUND = 0.8

_MARKED = 16  # levels by which a mark differs from the ground

_HUD_VARIES, _BLACK = 5, 24  # levels of a thumbnail's cell
_HUD_CELLS = 8
_HUD_SHOWS = 0.7  # of its cells

_PLAY_FRAMES = 12  # that a screen's colours are compared with
_LEVELS = 8  # of each colour channel
_FAMILIAR = 0.5  # the share of two pictures' colours that is the same


def unfamiliar_screens(footage: Footage, hints: Hints, screens: list[Span], known: np.ndarray) -> Iterator[Span]:
    """`screens` are the still ones. The `known` frames are left out already."""
    spans = [span for span in _swapped_in(footage, screens) if _needs_a_look(footage, hints, span, known)]
    spans = _without_the_hud(footage, hints.playing & ~known, spans)
    play = hints.playing & ~known & ~mask_of(spans, footage.length)
    if not spans or not play.any():
        return
    from playmill._privacy.lettering import has_input_field, large_words  # OpenCV is slow to import

    @cache
    def colours_of(frame: int) -> list[np.ndarray]:
        return [_colours(picture) for _, picture in footage.pictures([frame])]

    played = footage.keyframes_among(play, _PLAY_FRAMES)
    for start, end in spans:
        # The play nearest in time is the likeliest to have its colours.
        nearest = sorted(played, key=lambda frame: abs(frame - start))
        beside = [frame for frame in (start - 1, end) if play[frame : frame + 1].any()]
        fade = (end - start) // 4
        for _, picture in footage.pictures([footage.cheapest(start + fade, end - 1 - fade)]):
            own, others = _colours(picture), chain.from_iterable(map(colours_of, [*nearest, *beside]))
            is_familiar = any(np.minimum(own, other).sum() >= _FAMILIAR for other in others)
            tallest = max((word.height for word in large_words(picture)), default=0)
            is_form = tallest < _LOGO and has_input_field(picture)
            if is_form or not (is_familiar or tallest or _is_centred_on_plain_ground(picture)):
                yield start, end


def _is_centred_on_plain_ground(picture: np.ndarray) -> bool:
    """As a menu is, and no photo."""
    grey = picture.mean(2)
    is_marked = np.abs(grey - np.median(grey)) > _MARKED
    columns = np.flatnonzero(is_marked.any(0))
    if not len(columns) or is_marked.mean() > 1 - _PLAIN_GROUND:
        return False
    left, right = columns[[0, -1]] / grey.shape[1]
    return bool(abs(left + right - 1) <= 2 * _OFF_CENTRE and left > _OFF_CENTRE)


def has_centred_heading(footage: Footage, span: Span) -> bool:
    """As a game's page of scores or settings has."""
    from playmill._privacy.lettering import large_words  # OpenCV is slow to import

    words = [word for _, picture in footage.pictures([sum(span) // 2]) for word in large_words(picture)]
    top = min((word.top for word in words), default=0)
    first_line = [word for word in words if word.top - top < word.height / 2]
    return any(word.height >= _HEADING and abs(word.centre - 0.5) <= _OFF_CENTRE for word in first_line)


def _swapped_in(footage: Footage, screens: list[Span]) -> Iterator[Span]:
    """The stretches between one swap of the whole picture and the next."""
    signature = footage.motion.signature()
    cuts = np.flatnonzero(footage.motion["match"][:-1] < _UNFOLLOWED)
    swaps = {*(cuts[unlike(signature, cuts, cuts + 1) > NEW_LAYOUT] + 1).tolist()}
    for start, end in screens:
        # A screen that fades in has no single step that swaps it.
        around = np.array([start - footage.count(_SHORTEST_SECONDS), end + footage.count(_SHORTEST_SECONDS)])
        if unlike(signature, around.clip(0, footage.length - 1), (start + end) // 2).max() > NEW_LAYOUT:
            swaps |= {start, end}
    if swaps:
        yield from pairwise(sorted({0, *swaps, footage.length}))


def _needs_a_look(footage: Footage, hints: Hints, span: Span, known: np.ndarray) -> bool:
    shown = slice(*span)
    if span[1] - span[0] < _SHORTEST_SECONDS * footage.fps or known[shown].all():
        return False
    if hints.holding[shown].mean() > _STEERED or hints.playing[shown].mean() > _PLAYED:
        return False
    if not footage.motion["detail"][sum(span) // 2] > _BLANK:
        return False
    # A game's settings are some clicks away from the key that opened its menu.
    last_played = hints.last_played(span[0])
    return not (hints.menu_key_leads_to(span[0], since=last_played) or hints.key_closes(*span))


def _without_the_hud(footage: Footage, play: np.ndarray, spans: list[Span]) -> list[Span]:
    """Those of the spans that lack the part of the picture that never changes in play."""
    if not spans or not play.any():
        return spans
    signature = footage.motion.signature()
    low, usual, high = np.percentile(signature[play][:: footage.count(0.5)], [25, 50, 75], axis=0)
    is_hud = high - low <= _HUD_VARIES
    # A letterbox or a plain background is no HUD, as a photo can have one too.
    is_hud &= usual > _BLACK
    if is_hud.sum() < _HUD_CELLS or np.ptp(usual[is_hud]) <= 2 * _HUD_VARIES:
        return spans
    offsets = np.abs(signature[[sum(span) // 2 for span in spans]] - usual)[:, is_hud]
    return [span for span, own in zip(spans, offsets, strict=True) if np.mean(own <= _HUD_VARIES) < _HUD_SHOWS]


def _colours(picture: np.ndarray) -> np.ndarray:
    """The share of the picture in each colour. The root gives dark colours their due."""
    levels = (np.sqrt(picture[::4, ::4] / 256) * _LEVELS).astype(int)
    counts = np.bincount((levels @ _LEVELS ** np.arange(3)).ravel(), minlength=_LEVELS**3)
    return counts / counts.sum()
