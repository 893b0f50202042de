"""`curate`: from recordings to shards."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from playmill._audit.corpus import audit_recordings, open_source
from playmill._curate.manifest import describe
from playmill._curate.output import is_finished, previous_manifest, write_dataset
from playmill._curate.plan import TEST, Plan, make_plan
from playmill._curate.recipe import load_recipe
from playmill._curate.result import Curation
from playmill._curate.table import build_table
from playmill._errors import PlaymillError, RecipeError
from playmill._motion.record import Motion
from playmill._run.files import refuse_inside
from playmill._run.pool import Pool, Progress, no_progress


def curate(
    source: str | Path,
    out: str | Path,
    recipe: str | Path | Mapping[str, Any] | None = None,
    *,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
    **fields: Any,
) -> Curation:
    """Audit, repair, select and split the recordings in `source`, and write them to `out` as WebDataset shards.

    `recipe` is a YAML file or a mapping. Any of its fields can also be given by name, such as `budget="25%"`, and then
    takes precedence. A wrong one raises `RecipeError` before any work.
    """
    source, out, progress = Path(source), Path(out), progress or no_progress
    settings = load_recipe(recipe, fields)
    recordings = open_source(source)
    for pattern in settings.offsets:
        if not any(r.id == pattern or fnmatchcase(r.id, pattern) for r in recordings):
            raise RecipeError(f"offsets: {pattern!r} matches no recording. Ids look like {recordings[0].id!r}.")
    refuse_inside(source, out, "The output")
    previous = previous_manifest(out)
    with Pool(workers) as pool:
        cases = audit_recordings(recordings, pool, progress, settings.offset_of)
        plan = make_plan(settings, build_table(cases, settings.cutting, pool, progress))
        manifest = describe(plan)
        _review(plan, manifest, source)
        if previous is not None and is_finished(out, previous, plan, manifest, overwrite):
            return Curation(out, previous, False, plan)
        return Curation(out, write_dataset(out, plan, manifest, pool, progress), True, plan)


def _review(plan: Plan, manifest: dict[str, Any], source: Path) -> None:
    """Refuse an empty dataset, and warn of one that a trainer would trip over."""
    table, kept = plan.table, plan.fates <= TEST
    if not kept.any():
        fates = ", ".join(f"{frames:,} {fate}" for fate, frames in manifest["fates"].items()) or "none can be read"
        faults = [f"{case.result.id}: {fault.message}" for case in table.cases for fault in case.result.faults]
        raise PlaymillError(
            f"No window of {source} is left to write. Its frames: {fates}. Shorten the window, loosen the recipe, or "
            "mend the faults that `playmill audit` lists.\n" + "\n".join([*plan.warnings, *faults[:10]])
        )
    if not manifest["splits"]["train"]["samples"]:
        plan.warnings.append("The training split is empty.")
    indexes = (Motion(table.cases[place].digest or "").index for place in np.unique(table.episode[kept]))
    sizes, rates = zip(*{(f"{i.width}x{i.height}", f"{float(i.fps):.3g}") for i in indexes}, strict=True)
    for field, values, what in (("size", sizes, "sizes"), ("fps", rates, "frame rates")):
        if getattr(plan.recipe, field) is None and len(set(values)) > 1:
            plan.warnings.append(f"The clips have different {what} ({', '.join(sorted(set(values)))}). Set `{field}`.")
