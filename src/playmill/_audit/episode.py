"""Audit one recording."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from playmill._audit import robot
from playmill._audit.cameras import with_cameras
from playmill._audit.consistency import judge_frames
from playmill._audit.damage import find_damage
from playmill._audit.findings import Finding
from playmill._audit.freezes import footage_freezes
from playmill._audit.misreadings import best_reading, with_clock_faults
from playmill._audit.result import Case, EpisodeAudit
from playmill._audit.spans import find_spans
from playmill._audit.sync import find_sync
from playmill._audit.timing import drift_rate, repaired, timing_findings
from playmill._audit.unusable import with_unusable
from playmill._audit.whole import effects, inverted_axes, inverted_axis, is_unrelated, mismatch, why_not
from playmill._episode.edits import LogEdits
from playmill._episode.recording import Reading, Recording
from playmill._episode.timeline import Alignment, Repair, Sync, Timeline
from playmill._errors import PlaymillError, WriteError
from playmill._motion.picture import Picture, read_picture
from playmill._motion.record import Motion, at_rate
from playmill._play.joints import find_following, is_robot
from playmill._play.play import OutsideMenus, Play, as_played, load_timeline
from playmill._series import runs

if TYPE_CHECKING:
    from playmill._audit.baseline import Baseline


def audit_recording(
    recording: Recording,
    video: str | PlaymillError | None,
    offset: int | None,
    baseline: "Baseline | None",
    cameras: dict[str, str | PlaymillError] | None = None,
) -> Case:
    """`video` and `cameras` are digests of motion records, or why there is none. An `offset` overrules the audit's."""
    digest = video if isinstance(video, str) else None
    motion = Motion(digest) if digest else None
    frames = motion.index.frames if motion else 0

    def refused(finding: Finding) -> Case:
        fps = float(motion.index.fps) if motion else None
        return Case(
            recording, EpisodeAudit(recording.id, frames, [finding], fps, provenance=recording.provenance), digest
        )

    left_out = "`curate` leaves the recording out."
    if problem := (str(video) if isinstance(video, PlaymillError) else recording.problem):
        return refused(Finding("unreadable", 0, frames, problem, left_out))
    if motion is None or recording.log is None:
        alone = recording.video or recording.log
        message = f"{alone and alone.name} has no {'log' if motion else 'video'} of the same name beside it."
        message = recording.lacks or message
        declare = ', or declare "inputs": "none"' * bool(motion)
        return refused(Finding("unpaired", 0, frames, message, f"Add or rename the missing file{declare}. {left_out}"))
    try:
        if not motion.decoded.any():
            raise PlaymillError(f"No frame of {recording.id}'s video can be decoded. Copy it again.")
        return _audit_readable(recording, motion, offset, baseline, cameras or {})
    except WriteError:
        raise
    except PlaymillError as error:
        return refused(Finding("unreadable", 0, frames, str(error), left_out))


def _audit_readable(
    recording: Recording,
    motion: Motion,
    offset: int | None,
    baseline: "Baseline | None",
    cameras: dict[str, str | PlaymillError],
) -> Case:
    def reaudit(edits: LogEdits, rate: Fraction | None) -> Case:
        other = replace(recording, edits=edits)
        retimed = Motion(at_rate(motion.digest, rate)) if rate else motion
        return _audit_as_read(other, retimed, *load_timeline(other, retimed), offset, baseline)

    timeline, reading = load_timeline(recording, motion)
    as_read = _audit_as_read(recording, motion, timeline, reading, offset, baseline)
    case = best_reading(as_read, timeline, reaudit)
    if case.digest != as_read.digest or case.recording.edits != recording.edits:
        motion = Motion(case.digest or "")
        timeline, reading = load_timeline(case.recording, motion)
    if case.digest != as_read.digest:
        cameras = {k: at_rate(own, motion.index.fps) if isinstance(own, str) else own for k, own in cameras.items()}
    assert recording.log is not None
    case = with_clock_faults(case, timeline, reading.clock_faults, recording.log.name)
    case = with_cameras(with_unusable(case, motion, timeline, reading), timeline, cameras)
    shares = (timeline.inputs(case.repair).actions != 0).mean(0).tolist()
    usage = {
        name: share for name, share in zip(timeline.log.controls, shares, strict=True) if name in case.result.controls
    }
    return replace(case, is_sparse=timeline.log.sparse, usage=usage)


