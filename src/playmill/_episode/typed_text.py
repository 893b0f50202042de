"""Find where a player types text, and take it out of the log.

Play uses a few keys again and again, holds some of them, and moves the mouse meanwhile. Text is a run of short taps on
many keys, most of which play does not use, with the hands otherwise at rest. docs/privacy.md has the limits.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from playmill._episode.controls import MOUSE, device_of
from playmill._episode.log import EventLog, Log, TableLog
from playmill._episode.presses import Presses, key_presses

Span = tuple[float, float]

_CHARACTER = re.compile(
    r"(key_)?(.|space(bar)?|minus|plus|equals?|comma|period|slash|backslash|semicolon|apostrophe|quote|backquote|"
    r"backtick|grave|tilde|\w*bracket\w*|oem\w+|intl\w+|vk\d+|(numpad|kp|num)_?(\d|decimal|add|subtract))"
)
_DIGIT = re.compile(r"(key_)?((numpad|kp|num)_?)?\d")
_ENTER = re.compile(r"(key_)?((numpad|kp)_?)?(enter|return)")
_BACKSPACE = re.compile(r"(key_)?backspace")
_STEERING = re.compile(r"(key_)?([a-z]|\w*(up|down|left|right)(_?arrow)?)")
_NO_STEERING = re.compile(r".*(shift|ctrl|control|alt|page).*")

# Seconds.
_LONGEST_TAP = 0.4
_LONGEST_HOLD = 15.0  # beyond it, a key is stuck or its release was lost
_MOUSE_REACH = 0.15  # motion this near a tap shows a hand on the mouse
_SHORTEST_REST = 0.8
_FLUENT_GAP = 0.6  # between two taps of fluent typing
_LONGEST_GAP = 2.5  # while the typist looks for a key
_STRETCH = 3.0  # a key belongs to the game if it recurs in several stretches of this length
_MARGIN = 0.2

_JITTER = 0.05  # of the mouse's usual motion: a resting hand or a shaking desk causes that much
_LEAST_STRETCHES = 3
_MOST_GAME_KEYS, _GAME_KEYS_SHARE = 12, 0.93  # English needs 17 letters and the space for that share


# The evidence that a tap gives, the first time in a run. Games bind the left hand's keys first, and of those, some
# are common in words and some are not. Every other key gives 1.
_USUAL_KEYS = {*"wasdqerf", "space"}
_LEFT_HAND_EVIDENCE = {
    **dict.fromkeys([*"wasder", "space"], 0.4),
    **dict.fromkeys("tgbc", 0.7),
    **dict.fromkeys("0123456789", 0.25),
    **dict.fromkeys("fv", 0.1),
    **dict.fromkeys("qzx", -0.2),
}
_WITH_BOTH_HANDS = 0.35  # the least for any key, once the right hand has left the mouse
_WHILE_PLAYING = 0.5  # of the right hand's evidence; the left hand then gives none
_REPEATED = 0.15  # of any key's evidence
_ENOUGH_EVIDENCE = 2.4
_SHORTEST_TEXT, _SHORTEST_SENT_TEXT, _SHORTEST_NUMBER = 5, 3, 6  # characters
_COMBO_KEYS, _COMBO_REPEATS = 6, 2.5  # a combo has no more keys than this, and taps each so many times


def without_typing(log: Log, fps: float) -> tuple[Log, list[Span]]:
    """The log without typed keys, and the spans of its clock in which they were typed."""
    tick = 1 / fps if log.clock == "frame" else 1.0
    row = log.period * tick if isinstance(log, TableLog) else 0.0
    presses = key_presses(log, tick)
    is_tap = presses.up - presses.down <= max(_LONGEST_TAP, 2.1 * row)
    is_text_key = _matching(presses.keys, _CHARACTER) | _matching(presses.keys, _ENTER)
    taps = presses.of(is_tap & is_text_key | _matching(presses.keys, _BACKSPACE))
    if len(taps.keys) < _SHORTEST_SENT_TEXT:
        return log, []
    holds = presses.of(~is_tap)
    hands = _Hands(log, tick, holds)
    playing = hands.are_playing(taps.down)
    game_keys = _game_keys(presses, taps, playing, holds)
    spans = []
    for run in _runs(taps, playing, game_keys, hands):
        keys, down = taps.keys[run].tolist(), taps.down[run]
        # Amid play, the hands rest for a moment now and then.
        at_rest = ~playing[run] & hands.rest_around(down)
        if _is_text(keys, ~at_rest, game_keys):
            spans.append((float(down[0] - _MARGIN) / tick, float(taps.up[run].max() + _MARGIN) / tick))
    return (_erased(log, spans) if spans else log), spans


def _matching(keys: np.ndarray, pattern: re.Pattern[str]) -> np.ndarray:
    return np.isin(keys, [key for key in np.unique(keys) if pattern.fullmatch(key)])


class _Hands:
    """When the player steers with a held key, or aims with the mouse. Times are in seconds."""

    def __init__(self, log: Log, tick: float, holds: Presses) -> None:
        steers = _matching(holds.keys, _STEERING) & ~_matching(holds.keys, _NO_STEERING)
        holds = holds.of(steers & (holds.up - holds.down < _LONGEST_HOLD))
        self._downs, self._ups = holds.down, np.sort(holds.up)
        self._axes = [_MouseAxis(*log.series(axis), tick) for axis in MOUSE if axis in log.controls]

    def are_playing(self, times: np.ndarray) -> np.ndarray:
        playing = np.searchsorted(self._downs, times) > np.searchsorted(self._ups, times, "right")
        for axis in self._axes:
            playing |= axis.moves_around(times)
        return playing

    def rest_around(self, times: np.ndarray) -> np.ndarray:
        """Whether each of these times lies in a rest that is long enough for typing."""
        offsets = np.linspace(-_SHORTEST_REST, _SHORTEST_REST, 21)
        playing = self.are_playing((times[:, None] + offsets).ravel()).reshape(len(times), -1)
        rests = np.lib.stride_tricks.sliding_window_view(~playing, len(offsets) // 2 + 1, axis=1)
        return rests.all(2).any(1)


class _MouseAxis:
    def __init__(self, times: np.ndarray, counts: np.ndarray, tick: float) -> None:
        self._times, self._tick = times, tick
        self._travelled = np.append(0, np.cumsum(np.abs(np.nan_to_num(counts))))
        moving = times[np.flatnonzero(np.diff(self._travelled))[::16]] * tick
        self._least = _JITTER * float(np.median(self._travel_from(moving))) if len(moving) else 0.0

    def moves_around(self, times: np.ndarray) -> np.ndarray:
        return np.minimum(self._travel_from(times - _MOUSE_REACH), self._travel_from(times)) > self._least

    def _travel_from(self, starts: np.ndarray) -> np.ndarray:
        first, last = (np.searchsorted(self._times, edge / self._tick) for edge in (starts, starts + _MOUSE_REACH))
        return self._travelled[last] - self._travelled[first]


def _game_keys(presses: Presses, taps: Presses, playing: np.ndarray, holds: Presses) -> set[str]:
    """Keys whose taps are no sign of text, as this game is played by tapping them."""
    resting = taps.of(~playing)
    counts = Counter(presses.keys.tolist()).most_common(_MOST_GAME_KEYS)
    frequent = {key for key, _ in counts}
    # Where a few keys make up nearly all presses, the recording cannot be mostly text.
    has_few_keys = sum(number for _, number in counts) >= _GAME_KEYS_SHARE * len(presses.keys)
    tapped = _recurring(resting) & frequent if has_few_keys else set()
    in_play = _recurring(taps.of(playing)) | _recurring(holds)
    # The usual keys are in every text too, so that play alone does not excuse a tap of them at rest.
    return tapped | (in_play - _USUAL_KEYS)


def _recurring(presses: Presses) -> set[str]:
    stretches = set(zip(presses.keys.tolist(), (presses.down // _STRETCH).tolist(), strict=True))
    return {key for key, number in Counter(key for key, _ in stretches).items() if number >= _LEAST_STRETCHES}


def _runs(taps: Presses, playing: np.ndarray, game_keys: set[str], hands: _Hands) -> Iterator[np.ndarray]:
    """The places of taps that could be one text."""
    is_play = playing & np.isin(taps.keys, [*game_keys, *_USUAL_KEYS])
    places = np.flatnonzero(~is_play)
    down = taps.down[places]
    gaps = np.diff(down)
    at_rest = ~playing[places[:-1]] & ~playing[places[1:]] & ~hands.are_playing(down[:-1] + gaps / 2)
    apart = gaps > np.where(at_rest, _LONGEST_GAP, _FLUENT_GAP)
    return (run for run in np.split(places, np.flatnonzero(apart) + 1) if len(run) >= _SHORTEST_SENT_TEXT)


def _is_text(keys: list[str], playing: np.ndarray, game_keys: set[str]) -> bool:
    characters = [(key, busy) for key, busy in zip(keys, playing.tolist(), strict=True) if _CHARACTER.fullmatch(key)]
    seen = {key for key, _ in characters}
    if _is_sent(keys, playing, game_keys):
        return True
    if all(map(_DIGIT.fullmatch, seen - _USUAL_KEYS)) and any(map(_DIGIT.fullmatch, seen)):
        at_rest = [key for key, busy in characters if not busy and key not in game_keys]
        return _is_number(list(filter(_DIGIT.fullmatch, at_rest)))
    unusual = [key for key, _ in characters if key not in _USUAL_KEYS]
    is_combo = len(set(unusual)) <= _COMBO_KEYS and len(unusual) >= max(_COMBO_REPEATS * len(set(unusual)), 1)
    return not is_combo and len(characters) >= _SHORTEST_TEXT and _evidence(characters, game_keys) >= _ENOUGH_EVIDENCE


def _evidence(characters: list[tuple[str, bool]], game_keys: set[str]) -> float:
    """`characters` has each tap's key, and whether the player was playing at the time."""
    taps = [(key.removeprefix("key_"), playing) for key, playing in characters if key not in game_keys]
    has_both_hands = any(key not in _LEFT_HAND_EVIDENCE for key, playing in taps if not playing)
    least = _WITH_BOTH_HANDS if has_both_hands else -np.inf
    total, seen = 0.0, set()
    for key, playing in taps:
        if key in _LEFT_HAND_EVIDENCE:
            evidence = 0.0 if playing else max(_LEFT_HAND_EVIDENCE[key], least)
        else:
            evidence = _WHILE_PLAYING if playing else 1.0
        total += evidence * (_REPEATED if key in seen else 1)
        seen.add(key)
    return total


