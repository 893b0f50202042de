"""Check a robot's actions against its state.

The state says where the joints are, so the picture is aligned with that. The actions only say where they should go,
and the arm's lag behind them is no fault.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from playmill._audit.findings import LEFT_OUT, Finding, count
from playmill._audit.sync import SLOWEST_ARM_SECONDS, Expectation
from playmill._episode.timeline import Repair, Timeline
from playmill._play.joints import Following
from playmill._series import mask_of, runs

_MOVES_ON = 0.2  # of a joint's usual travel, by which it must move with no command
_OBEYS = 0.1  # the share of the way to a new target that a joint goes even if something stops it


@dataclass(frozen=True)
class Arm:
    following: Following | None  # None if no state follows the actions

    def effects(self, fps: float) -> dict[str, str]:
        if self.following is None:
            return {}
        seconds = self.following.lag / fps
        return {action: f"moves {state}, {seconds:.2f} s later" for action, state in self.following.columns.items()}


def state_findings(timeline: Timeline, following: Following, repair: Repair) -> Iterator[Finding]:
    yield from _lag_findings(following.lag, timeline.frames, timeline.fps)
    lost = list(_zeroed_actions(timeline, following, repair))
    for start, end in runs(mask_of([span for _, span in lost], timeline.frames)):
        names = ", ".join(dict.fromkeys(name for name, span in lost if start <= span[0] < end))
        message = (
            f"For {(end - start) / timeline.fps:.1f} s the log has 0 for {names}, and the state goes on regardless: "
            "the recorder lost those actions."
        )
        yield Finding("missing_input", start, end, message, LEFT_OUT)


def _zeroed_actions(timeline: Timeline, following: Following, repair: Repair) -> Iterator[tuple[str, tuple[int, int]]]:
    inputs, log = timeline.inputs(repair), timeline.log
    travel = dict(zip(log.state, np.fmax.reduce(inputs.state) - np.fmin.reduce(inputs.state), strict=True))
    usual_travel = np.median([travel[name] for name in following.columns.values()])
    settling = round(SLOWEST_ARM_SECONDS * timeline.fps) + max(following.lag, 0)
    for action, asked in zip(log.controls, inputs.actions.T, strict=True):
        name = following.columns.get(action, action.replace("action_", "state_", 1))
        if name not in travel:
            continue
        state, far = inputs.state[:, log.state.index(name)], _MOVES_ON * max(travel[name], usual_travel)
        for start, end in runs((asked == 0) & inputs.covered, least=settling + 2):
            if _moves_on(state[start + settling : end], far) or _ignores_target(
                asked, state, range(start, end), settling, far
            ):
                yield action, (start, end)


def _moves_on(state: np.ndarray, far: float) -> bool:
    """Whether the joint goes further from 0, whichever a 0 means: to go there, or to stay."""
    distance = np.abs(state)
    return bool(np.fmax.reduce(distance - np.fmin.accumulate(distance)) > far)


def _ignores_target(asked: np.ndarray, state: np.ndarray, span: range, settling: int, far: float) -> bool:
    """Whether the action leaps to 0 and back, and the joint neither goes there nor is stopped on the way."""
    beside = [row for row in (span.start - 1, span.stop) if 0 <= row < len(asked)]
    distance = np.abs(state[span.start : span.stop])
    if not beside or np.abs(asked[beside]).min() < far or np.fmin.reduce(distance) < far:
        return False
    sets_off = distance[settling] < (1 - _OBEYS) * distance[0]
    return bool(not sets_off or np.ptp(distance[settling:]) > _OBEYS * far)


def _lag_findings(lag: int, frames: int, fps: float) -> Iterator[Finding]:
    """At -1, each action is the state's own row, as in many converted sets."""
    if lag < -1:
        message = f"The state moves {count(-lag, 'frame')} before the actions that ask for it, so the actions are late."
        repair = "Move the actions earlier, by that and the arm's own lag. `curate` leaves the recording out."
        yield Finding("sync_offset", 0, frames, message, repair)
    elif lag == -1:
        message = "Each action repeats the state of its own frame, and so does not say what happens next."
        yield Finding("log_remark", 0, frames, message)
    elif lag > SLOWEST_ARM_SECONDS * fps:
        message = f"The state trails the actions by {lag / fps:.2f} s: the arm is slow, or the actions are early."
        yield Finding("log_remark", 0, frames, message)


def for_a_robot(offset: Finding, expected: Expectation) -> Finding:
    """A `sync_offset`, as it is to be understood for a robot."""
    if expected.follows_state:
        message = f"{offset.message} This is measured against the state, so the arm's own lag is no part of it."
        return replace(offset, message=message)
    if expected.declared is not None or expected.given is not None:
        return offset
    repair = (
        "With no state that follows the actions, the arm's own lag is unknown, and moving the log would remove it. "
        'Declare "input_lag_frames" in playmill.json; until then, `curate` leaves the recording out.'
    )
    return replace(offset, repair=repair, repairable=False)
