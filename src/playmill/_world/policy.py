"""Behaviour cloning: a small network that guesses the player's next input from the last four frames."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from playmill._dataset.format import read_manifest
from playmill._learn import team
from playmill._learn.loop import Loop, Run
from playmill._learn.muon import with_adamw
from playmill._run.files import remove
from playmill._run.pool import Pool, no_progress
from playmill._world.about import CONTEXT, About, Shape
from playmill._world.actions import columns_of, width_of
from playmill._world.batches import Batches, Windows
from playmill._world.footage import Clip, describe, read_footage
from playmill._world.network import from_bytes
from playmill._world.presets import PRESETS
from playmill._world.unet import conv

_BATCH, _SCORED = 64, 100  # windows, and batches of them


class Policy(nn.Module):
    """It is not told its own last inputs, or it would only repeat them."""

    def __init__(self, about: About) -> None:
        super().__init__()
        layers = [
            nn.Sequential(conv(a, b, 2), nn.GroupNorm(4, b), nn.SiLU())
            for a, b in ((3 * CONTEXT, 32), (32, 64), (64, 64))
        ]
        self.trunk = nn.Sequential(
            *layers, nn.AdaptiveAvgPool2d((2, 4)), nn.Flatten(), nn.Dropout(0.2), nn.Linear(512, 128), nn.SiLU()
        )
        self.exit = nn.Linear(128, width_of(about.controls))

    def forward(self, frames: Tensor) -> Tensor:
        seen = from_bytes(frames[:, :CONTEXT])
        return self.exit(self.trunk(torch.cat([seen[:, -1], 4 * seen.diff(dim=1).flatten(1, 2)], 1)))


def clone(
    dataset: Path, test: Path, preset: str, steps: int, seed: int, shuffled: bool, checkpoint: Path, device: str | None
) -> dict[str, float]:
    """Train on one dataset, and give the share of the log loss that is saved on the test split of another.

    Always guessing that split's own rates saves nothing. The policy plays no game.
    """
    where, shape = team.device_named(device), PRESETS[preset].dynamics.shape
    about = describe(_footage(test, "train", shape), read_manifest(test)["controls"], shape, None)
    torch.manual_seed(seed)
    policy = Policy(about).to(where)
    remove(checkpoint)  # it takes seconds, and is not worth resuming
    loop = Loop(policy, with_adamw(policy, 0.005, 0.1, ("exit",)), Run(seed, steps, None, 0, checkpoint, {}), where)
    for batch in loop.over(_batches(dataset, "train", about, seed, shuffled), no_progress):
        _losses(policy(batch["frames"]), batch["actions"][:, -1], about).mean().backward()
    remove(checkpoint)
    scored = list(map(_batches(test, "test", about, 0, False).__getitem__, range(_SCORED)))
    with torch.no_grad():
        guess = torch.cat([policy.eval()(torch.from_numpy(own["frames"]).to(where)).cpu() for own in scored])
    truth = torch.from_numpy(np.concatenate([own["actions"][:, -1] for own in scored]))
    rates = truth.mean(0).clamp(1e-5, 1 - 1e-5)
    keys = torch.tensor([not own.reach for own in about.controls.values()])
    prior = rates.log()
    for columns in (own for own, key in zip(columns_of(about.controls), keys, strict=True) if key):
        prior[columns] = rates[columns].logit()
    own, blind = (_losses(logits, truth, about) for logits in (guess, prior.expand_as(guess)))
    kinds = {"policy's skill at keys": keys, "policy's skill at axes": ~keys}
    return {
        name: round(float(1 - own[kind].sum() / blind[kind].sum()), 4) for name, kind in kinds.items() if kind.any()
    }


def _footage(dataset: Path, split: str, shape: Shape) -> list[Clip]:
    with Pool(1) as pool:
        return read_footage(dataset, split, (shape.width, shape.height), pool, no_progress)


def _batches(dataset: Path, split: str, about: About, seed: int, shuffled: bool) -> Batches:
    footage = _footage(dataset, split, about.dynamics)
    return Batches(Windows(footage, read_manifest(dataset)["controls"], about, CONTEXT + 1), _BATCH, seed, shuffled)


def _losses(logits: Tensor, truth: Tensor, about: About) -> Tensor:
    """For each control. An axis is a choice among its knots."""
    return torch.stack(
        [
            F.cross_entropy(logits[:, own][:, 1:], truth[:, own][:, 1:])
            if control.reach
            else F.binary_cross_entropy_with_logits(logits[:, own], truth[:, own])
            for own, control in zip(columns_of(about.controls), about.controls.values(), strict=True)
        ]
    )
