"""Stretches in which the picture and the aligned inputs part ways, and why."""

from collections.abc import Iterator

import numpy as np

from playmill._audit.evidence import sharpen, support
from playmill._audit.findings import LEFT_OUT, Finding
from playmill._episode.controls import is_additive
from playmill._motion.picture import NOISE, Picture
from playmill._play.play import Play
from playmill._series import mask_of, runs, smooth


def find_spans(play: Play) -> list[Finding]:
    """Each check claims its frames, so that later ones do not name the same cause again."""
    findings: list[Finding] = []
    for check in (_other_log, _frozen, _missing_input, _no_response, _blocked):
        free = play.covered & ~mask_of([(f.start_frame, f.end_frame) for f in findings], play.picture.frames)
        findings += check(play, free)
    return findings


def _frozen(play: Play, free: np.ndarray) -> Iterator[Finding]:
    """A freeze, unlike a death or a menu, begins in the midst of play with no change of picture."""
    picture, moment = play.picture, play.frames(0.35)
    # The encoder sharpens a repeated frame now and then, which changes pixels but moves nothing.
    between = np.append(False, picture.still[:-1]) & np.append(picture.still[1:], False)
    same = picture.still | ((picture.shift < 0.001) & (picture.change < 0.012) & (picture.jump < 0.1))
    same |= between & (picture.shift < 0.004) & (picture.jump < 0.35)
    for start, end in runs(same, least=max(play.frames(0.18), picture.cadence + 2)):
        if picture.still[start:end].mean() < 0.7 or not start or not free[start:end].any():
            continue
        before = slice(max(start - moment, 0), start)
        turns = play.aiming[start:end]
        asked_to_turn = turns.sum() > 3 * NOISE and np.count_nonzero(turns) > 1
        moving = np.median(picture.shift[max(start - 3, 0) : start]) > 0.002
        leaps = end < picture.frames - 1 and (picture.jump[end] > 0.3 or picture.shift[end] > 0.02 + play.aiming[end])
        runs_on = moving and leaps and play.pushing[start:end].mean() > 0.4
        # A pause resumes where it stopped, whatever the mouse did meanwhile.
        paused = end < picture.frames - 1 and picture.jump[end : end + 2].max() < 0.1 and picture.shift[end] < 0.004
        paused = paused and np.abs(play.look[start:end].sum(0)).sum() * 30 / picture.fps > 10 * NOISE
        new_screen = any(start - 2 <= cut <= start for cut in picture.cuts) or (
            not moving and np.any((picture.change[before] > 0.04) & (picture.jump[before] > 0.4))
        )
        # A moment under a flash that washes the picture out can look still too.
        plain = leaps or (end - start > play.frames(0.4) and picture.valid[start:end].mean() > 0.5)
        if (asked_to_turn or runs_on) and plain and not (paused or new_screen or _was_deaf(play, start)):
            if _is_overlay(picture, start, end):
                continue
            yield Finding(
                "frozen_video",
                start,
                min(end + 1, picture.frames),
                f"The picture stands still for {play.lasting(start, end)} while the log goes on "
                f"{'turning' if asked_to_turn else 'moving'}: the capture repeated one frame.",
                LEFT_OUT,
            )


