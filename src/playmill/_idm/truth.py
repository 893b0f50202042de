"""The captured inputs of each recording that passes the audit, repaired, and where they can be trusted."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from playmill._audit.findings import count
from playmill._audit.result import Case
from playmill._curate.split import group_of
from playmill._curate.units import mouse_scale
from playmill._episode.controls import MOUSE
from playmill._episode.recording import Recording
from playmill._motion.picture import read_picture
from playmill._motion.record import Motion
from playmill._play.play import as_played, load_timeline
from playmill._play.screens import menu_frames
from playmill._run.pool import Pool
from playmill._series import mask_of

UNTITLED = "untitled"
_ALIKE = 1.3  # measured scales within this factor of a player's usual one are taken to be that one


@dataclass(frozen=True)
class Truth:
    case: Case
    times: np.ndarray  # of the frames
    inputs: dict[str, np.ndarray]  # a row for each frame, as in a repaired log
    sound: np.ndarray  # the frames that pass the audit and show no menu
    scale: float | None = None  # degrees for a count of the mouse
    assumed_title: str | None = None  # where it declares none

    @property
    def title(self) -> str:
        return title_of(self.case.recording) or self.assumed_title or UNTITLED

    @property
    def mark(self) -> str:
        """By this a model knows whom it was trained on, without holding their name."""
        who = self.group if self.case.recording.text("contributor") else self.case.digest
        return hashlib.sha256(f"{self.title}:{who}".encode(errors="replace")).hexdigest()[:10]

    @property
    def group(self) -> str:
        return group_of(self.case)

    @property
    def fps(self) -> float:
        return self.case.result.fps or 0.0

    @property
    def seconds(self) -> float:
        return float(self.sound.sum() / self.fps)

    @property
    def regime(self) -> str:
        """The devices that are in use."""
        used = [name for name, values in self.inputs.items() if values.any()]
        devices = {
            "controller" if n.startswith(("pad_", "action_")) else "mouse" if "mouse_" in n else "keyboard"
            for n in used
        }
        return " and ".join(sorted(devices)) or "idle"

    @property
    def player(self) -> str:
        """`record` says which of its recordings are a bot's. Whatever says nothing is taken for a person's."""
        return "bot" if (self.case.recording.text("player") or "").casefold() == "bot" else "person"


def title_of(recording: Recording) -> str | None:
    return (title := recording.text("title")) and title.casefold()


def read_truths(cases: list[Case], pool: Pool) -> tuple[list[Truth], list[str]]:
    """Also says which recordings are left out, and why."""
    reasons: dict[str, list[str]] = defaultdict(list)
    usable = []
    for case in cases:
        (reasons[why].append(case.result.id) if (why := _why_not(case)) else usable.append(case))
    truths = []
    for truth in pool.map(_read, usable):
        truths.append(truth) if truth.seconds >= 1 else reasons["no second passes the audit"].append(
            truth.case.result.id
        )
    warnings = [
        f"Left out, as {why}: {count(len(ids), 'recording')}, such as {ids[0]}." for why, ids in reasons.items()
    ]
    total, sound = (sum(own) for own in ((len(t.sound) / t.fps for t in truths), (t.seconds for t in truths)))
    if sound < 0.9 * total:
        warnings.append(
            f"Of the rest, {1 - sound / total:.0%} is left out for faults or menus. `audit` lists the faults."
        )
    return _with_scales(truths), warnings


def without_example(warning: str) -> str:
    """For a model's folder, which names nobody. A recording's id often holds its contributor's name."""
    return re.sub(", such as .*", ".", warning, flags=re.DOTALL)


def _why_not(case: Case) -> str | None:
    if case.recording.refuses_consent:
        return "its consent says no"
    if not case.readable:
        return "the video or the log is missing or unreadable"
    if not case.is_play:
        return "it is not a game with logged inputs"
    if not _captured(case):
        return "the inputs are inferred and not captured"
    return None


def _captured(case: Case) -> list[str]:
    inferred = case.recording.meta.get("inferred_controls")
    if isinstance(inferred, list) and inferred:
        return [name for name in case.result.controls if name not in inferred]
    return case.result.controls if case.recording.provenance == "captured" else []


def _read(case: Case) -> Truth:
    motion, result = Motion(case.digest or ""), case.result
    timeline = load_timeline(case.recording, motion)[0]
    inputs, play = (
        timeline.inputs(case.repair),
        as_played(timeline, read_picture(motion), case.repair, case.lag, case.sync),
    )
    faulty = mask_of([(f.start_frame, f.end_frame) for f in result.faults if not f.repairable], timeline.frames)
    doubtful = mask_of(
        [(w["start_frame"], w["end_frame"]) for w in result.windows if w["verdict"] == "inconsistent"], result.frames
    )
    sound = inputs.covered & ~faulty & ~doubtful[: timeline.frames] & ~menu_frames(play, motion)
    columns = {name: inputs.actions[:, result.controls.index(name)].copy() for name in _captured(case)}
    return Truth(case, motion.index.times, columns, sound)


def _with_scales(truths: list[Truth]) -> list[Truth]:
    """One scale for each player, and one that agrees with the title's declared scales.

    A measured scale is noisy, and is off by a fixed factor where the field of view is not declared.
    """
    found = [mouse_scale(truth.case) for truth in truths]
    factors, usual = defaultdict(list), defaultdict(list)
    for truth, scale in zip(truths, found, strict=True):
        recording = truth.case.recording
        undeclared = replace(
            recording, meta={k: v for k, v in recording.meta.items() if k != "mouse_degrees_per_count"}
        )
        if measured := mouse_scale(replace(truth.case, recording=undeclared)):
            usual[truth.title, recording.text("contributor")].append(measured[0])
            if scale and scale[1] == "declared":
                factors[truth.title].append(scale[0] / measured[0])
    scaled = []
    for truth, scale in zip(truths, found, strict=True):
        degrees, others = scale and scale[0], usual[truth.title, truth.case.recording.text("contributor")]
        if others and set(MOUSE) & truth.inputs.keys() and not (scale and scale[1] == "declared"):
            middle = float(np.median(others))
            degrees = degrees if degrees and not 1 / _ALIKE < degrees / middle < _ALIKE else middle
            degrees *= float(np.median(factors[truth.title] or 1))
        scaled.append(replace(truth, scale=degrees))
    return scaled
