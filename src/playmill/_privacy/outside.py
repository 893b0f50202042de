"""Screens that are not the game: a desktop, a browser, a mail window.

A light page with writing is another program's wherever it shows. Weaker signs, such as a task bar, count on a screen
that takes the game's place, unless a key opens or closes it. The signs here come from the motion record. Unfamiliar
screens, windowed games and notifications need a closer look, and have a module each. docs/privacy.md has the limits.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from playmill._episode.log import Inputs, Log
from playmill._motion.record import Motion
from playmill._play.screens import screen_frames, unlike
from playmill._privacy.footage import Footage, Span
from playmill._privacy.hints import Hints, read_hints
from playmill._privacy.notifications import notification_spans
from playmill._privacy.unfamiliar import NEW_LAYOUT, has_centred_heading, unfamiliar_screens
from playmill._privacy.windowed import BAR, windowed_spans
from playmill._series import mask_of, runs, smooth
from playmill._video.source import Video

# Shares of the picture, set on public screenshots of desktops and of games.
_WINDOW, _WINDOW_WITH_BAR, _FULL_PAGE = 0.04, 0.1, 0.2
_PANEL, _GREY_SHEET, _SHEET, _FULL_SHEET = 0.1, 0.17, 0.25, 0.35
_A_WORD, _A_FEW_WORDS, _A_FEW_LINES, _A_DOCUMENT = 0.0002, 0.001, 0.003, 0.04
_LEFT = 0.13  # of the writing: a game centres its menus and puts its tips low, and a program starts top left
_BLACK = 0.03  # brightness

_ALIKE = 0.04  # one minus the correlation of two thumbnails
_SAME, _SWAP = 1.0, 6.0  # mean differences of two thumbnails, in levels
_LIVELY = 0.1  # the share of the pixels that change in a step
_NEARLY_ALWAYS, _MOST_OF_THE_TIME, _OFTEN, _HARDLY_EVER = 0.7, 0.5, 0.3, 0.15
_LEAST_SAMPLES = 3
_STEADY = 0.1  # the most that a window's area varies between samples, unlike that of a sign in the scene

# Seconds.
_A_MOMENT = 0.6
_BETWEEN_WINDOWS = 2.0
_MARGIN = 0.2  # for the animation between two windows


@dataclass(frozen=True)
class _Signs:
    """What each frame shows. They are false for a frame that was not sampled."""

    page: np.ndarray  # a light page with writing
    document: np.ndarray  # a panel of any colour, with more writing than a menu has
    dark_program: np.ndarray  # a grey or black sheet with some lines of writing
    window: np.ndarray  # a smaller light page
    bar: np.ndarray  # a task bar or a toolbar
    sheet: np.ndarray  # a sheet of any colour, with writing that starts at the left


def outside_spans(motion: Motion, log: Log, inputs: Inputs, video: Video | None = None) -> list[Span]:
    """`inputs` has a row for each frame. Without the `video`, what needs a closer look is not found."""
    hints, signature, frames = read_hints(motion, log, inputs), motion.signature(), motion.index.frames
    margin = round(_MARGIN * hints.fps)
    signs, screens = _signs(motion, hints), runs(screen_frames(motion), bridge=margin)
    footage = Footage(video, motion) if video else None
    spans = [
        *_pages(motion, signature, signs, hints),
        *_documents(motion, signature, signs, hints),
        *_programs(motion, signature, signs, hints, footage),
    ]
    if footage:
        spans += windowed_spans(footage, hints)
        spans += unfamiliar_screens(footage, hints, screens, mask_of(spans, frames))
    # Next to another program's screen, any still screen is another.
    found = mask_of(spans, frames)
    spans += [(a, b) for a, b in screens if found[max(a - 1, 0) : b + 1].any() or hints.switch_leads_to(a)]
    spans += [*runs(hints.unfocused), *(notification_spans(footage) if footage else ())]
    outside = mask_of([(start - margin, end + margin) for start, end in spans], frames)
    return runs(outside, bridge=round(_BETWEEN_WINDOWS * hints.fps))


def _pages(motion: Motion, signature: np.ndarray, signs: _Signs, hints: Hints) -> Iterator[Span]:
    """Screens that no key excuses."""
    certain = signs.page | signs.dark_program if hints.playing.mean() < _HARDLY_EVER else signs.page
    return _shown(_with_lookalikes(certain, motion, signature), motion, signature)


def _documents(motion: Motion, signature: np.ndarray, signs: _Signs, hints: Hints) -> Iterator[Span]:
    for start, end in _shown(signs.document, motion, signature):
        # A scoreboard is full of writing too, but comes up at once with its key.
        at_once = slice(max(start - round(_MARGIN * hints.fps), 0), start + 2)
        is_keyed = (hints.menu[at_once].any() and hints.menu_key_leads_to(start)) or hints.key_closes(start, end)
        if not is_keyed and not _is_flicker(slice(start, end), motion, signature):
            yield start, end


def _programs(
    motion: Motion, signature: np.ndarray, signs: _Signs, hints: Hints, footage: Footage | None
) -> Iterator[Span]:
    """Screens with the weaker signs."""
    for start, end in _shown(signs.window | signs.bar | signs.sheet, motion, signature):
        shown = slice(start, end)
        has_window, has_bar, has_sheet = (sign[shown].any() for sign in (signs.window, signs.bar, signs.sheet))
        # A game's settings are a sheet too, some clicks away from the key that opened its menu.
        opened = start if has_window or has_bar else hints.last_played(start)
        if hints.menu_key_leads_to(start, since=opened) or hints.key_closes(start, end):
            continue
        is_foreign = has_window or (has_bar and has_sheet) or _is_still(shown, motion, hints.playing)
        is_foreign = is_foreign and not _is_flicker(shown, motion, signature)
        if not ((is_foreign and _takes_the_games_place(shown, signature)) or _is_steady_window(shown, motion, signs)):
            continue
        if has_window or has_bar or not (footage and has_centred_heading(footage, (start, end))):
            yield start, end


def _signs(motion: Motion, hints: Hints) -> _Signs:
    playing = hints.playing
    page, sheet, text = motion["page"], motion["sheet"], motion["sheet_text"]
    # A page that scrolls under the mouse is alive too, so only a game that is steered may look like one.
    steering = playing & (smooth(hints.holding, float(motion.index.fps)) > 0)

    def unusual(sign: np.ndarray, play: np.ndarray, usual_share: float) -> np.ndarray:
        """A sign that shows while the game is played is the game's own look."""
        samples = sign[play & ~np.isnan(page)]
        is_played = play.mean() >= _HARDLY_EVER and len(samples) >= _LEAST_SAMPLES
        return sign & (not is_played or samples.mean() <= usual_share)

    has_bar = unusual(motion["bar"] > BAR, playing, _OFTEN)
    # In a game that is played on snow or paper, any sprite passes for a word.
    is_on_white = np.sum((page > _FULL_PAGE) & steering & (motion["page_text"] < _A_FEW_LINES)) >= _LEAST_SAMPLES
    has_words = (motion["page_text"] > (_A_FEW_LINES if is_on_white else _A_WORD)) & _holds_still(motion)
    is_page = has_words & ((page > _FULL_PAGE) | (page > _WINDOW_WITH_BAR) & has_bar)
    is_grey, is_laid_out = motion["sheet_grey"] > -0.5, (motion["sheet_text_left"] > _LEFT) | has_bar
    is_sheet = (sheet > np.where(is_grey, _GREY_SHEET, _SHEET)) & (text > _A_FEW_WORDS) & is_laid_out
    # Games put their large lettering on black, and a terminal shows itself by starting at the left.
    is_black = is_grey & (motion["sheet_grey"] < _BLACK)
    is_document = (sheet > _PANEL) & (text > _A_DOCUMENT) & (is_laid_out | ~is_black)
    is_dark_program = is_sheet & is_grey & (sheet > _FULL_SHEET) & ((text > _A_FEW_LINES) | has_bar)
    return _Signs(
        page=unusual(is_page, steering, _NEARLY_ALWAYS),
        document=unusual(is_document, steering, _NEARLY_ALWAYS),
        dark_program=is_dark_program & ~hints.menu,
        window=unusual(has_words & (page > _WINDOW), playing, _OFTEN),
        bar=has_bar,
        sheet=unusual(is_sheet, playing, _OFTEN),
    )


