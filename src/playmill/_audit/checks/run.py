"""Run the checks of one episode, and keep one finding for each cause."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from playmill._audit.alignment.title_model import TitleModel
from playmill._audit.checks.damage import find_damage
from playmill._audit.checks.freezes import Activity, find_freezes, frozen, stills
from playmill._audit.checks.inspection import Inspection
from playmill._audit.checks.lost_input import find_lost_input, silences
from playmill._audit.checks.mismatch import mismatch_or_doubt
from playmill._audit.checks.robot import UNKNOWN_LAG, state_findings, unrepaired
from playmill._audit.checks.timing import timing_findings
from playmill._audit.checks.unresponsive import blocked_spans, other_logs, unresponsive_spans
from playmill._audit.findings import Finding, contains, frames_of, touches, widened
from playmill._core.words import count
from playmill._episode.episode import Episode
from playmill._episode.timeline import Timeline
from playmill._play.play import Play
from playmill._vision.picture import Picture
from playmill._vision.stills import is_dead, still_spans

_SAME_CAUSE_SECONDS = 0.25  # between a still and a jump of the offset
_ABRUPT = -0.7  # the log of half of the usual change, from which a still cuts into play
_MOVING_SHARE = 0.3  # of a freeze, in which a robot must move
_DEAD_CAMERA_SECONDS = 2  # of a robot's motion, that a camera which never changes must have missed
_FLICK_RADIANS = 0.4  # in one step, which are too fast to follow and yet no cut


def findings_without_inputs(timeline: Timeline, picture: Picture) -> list[Finding]:
    covered = np.ones(timeline.frames, bool)
    timing = timing_findings(timeline, picture, sync=None, lag=0, covered=covered, truncated=False)
    freezes = list(find_freezes(picture, None))
    findings = _one_per_cause([*find_damage(picture.motion), *timing], freezes, picture.fps)
    message = "The video has no inputs, so only its picture is checked."
    findings.append(Finding("cannot_tell", 0, timeline.frames, message))
    return [*findings, *_picture_notes(picture, None, findings)]


def findings_of(episode: Episode, inspection: Inspection, title_model: TitleModel | None) -> list[Finding]:
    timeline, picture, arm, pairing = inspection.timeline, inspection.picture, inspection.arm, inspection.pairing
    damage = list(find_damage(picture.motion))
    is_truncated = any(finding.kind == "truncated_video" for finding in damage)
    covered = timeline.inputs(inspection.repair).covered
    timing = timing_findings(timeline, picture, inspection.sync, inspection.lag, covered, is_truncated)
    timing = [_as_measured(finding, inspection) for finding in timing]
    spans = _span_findings(inspection, title_model)
    if pairing is None and inspection.expected.given is None:
        trusts_title = bool(arm or episode.title)
        doubt = mismatch_or_doubt(inspection.signals, picture, inspection.lag, title_model, trusts_title)
        if doubt.kind == "log_mismatch":  # which explains these too
            timing = [finding for finding in timing if finding.kind not in ("length_mismatch", "log_remark")]
            spans = []
        timing.append(doubt)
    findings = _one_per_cause([*damage, *timing], spans, picture.fps)
    findings = _with_delay(findings, inspection)
    if arm:
        findings += state_findings(arm, timeline, pairing, inspection.repair)
    return [*findings, *_picture_notes(picture, None if arm else inspection.play, findings)]


def _as_measured(finding: Finding, inspection: Inspection) -> Finding:
    """A fault of timing is as sure as the alignment that shows it."""
    if inspection.pairing is None:
        return finding
    is_jump = (finding.start_frame, finding.end_frame) in inspection.pairing.sync.jumps
    if is_jump or finding.kind in ("sync_offset", "clock_drift"):
        return replace(finding, confidence=inspection.pairing.confidence)
    return finding


def freezes_in(inspection: Inspection) -> list[Finding]:
    picture, activity = inspection.picture, inspection.activity
    if inspection.arm and is_dead(picture):
        is_missed = activity.is_acting.sum() > _DEAD_CAMERA_SECONDS * picture.fps
        return [frozen(0, picture.frames, picture.fps, confidence=1.0)] if is_missed else []
    freezes = list(find_freezes(picture, activity))
    if inspection.arm:
        freezes = [freeze for freeze in freezes if _hides_motion(freeze, activity)]
    known = {freeze.start_frame for freeze in freezes}
    return [*freezes, *(stall for stall in _stalls(inspection) if stall.start_frame not in known)]


def _hides_motion(freeze: Finding, activity: Activity) -> bool:
    """While a robot's joints rest, a repeated frame is as good as a new one."""
    return bool(activity.is_acting[freeze.start_frame : freeze.end_frame].mean() > _MOVING_SHARE)


