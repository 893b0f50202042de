"""Get every part of a dataset written: keep those that are there, and share out the rest."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NoReturn

from playmill._audit.unchanged import unchanged
from playmill._dataset.format import REVISION
from playmill._errors import PlaymillError
from playmill._run.memo import fingerprint
from playmill._run.pool import Pool, Progress
from playmill._write.batch import Batch
from playmill._write.layout import Layout, Part, Receipt
from playmill._write.workspace import Workspace, is_intact


class Undecodable(PlaymillError):
    """A recording that was measured, and yet kills the worker that decodes it in full."""

    def __init__(self, episode: str) -> None:
        super().__init__(episode)
        self.episode = episode


@dataclass(frozen=True)
class _Task:
    part: Part
    fingerprint: str
    jobs: list[Any]


def write_parts(
    layout: Layout, parts: list[Part], space: Workspace, pool: Pool, progress: Progress
) -> tuple[list[Receipt], list[str]]:
    """Each part's receipt, and the paths that are staged."""
    marks = [_fingerprint(layout, part) for part in parts]
    old = {receipt.fingerprint: receipt for receipt in space.old_receipts()}
    receipts: dict[str, Receipt] = {}
    staged: list[str] = []
    for number, (receipt, paths) in enumerate(pool.map(partial(_find, space), ((m, old.get(m)) for m in marks)), 1):
        if receipt is not None:
            receipts[receipt.fingerprint] = receipt
            staged += paths
            progress("Checking finished files", number, len(parts))
    todo = [(part, mark) for part, mark in zip(parts, marks, strict=True) if mark not in receipts]

    def earlier() -> list[Receipt]:
        # Without staging, new files overwrite the old ones.
        stale = [r for mark, r in old.items() if todo and mark not in receipts and space.folder != space.out]
        return [r for r, whole in zip(stale, pool.map(partial(_in_place, space), stale), strict=True) if whole]

    job = layout.jobs(earlier, space.out)
    tasks = [_Task(part, mark, [job(batch) for batch in part.batches]) for part, mark in todo]
    total, done = sum(len(batch) for task in tasks for batch in task.part.batches), 0

    def advance(batch: Batch) -> None:
        nonlocal done
        progress("Writing clips", done := done + len(batch), total)

    # A worker writes a whole part. The last few would leave other workers idle, so their batches are shared out.
    alone = max(len(tasks) // pool.workers - 1, 0) * pool.workers
    shared = tasks[alone:]
    results = pool.map(partial(_write_alone, layout, space), tasks[:alone], lambda _: None)
    for task, receipt in zip(tasks[:alone], results, strict=True):
        if receipt is None:
            shared.append(task)  # batch by batch shows which recording is to blame
        else:
            receipts[task.fingerprint] = receipt
            for batch in task.part.batches:
                advance(batch)
    receipts |= {receipt.fingerprint: receipt for receipt in _write_shared(layout, space, shared, pool, advance)}
    if space.folder != space.out:
        staged += [path for task in tasks for path in task.part.paths]
    return [receipts[mark] for mark in marks], staged


def _fingerprint(layout: Layout, part: Part) -> str:
    return fingerprint((REVISION, layout, part.split, part.paths, part.facts, [b.identity() for b in part.batches]))[
        :32
    ]


def _find(space: Workspace, task: tuple[str, Receipt | None]) -> tuple[Receipt | None, list[str]]:
    for receipt in filter(None, (space.receipt(task[0]), task[1])):
        if (staged := space.find(receipt)) is not None:
            return receipt, staged
    return None, []


def _in_place(space: Workspace, receipt: Receipt) -> bool:
    return all(is_intact(space.out, entry) for entry in receipt.files)


def _make(layout: Layout, work: tuple[Batch, Any]) -> Any:
    batch, job = work
    with unchanged(batch.case):
        return layout.make(job)


def _write_alone(layout: Layout, space: Workspace, task: _Task) -> Receipt | None:
    return _write(layout, space, task, (_make(layout, work) for work in zip(task.part.batches, task.jobs, strict=True)))


def _write_shared(
    layout: Layout, space: Workspace, tasks: list[_Task], pool: Pool, advance: Callable[[Batch], None]
) -> Iterator[Receipt]:
    work = [(batch, job) for task in tasks for batch, job in zip(task.part.batches, task.jobs, strict=True)]

    def lost(own: tuple[Batch, Any]) -> NoReturn:
        raise Undecodable(own[0].case.recording.id)

    def made() -> Iterator[Any]:
        for (batch, _), result in zip(work, pool.map(partial(_make, layout), work, lost), strict=True):
            advance(batch)
            yield result

    arriving = made()
    for task in tasks:
        yield _write(layout, space, task, islice(arriving, len(task.jobs)))


def _write(layout: Layout, space: Workspace, task: _Task, made: Iterator[Any]) -> Receipt:
    target = space.target()
    notes = layout.write(task.part, made, target)
    assert sorted(entry["path"] for entry in target.files) == sorted(task.part.paths)
    # Through JSON, as a later run would see it.
    receipt = Receipt(task.fingerprint, *json.loads(json.dumps((target.files, notes))))
    space.acknowledge(receipt)
    return receipt
