"""Screens that are not the game: a desktop, a browser, a mail window.

A light page with writing is another program's wherever it shows. Weaker signs, such as
a task bar, count on a screen that takes the game's place, unless a menu key called it up.
docs/privacy.md has the limits.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from playmill._episode.controls import DEAD_ZONE, IN_MENU, OUTSIDE_GAME, is_additive
from playmill._episode.log import Inputs, Log
from playmill._motion.record import Motion
from playmill._play.screens import screen_frames, unlike
from playmill._series import mask_of, runs, smooth

Span = tuple[int, int]

# Shares of the picture, set on public screenshots of desktops and of games.
_WINDOW, _WINDOW_WITH_BAR, _FULL_PAGE = 0.04, 0.1, 0.2
_PANEL, _GREY_SHEET, _SHEET, _FULL_SHEET = 0.1, 0.17, 0.25, 0.35
_A_WORD, _A_FEW_WORDS, _A_FEW_LINES, _A_DOCUMENT = 0.0002, 0.001, 0.003, 0.04
_LEFT = 0.13  # of the writing: a game centres its menus and puts its tips low, and a program starts top left
_BAR = 0.04
_BLACK = 0.03  # brightness

_NEW_LAYOUT = 0.45  # one minus the correlation of two thumbnails; a scene that shows through a menu keeps it lower
_SAME, _SWAP = 1.0, 6.0  # mean differences of two thumbnails, in levels
_STIRS, _MOVES, _LIVELY = 0.0, 0.002, 0.1  # shares of the pixels that change in a step
_NEARLY_ALWAYS, _MOST_OF_THE_TIME, _OFTEN, _HARDLY_EVER = 0.7, 0.5, 0.3, 0.15
_LEAST_SAMPLES = 3
_STEADY = 0.1  # the most that a window's area varies between samples, unlike that of a sign in the scene

# Seconds.
_KEY_TO_SCREEN = 1.0
_BETWEEN_WINDOWS = 2.0
_MARGIN = 0.2  # for the animation between two windows

_MENU_KEY = re.compile(r"(key_)?(esc(ape)?|tab|pause|[imp]|f\d+)|pad_(start|select)")
_ALT = re.compile(r"(key_)?((left|right|l|r)_?)?(alt|option)(_?(left|right|l|r))?")
_SYSTEM_KEY = re.compile(r"(key_)?((left|right|l|r)_?)?(win|meta|cmd|command|super)(_?(left|right|l|r))?")


@dataclass(frozen=True)
class _Hints:
    """What the log says of each frame."""

    acting: np.ndarray  # any input but the wheel
    holding: np.ndarray  # a key or a stick
    menu: np.ndarray  # a menu is open, or a key that opens one is down
    switching: np.ndarray  # Alt+Tab, or the system's key
    unfocused: np.ndarray


@dataclass(frozen=True)
class _Signs:
    """What each frame shows. They are false for a frame that was not sampled."""

    page: np.ndarray  # a light page with writing
    document: np.ndarray  # a panel of any colour, with more writing than a menu has
    dark_program: np.ndarray  # a grey or black sheet with some lines of writing
    window: np.ndarray  # a smaller light page
    bar: np.ndarray  # a task bar or a toolbar
    sheet: np.ndarray  # a sheet of any colour, with writing that starts at the left


def outside_spans(motion: Motion, log: Log, inputs: Inputs) -> list[Span]:
    """`inputs` has a row for each frame."""
    fps, hints = float(motion.index.fps), _hints(log, inputs)
    signature, playing = motion.signature(), _playing(motion, hints)
    signs = _signs(motion, playing, hints)
    certain = signs.page | signs.dark_program if playing.mean() < _HARDLY_EVER else signs.page
    spans = list(_shown(_with_lookalikes(certain, motion, signature), motion, signature))
    for start, end in _shown(signs.document, motion, signature):
        # A scoreboard is full of writing too, but comes up at once with its key.
        at_once = slice(max(start - round(_MARGIN * fps), 0), start + 2)
        if not (hints.menu[at_once].any() and _is_menu(start, start, hints, fps)):
            spans.append((start, end))
    last_played = np.maximum.accumulate(np.arange(len(playing)) * playing)
    for start, end in _shown(signs.window | signs.bar | signs.sheet, motion, signature):
        shown = slice(start, end)
        has_window, has_bar, has_sheet = (sign[shown].any() for sign in (signs.window, signs.bar, signs.sheet))
        # A game's settings are a sheet too, some clicks away from the key that opened its menu.
        opened = start if has_window or has_bar else int(last_played[start])
        if _is_menu(opened, start, hints, fps):
            continue
        is_foreign = has_window or (has_bar and has_sheet) or _is_still(shown, motion, playing)
        if (is_foreign and _takes_the_games_place(shown, signature)) or _is_steady_window(shown, motion, signs):
            spans.append((start, end))
    if spans or hints.switching.any():
        # A wallpaper or a photo between two windows has no sign of its own.
        found = mask_of(spans, len(playing))
        for start, end in runs(screen_frames(motion), bridge=round(_MARGIN * fps)):
            if found[max(start - 1, 0) : end + 1].any() or hints.switching[_leading_to(start, start, fps)].any():
                spans.append((start, end))
    margin = round(_MARGIN * fps)
    outside = mask_of([(start - margin, end + margin) for start, end in spans + runs(hints.unfocused)], len(playing))
    return runs(outside, bridge=round(_BETWEEN_WINDOWS * fps))


def _hints(log: Log, inputs: Inputs) -> _Hints:
    def down(is_chosen: Callable[[str], object]) -> np.ndarray:
        return (np.abs(inputs.actions[:, [bool(is_chosen(name)) for name in log.controls]]) > DEAD_ZONE).any(1)

    def state(name: str) -> np.ndarray:
        return inputs.state[:, log.state.index(name)] > 0 if name in log.state else np.zeros(len(inputs.state), bool)

    is_tab = down(lambda name: name.removeprefix("key_") == "tab")
    return _Hints(
        acting=down(lambda name: name != "mouse_wheel") if log.controls else np.ones(len(is_tab), bool),
        holding=down(lambda name: not is_additive(name) and not name.startswith("mouse_")),
        menu=down(_MENU_KEY.fullmatch) | state(IN_MENU),
        switching=down(_ALT.fullmatch) & is_tab | down(_SYSTEM_KEY.fullmatch),
        unfocused=state(OUTSIDE_GAME),
    )


def _playing(motion: Motion, hints: _Hints) -> np.ndarray:
    """Whether the picture is alive around each frame, while the player acts. A desktop is still in most steps."""
    changed, second = np.nan_to_num(motion["changed"]), float(motion.index.fps)
    moves, stirs = (smooth(changed > least, 2 * second) > 0.4 for least in (_MOVES, _STIRS))
    acts, holds = (smooth(used, 2 * second) > 0.25 for used in (hints.acting, hints.holding))
    # Both just before and just after, so that the first and last moments of a still screen are no play.
    nearby, reach = smooth(changed > _STIRS, second / 2), round(second / 4) + 2
    frames = np.arange(len(changed))
    before, after = (nearby[np.clip(frames + side * reach, 0, len(frames) - 1)] > 0.2 for side in (-1, 1))
    return (moves & acts | stirs & holds) & before & after


def _signs(motion: Motion, playing: np.ndarray, hints: _Hints) -> _Signs:
    page, sheet, text = motion["page"], motion["sheet"], motion["sheet_text"]
    # A page that scrolls under the mouse is alive too, so only a game that is steered may look like one.
    steering = playing & (smooth(hints.holding, float(motion.index.fps)) > 0)

    def unusual(sign: np.ndarray, play: np.ndarray, usual_share: float) -> np.ndarray:
        """A sign that shows while the game is played is the game's own look."""
        samples = sign[play & ~np.isnan(page)]
        is_played = play.mean() >= _HARDLY_EVER and len(samples) >= _LEAST_SAMPLES
        return sign & (not is_played or samples.mean() <= usual_share)

    has_bar = unusual(motion["bar"] > _BAR, playing, _OFTEN)
    has_words = (motion["page_text"] > _A_WORD) & _holds_still(motion)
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