def _stalls(inspection: Inspection) -> Iterator[Finding]:
    """A video that stalls, and then resumes where it stopped, shows no leap. But it falls behind its log by as long."""
    picture, pairing = inspection.picture, inspection.pairing
    if pairing is None or not pairing.sync.jumps:
        return
    near = _SAME_CAUSE_SECONDS * picture.fps
    jumps = list(zip(pairing.sync.jumps, np.diff(pairing.sync.alignment.offsets), strict=True))
    for start, end, _, signs in stills(picture, inspection.activity, still_spans(picture)):
        sizes = [size for (first, last), size in jumps if start < last + near and first < end + near]
        if signs.change_before > _ABRUPT and any(abs(end - start - size) < near for size in sizes):
            yield frozen(start, end + 1, picture.fps, pairing.confidence)


def _span_findings(inspection: Inspection, title_model: TitleModel | None) -> list[Finding]:
    """Each check claims its frames, so that later ones do not name the same cause again."""
    findings = freezes_in(inspection)
    if inspection.pairing is None or inspection.arm:
        return findings
    play, fit = inspection.play, inspection.pairing.fit

    def unclaimed() -> np.ndarray:
        return play.covered & ~frames_of(findings, play.picture.frames)

    aligned = inspection.aligned(unclaimed())
    silent = silences(aligned, fit.evidence, inspection.panning, title_model.device_channels if title_model else {})
    findings += map(inspection.in_frames, find_lost_input(silent, aligned.signals.steps, play.picture.fps))
    foreign = other_logs(fit, np.asarray(inspection.aligned(unclaimed()).among), play.picture.fps)
    findings += map(inspection.in_frames, foreign)
    findings += unresponsive_spans(play, unclaimed())
    findings += blocked_spans(play, unclaimed())
    return findings


def _with_delay(findings: list[Finding], inspection: Inspection) -> list[Finding]:
    """With what is to be said of a delay that is left in, and that nobody declared."""
    pairing, expected, arm = inspection.pairing, inspection.expected, inspection.arm
    frames = inspection.picture.frames
    if pairing is None or expected.declared is not None or expected.given is not None:
        return findings
    is_moved = any(finding.kind == "sync_offset" for finding in findings)
    if arm and not arm.is_timed and not pairing.is_lag_shared and not is_moved:
        return [*findings, Finding("cannot_tell", 0, frames, UNKNOWN_LAG)]
    # Actions alone time the picture too loosely for a repair, even beside their set.
    if arm and not arm.is_timed and not (pairing.is_lag_shared and arm.following):
        findings = [unrepaired(finding) if finding.kind == "sync_offset" else finding for finding in findings]
    if pairing.lag <= 1:
        return findings
    delay = f"{count(pairing.lag, 'frame')} ({pairing.lag / inspection.picture.fps:.2f} s)"
    whose = "as in the title's other recordings" if pairing.is_lag_shared else "which may be the game's own delay"
    message = f"The picture begins to respond after {delay}, {whose}. This is left as it is."
    return [*findings, Finding("game_delay", 0, frames, message, confidence=pairing.confidence)]


def _one_per_cause(timing: list[Finding], spans: list[Finding], fps: float) -> list[Finding]:
    """A video that stalls and then resumes where it stopped also shifts the offset. The stall is the cause."""
    jumps = [finding for finding in timing if finding.kind in ("missing_input", "dropped_frames")]
    kept = []
    for span in spans:
        if span.kind == "frozen_video":
            symptoms = [jump for jump in jumps if jump in timing and touches(jump, span, _SAME_CAUSE_SECONDS * fps)]
            timing = [finding for finding in timing if finding not in symptoms]
            span = widened(span, symptoms)
        is_symptom = span.kind in ("missing_input", "log_mismatch")
        is_explained = any(contains(jump, span, slack=fps) for jump in jumps if jump in timing)
        if not (is_symptom and is_explained):
            kept.append(span)
    return timing + kept


def _picture_notes(picture: Picture, play: Play | None, findings: list[Finding]) -> Iterator[Finding]:
    breaks = [finding for finding in findings if finding.kind in ("frozen_video", "dropped_frames")]
    for frame in picture.cuts:
        is_flick = play is not None and play.aiming[frame - 1] > _FLICK_RADIANS
        is_explained = any(finding.start_frame < frame <= finding.end_frame for finding in breaks)
        if not is_flick and not is_explained:
            yield Finding("cut", frame, frame + 1, "A new shot starts: a respawn, a teleport, a menu or an edit.")
    if picture.cadence > 1:
        message = "Frames repeat all through: the game ran at a lower rate than the capture."
        yield Finding("repeated_frames", 0, picture.frames, message)
