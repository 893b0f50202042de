"""Audit a source, and store what the model will see of the play that passes."""

import time
from pathlib import Path

import numpy as np

from playmill._audit.corpus import audit_recordings
from playmill._audit.findings import count
from playmill._audit.result import Case
from playmill._episode.recording import Recording
from playmill._errors import PlaymillError
from playmill._idm import sight
from playmill._idm.batches import Take
from playmill._idm.split import shuffled
from playmill._idm.truth import Truth, read_truths
from playmill._motion.record import Motion
from playmill._run.cache import cache_folder, entry
from playmill._run.files import atomic
from playmill._run.places import is_local
from playmill._run.pool import Pool, Progress, no_progress
from playmill._run.watch import watched


def sound_play(recordings: list[Recording], pool: Pool, progress: Progress) -> tuple[list[Truth], list[str]]:
    truths, warnings = read_truths(audit_recordings(recordings, pool, progress), pool)
    if not truths:
        raise PlaymillError(f"No captured play passes the audit. {' '.join(warnings)} `playmill audit` says more.")
    return truths, warnings


def within_time(
    recordings: list[Recording], patch: int, deadline: float, pool: Pool, progress: Progress
) -> tuple[list[Recording], list[str]]:
    """As many as can be audited and seen by then, in an order that favours no title or contributor."""
    waiting, taken, size = sorted(recordings, key=lambda recording: shuffled(recording.id)), 0, 8 * pool.workers
    while taken < len(waiting) and (not taken or time.monotonic() < deadline):
        progress("Preparing", taken, len(waiting))
        takes_of(read_truths(audit_recordings(waiting[taken : taken + size], pool, no_progress), pool)[0], patch, pool)
        taken += size
    if taken >= len(waiting):
        return recordings, []
    return sorted(waiting[:taken], key=lambda recording: recording.id), [
        f"There was time to prepare only {taken:,} of {count(len(waiting), 'recording')}. What is prepared stays in "
        "the cache, so another run gets further; or give it more minutes."
    ]


def sight_path(digest: str, patch: int, start: int) -> Path:
    return entry(f"sight-{sight.VERSION}", digest, f"-{patch}-{start}.npy")


def takes_of(truths: list[Truth], patch: int, pool: Pool, progress: Progress = no_progress) -> list[Take]:
    if not is_local(cache_folder()):
        raise PlaymillError("Training reads its cache at random. Set PLAYMILL_CACHE to a folder on a disk.")
    takes = []
    for truth in truths:
        index = Motion(digest := truth.case.digest or "").index
        takes += [
            Take(truth, sight.stride_of(index), *span, sight_path(digest, patch, span[0]))
            for span in sight.pieces(index)
        ]
    # The longest first, so that no worker is left alone with one at the end.
    missing = sorted((take for take in takes if not take.path.exists()), key=lambda take: take.start - take.end)
    tasks = ((take.truth.case, take.start, take.end, patch) for take in missing)
    for done, _ in enumerate(pool.map(_store, tasks), 1):
        progress("Measuring what the model sees", done, len(missing))
    return takes


def _store(task: tuple[Case, int, int, int]) -> None:
    case, start, end, patch = task
    assert case.recording.video is not None and case.digest is not None
    header = {"descr": np.lib.format.dtype_to_descr(sight.step_type(patch)), "fortran_order": False}
    with watched(), atomic(sight_path(case.digest, patch, start)) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header | {"shape": (end - start,)})
        for block in sight.look(case.recording.video, Motion(case.digest).index, start, end, patch):
            file.write(block.tobytes())
