"""Screens that are not the game: a desktop, a browser, a mail window.

A light page with writing is another program's wherever it shows. Weaker signs, such as a task bar or a dark sheet with
writing, count on a screen that takes the game's place, unless a menu key called it up. docs/privacy.md has the limits.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from playmill._audit.screens import screen_frames, unlike
from playmill._audit.series import mask_of, runs, smooth
from playmill._episode.controls import IN_MENU, OUTSIDE_GAME, is_additive
from playmill._episode.log import Inputs, Log
from playmill._motion.record import Motion

Span = tuple[int, int]

# Shares of the picture, set on public screenshots of desktops and of games.
_WINDOW, _WINDOW_WITH_BAR, _FULL_PAGE = 0.04, 0.1, 0.2
_SHEET = 0.25
_A_WORD, _A_FEW_WORDS, _A_FEW_LINES = 0.0002, 0.001, 0.003
_ASIDE = 0.25  # of the writing: a game centres its menus, and a program starts at the left
_BAR = 0.04

_NEW_LAYOUT = 0.45  # one minus the correlation of two thumbnails; a scene that shows through a menu keeps it lower
_SWAP = 6.0  # mean difference of two thumbnails, in levels
_STIRS, _MOVES = 0.0, 0.002  # shares of the pixels that change in a step
_MOST_OF_THE_TIME, _HARDLY_EVER = 0.5, 0.15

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
    dark_program: np.ndarray  # a grey or black sheet with some lines of writing
    window: np.ndarray  # a smaller light page, or a task bar or toolbar
    sheet: np.ndarray  # a sheet of any colour, with writing that is not centred


def outside_spans(motion: Motion, log: Log, inputs: Inputs) -> list[Span]:
    """`inputs` has a row for each frame."""
    fps, hints = float(motion.index.fps), _hints(log, inputs)
    signature, playing = motion.signature(), _playing(motion, hints)
    signs = _signs(motion, playing)
    certain = signs.page | signs.dark_program if playing.mean() < _HARDLY_EVER else signs.page
    spans = list(_shown(certain, motion, signature))
    for start, end in _shown(signs.window | signs.sheet, motion, signature):
        # A game's settings are a sheet too, some clicks away from the key that opened its menu.
        opened = start if signs.window[start:end].any() else _end_of_play(playing, start)
        if _takes_the_games_place((start, end), motion, signature, playing) and not _is_menu(opened, start, hints, fps):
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
        return (np.abs(inputs.actions[:, [bool(is_chosen(name)) for name in log.controls]]) > 0.1).any(1)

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


def _signs(motion: Motion, playing: np.ndarray) -> _Signs:
    page, sheet, text = motion["page"], motion["sheet"], motion["sheet_text"]
    sampled_play = playing & ~np.isnan(page)

    def unusual(sign: np.ndarray) -> np.ndarray:
        """A sign that shows while the game is played is the game's own look."""
        is_usual = playing.mean() >= _HARDLY_EVER and sampled_play.any() and sign[sampled_play].mean() > 0.3
        return sign & (not is_usual)

    has_bar, has_words = unusual(motion["bar"] > _BAR), motion["page_text"] > _A_WORD
    is_page = unusual(has_words & ((page > _FULL_PAGE) | (page > _WINDOW_WITH_BAR) & has_bar))
    is_window = unusual(has_words & (page > _WINDOW))
    is_sheet = (sheet > _SHEET) & (text > _A_FEW_WORDS) & (motion["sheet_text_aside"] > _ASIDE)
    is_dark_program = is_sheet & (motion["sheet_grey"] > -0.5) & ((text > _A_FEW_LINES) | has_bar)
    return _Signs(is_page, is_dark_program, is_window | has_bar, unusual(is_sheet))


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


def _takes_the_games_place(span: Span, motion: Motion, signature: np.ndarray, playing: np.ndarray) -> bool:
    """Whether the screen is no play, and is unlike the pictures just before and after it."""
    start, end = span
    borders = [(start, start - 1)] * (start > 0) + [(end - 1, end)] * (end < len(playing))
    is_alive = np.sum(motion["changed"][start : end - 1] > _MOVES) > 0.4 * (end - start)
    if not borders or (playing[start:end].mean() > _MOST_OF_THE_TIME and (is_alive or end - start > motion.index.fps)):
        return False
    inside, outside = np.transpose(borders)
    return bool(unlike(signature, inside, outside).min() > _NEW_LAYOUT)


def _end_of_play(playing: np.ndarray, frame: int) -> int:
    return int(np.flatnonzero(playing[:frame]).max(initial=0))


def _is_menu(opened: int, start: int, hints: _Hints, fps: float) -> bool:
    """Whether a menu key led to the screen that shows from `start`, and no switch to another program."""
    since = _leading_to(opened, start, fps)
    return bool(hints.menu[since].any() and not hints.switching[since].any())


def _leading_to(first: int, last: int, fps: float) -> slice:
    """The frames in which a key could have put up the screens that begin from `first` to `last`."""
    return slice(max(first - round(_KEY_TO_SCREEN * fps), 0), last + 2)
