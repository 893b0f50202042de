"""What one episode adds to a diagnosis."""

from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from playmill._audit.audited import Audited, EpisodeData
from playmill._core.amounts import Amount
from playmill._core.series import mask_of, runs
from playmill._corpus.mouse_scales import measured_scale
from playmill._curate.features import window_features
from playmill._curate.windows import Cutting, cut_windows
from playmill._diagnose.tally import KIND_EDGES, KIND_GRID, Tally
from playmill._episode.controls import MOUSE, is_additive
from playmill._play.collisions import unhindered
from playmill._play.directions import MIN_PUSH
from playmill._play.equations import Equations
from playmill._play.paths import inputs_path, pose_path, true_travel, true_turn
from playmill._play.presses import PressRegression
from playmill._play.screens import menu_frames
from playmill._play.travel import read_travel
from playmill._vision.odometry.path import CameraPath
from playmill._vision.picture import REFERENCE_FPS

WINDOW_SECONDS = 2
_CUTTING = Cutting(Amount(WINDOW_SECONDS, "seconds"), Amount(WINDOW_SECONDS, "seconds"))
_SHORTEST_PART_SECONDS = 4
_NEW_GROUND_SECONDS = 20  # after which all ground counts as new again

Sums = dict[str, tuple[float, float]]  # as in `Tally`


class EpisodeEvidence(NamedTuple):
    parts: list[Tally]  # for equal stretches of the episode
    features: dict[str, np.ndarray]  # each is (windows,)


def episode_evidence(most_parts: int, episode: Audited) -> EpisodeEvidence:
    data = episode.load()
    play = data.play
    frames, fps = play.picture.frames, play.picture.fps
    pose = pose_path(data.timeline, episode.repair)
    path = pose or inputs_path(episode, play, data.motion.index.times)
    windows = cut_windows(episode, data.timeline, _CUTTING)
    features = window_features(episode, data.motion, play, pose, windows.starts, windows.ends)
    sound = ~mask_of([span[:2] for span in windows.unusable], frames)

    true_steps = true_travel(pose)
    travel = read_travel(play, true_steps)
    # The curves go by the picture alone, so that a corpus with a pose compares with one that has none.
    seen_travel = read_travel(play) if pose else travel
    usable = sound & _responsive_frames(data) & unhindered(play, seen_travel)
    regression = PressRegression(play, seen_travel, usable)
    pose_regression = None
    if true_steps is not None and true_steps.ndim == 2:
        pose_regression = PressRegression(play, travel, usable & unhindered(play, travel), true_steps * fps)
    movement_held = (np.abs(play.actions[:, travel.directions.any(axis=1)]) > MIN_PUSH) & sound[:, None]

    parts = []
    part_count = int(np.clip(frames // play.frames(_SHORTEST_PART_SECONDS), 1, most_parts))
    for start, end in pairwise(np.linspace(0, frames, part_count + 1).astype(int).tolist()):
        seconds = float(sound[start:end].sum()) / fps
        if not seconds:
            continue
        is_inside = (windows.starts >= start) & (windows.starts < end)
        inside = {name: values[is_inside] for name, values in features.items()}
        sums: Sums = {name: (np.nansum(values), np.sum(~np.isnan(values))) for name, values in inside.items()}
        sums["seconds_with_pose"] = (seconds * bool(pose), seconds)
        sums |= _timing_sums(data, start, end, seconds)
        sums |= _press_sums(movement_held[start:end], fps, seconds)
        sums |= _gain_sums(data, seconds)
        if path is not None:
            sums["new_ground"] = _new_ground(path, start, end)
        pairs = {name: np.array(pair, float) for name, pair in sums.items()}
        by_pose = pose_regression.equations(start, end) if pose_regression else Equations.empty()
        parts.append(Tally(seconds, regression.equations(start, end), by_pose, pairs, _count_kinds(inside)))
    return EpisodeEvidence(parts, features)


def _responsive_frames(data: EpisodeData) -> np.ndarray:
    """(frames,): where the log is aligned and the game can be expected to answer it."""
    findings = data.episode.result.findings
    ignored = [(finding.start_frame, finding.end_frame) for finding in findings if finding.kind == "no_response"]
    return data.play.aligned & ~mask_of(ignored, data.play.picture.frames) & ~menu_frames(data.play, data.motion)


def _timing_sums(data: EpisodeData, start: int, end: int, seconds: float) -> Sums:
    """The cuts a minute, the frame rate, and the log's offset in seconds."""
    episode, fps = data.episode, data.play.picture.fps
    cuts = sum(finding.kind == "cut" and start <= finding.start_frame < end for finding in episode.result.findings)
    sums = {"cuts": (60.0 * cuts, seconds), "fps": (fps * seconds, seconds)}
    if episode.sync is not None:
        middle = (start + end) // 2
        sums["offset"] = (float(episode.sync.alignment.offset_at(middle, middle)) / fps * seconds, seconds)
    return sums


def _press_sums(held: np.ndarray, fps: float, seconds: float) -> Sums:
    """The presses a minute, and the logarithm of their length. `held` is (frames, movement controls)."""
    if not held.shape[1]:
        return {}
    lengths = np.array([end - start for column in held.T for start, end in runs(column)]) / fps
    return {"presses": (60 * len(lengths), seconds), "log_press": (np.log(lengths).sum(), len(lengths))}


def _gain_sums(data: EpisodeData, seconds: float) -> Sums:
    """The gain of each control that turns the camera, as a logarithm, since players' settings differ by factors."""
    play = data.play
    sums = {}
    degrees = {}
    for column in np.flatnonzero(play.response.looks):
        name = play.controls[column]
        gains = np.abs(play.response.look[column])
        pan_per_unit = float(gains.max()) * REFERENCE_FPS / (play.picture.fps if is_additive(name) else 1)
        degrees[name] = np.degrees(pan_per_unit * true_turn(data.episode)[gains.argmax()])
        sums[f"log_pan {name}"] = (np.log(pan_per_unit) * seconds, seconds)
    # The pan falls short in quick turns. Tracked points give the camera's true turn.
    if "mouse_dx" in degrees and (scale := measured_scale(data.episode)):
        correction = scale.degrees / degrees["mouse_dx"]
        degrees |= {name: correction * degrees[name] for name in MOUSE if name in degrees}
    return sums | {f"log_degrees {name}": (np.log(value) * seconds, seconds) for name, value in degrees.items()}


def _new_ground(path: CameraPath, start: int, end: int) -> tuple[int, int]:
    """The first entries into a square of ground, and all entries. A square is a second's walk wide."""
    speeds = np.linalg.norm(path.steps[:, :2], axis=1)
    side = np.percentile(speeds, 75) * path.fps or 1
    stretch = round(_NEW_GROUND_SECONDS * path.fps) + 1
    first_entries = entries = 0
    for first in range(start, end, stretch):
        positions = path.position[first : min(first + stretch, end), :2]
        squares = np.floor(positions / side) @ (1, 1j)  # one complex number for each square
        first_entries += len(np.unique(squares)) - 1
        entries += int(np.count_nonzero(np.diff(squares)))
    return first_entries, entries


def _count_kinds(features: dict[str, np.ndarray]) -> np.ndarray:
    absent = np.zeros(len(features["brightness"]))
    bins = [np.searchsorted(edges, np.nan_to_num(features.get(name, absent))) for name, edges in KIND_EDGES.items()]
    return np.bincount(np.ravel_multi_index(bins, KIND_GRID), minlength=prod(KIND_GRID)).astype(float)