def _holds_still(motion: Motion) -> np.ndarray:
    """A lamp or a white wall passes by. A page rests, or keeps its size while it scrolls or the game goes on."""
    samples = np.flatnonzero(~np.isnan(motion["page"]))
    areas = motion["page"][samples]
    is_kept = np.abs(np.diff(areas)) < _STEADY * areas[1:]
    holds = ~(motion["changed"] > _LIVELY)
    holds[1:] |= holds[:-1]
    holds[samples[1:][is_kept]] = holds[samples[:-1][is_kept]] = True
    return holds


def _with_lookalikes(sign: np.ndarray, motion: Motion, signature: np.ndarray) -> np.ndarray:
    """A page is the same program's before its first word is typed."""
    samples = np.flatnonzero(~np.isnan(motion["page"]))
    is_new = np.abs(np.diff(signature[samples].astype(np.int16), axis=0)).mean(1) > _SAME
    screens = np.append(0, np.cumsum(is_new))[: len(samples)]
    found = np.zeros_like(sign)
    found[samples] = np.isin(screens, screens[sign[samples]])
    return found


def _shown(sign: np.ndarray, motion: Motion, signature: np.ndarray) -> Iterator[Span]:
    """From the samples that have a sign to all frames that show the same screen."""
    samples = np.flatnonzero(~np.isnan(motion["page"]))
    for first, last in runs(sign[samples]):
        start = _border(signature, samples[first], samples[first - 1]) if first else 0
        end = _border(signature, samples[last - 1], samples[last]) + 1 if last < len(samples) else len(sign)
        yield start, end


