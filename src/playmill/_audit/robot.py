"""Check a robot's log against a camera.

The state says where the joints are, so an offset between it and the picture is the recorder's. The actions only say
where they should go, and the arm's lag behind them is no fault.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from playmill._audit.findings import Finding, count
from playmill._audit.freezes import robot_freezes
from playmill._audit.match import LIKELY, SURE, Match, match_motion
from playmill._episode.log import TableLog
from playmill._episode.timeline import Alignment, Sync, Timeline
from playmill._motion.picture import Picture
from playmill._play.joints import Following, are_moving, joint_steps
from playmill._series import mask_of, running_median, smooth, window_means

SLOWEST_ARM = 0.5  # seconds by which an arm may trail its commands


@dataclass(frozen=True)
class Arm:
    """What later steps need to know of a robot's audit."""

    following: Following | None
    confirmed: bool = False  # whether the picture was seen to follow the log
    unrelated: bool = False  # as in `View`
    hop: int = 1  # frames from one block of the picture to the next; each is twice as long
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the blocks: up to 1, or NaN

    def consistency(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        series = np.full(max(int(ends.max(initial=0)), (len(self.scores) + 1) * self.hop), np.nan)
        series[self.hop // 2 :][: len(self.scores) * self.hop] = np.repeat(self.scores, self.hop)
        return window_means(series, starts, ends).clip(0, 1)


@dataclass(frozen=True)
class View:
    """How one camera's picture lies against the joints."""

    sync: Sync | None
    match: Match | None
    change: tuple[int, int] | None = None  # the offsets early and late, if they differ
    unrelated: bool = False  # both move for long, and at no offset together
    contrary: bool = False  # besides, each moves briskly while the other rests


def check_robot(
    timeline: Timeline, picture: Picture, following: Following | None, declared: int | None, given: int | None
) -> tuple[View, Sync | None, int, list[Finding]]:
    """The main camera's view, the alignment to use, the lag to leave in, and what there is to say of them.

    `declared` is the arm's lag, which only matters without a state. A `given` offset replaces the measured one.
    """
    fps, frames, lag = timeline.fps, timeline.frames, 0 if following else declared or 0
    unknown = following is None and declared is None
    expected = range(round(SLOWEST_ARM * fps) + 1) if unknown else range(lag, lag + 1)
    view = see(timeline, picture, following, expected if given is None else range(given, given + 1))
    findings = _lag_findings(following, frames, fps) if following else []
    if given is not None:
        sync = Sync(Alignment(offsets=(float(given),)))
        return View(view.sync and sync, view.match), sync, lag, findings
    if view.change:
        return view, None, lag, [*findings, _changing_offset(frames, *view.change)]
    if view.sync is None:
        verdict = robot_mismatch(frames) if view.contrary else Finding("cannot_tell", 0, frames, _why_not(view))
        return view, None, lag, [*findings, verdict]
    # A servo's lag varies with the move, so against the actions no offset is exact.
    sync = view.sync if following else replace(view.sync, blur=max(view.sync.blur, round(0.05 * fps), 1))
    offset = round(sync.alignment.offsets[0])
    if unknown and -sync.blur <= offset < expected.stop:
        lag = max(offset, 0)
        message = (
            f"The picture trails the actions by {count(offset, 'frame')}. With no state that follows them, the arm's "
            "own lag cannot be told from a recorder's offset, so this is left as it is."
        )
        findings.append(Finding("cannot_tell", 0, frames, message))
    elif sync.blur > 0.1 * fps or 0 < abs(offset - lag) <= sync.blur:
        message = f"The log fits the picture, but its offset is known only to within {count(sync.blur, 'frame')}."
        findings.append(Finding("cannot_tell", 0, frames, message))
    return view, sync, lag, findings


def effects(following: Following | None, fps: float) -> dict[str, str]:
    if following is None:
        return {}
    return {action: f"moves {state}, {following.lag / fps:.2f} s later" for action, state in following.columns.items()}


def see(timeline: Timeline, picture: Picture, following: Following | None, expected: range) -> View:
    """An offset among the `expected` needs less evidence."""
    fps, log, span = timeline.fps, timeline.log, round(float(timeline.positions[-1]))
    first, last = (round(end / timeline.unit) for end in log.span)
    surplus = span - (last - first) if isinstance(log, TableLog) else 0
    first, last = max(first, -round(40 * fps)), min(last, span + round(40 * fps))
    if last - first < 8:
        return View(None, None)
    steps = joint_steps(timeline, following, np.arange(first, last + 1.0))
    match = match_motion(picture.motion, timeline.positions, steps, first, surplus, fps)
    if match is None:
        return View(None, None)
    offset, blur, evidence = match.best(expected=expected.start)
    if isinstance(log, TableLog):
        blur = max(blur, round(log.period / timeline.unit) - 1)  # a slower log does not show single frames
    if change := match.change():
        return View(None, match, change)
    if evidence > (LIKELY if expected.start - blur <= offset < expected.stop + blur else SURE):
        return View(Sync(Alignment(offsets=(float(offset),)), blur), match)
    near = (match.offsets >= expected.start - 2) & (match.offsets < expected.stop + 2)
    brisk, still = _extremes(picture.change[:-1], fps)
    told = np.sum(~np.isnan(match.chances[:, near]).all(1)) * (match.length // 2)
    unrelated = told > 6 * fps and brisk.sum() > 2 * fps and match.evidence.sum(0)[near].max() < 1
    own = aligned_steps(timeline, following, expected.start)[: len(brisk)]
    hurried, resting = _extremes(np.linalg.norm(own, axis=1), fps)[0], ~are_moving(own, fps)
    # Either alone has a harmless cause: someone else moves in view, or the arm moves out of it.
    contrary = min(np.sum(brisk[: len(own)] & _amid(resting, fps)), np.sum(hurried & _amid(still, fps)[: len(own)]))
    return View(None, match, None, bool(unrelated), bool(unrelated and contrary > 0.25 * fps))


def _extremes(speed: np.ndarray, fps: float) -> tuple[np.ndarray, np.ndarray]:
    """Which steps are among the fast ones, and which hardly above the floor. Mere noise has neither."""
    speed = running_median(speed[:, None], max(fps / 4, 3))[:, 0]  # a keyframe is no motion
    low, high = np.percentile(speed, [3, 90])
    part = (speed - low) / (high - low) if high > 2 * low + 1e-4 else np.full(len(speed), np.nan)
    return part > 0.4, part < 0.1


def _amid(mask: np.ndarray, fps: float) -> np.ndarray:
    return smooth(mask, fps / 4) > 0.99


def aligned_steps(timeline: Timeline, following: Following | None, offset: float) -> np.ndarray:
    return joint_steps(timeline, following, timeline.positions - offset)


def frozen(
    timeline: Timeline, picture: Picture, following: Following | None, offset: float, trusted: bool
) -> list[Finding]:
    steps = aligned_steps(timeline, following, offset)[: picture.frames]
    return list(robot_freezes(picture, np.pad(steps, ((0, picture.frames - len(steps)), (0, 0))), trusted))


def arm_of(view: View, picture: Picture, following: Following | None, freezes: list[Finding]) -> Arm:
    match, sync = view.match, view.sync
    if match is None or sync is None:
        return Arm(following, unrelated=view.unrelated)
    place = np.abs(match.offsets - sync.alignment.offsets[0]).argmin()
    scores, ends = np.maximum(1 - 4 * match.chances[:, place], -1), match.starts + match.length
    # A block in which little shows, as when the arm is out of view, can agree but not disagree.
    shows = window_means(np.append(_extremes(picture.change[:-1], picture.fps)[0], 0.0), match.starts, ends) > 0.3
    stuck = mask_of([(f.start_frame, f.end_frame) for f in freezes], picture.frames).astype(float)
    judged = (shows | (scores > 0.5)) & (window_means(stuck, match.starts, ends) == 0)
    return Arm(following, True, False, match.length // 2, np.where(judged, scores, np.nan))


def robot_mismatch(frames: int) -> Finding:
    return Finding(
        "log_mismatch",
        0,
        frames,
        "The picture moves and so do the joints, but at no offset do they agree: the log belongs to other footage, "
        "or is more than 2 s out of step.",
        "Pair the video with its own log. `curate` leaves the recording out.",
    )


def _changing_offset(frames: int, early: int, late: int) -> Finding:
    return Finding(
        "clock_drift",
        0,
        frames,
        f"The picture trails the log by {count(early, 'frame')} early on and by {late} later: the clocks drift apart, "
        "or frames or rows were lost.",
        "For a robot this is not repaired, so `curate` leaves the recording out.",
    )


def _why_not(view: View) -> str:
    if view.unrelated:
        reason = "both move, but not together. The camera may not see the robot, or the log may be another's"
    elif view.match is None:
        reason = "the recording is too short, or the joints do not move"
    else:
        reason = "too little of the robot's motion shows in it"
    return f"Cannot tell whether the log fits the picture: {reason}."


def _lag_findings(following: Following, frames: int, fps: float) -> list[Finding]:
    """Of the actions against the state. At -1, each action is the state's own row, as in many converted sets."""
    lag = following.lag
    if lag < -1:
        message = f"The state moves {count(-lag, 'frame')} before the actions that ask for it, so the actions are late."
        repair = "Move the actions earlier, by that and the arm's own lag. `curate` leaves the recording out."
        return [Finding("sync_offset", 0, frames, message, repair)]
    if lag == -1:
        message = "Each action repeats the state of its own frame, and so does not say what happens next."
    elif lag > SLOWEST_ARM * fps:
        message = f"The state trails the actions by {lag / fps:.2f} s: the arm is slow, or the actions are early."
    else:
        return []
    return [Finding("log_remark", 0, frames, message)]


def reworded(finding: Finding, following: Following | None, declared: bool) -> Finding:
    """An offset, as it is to be understood for a robot."""
    if finding.kind != "sync_offset" or not finding.repair:
        return finding
    if following is not None:
        message = f"{finding.message} This is measured against the state, so the arm's own lag is no part of it."
        return replace(finding, message=message, repair=finding.repair.partition(" If this is")[0])
    if declared:
        return finding
    repair = (
        "With no state that follows the actions, the arm's own lag is unknown, and moving the log would remove it. "
        'Declare "input_lag_frames" in playmill.json; until then, `curate` leaves the recording out.'
    )
    return replace(finding, repair=repair, repairable=False)
