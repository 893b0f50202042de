"""`world train`: from a dataset to a model's folder."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from playmill._dataset.clips import Clips
from playmill._dataset.clips import load as load_clips
from playmill._dataset.format import MANIFEST, read_manifest
from playmill._errors import PlaymillError
from playmill._learn import team
from playmill._learn.loop import Run, read_notes, time_left
from playmill._learn.store import ABOUT, CHECKPOINT, claimed
from playmill._run.files import remove
from playmill._run.memo import fingerprint
from playmill._run.places import place, refuse_inside
from playmill._run.pool import Pool, Progress, Workers, no_progress
from playmill._world.about import CONTEXT, About
from playmill._world.batches import Batches, LargeBatches, Windows
from playmill._world.fit import Job, carried_over, fit
from playmill._world.footage import describe, read_footage, summary_of
from playmill._world.model import STORE
from playmill._world.network import Network
from playmill._world.presets import Settings, preset_of
from playmill._world.results import REPORT, Training
from playmill._world.trial import check_backbones, trial

CHECKPOINTS = "checkpoints"
_PROBES = 32
_KEPT = (0.1, 0.25, 0.5, 0.75)  # the shares of the training at which one is kept for scoring


def train(
    dataset: str | Path,
    model: str | Path,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    preset: str | None = None,
    base: str | Path | None = None,
    part: str = "dynamics",
    shuffled: bool = False,
    real: str | Path | None = None,
    backbones: Sequence[str] = (),
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    workers: Workers = None,
    progress: Progress | None = None,
) -> Training:
    """Train a world model on the training split of a `dataset` that `curate` wrote.

    It stops at `minutes` on the clock or at `steps`. A stopped run goes on, and a finished one changes nothing.
    `base` is a model to fine-tune or, with `part="upsampler"`, to give an upsampler. `shuffled` gives each window
    another's inputs, as a control. With `real` play, checkpoints are kept and scored afterwards.
    """
    began, source, folder, progress = time.monotonic(), place(dataset).absolute(), place(model), progress or no_progress
    start = None if base is None else STORE.load(place(base))
    settings = Settings(preset_of(preset, start and start[0]), part, minutes, steps, seed, shuffled)
    _check(source, folder, settings, start and start[0])
    where, clips = team.device_named(device), load_clips(source)
    if team.rank():
        with team.gathered(where):
            if job := team.from_first(None):
                fit(job, where, no_progress)
        return Training(folder, False, 0, [], [])
    if real is not None:
        check_backbones(real, backbones)
    shards = [own["sha256"] for own in read_manifest(source)["shards"] if own["split"] == "train"]
    identity = fingerprint((asdict(settings), start and start[0].weights_sha256, shards))
    with claimed(folder):
        about = STORE.finished(folder, identity, read_notes(folder / CHECKPOINT), overwrite)
        job = None if about else _job(source, clips, folder, settings, start, identity, began, workers, progress)
        with team.gathered(where):
            if job := team.from_first(job):
                about = _trained(job, folder, start and start[0], where, real is not None, progress)
        assert about is not None
        points = [] if real is None else _scored(folder, real, backbones, device, workers, progress)
    return Training(folder, bool(job), about.training["steps"], points, about.training["warnings"])


def _scored(
    folder: Path, real: str | Path, backbones: Sequence[str], device: str | None, workers: Workers, progress: Progress
) -> list[dict[str, Any]]:
    models = [*sorted(own.parent for own in (folder / CHECKPOINTS).glob(f"*/{ABOUT}")), folder]
    return [
        {"steps": STORE.read_about(own).training["steps"]}
        | trial(own, real, own / "trial", _PROBES, backbones, device, workers, progress)
        for own in models
    ]


def _check(source: Path, folder: Path, settings: Settings, base: About | None) -> None:
    refuse_inside(source, folder, "The model")
    if source.is_dir() and not (source / MANIFEST).exists() and not any(source.glob(".unfinished")):
        raise PlaymillError(f"{source} is not a dataset. Make one first, with `playmill curate {source} DATASET`.")
    if settings.part == "upsampler" and base is None:
        raise PlaymillError("An upsampler is added to a model. Train that first, and name it with --base.")


def _job(
    source: Path, clips: Clips, folder: Path, settings: Settings, start: tuple[About, Network] | None, identity: str,
    began: float, workers: Workers, progress: Progress,
) -> Job:  # fmt: skip
    if not len(clips) or not clips.controls:
        raise PlaymillError(f"{source} has no training clips with inputs. Curate play that has some, or infer them.")
    part, shape = settings.trained, start[0].dynamics if start else settings.trained.shape
    with Pool(workers) as pool:
        footage = read_footage(source, "train", (shape.width, shape.height), pool, progress)
    if start and settings.part == "upsampler":
        about = start[0].model_copy(update={"upsampler": start[0].upsampler or part.shape})
    else:
        about = describe(footage, clips.controls, shape, start and start[0])
    size = part.windows * part.accumulation
    windows = Windows(footage, clips.controls, about, part.predicted + (CONTEXT if settings.part == "dynamics" else 1))
    training = {"identity": identity, "settings": asdict(settings), "data": summary_of(footage)}
    if not (folder / CHECKPOINT).exists():
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
        remove(folder / REPORT)
    return Job(
        about.model_copy(update={"training": training}),
        Batches(windows, size, settings.seed, settings.shuffled)
        if settings.part == "dynamics"
        else LargeBatches(windows, size, settings.seed, clips),
        settings,
        carried_over(start[1], start[0], about) if start else {},
        Run(
            settings.seed,
            settings.steps,
            *time_left(settings.seconds, began, folder / CHECKPOINT),
            folder / CHECKPOINT,
            {"identity": identity},
        ),
    )


def _trained(job: Job, folder: Path, base: About | None, device: torch.device, keep: bool, progress: Progress) -> About:
    def save(path: Path, network: Network, steps: int, warnings: list[str]) -> About:
        facts = {"steps": steps, "device": device.type, "base": base and base.training, "warnings": warnings}
        return STORE.save(path, job.about.model_copy(update={"training": job.about.training | facts}), network)

    def watch(network: Network, steps: int, done: float) -> None:
        if passed := [share for share in _KEPT if share <= done]:
            path = folder / CHECKPOINTS / f"{round(100 * passed[-1]):02}"
            if not (path / ABOUT).exists():
                save(path, network, steps, [])

    network, steps = fit(job, device, progress, watch if keep else None)
    if not all(own.isfinite().all() for own in network.parameters()):
        remove(folder / CHECKPOINT)
        raise PlaymillError("The training diverged: some weights are not numbers. Try another seed.")
    warnings = [f"The model is trained for only {steps} steps, and will be poor. Give it more time."] * (
        steps < 500 and not base
    )
    if any(own["provenance"] == "inferred" for own in job.about.training["data"]):
        warnings.append("Some of the inputs that it learned from are inferred, and not captured.")
    about = save(folder, network, steps, warnings)
    remove(folder / CHECKPOINT)
    return about
