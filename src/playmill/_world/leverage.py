"""`world leverage`: what inferred inputs are worth downstream, beside captured ones."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from playmill._audit.corpus import open_source
from playmill._audit.findings import duration
from playmill._curate.pipeline import curate
from playmill._errors import PlaymillError
from playmill._idm.about import by_title
from playmill._idm.adapt import TEST, adapt, amount_seconds
from playmill._idm.corpus import sound_play
from playmill._idm.infer import infer
from playmill._idm.split import first_seconds, held_out
from playmill._idm.train import train as train_inference
from playmill._idm.truth import Truth
from playmill._learn.store import ABOUT, CARD
from playmill._run.files import write_text
from playmill._run.places import place, refuse_inside
from playmill._run.pool import Pool, Progress, no_progress
from playmill._world.datasets import shared_fields, test_play
from playmill._world.policy import clone
from playmill._world.presets import Settings
from playmill._world.results import Leverage
from playmill._world.study import Plan, check_study, run_all, tabulated
from playmill._world.trial import check_backbones

ARMS = ("captured", "inferred", "captured-part-alone", "shuffled")


def leverage(
    source: str | Path,
    out: str | Path,
    *,
    others: str | Path,
    captured: str = "1h",
    steps: int = 2000,
    inference_steps: int = 1000,
    seeds: int = 3,
    preset: str = "probe",
    probes: int = 32,
    backbones: Sequence[str] = (),
    device: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Leverage:
    """Pretend that only `captured` time of the title in `source` has a log, infer the rest, and train on the outcome.

    `others` is captured play of other titles, or an action-inference model of them. A world model and a policy are
    trained for `steps` on the true inputs, the inferred ones, the captured part alone, and shuffled inputs. Finished
    work in `out` is kept.
    """
    folder, progress, seconds = place(out).absolute(), progress or no_progress, amount_seconds(captured)
    Settings(preset, steps=inference_steps)
    for own in (source, others):
        refuse_inside(place(own), folder, "The output")
    title, pinned, part = _parted(source, seconds, workers, progress)
    check_study(folder, seeds, steps, probes)
    how: dict[str, Any] = {"overwrite": overwrite, "workers": workers, "progress": progress}
    real = test_play(source, folder, TEST, pinned, **how)[0]
    check_backbones(real, backbones)

    base = place(others)
    if not (base / ABOUT).exists():
        base = train_inference(others, folder / "other-titles", steps=3 * inference_steps, device=device, **how).path
    amounts = [f"{max(round(seconds / share), 1)}s" for share in (9, 3)] + [f"{seconds}s"]
    curve = adapt(
        source,
        folder / "adaptation",
        title,
        amounts=amounts,
        base=base,
        steps=inference_steps,
        gain_seconds=0,
        device=device,
        **how,
    )
    model = curve.path / [own["model"] for own in curve.points if own["start"] == "base"][-1]
    inferred = infer(model, source, folder / "inferred", device=device or "cpu", workers=workers, progress=progress)

    fields = shared_fields(preset, TEST, pinned) | how
    datasets = {
        "captured": curate(source, folder / "data/captured", **fields),
        "inferred": curate(inferred.path, folder / "data/inferred", test_budget=1, **fields),
        "captured-part-alone": curate(source, folder / "data/part", where=_within(part), test_budget=1, **fields),
    }
    datasets["shuffled"] = datasets["captured"]
    plan = Plan(folder, real, steps, preset, None, probes, tuple(backbones), device, overwrite)
    runs = run_all(
        partial(_run, plan, {arm: own.path for arm, own in datasets.items()}), ARMS, seeds, device, workers, progress
    )
    sizes = {arm: own.manifest["splits"]["train"]["seconds"] for arm, own in datasets.items()}
    settings = {
        "title": title,
        "captured_seconds": seconds,
        "preset": preset,
        "steps": steps,
        "seeds": seeds,
        "probes": probes,
    }
    card = (model / CARD).read_text(encoding="utf-8")
    result = Leverage(
        folder, settings, *tabulated(runs, sizes), [*curve.warnings, *inferred.warnings], curve.points, card
    )
    write_text(folder / "leverage.json", json.dumps(result.to_dict() | {"path": "."}, indent=1) + "\n")
    return result


def _parted(
    source: str | Path, seconds: float, workers: int | None, progress: Progress
) -> tuple[str, dict[str, str], list[Truth]]:
    """The title, each contributor's split and the captured part, exactly as `adapt` chooses them."""
    with Pool(workers) as pool:
        truths = sound_play(open_source(source), pool, progress)[0]
    if len(titles := list(by_title(truths))) > 1:
        raise PlaymillError(
            f"{source} has several titles: {', '.join(titles)}. Name one's play, and the rest with --others."
        )
    if not (held := held_out(truths, TEST, 0)):
        raise PlaymillError(f"{source} has one contributor, and another is needed to score on. Add one's play.")
    rest = [truth for truth in truths if truth.group not in held]
    if (total := sum(truth.seconds for truth in rest)) <= seconds:
        raise PlaymillError(
            f"{source} has only {duration(total)} to train on, so nothing is left to infer. Lower --captured."
        )
    pinned = {truth.group: "test" if truth.group in held else "train" for truth in truths}
    return titles[0], pinned, first_seconds(rest, seconds, 0)


def _within(part: list[Truth]) -> str:
    ends = {
        truth.case.result.id.replace("'", "''"): int(np.flatnonzero(truth.sound).max(initial=0)) + 1 for truth in part
    }
    return (
        "start_frame + frames <= case episode "
        + " ".join(f"when '{name}' then {end}" for name, end in ends.items())
        + " else 0 end"
    )


def _run(plan: Plan, datasets: dict[str, Path], task: tuple[str, int]) -> dict[str, Any]:
    arm, seed = task
    figures, folder = plan.run(arm, seed, datasets[arm], arm == "shuffled"), plan.out / f"runs/{arm}-{seed}"
    # In the trial's folder, which goes whenever the model does.
    if not (stored := folder / "trial/policy.json").exists():
        skills = clone(
            datasets[arm],
            datasets["captured"],
            plan.preset or "probe",
            plan.steps,
            seed,
            arm == "shuffled",
            folder / "trial/policy",
            plan.device,
        )
        write_text(stored, json.dumps(skills))
    return figures | {"policy": json.loads(stored.read_bytes())}
