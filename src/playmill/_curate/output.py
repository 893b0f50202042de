"""Write a planned dataset into its folder, which holds either all of it or no manifest."""

import hashlib
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from playmill._curate.amounts import parse_size
from playmill._curate.features import FEATURES
from playmill._curate.plan import FATES, Plan
from playmill._curate.samples import Batch, Output, make_samples
from playmill._curate.windows import applied_repair
from playmill._dataset.check import check
from playmill._dataset.format import MANIFEST, RECIPE, SPLITS, UNFINISHED, Sample, read_manifest, write_shards
from playmill._errors import PlaymillError
from playmill._run.files import PARTIAL, write_text
from playmill._run.pool import Pool, Progress

_BATCH_FRAMES = 512  # bounds the clips that a worker holds, and keeps the workers evenly loaded


def previous_manifest(out: Path) -> dict[str, Any] | None:
    """The manifest of the dataset already in `out`, if any. A folder with anything else in it is refused."""
    if not out.exists() or (out / UNFINISHED).exists():
        return None
    if out.is_dir() and (out / MANIFEST).exists():
        return read_manifest(out)
    if not out.is_dir() or any(not path.name.startswith(".") for path in out.iterdir()):
        raise PlaymillError(f"{out} exists and is not a playmill dataset. Name a new or empty folder.")
    return None


def is_finished(out: Path, previous: dict[str, Any], plan: Plan, manifest: dict[str, Any], overwrite: bool) -> bool:
    """Whether `out` holds this very dataset. If it holds another, that may only be replaced when asked."""
    same_recipe = previous.get("recipe_sha256") == _digest(plan.recipe.to_yaml())
    if same_recipe and all(previous.get(name) == value for name, value in json.loads(json.dumps(manifest)).items()):
        return not check(out)
    gone = {episode["id"] for episode in previous["episodes"]} - {episode["id"] for episode in manifest["episodes"]}
    if not overwrite and (gone or not same_recipe):
        cause = f"with recordings that the source lacks, such as {min(gone)}" if gone else "from another recipe"
        raise PlaymillError(f"{out} holds a dataset {cause}. Name another folder, or replace it with --overwrite.")
    return False


def write_dataset(out: Path, plan: Plan, manifest: dict[str, Any], pool: Pool, progress: Progress) -> dict[str, Any]:
    recipe = plan.recipe
    _clear(out)
    size = parse_size(recipe.size) if recipe.size else None
    output = Output(manifest["controls"], size, recipe.fps, recipe.crf, recipe.preset)
    total, done = sum(manifest["splits"][split]["samples"] for split in SPLITS), 0

    def samples(split: str) -> Iterator[Sample]:
        nonlocal done
        for batch in pool.map(partial(make_samples, output), _batches(plan, split)):
            done += len(batch)
            progress("Writing clips", done, total)
            yield from batch

    shards = [s for split in SPLITS for s in write_shards(out, split, samples(split), recipe.shard_megabytes * 1e6)]
    write_text(out / RECIPE, recipe.to_yaml())
    manifest = manifest | {"recipe_sha256": _digest(recipe.to_yaml()), "shards": shards}
    write_text(out / MANIFEST, _one_entry_a_line(manifest))
    (out / UNFINISHED).unlink()
    return manifest


def _clear(out: Path) -> None:
    """Remove only what an earlier run wrote."""
    out.mkdir(parents=True, exist_ok=True)
    (out / UNFINISHED).touch()
    (out / MANIFEST).unlink(missing_ok=True)
    for split in SPLITS:
        (out / split).mkdir(exist_ok=True)
        for path in [*out.glob(f"{split}/{split}-*.tar"), *out.glob(f"{split}/.*{PARTIAL}"), *out.glob(f".*{PARTIAL}")]:
            path.unlink()


def _batches(plan: Plan, split: str) -> Iterator[Batch]:
    """Runs of nearby windows, at most two deep: each window that overlaps another needs an encoder of its own."""
    table = plan.table
    rows: list[int] = []
    for row in [*np.flatnonzero(plan.fates == FATES.index(split)).tolist(), None]:
        if rows and (
            row is None
            or table.episode[row] != table.episode[rows[0]]
            or table.ends[row] - table.starts[rows[0]] > _BATCH_FRAMES
            or (len(rows) > 1 and table.starts[row] < table.ends[rows[-2]])
        ):
            case = table.cases[table.episode[rows[0]]]
            spans = [(int(table.starts[r]), int(table.ends[r])) for r in rows]
            features = [
                {name: _plain(table.features[name][r]) for name in (*FEATURES, *plan.recipe.features)} for r in rows
            ]
            yield Batch(case, applied_repair(case, plan.recipe.cutting), int(table.frames[rows[0]]), spans, features)
            rows = []
        if row is not None:
            rows.append(row)


def _plain(value: np.float32) -> float | None:
    """To three decimals, or for a small value three digits."""
    return None if np.isnan(value) else round(float(value), 3) if abs(value) >= 0.1 else float(f"{value:.3g}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _one_entry_a_line(manifest: dict[str, Any]) -> str:
    """JSON that a person can page through and `grep`, without a line for every number."""

    def entries(name: str, value: Any) -> str:
        if name in ("episodes", "shards"):
            return "[" + ",".join(f"\n  {json.dumps(entry)}" for entry in value) + "\n ]"
        return json.dumps(value)

    return "{" + ",".join(f'\n "{name}": {entries(name, value)}' for name, value in manifest.items()) + "\n}\n"
