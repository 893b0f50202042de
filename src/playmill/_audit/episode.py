"""Audit one recording."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from playmill._audit.consistency import judge_frames
from playmill._audit.findings import LEFT_OUT, Finding, count
from playmill._audit.picture import read_picture
from playmill._audit.play import OutsideMenus, Play, as_played, load_timeline
from playmill._audit.result import Case, EpisodeAudit
from playmill._audit.series import mask_of, runs
from playmill._audit.spans import find_spans
from playmill._audit.sync import Sync, find_sync
from playmill._audit.timing import drift_rate, repaired, timing_findings
from playmill._audit.whole import effects, inverted_axes, inverted_axis, is_unrelated, mismatch, why_not
from playmill._episode.recording import Recording
from playmill._episode.timeline import Alignment, Repair, Timeline
from playmill._errors import PlaymillError
from playmill._motion.record import Motion

if TYPE_CHECKING:
    from playmill._audit.baseline import Baseline


def audit_recording(
    recording: Recording, video: str | PlaymillError | None, offset: int | None, baseline: "Baseline | None"
) -> Case:
    """`video` is the digest of its motion record or why it has none. An `offset` replaces the measured one."""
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
        return refused(Finding("unpaired", 0, frames, message, f"Add or rename the missing file. {left_out}"))
    try:
        if not motion.decoded.any():
            raise PlaymillError(f"No frame of {recording.id}'s video can be decoded. Copy it again.")
        timeline, reading = load_timeline(recording, motion)
    except PlaymillError as error:
        return refused(Finding("unreadable", 0, frames, str(error), left_out))
    recording = replace(recording, meta=reading.meta | recording.meta)
    return _audit(recording, motion, timeline, [*recording.remarks, *reading.remarks], offset, baseline)


def _audit(
    recording: Recording,
    motion: Motion,
    timeline: Timeline,
    remarks: list[str],
    offset: int | None,
    baseline: "Baseline | None",
) -> Case:
    picture, frames, meta = read_picture(motion), timeline.frames, recording.meta
    lag = round(meta.get("input_lag_frames", meta.get("input_lag_seconds", 0) * picture.fps))
    given = None if offset is None else Sync(Alignment(offsets=(float(offset),)))
    sync = given or find_sync(OutsideMenus(timeline), picture, lag)
    repair = Repair(repaired(sync, lag))
    play = as_played(timeline, picture, repair, lag, sync)
    findings = list(_damage(motion))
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
    findings += _notes(play, findings, remarks)
    repair, judgement = replace(repair, inverted=tuple(inverted)), None
    if baseline is not None:
        judgement = baseline.judge(as_played(timeline, picture, repair, lag, sync) if inverted else play)
        findings += judgement.notes

    window = max(round(2 * picture.fps), 1)
    starts = np.arange(0, frames, window)
    consistency = judge_frames(play)
    scores = consistency.scores(starts, np.minimum(starts + window, frames))
    measured = None if sync is None else round(sync.alignment.offsets[0])
    result = EpisodeAudit(
        id=recording.id,
        frames=frames,
        findings=sorted(findings, key=lambda f: (f.severity, f.start_frame, f.kind)),
        fps=picture.fps,
        offset_frames=None if sync and measured and sync.blur and 0 < abs(measured - lag) <= sync.blur else measured,
        drift=round(drift_rate(sync.alignment, frames), 7) if sync and not sync.blur else None,
        controls=play.controls,
        state=timeline.log.state,
        effects=effects(play.controls, play.response),
        provenance=recording.provenance,
        _scores=np.zeros(len(starts)) if suspect and picture.first_person else scores,
        _window=window,
        _judgement=judgement,
    )
    return Case(recording, result, motion.digest, repair, lag, True, sync, suspect, _pan_per_count(play))


def _pan_per_count(play: Play) -> float:
    if "mouse_dx" not in play.controls:
        return 0.0
    return abs(float(play.response.look[play.controls.index("mouse_dx"), 0])) * 30 / play.picture.fps


def _damage(motion: Motion) -> Iterator[Finding]:
    index = motion.index
    broken = runs(~motion.decoded)
    good = broken.pop()[0] if broken and broken[-1][1] == index.frames else index.frames
    if good < index.promised_frames:
        yield Finding(
            "truncated_video",
            good,
            index.promised_frames,
            f"The file breaks off after {count(good, 'frame')}; its header promises {index.promised_frames:,}.",
            "Copy it again if you can. `curate` keeps the frames before the break.",
        )
    # Frames up to the next keyframe are built on the lost ones, and so may be the B-frames just before.
    keyframes = np.append(index.keyframes, index.frames)
    tainted = [(start - 4, int(keyframes[np.searchsorted(keyframes, end)])) for start, end in broken]
    for start, end in runs(mask_of(tainted, index.frames)):
        message = f"The video is damaged at frame {start}, and does not decode rightly until frame {end}."
        yield Finding("unreadable", start, end, message, f"Copy it again if you can. {LEFT_OUT}")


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


def _notes(play: Play, findings: list[Finding], remarks: list[str]) -> Iterator[Finding]:
    picture = play.picture
    breaks = [f for f in findings if f.kind in ("frozen_video", "dropped_frames")]
    for frame in picture.cuts:
        flick = np.abs(play.look[frame - 1]).sum() * 30 / picture.fps > 0.4  # too fast to follow, yet no cut
        if not flick and not any(f.start_frame < frame <= f.end_frame for f in breaks):
            yield Finding("cut", frame, frame + 1, "A new shot starts: a respawn, a teleport, a menu or an edit.")
    for start, end in runs(play.in_menu):
        yield Finding("no_response", start, end, f"For {play.lasting(start, end)} the log says that a menu is open.")
    if picture.cadence > 1:
        message = "Frames repeat all through: the game ran at a lower rate than the capture."
        yield Finding("repeated_frames", 0, picture.frames, message)
    for remark in remarks:
        yield Finding("log_remark", 0, picture.frames, remark)
