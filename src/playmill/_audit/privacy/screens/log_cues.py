"""What the log says about who has the screen: the game, or another program."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from playmill._core.series import runs, smooth
from playmill._episode.controls import DEAD_ZONE, IN_MENU, OUTSIDE_GAME, device_of, is_additive
from playmill._episode.log import Inputs, Log
from playmill._vision.record import Motion

# Shares of the pixels that change in a step.
_CLEAR_CHANGE = 0.002
_A_FEW_SPRITES = 0.05

_SHORTEST_STIR = 2  # steps; a keyframe stirs a picture for one
_LEAST_STIRS = 3  # an encoder sharpens a new picture in one go, or two

# Shares of frames.
_LIVE_SHARE = 0.4  # change during play; a desktop is still in most
_LIVE_SHARE_NEARBY = 0.2
_ACTIVE_SHARE = 0.25  # have input during play
_MOST_HELD_IN_A_MENU = 0.6  # a menu takes only taps

# Seconds.
_PLAY_CONTEXT = 2  # over which those shares are taken
_KEY_TO_SCREEN = 1.0
_KEY_TO_CLOSE = 0.5
_LATE_KEY = 0.2  # a log may be this far behind its picture

_MENU_KEY = re.compile(r"(key_)?(esc(ape)?|tab|pause|[imp]|f\d+)|pad_(start|select)")
_CONFIRM_KEY = re.compile(r"(key_)?(enter|return|space(bar)?)|pad_(south|east|west|north|start|select)")
_ALT = re.compile(r"(key_)?((left|right|l|r)_?)?(alt|option)(_?(left|right|l|r))?")
_TAB = re.compile(r"(key_)?tab")
_SYSTEM_KEY = re.compile(r"(key_)?((left|right|l|r)_?)?(win|meta|cmd|command|super)(_?(left|right|l|r))?|pad_guide")


@dataclass(frozen=True)
class LogCues:
    """Each array has a boolean for each frame. A screen is given by its first frame, `start`, and its `end`."""

    fps: float
    playing: np.ndarray  # the picture changes while the player acts
    holding: np.ndarray  # a key or a stick
    pointing: np.ndarray  # the mouse moves
    stirring: np.ndarray  # something small moves
    menu: np.ndarray  # a menu is open, or a key that opens one is down
    switching: np.ndarray  # Alt+Tab, or the system's key
    unfocused: np.ndarray  # the recorder says that the game has lost the focus
    clicking: np.ndarray
    confirming: np.ndarray  # Enter, Space or a pad's button goes down
    key_goes_down: np.ndarray  # (frames, keys)

    def menu_key_leads_to(self, start: int) -> bool:
        """Whether a menu key, and no switch of program, came between the last play and this screen.

        A game's settings are some clicks away from the key that opened its menu.
        """
        last_played = int(np.flatnonzero(self.playing[:start]).max(initial=0))
        leading = self._leading_to(last_played, start)
        return bool(self.menu[leading].any() and not self.switching[leading].any())

    def switch_leads_to(self, start: int) -> bool:
        return bool(self.switching[self._leading_to(start, start)].any())

    def key_closes(self, start: int, end: int) -> bool:
        """Whether a confirming key, or the key that opened this screen, brings the game back.

        Only the game's screens close that way. The way back from another program is a click or a switch.
        """
        reach = round(_KEY_TO_CLOSE * self.fps)
        opening = slice(max(start - reach, 0), start + 1)
        closing = slice(max(end - reach, start + 1), end - 1)
        if self.switch_leads_to(start) or (self.switching | self.clicking)[closing].any():
            return False
        if self.holding[start:end].mean() > _MOST_HELD_IN_A_MENU:
            return False  # some key goes down just before the end by chance
        toggles = self.key_goes_down[opening].any(0) & self.key_goes_down[closing].any(0)
        play_resumes = self.playing[end : end + round(2 * _KEY_TO_SCREEN * self.fps)].any()
        return bool(play_resumes and (toggles.any() or self.confirming[closing].any()))

    def steers_a_sprite(self, start: int, end: int) -> bool:
        """Whether something small starts and stops again and again under held keys, with no cursor to blame."""
        is_steered = self.holding[start:end].mean() > _MOST_HELD_IN_A_MENU and not self.pointing[start:end].any()
        return is_steered and len(runs(self.stirring[start:end], least=_SHORTEST_STIR)) >= _LEAST_STIRS

    def _leading_to(self, first: int, last: int) -> slice:
        """The frames in which a key could have put up the screens that begin from `first` to `last`."""
        return slice(max(first - round(_KEY_TO_SCREEN * self.fps), 0), last + round(_LATE_KEY * self.fps))


def read_cues(motion: Motion, log: Log, inputs: Inputs) -> LogCues:
    """`inputs` has a row for each frame."""
    is_down = np.abs(inputs.actions) > DEAD_ZONE
    goes_down = np.diff(is_down.astype(np.int8), axis=0, prepend=0) > 0

    def columns(matches: Callable[[str], object]) -> list[bool]:
        return [bool(matches(name)) for name in log.controls]

    def any_down(matches: Callable[[str], object]) -> np.ndarray:
        return is_down[:, columns(matches)].any(1)

    def state(name: str) -> np.ndarray:
        return inputs.state[:, log.state.index(name)] > 0 if name in log.state else np.zeros(len(inputs.state), bool)

    acting = any_down(lambda name: name != "mouse_wheel") if log.controls else np.ones(len(is_down), bool)
    holding = any_down(lambda name: device_of(name) != "mouse")
    alt_tab = any_down(_ALT.fullmatch) & any_down(_TAB.fullmatch)
    return LogCues(
        fps=float(motion.index.fps),
        playing=_playing(motion, acting, holding),
        holding=holding,
        pointing=any_down(is_additive),
        stirring=(motion["moved"] > 0) & (motion["changed"] < _A_FEW_SPRITES),
        menu=any_down(_MENU_KEY.fullmatch) | state(IN_MENU),
        switching=alt_tab | any_down(_SYSTEM_KEY.fullmatch),
        unfocused=state(OUTSIDE_GAME),
        clicking=any_down(lambda name: device_of(name) == "mouse" and not is_additive(name)),
        confirming=goes_down[:, columns(_CONFIRM_KEY.fullmatch)].any(1),
        key_goes_down=goes_down[:, columns(lambda name: device_of(name) == "keyboard")],
    )


def _playing(motion: Motion, acting: np.ndarray, holding: np.ndarray) -> np.ndarray:
    """Whether the picture clearly changes under any input, or changes at all under a held key."""
    fps = float(motion.index.fps)
    changed = np.nan_to_num(motion["changed"])

    def share(mask: np.ndarray) -> np.ndarray:
        return smooth(mask, _PLAY_CONTEXT * fps)

    moves_with_input = (share(changed > _CLEAR_CHANGE) > _LIVE_SHARE) & (share(acting) > _ACTIVE_SHARE)
    stirs_with_keys = (share(changed > 0) > _LIVE_SHARE) & (share(holding) > _ACTIVE_SHARE)
    # It must change both just before and just after, so that the first and last moments of a still screen are no play.
    is_live = smooth(changed > 0, fps / 2) > _LIVE_SHARE_NEARBY
    frames = np.arange(len(changed))
    reach = round(fps / 4) + 2
    is_live_around = is_live.take(frames - reach, mode="clip") & is_live.take(frames + reach, mode="clip")
    return (moves_with_input | stirs_with_keys) & is_live_around