def _audit_as_read(
    recording: Recording,
    motion: Motion,
    timeline: Timeline,
    reading: Reading,
    offset: int | None,
    baseline: "Baseline | None",
) -> Case:
    recording = replace(recording, meta=reading.meta | recording.meta)
    remarks = [*recording.remarks, *reading.remarks]
    if not recording.has_inputs:
        return _audit_footage(recording, motion, timeline, remarks)
    if is_robot(timeline):
        return _audit_robot(recording, motion, timeline, remarks, offset)
    return _audit(recording, motion, timeline, remarks, offset, baseline)


def _audit(
    recording: Recording,
    motion: Motion,
    timeline: Timeline,
    remarks: list[str],
    offset: int | None,
    baseline: "Baseline | None",
) -> Case:
    picture, frames, meta = read_picture(motion), timeline.frames, recording.meta
    lag = _declared_lag(recording, picture) or 0
    given = None if offset is None else Sync(Alignment(offsets=(float(offset),)))
    sync = given or find_sync(OutsideMenus(timeline), picture, lag)
    repair = Repair(repaired(sync, lag))
    play = as_played(timeline, picture, repair, lag, sync)
    findings = list(find_damage(motion))
    truncated = any(finding.kind == "truncated_video" for finding in findings)
    findings += timing_findings(timeline, picture, sync, lag, timeline.inputs(repair).covered, truncated)
    suspect = sync is None and is_unrelated(play)
    if suspect and picture.first_person:
        findings = [mismatch(frames), *(f for f in findings if f.kind not in ("length_mismatch", "log_remark"))]
    else:
        if sync is None or sync.blur:
            findings.append(Finding("cannot_tell", 0, frames, why_not(play, sync)))
        findings = _one_per_cause(findings, find_spans(play) if sync else [], picture.fps)
    inverted = [name for name in inverted_axes(play) if name not in meta.get("inverted", ())]
    findings += [inverted_axis(name, frames) for name in inverted]
    findings += _notes(picture, play.look, findings, remarks)
    findings += [
        Finding("no_response", start, end, f"For {play.lasting(start, end)} the log says that a menu is open.")
        for start, end in runs(play.in_menu)
    ]
    repair, judgement = replace(repair, inverted=tuple(inverted)), None
    if baseline is not None:
        judgement = baseline.judge(as_played(timeline, picture, repair, lag, sync) if inverted else play)
        findings += judgement.notes

    result = _result(recording, timeline, findings, judge_frames(play).scores)
    result = replace(
        result,
        offset_frames=_measured(sync, lag),
        drift=round(drift_rate(sync.alignment, frames), 7) if sync and not sync.blur else None,
        effects=effects(play.controls, play.response),
        _scores=np.zeros(len(result._scores)) if suspect and picture.first_person else result._scores,
        _judgement=judgement,
    )
    case = Case(recording, result, motion.digest, repair, lag, True, sync, suspect, _pan_per_count(play))
    return replace(case, camera_turns=picture.first_person)


def _pan_per_count(play: Play) -> float:
    if "mouse_dx" not in play.controls:
        return 0.0
    return abs(float(play.response.look[play.controls.index("mouse_dx"), 0])) * 30 / play.picture.fps


def _audit_robot(
    recording: Recording, motion: Motion, timeline: Timeline, remarks: list[str], offset: int | None
) -> Case:
    picture, following = read_picture(motion), find_following(timeline)
    view, sync, lag, findings = robot.check_robot(
        timeline, picture, following, _declared_lag(recording, picture), offset
    )
    repair, damage = Repair(repaired(sync, lag)), list(find_damage(motion))
    truncated = any(finding.kind == "truncated_video" for finding in damage)
    timing = timing_findings(timeline, picture, sync, lag, timeline.inputs(repair).covered, truncated)
    if view.contrary or view.change:
        timing = [finding for finding in timing if finding.kind not in ("length_mismatch", "log_remark")]
    known_lag = _declared_lag(recording, picture) is not None or offset is not None
    freezes = robot.frozen(timeline, picture, following, sync.alignment.offsets[0] if sync else lag, bool(sync))
    findings += _one_per_cause(
        [*damage, *(robot.reworded(f, following, known_lag) for f in timing)], freezes, picture.fps
    )
    findings += _notes(picture, None, findings, remarks)
    arm = robot.arm_of(view, picture, following, freezes)
    result = _result(
        recording, timeline, findings, arm.consistency if not view.contrary else lambda s, _: np.zeros(len(s))
    )
    result = replace(result, offset_frames=_measured(sync, lag), effects=robot.effects(following, picture.fps))
    # Its `sync` stays None, so that no game's response is fitted to it.
    return Case(recording, result, motion.digest, repair, lag, True, arm=arm)


