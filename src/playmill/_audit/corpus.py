"""Audit a source: every recording alone, then what only shows between recordings."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from playmill._audit.duplicates import marks, with_duplicates
from playmill._audit.episode import audit_recording
from playmill._audit.result import Audit, Case
from playmill._audit.whole import mismatch
from playmill._episode.recording import Recording
from playmill._errors import PlaymillError
from playmill._formats.source import find_recordings
from playmill._motion.measure import measure_videos
from playmill._motion.record import Motion
from playmill._run.cache import cache_folder
from playmill._run.places import refuse_inside
from playmill._run.pool import Pool, Progress, no_progress

if TYPE_CHECKING:
    from playmill._audit.baseline import Baseline


def audit(
    source: str | Path,
    *,
    baseline: str | Path | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Check the inputs of every recording in `source` against its picture, and each press against any `baseline`.

    A recording that is broken becomes a finding; only a source with no recordings raises `PlaymillError`.
    """
    recordings, expected = open_source(Path(source)), None
    if baseline is not None:
        from playmill._audit.baseline import load_baseline  # pydantic is slow to import

        expected = load_baseline(baseline)
    with Pool(workers) as pool:
        return Audit(audit_recordings(recordings, pool, progress or no_progress, baseline=expected))


def open_source(source: Path) -> list[Recording]:
    refuse_inside(source, cache_folder(), "The cache (set by PLAYMILL_CACHE)")
    return find_recordings(source)


def audit_recordings(
    recordings: list[Recording],
    pool: Pool,
    progress: Progress,
    offset_of: Callable[[str], int | None] = lambda _: None,
    baseline: "Baseline | None" = None,
) -> list[Case]:
    videos = iter(measure_videos([r.video for r in recordings if r.video], pool, progress))
    tasks = [(r, next(videos) if r.video else None, offset_of(r.id)) for r in recordings]
    cases, all_marks = [], []
    for case, own_marks in pool.map(partial(_audit_one, baseline), tasks):
        cases.append(case)
        all_marks.append(own_marks)
        progress("Checking inputs", len(cases), len(tasks))
    return with_duplicates(_judged_by_title(cases), all_marks)


def _audit_one(
    baseline: "Baseline | None", task: tuple[Recording, str | PlaymillError | None, int | None]
) -> tuple[Case, np.ndarray | None]:
    case = audit_recording(*task, baseline)
    return case, marks(Motion(case.digest)) if case.readable and case.digest else None


def _judged_by_title(cases: list[Case]) -> list[Case]:
    """Alone, a flat picture that ignores the mouse may be a cursor game. Not if it obeys in the title's others."""
    obeying = Counter(
        case.recording.text("title") for case in cases if case.result.effects.get("mouse_dx", "").startswith("turns")
    )
    suspects = Counter(case.recording.text("title") for case in cases if case.suspect)
    judged = []
    for case in cases:
        title, result = case.recording.text("title"), case.result
        undecided = any(finding.kind == "cannot_tell" for finding in result.findings)
        if case.suspect and undecided and title and obeying[title] > suspects[title]:
            others = [f for f in result.findings if f.kind not in ("cannot_tell", "length_mismatch")]
            result = replace(result, findings=[mismatch(result.frames), *others], _scores=np.zeros(len(result._scores)))
        judged.append(replace(case, result=result))
    return judged
