"""What a robot's other recordings say about one that cannot be judged alone."""

from collections import Counter
from dataclasses import replace

import numpy as np

from playmill._audit.result import Case
from playmill._audit.robot import robot_mismatch


def judged_by_peers(cases: list[Case]) -> list[Case]:
    """A picture that ignores the joints may not show the robot. But it does if the same camera mostly follows them."""
    votes: Counter[object] = Counter()
    for case in cases:
        if case.arm:
            votes[_rig(case)] += 1 if case.arm.confirmed else -case.arm.unrelated
    return [_mismatched(case) if case.arm and case.arm.unrelated and votes[_rig(case)] > 0 else case for case in cases]


def _rig(case: Case) -> object:
    return case.recording.text("title"), case.recording.text("camera"), tuple(case.result.controls)


def _mismatched(case: Case) -> Case:
    result = case.result
    others = [
        f for f in result.findings if f.camera or f.kind not in ("cannot_tell", "length_mismatch", "log_mismatch")
    ]
    findings = [robot_mismatch(result.frames), *others]
    return replace(case, result=replace(result, findings=findings, _scores=np.zeros(len(result._scores))))