def _audit_footage(recording: Recording, motion: Motion, timeline: Timeline, remarks: list[str]) -> Case:
    picture, frames = read_picture(motion), timeline.frames
    timing = [*find_damage(motion), *timing_findings(timeline, picture, None, 0, np.ones(frames, bool), False)]
    findings = _one_per_cause(timing, list(footage_freezes(picture)), picture.fps)
    findings.append(Finding("cannot_tell", 0, frames, "The video has no inputs, so only its picture is checked."))
    findings += _notes(picture, None, findings, remarks)
    result = _result(recording, timeline, findings, lambda starts, _: np.full(len(starts), np.nan))
    return Case(recording, result, motion.digest, readable=True)


def _declared_lag(recording: Recording, picture: Picture) -> int | None:
    meta = recording.meta
    if "input_lag_frames" in meta or "input_lag_seconds" in meta:
        return round(meta.get("input_lag_frames", meta.get("input_lag_seconds", 0) * picture.fps))
    return None


def _measured(sync: Sync | None, lag: int) -> int | None:
    measured = None if sync is None else round(sync.alignment.offsets[0])
    return None if sync and measured and sync.blur and 0 < abs(measured - lag) <= sync.blur else measured


def _result(
    recording: Recording,
    timeline: Timeline,
    findings: list[Finding],
    consistency: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> EpisodeAudit:
    window = max(round(2 * timeline.fps), 1)
    starts = np.arange(0, timeline.frames, window)
    return EpisodeAudit(
        id=recording.id,
        frames=timeline.frames,
        findings=sorted(findings, key=lambda f: (f.severity, f.start_frame, f.kind)),
        fps=timeline.fps,
        controls=timeline.log.controls,
        state=timeline.log.state,
        provenance=recording.provenance,
        _scores=consistency(starts, np.minimum(starts + window, timeline.frames)),
        _window=window,
    )


def _one_per_cause(timing: list[Finding], spans: list[Finding], fps: float) -> list[Finding]:
    """A video that stalls and then resumes where it stopped also shifts the offset. The stall is the cause."""
    for place, span in enumerate(spans):
        if span.kind == "frozen_video":
            near = [
                f
                for f in timing
                if f.kind in ("missing_input", "dropped_frames")
                and f.start_frame <= span.end_frame + fps / 4
                and span.start_frame <= f.end_frame + fps / 4
            ]
            timing = [f for f in timing if f not in near]
            spans[place] = replace(
                span,
                start_frame=min(f.start_frame for f in [span, *near]),
                end_frame=max(f.end_frame for f in [span, *near]),
            )
    lost = [f for f in timing if f.kind in ("missing_input", "dropped_frames")]
    return timing + [
        span
        for span in spans
        if span.kind not in ("missing_input", "log_mismatch")
        or not any(f.start_frame <= span.start_frame + fps and span.end_frame <= f.end_frame + fps for f in lost)
    ]


def _notes(picture: Picture, look: np.ndarray | None, findings: list[Finding], remarks: list[str]) -> Iterator[Finding]:
    breaks = [f for f in findings if f.kind in ("frozen_video", "dropped_frames")]
    for frame in picture.cuts:
        # Too fast to follow, yet no cut.
        flick = look is not None and np.abs(look[frame - 1]).sum() * 30 / picture.fps > 0.4
        if not flick and not any(f.start_frame < frame <= f.end_frame for f in breaks):
            yield Finding("cut", frame, frame + 1, "A new shot starts: a respawn, a teleport, a menu or an edit.")
    if picture.cadence > 1:
        message = "Frames repeat all through: the game ran at a lower rate than the capture."
        yield Finding("repeated_frames", 0, picture.frames, message)
    for remark in remarks:
        yield Finding("log_remark", 0, picture.frames, remark)