def _is_overlay(picture: Picture, start: int, end: int) -> bool:
    """Whether the still picture was laid over the scene, which then comes back as it was."""
    if end + 1 >= picture.frames:
        return False
    before, still, after = picture.motion.signature()[[start - 1, (start + end) // 2, end + 1]].astype(int)
    return bool(np.abs(after - before).mean() < 0.3 * np.abs(still - before).mean())


def _was_deaf(play: Play, frame: int) -> bool:
    """Whether the last turns before this frame already had no effect, as after a death."""
    recent = np.arange(max(frame - play.frames(3), 0), frame)
    recent = recent[play.aiming[recent] > 0][-play.frames(0.25) :]
    expected, seen = play.look[recent], play.picture.look[recent]
    followed = np.abs(seen).sum(1) > 0.2 * np.abs(expected).sum(1)
    return bool(play.aiming[recent].sum() > 3 * NOISE and followed.mean() < 0.3)


def _missing_input(play: Play, free: np.ndarray) -> Iterator[Finding]:
    picture, response, active = play.picture, play.response, play.actions != 0
    looks = response.looks
    if not looks.any() and picture.first_person:
        looks = np.array([name == "mouse_dx" for name in play.controls])
    held = np.array([not is_additive(name) for name in play.controls]) & ~looks
    moving = active[:, held & response.moves].any(1)
    # A key whose effect was not learned may still move the player, and so excuses motion for a moment.
    buttons = np.array([name.startswith("mouse_") for name in play.controls])
    unknown = held & ~response.moves & ~buttons & (active.mean(0) < 0.9)
    coasting = np.convolve(moving | active[:, unknown].any(1), np.ones(play.frames(0.7)))[: len(moving)] > 0
    found: list[tuple[int, int, str]] = []
    # Turns that no control accounts for would be mistaken for travel.
    if held.any() and (response.looks.any() if picture.first_person else response.moves.any()):
        spans = runs(free & ~moving, least=play.frames(1.5))
        found += [(*span, "keys") for span in spans if _travels(play, *span, coasting)]
    if looks.any():
        spans = runs(free & ~active[:, looks].any(1), least=play.frames(2))
        found += [(*span, "look") for span in spans if _turns_by_hand(play, *span)]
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


def _travels(play: Play, start: int, end: int, coasting: np.ndarray) -> bool:
    """Whether the player goes on moving after momentum has run out, for longer than a blast would throw them."""
    speed = np.abs(smooth(play.picture.forward[start:end], play.frames(0.25)))
    fast = (speed > 0.6 * NOISE)[~coasting[start:end]]
    return bool(fast.sum() > play.frames(0.9) and fast.mean() > 0.35)


def _turns_by_hand(play: Play, start: int, end: int) -> bool:
    """Whether the camera turns, beyond what the log says, as a hand turns it: in strokes, at many speeds.

    Strafing past a wall shifts the picture smoothly. A game that turns the camera itself, as towards a dead player's
    killer, does so at one speed.
    """
    picture, span = play.picture, slice(start, end)
    pan, steady = play.stray_pan[span], play.stray_turn[span]
    fast = steady > 3 * NOISE
    # In narrow corridors the picture strays all the time, so the span must stand out from the rest.
    elsewhere = (play.stray_turns - fast.sum()) / max(picture.frames - (end - start), play.frames(5))
    strokes = len(runs(fast, bridge=play.frames(0.06)))
    swings = strokes >= 2 and fast.sum() >= play.frames(0.14) and fast.mean() >= max(0.04, 2 * elsewhere)
    if not picture.first_person:
        return bool(swings and not play.pushing[span].any())
    # Over two frames or more, so that a weapon's shaking cancels.
    apart = 2 * play.frames(0.03)
    clear = picture.valid[span] & (picture.jump[span] < 0.25)
    jerks = (np.abs(pan[apart:] - pan[:-apart]) > 1.8 * NOISE)[clear[apart:] & clear[:-apart]]
    if jerks.sum() < play.frames(0.25) or jerks.mean() < 0.12:
        return False
    varied = swings and np.percentile(steady[fast], 90) > 1.3 * np.percentile(steady[fast], 35)
    if np.mean(np.abs(smooth(picture.forward[span], play.frames(0.25))) > 0.5 * NOISE) > 0.35:
        return bool(varied or (jerks.sum() >= play.frames(0.5) and jerks.mean() > max(0.2, 6 * elsewhere)))
    return bool(varied and strokes >= 4 and fast.mean() > 0.12)  # a player who does not walk may be dead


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
    picture = play.picture
    agreement = support(sharpen(picture.look[:, 0], play.beat), sharpen(play.look[:, 0], play.beat)) * (
        free & picture.valid
    )
    aimed = play.aiming > 0
    # The stretch reaches as far as turns match less than half as well as they do elsewhere.
    usual = np.percentile(agreement[aimed], 70) if aimed.any() else 0
    total = np.append(0, np.cumsum(agreement - 0.4 * usual * aimed - 1e-3))
    length = play.frames(3)
    for start, end in runs(smooth(np.diff(total), length) < 0, least=length):
        first, last = max(start - length // 2, 0), min(end + length // 2, picture.frames)
        end = first + int(total[first : last + 1].argmin())
        start = first + int(total[first : end + 1].argmax())
        if runs(~aimed[start:end], least=max(0.4 * (end - start), play.frames(2))):
            continue  # a log that is silent for so long has lost its inputs
        long = end - start > play.frames(4.5)  # sliding along a wall can drown the turns for a few seconds
        if long and agreement[start:end].sum() < -12 and _turns_by_hand(play, start, end):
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
