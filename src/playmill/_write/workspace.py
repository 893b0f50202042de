"""A dataset's folder while it is being written. At any moment it holds a whole dataset, or no manifest.

A first dataset is written in place. One that replaces another is staged, so that the old one stays whole until then.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from playmill._dataset.format import MANIFEST, UNFINISHED, is_inside, listed_files
from playmill._run.files import move, remove, sha256, write_text
from playmill._run.lock import locked
from playmill._run.places import is_local, listing, store_of
from playmill._write.layout import Receipt, Target

RECEIPTS = ".parts.jsonl"  # in a finished dataset: what a later run needs in order to keep its files
_LOCK = "lock"


class Workspace:
    def __init__(self, out: Path) -> None:
        self.out, self.work = out, out / UNFINISHED
        self.staging = self.work / "new"
        self.folder = self.staging if (out / MANIFEST).exists() else out

    def target(self) -> Target:
        return Target(self.folder, self.work)

    def announce(self, paths: Iterable[str]) -> Path:
        """Note files as ours before they are written, so that a run with another plan can remove them."""
        note = self.work / f"{os.urandom(8).hex()}.paths"
        write_text(note, json.dumps(list(paths)), self.work)
        return note

    def acknowledge(self, receipt: Receipt) -> None:
        write_text(self.work / f"{receipt.fingerprint}.receipt", _line(receipt), self.work)

    def old_receipts(self) -> list[Receipt]:
        """Of the dataset that is being replaced."""
        return _read_receipts(self.out / RECEIPTS)

    def receipt(self, part: str) -> Receipt | None:
        """Of the part with this fingerprint, if a run that was cut short wrote it."""
        return next(iter(_read_receipts(self.work / f"{part}.receipt")), None)

    def find(self, receipt: Receipt) -> list[str] | None:
        """Which of the part's files are staged, given that the rest are in place. None if any is not intact."""
        staged = [entry["path"] for entry in receipt.files if is_intact(self.staging, entry)]
        return staged if all(e["path"] in staged or is_intact(self.out, e) for e in receipt.files) else None

    def commit(self, manifest: dict[str, Any], text: str, receipts: list[Receipt], staged: list[str]) -> None:
        """All that needs space is written before the old manifest goes."""
        write_text(self.work / RECEIPTS, "".join(map(_line, receipts)), self.work)
        write_text(self.work / MANIFEST, text, self.work)
        remove(self.out / MANIFEST)
        ours = {
            path
            for file in listing(self.work)[0]
            if file.suffix == ".paths"
            for path in json.loads(file.read_bytes())
            if is_inside(path)
        }
        for path in sorted(ours - set(listed_files(manifest))):
            remove(self.out / path)
            self.prune(Path(path))
        for path in staged:
            move(self.staging / path, self.out / path)
        for name in (RECEIPTS, MANIFEST):
            move(self.work / name, self.out / name)

    def prune(self, path: Path) -> None:
        """Remove the folders above this file that are empty."""
        with suppress(OSError):
            for folder in path.parents[:-1] if is_local(self.out) else ():
                (self.out / folder).rmdir()

    def clear(self) -> None:
        """Remove all but the lock."""
        if is_local(self.out):
            files, folders = listing(self.work)
            for folder in folders:
                shutil.rmtree(folder)
        else:
            store, name = store_of(self.work)
            files = [self.work / found[len(name) + 1 :] for found in store.find(name)]
        for file in files:
            if file != self.work / _LOCK:
                remove(file)


@contextmanager
def workspace(out: Path) -> Iterator[tuple[Workspace, Callable[[], None]]]:
    """Lock the folder. Also yields a function that raises if the lock was lost."""
    work = out / UNFINISHED
    try:
        with locked(work / _LOCK, out) as confirm:
            yield Workspace(out), confirm
            if is_local(out):
                remove(work / _LOCK)
    finally:
        with suppress(OSError):
            if is_local(out):
                work.rmdir()


def is_intact(folder: Path, entry: dict[str, Any]) -> bool:
    try:
        return sha256(folder / entry["path"]) == entry["sha256"]
    except (FileNotFoundError, NotADirectoryError):
        return False


def _line(receipt: Receipt) -> str:
    return json.dumps(asdict(receipt)) + "\n"


def _read_receipts(path: Path) -> list[Receipt]:
    """A receipt only saves work, so a damaged one counts as none."""
    try:
        receipts = [Receipt(**json.loads(line)) for line in path.read_bytes().splitlines()]
        return [r for r in receipts if all(is_inside(entry["path"]) and entry["sha256"] for entry in r.files)]
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        return []
