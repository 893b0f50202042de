"""Train one of a world model's denoisers."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.utils.data import Dataset

from playmill._learn import team
from playmill._learn.loop import Loop, Run
from playmill._learn.muon import with_adamw
from playmill._run.pool import Progress
from playmill._world.about import CONTEXT, About
from playmill._world.actions import width_of
from playmill._world.network import Lesson, Network
from playmill._world.presets import Settings

_FINE = 0.3  # of Muon's rate of learning, when fine-tuning
_OUTER = tuple(f"denoiser.{name}" for name in ("actions", "exit", "guide.exit", "guide.direct"))


@dataclass(frozen=True)
class Job:
    about: About
    batches: Dataset
    settings: Settings
    start: dict[str, torch.Tensor]  # a base model's weights
    run: Run


def fit(
    job: Job, device: torch.device, progress: Progress, watch: Callable[[Network, int, float], None] | None = None
) -> tuple[Network, int]:
    """The trained network, and its steps. `watch` is told the steps and the share done before each step."""
    torch.manual_seed(job.run.seed)
    network, part, name = Network(job.about), job.settings.trained, job.settings.part
    network.load_state_dict(job.start, strict=False)
    lesson = Lesson(getattr(network, name), part.log_sigma, part.blur).to(device)
    if part.muon:
        tuned = any(own.startswith(name) for own in job.start)
        optimisers = with_adamw(lesson, part.muon * (_FINE if tuned else 1), 0.02, _OUTER)
    else:
        optimisers = [torch.optim.AdamW(lesson.parameters(), 1e-4, weight_decay=0.01)]
    loop = Loop(lesson, optimisers, job.run, device)
    for batch in loop.over(job.batches, progress, clip=part.clip, warm=20 if part.muon else 100):
        if watch:
            watch(network, loop.step, loop.done)
        for pieces in zip(*(own.chunk(part.accumulation) for own in batch.values()), strict=True):
            with torch.autocast(device.type, torch.bfloat16, enabled=team.has_bfloat16(device)):
                loss = loop.shared(dict(zip(batch, pieces, strict=True)))
            (loss / part.accumulation).backward()
    return network.eval(), loop.step


def carried_over(base: Network, old: About, new: About) -> dict[str, torch.Tensor]:
    """A base model's weights. Any new controls come after its own, and do nothing at first."""
    weights, more = base.state_dict(), width_of(new.controls) - width_of(old.controls)
    for name, steps in (("actions", 1), ("guide.direct", CONTEXT), ("guide.asked.0", CONTEXT)):
        if (own := weights.get(key := f"dynamics.{name}.weight")) is not None:
            weights[key] = torch.nn.functional.pad(own.unflatten(1, (steps, -1)), (0, more)).flatten(1)
    return weights
