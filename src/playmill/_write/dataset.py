"""Write a planned dataset into its folder, or find that it is there."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from playmill._dataset.check import check
from playmill._dataset.format import MANIFEST, RECIPE, SPLITS, UNFINISHED, listed_files, read_manifest
from playmill._dataset.index import index_files
from playmill._episode.recording import composed
from playmill._errors import PlaymillError
from playmill._run.files import move, remove
from playmill._run.places import listing
from playmill._run.pool import Pool, Progress
from playmill._write.card import CARD, card
from playmill._write.croissant import CROISSANT, croissant
from playmill._write.layout import Layout, Part
from playmill._write.parts import write_parts
from playmill._write.summary import summarise
from playmill._write.workspace import RECEIPTS, Workspace, is_intact, workspace

_LITTER = ("lost+found", "thumbs.db", "desktop.ini", "system volume information", "$recycle.bin")


@dataclass(frozen=True)
class Planned:
    layout: Layout
    parts: list[Part]
    manifest: dict[str, Any]  # without the checksums
    recipe: str
    warnings: list[str]  # writing may add to them
    withheld: set[str]  # the ids of recordings that the source still has, but may no longer be in a dataset


def previous_manifest(out: Path) -> dict[str, Any] | None:
    """The manifest of the dataset already in `out`, if any. A folder with anything else in it is refused."""
    if not out.exists():
        return None
    names = [path.name for paths in listing(out) for path in paths] if out.is_dir() else ["a file"]
    if MANIFEST in names:
        return read_manifest(out)
    if not {UNFINISHED, RECEIPTS} & set(names) and not all(map(_is_litter, names)):
        raise PlaymillError(f"{out} exists and is not a playmill dataset. Name a new or empty folder.")
    return None


def _is_litter(name: str) -> bool:
    """What a file system or a file manager puts into an empty folder."""
    return name.startswith(".") or name.lower() in _LITTER


def write_dataset(
    out: Path, planned: Planned, overwrite: bool, pool: Pool, progress: Progress, recheck: Callable[[], None]
) -> tuple[dict[str, Any], bool]:
    """The manifest, and whether anything had to be written. `recheck` runs last, and may raise to prevent that."""
    # A finished dataset is not even locked, so its folder may be read-only.
    if not (out / UNFINISHED).exists() and (same := _finished(out, planned, overwrite)):
        return same, False
    with workspace(out) as (space, confirm):
        manifest = _finished(out, planned, overwrite)
        written = manifest is None
        if manifest is None:
            manifest = _write(space, planned, [recheck, confirm], pool, progress)
        space.clear()
    return manifest, written


def withdraw_dataset(out: Path, withheld: set[str]) -> list[str]:
    """For when nothing is left to write: remove the dataset in `out` if it holds only withheld recordings."""
    if (previous := previous_manifest(out)) is None:
        return []
    episodes = previous["episodes"]
    held = {composed(e["id"]) for e in episodes if any(fate in SPLITS for *_, fate in e["spans"])}
    if not held & withheld:
        return []
    if held - withheld:
        return [f"{out} still holds recordings whose consent says no, beside others. Delete it."]
    with workspace(out) as (space, _):
        for path in (MANIFEST, RECEIPTS, *listed_files(previous)):
            remove(out / path)
            space.prune(Path(path))
        space.clear()
    return [f"The dataset in {out} held only those recordings, and was removed."]


def _finished(out: Path, planned: Planned, overwrite: bool) -> dict[str, Any] | None:
    """The manifest, if `out` holds this very dataset. If it holds another, that may only be replaced when asked."""
    if (previous := previous_manifest(out)) is None:
        return None
    same_recipe = previous.get("recipe_sha256") == _digest(planned.recipe.encode())
    wanted = json.loads(json.dumps(planned.manifest))
    wanted.pop("losses", None)  # writing adds to them
    if same_recipe and all(previous.get(name) == value for name, value in wanted.items()):
        if check(out):
            return None
        planned.warnings.extend(loss for loss in previous.get("losses", ()) if loss not in planned.warnings)
        return previous
    gone = {composed(episode["id"]) for episode in previous["episodes"]}
    gone -= {episode["id"] for episode in wanted["episodes"]}
    if gone & planned.withheld:
        # A withdrawal must take effect without a flag, also where it moves the group that was pinned.
        gone -= planned.withheld
        same_recipe = same_recipe or _is_same_but_for_names(out / RECIPE, planned.recipe)
    if not overwrite and (gone or not same_recipe):
        cause = f"with recordings that the source lacks, such as {min(gone)}" if gone else "from another recipe"
        raise PlaymillError(f"{out} holds a dataset {cause}. Name another folder, or replace it with --overwrite.")
    return None


def _is_same_but_for_names(path: Path, recipe: str) -> bool:
    try:
        old, new = (yaml.safe_load(text) | {"pinned": None, "offsets": None} for text in (path.read_bytes(), recipe))
    except (OSError, yaml.YAMLError, TypeError):
        return False
    return old == new


def _write(
    space: Workspace, planned: Planned, last_checks: list[Callable[[], None]], pool: Pool, progress: Progress
) -> dict[str, Any]:
    previous = previous_manifest(space.out)
    paths = [*(listed_files(previous) if previous else ()), *(path for part in planned.parts for path in part.paths)]
    pool.require(space.announce(paths), f"the output {space.out}")
    receipts, staged = write_parts(planned.layout, planned.parts, space, pool, progress)
    manifest = planned.manifest | {"recipe_sha256": _digest(planned.recipe.encode())}
    manifest["shards"] = [entry for receipt in receipts for entry in receipt.files]
    if measured := planned.layout.measured_losses(receipts):
        manifest["losses"] = [*manifest.get("losses", ()), *measured]
        planned.warnings.extend(measured)
    indexes = planned.layout.index_files(manifest, planned.parts, receipts)
    indexes |= index_files(manifest, (entry for part in planned.parts for entry in planned.layout.samples(part)))
    manifest["indexes"] = _entries(indexes)
    summary = summarise(manifest, planned.recipe, planned.layout.state(planned.parts))
    documents = {CARD: card(summary), CROISSANT: croissant(summary)}
    manifest["documents"] = _entries(documents)
    rest, target = indexes | documents | {RECIPE: planned.recipe.encode()}, space.target()
    space.announce(rest)
    for path, content in rest.items():
        target.write(path, content)
    for last_check in last_checks:
        last_check()
    if previous is not None:
        staged += rest
        planned.warnings.extend(_set_edits_aside(space.out, previous))
    space.commit(manifest, _one_entry_a_line(manifest), receipts, staged)
    return manifest


def _set_edits_aside(out: Path, previous: dict[str, Any]) -> list[str]:
    """People add to a dataset's card, and their words must not be lost."""
    warnings = []
    for entry in previous.get("documents", []):
        path = out / entry["path"]
        if path.exists() and not is_intact(out, entry):
            kept = path.with_name(f"{path.stem}.edited-{_digest(path.read_bytes())[:8]}{path.suffix}")
            move(path, kept)
            warnings.append(f"{path.name} was written anew. Your edited one is now {kept.name}.")
    return warnings


def _entries(files: dict[str, bytes]) -> list[dict[str, Any]]:
    return [{"path": path, "bytes": len(content), "sha256": _digest(content)} for path, content in files.items()]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _one_entry_a_line(manifest: dict[str, Any]) -> str:
    """JSON that a person can page through and `grep`, without a line for every number."""

    def entries(name: str, value: Any) -> str:
        if name in ("episodes", "shards"):
            return "[" + ",".join(f"\n  {json.dumps(entry)}" for entry in value) + "\n ]"
        return json.dumps(value)

    return "{" + ",".join(f'\n "{name}": {entries(name, value)}' for name, value in manifest.items()) + "\n}\n"
