"""Stretches in which the picture and the aligned inputs part ways, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from playmill._audit.evidence import sharpen, support
from playmill._audit.findings import LEFT_OUT, Finding
from playmill._audit.picture import NOISE, Picture
from playmill._audit.response import Response
from playmill._audit.series import mask_of, runs, smooth
from playmill._episode.controls import is_additive


@dataclass(frozen=True)
class Play:
    """A picture with the inputs that belong to it."""

    picture: Picture
    controls: list[str]
    actions: np.ndarray
    covered: np.ndarray
    response: Response

    @cached_property
    def look(self) -> np.ndarray:
        """(frames, 2): the pan that the inputs should cause."""
        return self.actions @ self.response.look

    @cached_property
    def aiming(self) -> np.ndarray:
        """How far the inputs should turn the camera in each step, in radians."""
        return np.abs(self.look).sum(1) * 30 / self.picture.fps

    @cached_property
    def pushing(self) -> np.ndarray:
        """Whether the player asks to move; opposite keys cancel."""
        return (self.actions @ np.sign(self.response.travel)).round(1).any(1)

    def frames(self, seconds: float) -> int:
        return max(round(seconds * self.picture.fps), 1)

    def lasting(self, start: int, end: int) -> str:
        return f"{(end - start) / self.picture.fps:.1f} s"


def find_spans(play: Play) -> list[Finding]:
    """Each check claims its frames, so that later ones do not name the same cause again."""
    findings: list[Finding] = []
    for check in (_frozen, _missing_input, _no_response, _other_log, _blocked):
        free = play.covered & ~mask_of([(f.start_frame, f.end_frame) for f in findings], play.picture.frames)
        findings += check(play, free)
    return findings


def _frozen(play: Play, free: np.ndarray) -> Iterator[Finding]:
    """A freeze, unlike a death or a menu, begins in the midst of play with no change of picture."""
    picture, moment = play.picture, play.frames(0.35)
    # The encoder sharpens a repeated frame now and then, which changes pixels but moves nothing.
    same = picture.still | ((picture.shift < 0.001) & (picture.change < 0.012) & (picture.jump < 0.1))
    for start, end in runs(same, least=max(play.frames(0.18), picture.cadence + 2)):
        if picture.still[start:end].mean() < 0.7 or not start:
            continue
        before = slice(max(start - moment, 0), start)
        turns = play.aiming[start:end]
        asked_to_turn = turns.sum() > 3 * NOISE and np.count_nonzero(turns) > 1
        moving = np.median(picture.shift[max(start - 3, 0) : start]) > 0.002
        leaps = end < picture.frames - 1 and (picture.jump[end] > 0.3 or picture.shift[end] > 0.02)
        runs_on = moving and leaps and play.pushing[start:end].mean() > 0.4
        # A pause resumes where it stopped, whatever the mouse did meanwhile.
        paused = end < picture.frames - 1 and picture.jump[end] < 0.1 and picture.shift[end] < 0.004
        paused = paused and np.abs(play.look[start:end].sum(0)).sum() * 30 / picture.fps > 10 * NOISE
        new_screen = any(start - 2 <= cut <= start for cut in picture.cuts) or (
            not moving and picture.change[before].max() > 0.06
        )
        if (asked_to_turn or runs_on) and not (paused or new_screen or _was_deaf(play, start)):
            yield Finding(
                "frozen_video",
                start,
                min(end + 1, picture.frames),
                f"The picture stands still for {play.lasting(start, end)} while the log goes on "
                f"{'turning' if asked_to_turn else 'moving'}: the capture repeated one frame.",
                LEFT_OUT,
            )


def _was_deaf(play: Play, frame: int) -> bool:
    """Whether the last turns before this frame already had no effect, as after a death."""
    recent = np.arange(max(frame - play.frames(3), 0), frame)
    recent = recent[play.aiming[recent] > 0][-play.frames(0.25) :]
    expected, seen = play.look[recent], play.picture.look[recent]
    followed = np.abs(seen).sum(1) > 0.2 * np.abs(expected).sum(1)
    return bool(play.aiming[recent].sum() > 3 * NOISE and followed.mean() < 0.3)


def _missing_input(play: Play, free: np.ndarray) -> Iterator[Finding]:
    picture, active = play.picture, play.actions != 0
    if not active.any():
        return
    looks = play.response.looks
    if not looks.any() and picture.first_person:
        looks = np.array([name == "mouse_dx" for name in play.controls])
    held = np.array([not is_additive(name) for name in play.controls]) & ~looks
    # A key too rare to be learned may still move the player, if it is held for more than a tap.
    keys = active[:, held & play.response.moves].any(1)
    for column in np.flatnonzero(held & ~play.response.moves):
        if not play.controls[column].startswith("mouse_") and active[:, column].mean() < 0.9:
            keys |= mask_of(runs(active[:, column], least=play.frames(0.4)), picture.frames)
    found: list[tuple[int, int, str]] = []
    if held.any() and (play.response.moves.any() or picture.first_person):
        spans = runs(free & ~keys, least=play.frames(1.4))
        found += [(*span, "keys") for span in spans if _travels(play, *span)]
    if looks.any():
        spans = runs(free & ~active[:, looks].any(1), least=play.frames(0.9))
        found += [(*span, "look") for span in spans if _turns(play, *span, keys)]
    for start, end in runs(mask_of([(start, end) for start, end, _ in found], picture.frames)):
        lost = {kind for first, _, kind in found if start <= first < end}
        what = {
            "keys": "the player keeps moving while no movement key is down",
            "look": f"the camera keeps turning with no input from {_named(play, looks)}",
        }
        yield Finding(
            "missing_input",
            start,
            end,
            f"For {play.lasting(start, end)} {' and '.join(what[kind] for kind in sorted(lost))}: "
            "the recorder lost those inputs.",
            LEFT_OUT,
        )


def _travels(play: Play, start: int, end: int) -> bool:
    """Whether the player goes on moving after momentum has run out."""
    speed = np.abs(smooth(play.picture.forward[start:end], play.frames(0.25)))[play.frames(0.7) :]
    fast = speed > 0.7 * NOISE
    DEBUG.append(("keys", start, end, fast.sum() / play.picture.fps, fast.mean()))
    return bool(fast.sum() > play.frames(0.7) and fast.mean() > 0.25)


def _turns(play: Play, start: int, end: int, keys: np.ndarray) -> bool:
    """Whether the camera turns too fast for strafing past a wall, and for too long to be one stray step."""
    pan = play.picture.look[start:end, 0] * (play.picture.jump[start:end] < 0.45)
    steady = np.minimum(np.abs(pan[1:]), np.abs(pan[:-1])) * (pan[1:] * pan[:-1] > 0)
    limit = np.where(smooth(keys, play.frames(1))[start + 1 : end] > 0, 8 * NOISE, 3 * NOISE)
    bursts = runs(steady > limit, bridge=play.frames(0.1))
    DEBUG.append(("look", start, end, len(bursts), (steady > limit).sum()))
    speeds = steady[steady > limit]
    if len(bursts) < 2 or len(speeds) < play.frames(0.2) or steady.mean() < 0.5 * NOISE:
        return False
    # A game that turns the camera itself, as towards a dead player's killer, does so at one speed. No hand does.
    slow, fast = np.percentile(speeds, [35, 90])
    return bool(fast > 1.35 * slow or not play.picture.first_person)


DEBUG = []


def _named(play: Play, columns: np.ndarray) -> str:
    return " or ".join(name for name, chosen in zip(play.controls, columns, strict=True) if chosen)


def _no_response(play: Play, free: np.ndarray) -> Iterator[Finding]:
    picture, length = play.picture, play.frames(0.6)
    asked = play.aiming > 0
    expected = smooth(np.abs(play.look).sum(1), length)
    seen = smooth(np.minimum(np.abs(picture.look), np.abs(play.look)).sum(1), length)
    deaf = asked & (seen < 0.15 * expected) & (expected > 0.3 * NOISE)
    for first, last in runs(~(asked & ~deaf) & free):
        ignored = first + np.flatnonzero(deaf[first:last])
        if len(ignored) >= play.frames(0.2) and ignored[-1] - ignored[0] >= play.frames(0.5):
            start, end = int(ignored[0]), int(ignored[-1]) + 1
            message = f"For {play.lasting(start, end)} the camera ignores the controls: a death, a menu or a pause."
            yield Finding("no_response", start, end, message)


def _other_log(play: Play, free: np.ndarray) -> Iterator[Finding]:
    """Both the camera and the log turn, for long, and never together."""
    picture, length = play.picture, play.frames(4)
    usable = free & picture.valid
    expected, seen = sharpen(play.look[:, 0]), sharpen(picture.look[:, 0])
    agreement = support(seen, expected) * usable
    both_turn = np.minimum(
        *(smooth((np.abs(x) > 3 * NOISE) & usable, length) for x in (play.look[:, 0], picture.look[:, 0]))
    )
    wrong = smooth(agreement, length) < -0.05
    for start, end in runs(wrong, bridge=length // 2, least=length):
        if np.mean(both_turn[start:end] > 0.08) > 0.5 and agreement[start:end].sum() < -20:
            start, end = max(start - length // 4, 0), min(end + length // 4, picture.frames)
            yield Finding(
                "log_mismatch",
                start,
                end,
                f"For {play.lasting(start, end)} the camera turns and so does the log, but not together: "
                "this part of the log belongs to other footage.",
                LEFT_OUT,
            )


def _blocked(play: Play, free: np.ndarray) -> Iterator[Finding]:
    picture = play.picture
    stuck = smooth(np.abs(picture.forward) + np.abs(picture.look[:, 0] - play.look[:, 0]), play.frames(0.2))
    for start, end in runs(free & play.pushing & picture.valid & (stuck < 0.15 * NOISE), 2, play.frames(0.7)):
        message = f"For {play.lasting(start, end)} a movement key is held and the player stays put, as against a wall."
        yield Finding("blocked", start, end, message)
