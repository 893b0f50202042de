"""What a column's name says about it."""

import re
from typing import Literal

import numpy as np

POSE = ("pos_x", "pos_y", "pos_z", "yaw", "pitch")
MOUSE = ("mouse_dx", "mouse_dy")
IN_MENU = "in_menu"  # state: 1 while the controls work a menu, and not the player or the camera
OUTSIDE_GAME = "outside_game"  # state: 1 while another window has the focus
DEAD_ZONE = 0.1  # of a stick, which never rests at exactly 0
CONFIDENCE = "input_confidence"  # state: the chance that a row of inferred inputs is right

_SIDED = "shift|ctrl|control|alt|meta|cmd|command|super|win|option"
_NAMED = (
    "space|spacebar|tab|enter|return|esc|escape|backspace|delete|del|insert|home|end|menu|altgr|fn|up|down|left|right|"
    "(arrow_?)(up|down|left|right)|(up|down|left|right)_?arrow|page_?(up|down)|(caps|num|scroll)_?lock|print_?screen|"
    "minus|plus|equals?|comma|period|slash|backslash|semicolon|apostrophe|quote|backquote|backtick|grave|tilde|"
    "(left|right|l|r)_?bracket|bracket_?(left|right)"
)
_KEY = re.compile(
    rf".|f[12]?\d|((left|right|l|r)_?)?({_SIDED})(_?(left|right|l|r))?|{_NAMED}|(numpad|kp)_?\w+|num_?\d|key_\w+"
)
_BUTTON = re.compile(r"mouse_(left|right|middle|back|forward|x[12]|[3-9])")
_ADDITIVE = {*MOUSE, "mouse_wheel"}


def is_additive(name: str) -> bool:
    """Whether values add up over time, as mouse motion does, rather than hold."""
    return name in _ADDITIVE


def is_key(name: str) -> bool:
    """Whether this names a key or mouse button."""
    return bool(_KEY.fullmatch(name) or _BUTTON.fullmatch(name))


def names_control(name: str) -> bool:
    return is_additive(name) or is_key(name) or name.startswith(("pad_", "action_"))


def is_switch(name: str, values: np.ndarray) -> bool:
    """Whether the control is only ever on or off."""
    return not is_additive(name) and bool(np.all((values == 0) | (values == 1)))


def device_of(control: str) -> Literal["keyboard", "mouse", "pad", "other"]:
    if control.startswith("mouse_"):
        return "mouse"
    return "pad" if control.startswith("pad_") else "keyboard" if is_key(control) else "other"