def _border(signature: np.ndarray, inside: int, outside: int) -> int:
    """The frame nearest to `outside` that is still more like the frame `inside`."""
    frames = np.linspace(inside, outside, abs(outside - inside) + 1).round().astype(int)
    pictures = signature[frames].astype(np.int16)
    to_inside, to_outside = (np.abs(pictures - pictures[end]).mean(1) for end in (0, -1))
    steps = np.abs(np.diff(pictures, axis=0)).mean(1)
    if steps.max() > max(_SWAP, 0.7 * to_inside[-1]):
        # The game may have moved on since the sample outside, and so the swap itself is the better guide.
        return int(frames[np.argmax(steps > 0.7 * steps.max())])
    return int(frames[np.flatnonzero(to_inside <= to_outside)[-1]])


def _is_still(shown: slice, motion: Motion, playing: np.ndarray) -> bool:
    changed = motion["changed"][shown][:-1]
    is_short = len(changed) < motion.index.fps  # the play around it hides that nobody plays in it
    moves = np.sum(changed > _LIVELY) >= _MOST_OF_THE_TIME * len(changed)
    return not moves and (is_short or playing[shown].mean() <= _MOST_OF_THE_TIME)


def _is_flicker(shown: slice, motion: Motion, signature: np.ndarray) -> bool:
    """Whether a sign shows for just a moment, in a picture that moves or that stays on without it."""
    if shown.stop - shown.start >= _A_MOMENT * motion.index.fps:
        return False
    is_lively = np.sum(motion["changed"][shown][:-1] > _LIVELY) > _MOST_OF_THE_TIME * (shown.stop - shown.start)
    return bool(is_lively or (_swaps(shown, signature) < _ALIKE).any())


def _takes_the_games_place(shown: slice, signature: np.ndarray) -> bool:
    """Whether the screen is unlike the picture just before it or just after it, so that no scene shows through."""
    return bool((_swaps(shown, signature) > NEW_LAYOUT).any())


def _swaps(shown: slice, signature: np.ndarray) -> np.ndarray:
    """How unlike the screen is to the picture on each side of it."""
    inside, outside = np.array([shown.start, shown.stop - 1]), np.array([shown.start - 1, shown.stop])
    exists = (outside >= 0) & (outside < len(signature))
    return unlike(signature, inside[exists], outside[exists])


def _is_steady_window(shown: slice, motion: Motion, signs: _Signs) -> bool:
    """Whether a window keeps its size from one sample to the next, whatever goes on around it."""
    areas = motion["page"][shown][signs.window[shown]]
    return bool(np.any(np.abs(np.diff(areas)) < _STEADY * areas[1:]))