def _takes_the_games_place(shown: slice, signature: np.ndarray) -> bool:
    """Whether the screen is unlike the picture just before it or just after it, so that no scene shows through."""
    first, last = shown.start, shown.stop - 1
    borders = [(first, first - 1)] * (first > 0) + [(last, last + 1)] * (last + 1 < len(signature))
    if not borders:
        return False
    inside, outside = np.transpose(borders)
    return bool(unlike(signature, inside, outside).max() > _NEW_LAYOUT)


def _is_steady_window(shown: slice, motion: Motion, signs: _Signs) -> bool:
    """Whether a window keeps its size from one sample to the next, whatever goes on around it."""
    areas = motion["page"][shown][signs.window[shown]]
    return bool(np.any(np.abs(np.diff(areas)) < _STEADY * areas[1:]))


def _is_menu(opened: int, start: int, hints: _Hints, fps: float) -> bool:
    """Whether a menu key led to the screen that shows from `start`, and no switch to another program."""
    since = _leading_to(opened, start, fps)
    return bool(hints.menu[since].any() and not hints.switching[since].any())


def _leading_to(first: int, last: int, fps: float) -> slice:
    """The frames in which a key could have put up the screens that begin from `first` to `last`."""
    return slice(max(first - round(_KEY_TO_SCREEN * fps), 0), last + round(_MARGIN * fps))
