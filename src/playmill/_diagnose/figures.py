"""Every figure of a diagnosis, as a function of the evidence."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from playmill._diagnose.curves import (
    LENGTHS,
    USUAL,
    Way,
    curve,
    decay_seconds,
    onset_seconds,
    release_ratio,
    term_sizes,
)
from playmill._diagnose.study import WINDOW_SECONDS
from playmill._diagnose.tally import Tally
from playmill._episode.controls import is_additive
from playmill._play.equations import Equations
from playmill._play.presses import gait_of


class Figure(NamedTuple):
    name: str
    topic: Literal["response", "inputs", "motion", "coverage"]
    words: str
    unit: str
    least: float  # the smallest difference worth naming: a ratio if `relative`, else in the unit
    relative: bool = False
    control: str | None = None
    length: float | None = None  # of the press, in seconds


_SHIFT, _SHARE = "picture widths a second", "of the time"
_MEANS = (
    Figure("aim_speed", "inputs", "the speed of aiming", "degrees a second", 1.1, True),
    Figure("joint_speed", "inputs", "the speed of the joints", "units a second", 1.1, True),
    Figure("input_entropy", "inputs", "the entropy of the inputs", "bits", 0.15),
    Figure("idle_share", "inputs", "the time without input", _SHARE, 0.03),
    Figure("away_share", "inputs", "the time away from the controls", _SHARE, 0.03),
    Figure("presses", "inputs", "the rate of movement presses", "a minute", 1.1, True),
    Figure("movement_speed", "motion", "the speed of travel", "scene distances a second", 1.1, True),
    Figure("pixel_shift", "motion", "the picture's motion", _SHIFT, 1.1, True),
    Figure("blocked_share", "motion", "the time spent blocked", _SHARE, 0.03),
    Figure("slide_share", "motion", "the time spent sliding along walls", _SHARE, 0.03),
    Figure("cuts", "motion", "the rate of cuts", "a minute", 1),
    Figure("menu_share", "motion", "the time in menus", _SHARE, 0.03),
    Figure("consistency", "motion", "the consistency of inputs and picture", "", 0.05),
    Figure("brightness", "motion", "the brightness", "", 0.03),
    Figure("path_straightness", "coverage", "the straightness of the path", "", 0.03),
    Figure("new_ground", "coverage", "the share of the path that breaks new ground", "", 0.05),
)
# The picture's shift varies with the distance to the scene. A pose does not, and so needs far less play.
_POSE_PEAK = Figure(
    "pose_peak_speed", "response", "the speed that a press gives, by the pose,", "units a second", 1.1, True
)
_POSE_DECAY = Figure("pose_decay_seconds", "response", "the time to slow down, by the pose,", "s", 0.04)
_IMPACTS = Figure("impacts", "motion", "the rate of impacts", "a minute", 1)
_PRESS = Figure("press_seconds", "inputs", "the usual movement press", "s", 1.1, True)
_KINDS = Figure("kinds_of_play", "coverage", "the number of kinds of play", "", 1.1, True)


def statistics(tally: Tally, controls: list[str]) -> dict[Figure, float]:
    found = {figure: tally.mean(figure.name) for figure in _MEANS}
    found[_IMPACTS] = tally.mean("impacts") * 60 / WINDOW_SECONDS
    found[_PRESS] = float(np.exp(tally.mean("log_press")))
    # One over the chance that two windows are of one kind. Unlike a count of kinds, it does not grow with the corpus.
    windows, pairs = tally.kinds.sum(), tally.kinds @ (tally.kinds - 1)
    found[_KINDS] = windows * (windows - 1) / pairs if pairs else np.nan
    windows = tally.sums.get("idle_share", (0, 0))[1]
    for name in controls:
        # A log that lacks a control never used it.
        used = tally.sums.get(f"share_{name}", (0, 0))[0]
        figure = Figure(f"share_{name}", "inputs", f"the use of `{name}`", _SHARE, 0.03)
        found[figure] = used / windows if windows else np.nan
    return found


def responses(tally: Tally, ways: Mapping[str, Way]) -> dict[Figure, float]:
    """For each control and length of press, and for the movement controls together."""
    curves, offset = _curves(tally.equations, ways), tally.mean("offset")
    found: dict[Figure, float] = {}
    for name, way in ways.items():
        found |= _of_curves(name, curves[name], offset, way.moves)
        if not way.moves:
            unit = "degrees a count" if is_additive(name) else "degrees a second"
            figure = Figure("gain", "response", f"the gain of `{name}`", unit, 1.1, True, name)
            found[figure] = float(np.exp(tally.mean(f"log_degrees {name}")))
    if together := _together(curves, ways):
        found |= _of_curves(None, together, offset, True)
        # In the commonest gait. Of two controls for one way, the one that is pressed more.
        movers = sorted((name for name in ways if ways[name].moves), key=lambda name: ways[name].presses)
        peaks = {ways[name].name: curves[name][USUAL].max() for name in movers if gait_of(name) == gait_of(movers[-1])}
        for one, other in (("backward", "forward"), ("left", "right")):
            if one in peaks and other in peaks:
                words = f"the {one} response over the {other}"
                found[Figure(f"{one}_over_{other}", "response", words, "", 1.1, True)] = peaks[one] / peaks[other]
    posed = {name: way for name, way in ways.items() if name in tally.posed.names}
    if together := _together(_curves(tally.posed, posed), posed):
        found |= {_POSE_PEAK: float(together[USUAL].max()), _POSE_DECAY: decay_seconds(together[USUAL], USUAL)}
    return found


def _curves(equations: Equations, ways: Mapping[str, Way]) -> dict[str, dict[float, np.ndarray]]:
    sizes = term_sizes(equations, ways)
    return {name: {length: curve(sizes[name], way, length) for length in LENGTHS} for name, way in ways.items()}


def _together(curves: Mapping[str, dict[float, np.ndarray]], ways: Mapping[str, Way]) -> dict[float, np.ndarray]:
    """The movement controls' mean shape at the geometric mean of their peaks, each weighted by its presses."""
    peaks = {name: peak for name, way in ways.items() if way.moves and (peak := curves[name][USUAL].max()) > 0}
    if not peaks:
        return {}
    weights = [ways[name].presses for name in peaks]
    strength = np.exp(np.average(np.log(list(peaks.values())), weights=weights))
    shapes = {n: np.average([curves[name][n] / peak for name, peak in peaks.items()], 0, weights) for n in LENGTHS}
    return {length: shape * strength / shapes[USUAL].max() for length, shape in shapes.items()}


def _of_curves(
    control: str | None, curves: dict[float, np.ndarray], offset: float, moves: bool
) -> Iterator[tuple[Figure, float]]:
    of = "the movement controls" if control is None else f"`{control}`"
    onset = Figure("onset_seconds", "response", f"the delay before the picture answers {of}", "s", 0.02, False, control)
    yield onset, offset + onset_seconds(curves[LENGTHS[-1]])
    for length, shift in curves.items():
        peak = Figure("peak_shift", "response", f"the peak shift for {of}", _SHIFT, 1.1, True, control, length)
        release = Figure("release_ratio", "response", f"the shift at release over that while held, for {of},", "", 0.1)
        decay = Figure("decay_seconds", "response", f"the time to slow down after {of}", "s", 0.04)
        if moves:
            yield peak, float(shift.max())
        yield release._replace(control=control, length=length), release_ratio(shift, length)
        yield decay._replace(control=control, length=length), decay_seconds(shift, length)
