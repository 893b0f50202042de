"""One reading of a log, laid beside its picture: what every check of an episode looks at."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from playmill._audit.alignment.decide import Expectation, Pairing, find_pairing
from playmill._audit.alignment.title_model import TitleModel
from playmill._audit.checks.freezes import Activity
from playmill._audit.checks.lost_input import Panning
from playmill._audit.checks.robot import Arm
from playmill._audit.checks.timing import repaired
from playmill._audit.findings import Finding
from playmill._audit.response.effects import moving_controls
from playmill._audit.response.evidence import Aligned
from playmill._audit.response.signals import Signals, read_signals
from playmill._core.series import delayed, mask_of, smooth
from playmill._episode.controls import DEAD_ZONE, is_additive
from playmill._episode.episode import Episode
from playmill._episode.timeline import Alignment, Repair, Sync, Timeline
from playmill._play.joints import aligned_steps, are_moving, find_following, is_robot
from playmill._play.play import Play, as_played
from playmill._vision.picture import Picture
from playmill._vision.stills import camera_goes_on

_UNCHECKED_NATS_A_SECOND = 3  # that are expected of input whose effect is not known
_PRESS_FRAMES = 2  # in which its effect begins, once the log is aligned
_ACTING_FRAMES = 5  # around an input, in which the player counts as acting


@dataclass(frozen=True)
class Inspection:
    timeline: Timeline
    picture: Picture
    arm: Arm | None  # if it is a robot's
    signals: Signals | None  # None if it is too short, or no control changes
    expected: Expectation
    pairing: Pairing | None  # None if the picture does not bear the log out

    @classmethod
    def of(
        cls,
        episode: Episode,
        timeline: Timeline,
        picture: Picture,
        offset: int | None,
        title_model: TitleModel | None,
        arm: Arm | None = None,
    ) -> Self:
        """An `offset` overrules the measured one. An `arm` is given if it is known already."""
        if arm is None and is_robot(timeline):
            in_episode = find_following(timeline)
            arm = Arm(title_model.following if title_model else in_episode, in_episode, timeline.fps)
        signals = read_signals(timeline, picture, arm is not None, arm.following if arm else None)
        declared = None if arm and arm.is_timed else _declared_lag(episode, picture.fps)
        expected = Expectation(declared, offset, arm.delay_limits if arm else None)
        pairing = find_pairing(signals, timeline, picture, expected, title_model) if signals else None
        return cls(timeline, picture, arm, signals, expected, pairing)

    @property
    def lag(self) -> int:
        return self.pairing.lag if self.pairing else self.expected.declared or 0

    @property
    def sync(self) -> Sync | None:
        if self.pairing is None and self.expected.given is not None:
            return Sync(Alignment(offsets=(float(self.expected.given),)))
        return self.pairing.sync if self.pairing else None

    @property
    def repair(self) -> Repair:
        return Repair(repaired(self.sync, self.lag))

    @cached_property
    def play(self) -> Play:
        return as_played(self.timeline, self.picture, self.repair, self.lag, None if self.arm else self.sync)

    @cached_property
    def step_of_frame(self) -> np.ndarray:
        steps = round(float(self.timeline.positions[-1]))
        return np.round(self.timeline.positions[:-1]).astype(int).clip(0, steps - 1)

    @cached_property
    def activity(self) -> Activity:
        return self._robot_activity(self.arm) if self.arm else self._game_activity()

    def _robot_activity(self, arm: Arm) -> Activity:
        frames, fps = self.timeline.frames, self.timeline.fps
        offset = self.lag + self.repair.alignment.offset_at(np.arange(frames + 1), self.timeline.positions)
        is_moving = are_moving(aligned_steps(self.timeline, arm.following, offset), fps)
        is_moving &= ~mask_of(self.sync.jumps if self.sync else [], frames)
        if arm.following is None:  # commands only ask for motion
            return Activity(is_moving, is_moving * _UNCHECKED_NATS_A_SECOND / fps, is_robot=True)
        return Activity.of_motion(is_moving, fps)._replace(is_robot=True)

    def _game_activity(self) -> Activity:
        play, fps = self.play, self.timeline.fps
        is_used = np.abs(play.actions) > DEAD_ZONE
        moving = moving_controls(self.aligned()) if self.pairing else set()
        columns = [name in moving or not moving for name in play.controls]
        is_acting = smooth(is_used[:, columns].any(1) & play.covered, _ACTING_FRAMES) > 0
        if self.pairing:
            evidence, steps = self.pairing.fit.evidence, self.step_of_frame
            predicted = evidence.predicted_at(steps, self.pairing.fit.path.lags[steps])
            expected_nats = is_acting * evidence.independence * (predicted**2 @ evidence.weights**2) / 2
        else:
            expected_nats = is_acting * _UNCHECKED_NATS_A_SECOND / fps
        # A car drives on with no change of its controls, as long as any is held.
        is_driving = camera_goes_on(self.picture) & is_used.any(1) & play.covered & self.picture.whole_view_moves
        driving = Activity.of_motion(is_driving, fps)
        expected_nats = np.maximum(expected_nats, driving.expected_nats)
        return Activity(is_acting | is_driving, expected_nats, follows_a_press=self._follows_a_press(is_used))

    def _follows_a_press(self, is_used: np.ndarray) -> np.ndarray:
        """`is_used` is (frames, controls)."""
        is_held = is_used[:, [not is_additive(name) for name in self.play.controls]]
        goes_down = np.diff(is_held.astype(np.int8), axis=0, prepend=0).max(1, initial=0) > 0
        return np.any([delayed(goes_down, frames) for frames in range(_PRESS_FRAMES)], axis=0)

    @property
    def panning(self) -> Panning | None:
        picture = self.picture
        if not picture.whole_view_moves:
            return None
        steps = np.arange(self.step_of_frame[-1] + 1)
        frames = np.searchsorted(self.step_of_frame, steps, "right") - 1
        jump = np.where(picture.valid, picture.jump, 1)
        return Panning(picture.look[frames, 0], jump[frames])

    def aligned(self, is_free: np.ndarray | None = None) -> Aligned:
        """Of the frames that are free, or else of all. There must be a pairing."""
        assert self.signals and self.pairing
        among = np.ones(self.signals.steps, bool)
        if is_free is not None:
            among[self.step_of_frame[~is_free]] = False
        return Aligned(self.signals, self.pairing.fit.path.lags, among)

    def in_frames(self, finding: Finding) -> Finding:
        start, end = np.searchsorted(self.step_of_frame, [finding.start_frame, finding.end_frame]).tolist()
        return replace(finding, start_frame=start, end_frame=end)


def _declared_lag(episode: Episode, fps: float) -> int | None:
    if "input_lag_frames" in episode.meta:
        return round(episode.meta["input_lag_frames"])
    if "input_lag_seconds" in episode.meta:
        return round(episode.meta["input_lag_seconds"] * fps)
    return None