def _is_sent(keys: list[str], playing: np.ndarray, game_keys: set[str]) -> bool:
    """Whether Enter or Backspace follows a few taps at rest, other than those that walk through a menu."""
    typed: list[str] = []
    for key, busy in zip(keys, playing.tolist(), strict=True):
        if _CHARACTER.fullmatch(key):
            typed += [] if busy else [key]
            continue
        is_navigation = len(set(typed)) < _SHORTEST_SENT_TEXT and set(typed) <= _USUAL_KEYS
        is_game = key in game_keys and set(typed) <= game_keys
        if len(typed) >= _SHORTEST_SENT_TEXT and not is_navigation and not is_game:
            return True
        typed = [] if _ENTER.fullmatch(key) else typed
    return False


def _is_number(digits: list[str]) -> bool:
    """A player who picks from a hotbar goes through it in order, seldom gets to slot 0, and picks none twice over."""
    if len(digits) < _SHORTEST_NUMBER:
        return False
    steps = np.abs(np.diff([int(digit[-1]) or 10 for digit in digits]))
    is_in_order = np.mean(steps <= 1) > 0.7
    is_few_slots = all(digit in "12345" for digit in digits)
    is_off_the_hotbar = any(digit == "0" or len(digit) > 1 for digit in digits) or (steps == 0).any()
    return bool(is_off_the_hotbar and not is_in_order and not is_few_slots)


