"""Check a recording's further cameras, which must go frame for frame with its main one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from playmill._audit.blank import find_blanks
from playmill._audit.damage import find_damage
from playmill._audit.findings import LEFT_OUT, Finding, count
from playmill._audit.freezes import footage_freezes
from playmill._audit.result import Case
from playmill._audit.robot import frozen, see
from playmill._audit.slideshow import find_slideshows
from playmill._audit.unusable import acting_frames, with_cause
from playmill._episode.timeline import Timeline
from playmill._errors import PlaymillError
from playmill._motion.picture import read_picture
from playmill._motion.record import Motion

_WHOLE = "`curate` leaves the recording out. Mend the camera's file, or take the camera out of the dataset."


def with_cameras(case: Case, timeline: Timeline, cameras: dict[str, str | PlaymillError]) -> Case:
    """`cameras` has the digest of each one's motion record, or why it has none."""
    found = [
        replace(finding, message=f"Camera {name}: {finding.message}", camera=name)
        for name, camera in cameras.items()
        for finding in _check(case, timeline, camera)
    ]
    return case.with_findings([*case.result.findings, *found])


def _check(case: Case, timeline: Timeline, camera: str | PlaymillError) -> Iterator[Finding]:
    frames = timeline.frames
    if isinstance(camera, PlaymillError):
        yield Finding("unreadable", 0, frames, str(camera), _WHOLE)
        return
    motion = Motion(camera)
    own, fps = motion.index.frames, float(motion.index.fps)
    if not motion.decoded.any():
        yield Finding("unreadable", 0, frames, "No frame can be decoded.", _WHOLE)
        return
    shared = min(own, frames)
    if np.abs(motion.index.times[:shared] - timeline.times[:shared]).max() > 1.5 / timeline.fps:
        message = f"Its {count(own, 'frame')} at {fps:.3g} a second do not keep time with the main camera's {frames:,}."
        yield Finding("length_mismatch", 0, frames, message, _WHOLE)
        return
    picture, arm, offset = read_picture(motion), case.arm, case.result.offset_frames
    findings = list(find_damage(motion))
    acting = np.resize(acting_frames(case, timeline), own)
    findings += find_blanks(motion, acting & case.recording.has_inputs)
    counts = f"It has {count(own, 'frame')}, and the main camera {frames:,}."
    if own < frames and not any(f.kind == "truncated_video" for f in findings):
        findings.append(Finding("length_mismatch", own, frames, counts, LEFT_OUT))
    elif own > frames + 1:
        findings.append(Finding("log_remark", 0, frames, f"{counts} The spare ones are not used."))
    if arm is None:
        findings += footage_freezes(picture)
    else:
        expected = offset or 0
        view = see(timeline, picture, arm.following, range(expected, expected + 1))
        measured = round(view.sync.alignment.offsets[0]) if view.sync else expected
        findings += frozen(timeline, picture, arm.following, measured, bool(view.sync))
        if view.change:
            message = f"It trails the log by {count(view.change[0], 'frame')} early on and by {view.change[1]} later."
            findings.append(Finding("clock_drift", 0, frames, message, _WHOLE))
        elif view.sync and offset is not None and abs(apart := measured - offset) > view.sync.blur:
            message = f"It is {count(abs(apart), 'frame')} {'behind' if apart > 0 else 'ahead of'} the main camera."
            # Cameras that are not triggered together always differ by a frame or so.
            slight = abs(apart) <= max(0.07 * fps, 1)
            findings.append(
                Finding("log_remark", 0, frames, message)
                if slight
                else Finding("sync_offset", 0, frames, message, _WHOLE)
            )
    for slideshow in find_slideshows(motion, acting, is_robot=arm is not None):
        findings = with_cause(findings, slideshow)
    yield from (replace(f, end_frame=min(f.end_frame, frames)) for f in findings if f.start_frame < frames)
