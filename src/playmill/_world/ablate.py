"""`world ablate`: what each recipe's choice of data is worth to a world model."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from playmill._curate.pipeline import curate
from playmill._curate.recipe_file import BUILT_IN, load_recipe
from playmill._errors import PlaymillError
from playmill._run.files import write_text
from playmill._run.places import place, refuse_inside
from playmill._run.pool import Progress, no_progress
from playmill._world.datasets import shared_fields, test_play
from playmill._world.model import STORE
from playmill._world.presets import preset_of
from playmill._world.results import Study
from playmill._world.study import Plan, check_study, run_all, tabulated
from playmill._world.train import train
from playmill._world.trial import check_backbones

BASE, CONTROL = "base", "all-data"


def ablate(
    source: str | Path,
    out: str | Path,
    recipes: Sequence[str | Path] = (),
    *,
    budget: int | str = "25%",
    steps: int = 600,
    seeds: int = 3,
    base: str | Path | None = None,
    preset: str | None = None,
    test: float = 0.25,
    probes: int = 32,
    backbones: Sequence[str] = (),
    device: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Study:
    """Fine-tune one base on what each recipe keeps of `source`, with equal data and `steps`, and compare the models.

    The recipes are by default the built-in ones. The base is trained on the whole training split unless one is given,
    and as a control it is also fine-tuned on that. Finished work in `out` is kept.
    """
    folder, progress = place(out).absolute(), progress or no_progress
    named = _named([recipes] if isinstance(recipes, str) else recipes or list(BUILT_IN))
    preset = preset_of(preset, STORE.read_about(place(base)) if base else None)
    for recipe in named.values():
        load_recipe(recipe, {"budget": budget, "test": test})
    refuse_inside(place(source), folder, "The output")
    check_study(folder, seeds, steps, probes)
    how: dict[str, Any] = {"overwrite": overwrite, "workers": workers, "progress": progress}
    real, pinned = test_play(source, folder, test, {}, **how)
    check_backbones(real, backbones)
    fields: dict[str, Any] = shared_fields(preset, test, pinned) | {"test_budget": 1}
    size, warnings = _equal_size(source, folder, named, seeds, fields | how | {"budget": budget})
    whole = curate(source, folder / f"data/{CONTROL}", **fields, **how)
    if base is None:
        base = train(whole.path, folder / BASE, preset=preset, device=device, **how).path
    else:
        warnings.append("The base was given, so it is up to you that it never saw the test split.")
    plan = Plan(folder, real, steps, preset, place(base).absolute(), probes, tuple(backbones), device, overwrite)
    runs = {BASE: [plan.judge(place(base), folder / f"runs/{BASE}")]}
    work = partial(_run, plan, place(source).absolute(), named, fields | {"budget": size})
    runs = run_all(work, [*named, CONTROL], seeds, device, workers, progress) | runs
    total = whole.manifest["splits"]["train"]
    seconds = {arm: total["seconds"] * (size / total["samples"] if arm in named else 1) for arm in runs}
    learned = STORE.read_about(place(base)).training
    seconds[BASE] = sum(own["seconds"] for own in learned["data"])
    settings = {"preset": preset, "steps": steps, "seeds": seeds, "probes": probes, "windows": size}
    result = Study(folder, settings | {"base_steps": learned["steps"]}, *tabulated(runs, seconds), warnings)
    write_text(folder / "ablation.json", json.dumps(result.to_dict() | {"path": "."}, indent=1) + "\n")
    return result


def _equal_size(
    source: str | Path, out: Path, recipes: dict[str, str | Path], seeds: int, fields: dict[str, Any]
) -> tuple[int, list[str]]:
    """The most windows that every recipe keeps with every seed, and the recipes' warnings."""
    sizes, warnings = {}, []
    for name, recipe in recipes.items():
        plans = [curate(source, out, recipe, dry_run=True, seed=seed, **fields) for seed in range(seeds)]
        sizes[name] = min(plan.manifest["splits"]["train"]["samples"] for plan in plans)
        # Training puts the mice on one scale itself.
        warnings += [f"{name}: {own}" for own in plans[0].warnings if not own.startswith("A mouse count is")]
    least = min(sizes, key=sizes.__getitem__)
    if not sizes[least]:
        raise PlaymillError(f"The recipe {least} keeps no window. Loosen it.")
    if sizes[least] < max(sizes.values()):
        warnings.append(f"Every arm gets {sizes[least]:,} windows, as {least} keeps no more.")
    return sizes[least], warnings


def _named(recipes: Sequence[str | Path]) -> dict[str, str | Path]:
    named: dict[str, str | Path] = {}
    for recipe in recipes:
        if (name := Path(recipe).stem) in (*named, BASE, CONTROL):
            raise PlaymillError(f"Two arms would be called {name}. Rename the file of one.")
        named[name] = recipe
    return named


def _run(
    plan: Plan, source: Path, recipes: dict[str, str | Path], fields: dict[str, Any], task: tuple[str, int]
) -> dict[str, Any]:
    """A seed also draws the recipe's selection anew."""
    arm, seed = task
    dataset = plan.out / "data" / (arm if arm == CONTROL else f"{arm}-{seed}")
    if arm != CONTROL:
        curate(source, dataset, recipes[arm], seed=seed, overwrite=plan.overwrite, workers=1, **fields)
    return plan.run(arm, seed, dataset)