def _erased(log: Log, spans: list[Span]) -> Log:
    """Each press that lies within a span goes, and so does each key that then has none left."""
    starts, ends = np.transpose(spans)

    def span_at(times: np.ndarray) -> np.ndarray:
        place = np.searchsorted(starts, times, "right") - 1
        return np.where(times <= ends[place], place, -1)

    unused = []
    for key in log.controls:
        if device_of(key) != "keyboard":
            continue
        times, values = log.series(key)
        is_down = np.nan_to_num(values) > 0
        # A row holds until the next one, unless the recorder logs no releases.
        until = times if is_down.all() else np.append(times[1:], times[-1])
        is_outside = (span_at(times) < 0) | (span_at(until) != span_at(times))
        press = np.cumsum(np.diff(is_down.astype(np.int8), prepend=0) > 0)
        stays = np.isin(press, press[is_down & is_outside])
        if not stays[is_down].any():
            # A column that was never used goes too, or the typed keys would show by their absence.
            unused.append(key)
        log = log.with_values(key, np.where(is_down & ~stays, 0.0, values))
    if isinstance(log, EventLog):
        # A key whose name is not known is read as state.
        state = {name: own for name, own in log.state_events.items() if (span_at(own[0]) < 0).any()}
        log = replace(log, state_events=state)
    return log.without(unused)
