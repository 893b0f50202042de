"""The training loop, and the checkpoint that it resumes from."""

import json
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from playmill._errors import PlaymillError
from playmill._idm import team
from playmill._idm.about import About
from playmill._idm.batches import Batches, Take
from playmill._idm.coding import BINS
from playmill._idm.loss import loss_of
from playmill._idm.muon import Muon
from playmill._idm.network import Network
from playmill._idm.presets import Preset
from playmill._idm.store import as_bytes, new_network
from playmill._run.files import atomic
from playmill._run.pool import Progress

_SAVE_EVERY = 30.0  # seconds
_HEADS_FIRST = 0.15  # the share of fine-tuning in which the trunk is left as it is
_BY_HEART = 25  # passes over the play, by which the network is hardened in full against learning it by heart
_FINE = 0.4  # of the rate of learning, when fine-tuning


@dataclass(frozen=True)
class Job:
    about: About
    takes: list[Take]
    preset: Preset
    seed: int
    steps: int | None
    seconds: float | None  # left, for the training and for what follows it
    spent: float  # seconds of this run and any before it, so far
    scored: int  # steps of play that are scored afterwards
    start: dict[str, torch.Tensor] | None  # a base model's weights
    checkpoint: Path
    notes: dict[str, Any]  # kept in the checkpoint


def read_notes(checkpoint: Path) -> dict[str, Any] | None:
    if not checkpoint.exists():
        return None
    try:
        with safetensors.safe_open(checkpoint, "pt") as file:
            return json.loads(file.metadata()["notes"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise PlaymillError(f"{checkpoint} is damaged ({error}). Remove it to train from the start.") from None


def fit(job: Job, device: torch.device, progress: Progress) -> tuple[Network, int]:
    """The trained network, and its steps."""
    began = saved = time.monotonic()
    torch.manual_seed(job.seed)
    network = new_network(job.about)
    network.load_state_dict(job.start or {}, strict=False)
    optimisers = _optimisers(network.to(device), job.preset, _FINE if job.start else 1)
    step, done = _resume(job.checkpoint, network, optimisers)
    shared = DistributedDataParallel(network) if team.size() > 1 else network
    batches = Batches(job.takes, job.about, job.preset.windows, job.seed)
    spreads, first_step, first_done = torch.from_numpy(batches.spreads()).to(device), step, done
    # Without a GPU, the cores are better spent on the network.
    loaders = 4 if (on_gpu := device.type == "cuda") else 0
    passes = team.size() * job.preset.windows * job.about.shape.window / batches.steps  # in each step
    threads = team.best_threads()
    numbers = count(step * team.size() + team.rank(), team.size())
    for batch in DataLoader(batches, None, sampler=numbers, num_workers=loaders, pin_memory=on_gpu):  # type: ignore[arg-type]
        if done >= 1:
            break
        if not on_gpu and not job.steps:  # the threads change the rounding, and steps promise the same model
            next(threads)
        torch.manual_seed(hash((job.seed, step, team.rank())))
        network.harden(min(step * passes / _BY_HEART, 1))
        batch = {name: own.to(device, non_blocking=True) for name, own in batch.items()}
        with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu and torch.cuda.is_bf16_supported(False)):
            guess = shared(batch, batch["rate"], batch["title"])
        loss_of(guess, batch["targets"], spreads).backward()
        if job.start and done < _HEADS_FIRST:
            for name, weight in network.named_parameters():
                weight.grad = weight.grad if name.startswith(("heads", "generic")) else None
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            (group,) = optimiser.param_groups
            group["lr"] = optimiser.defaults["lr"] * min((step + 1) / 20, 1, (1 - done) / 0.6)
            optimiser.step()
        network.zero_grad()
        step, now = step + 1, time.monotonic()
        done = step / job.steps if job.steps else 0
        if job.seconds is not None:
            each = (now - began) / (step - first_step)
            scoring = 0.5 * each * job.scored / (job.preset.windows * job.about.shape.window)
            done = max(done, first_done + (1 - first_done) * (now - began) / max(job.seconds - scoring - each, 1e-3))
        done = team.from_first(done)
        if not team.rank():
            progress("Training", min(int(1000 * done), 1000), 1000)
            if now - saved > _SAVE_EVERY:
                notes = job.notes | {"step": step, "done": done, "spent": job.spent + now - began}
                saved = _save(job.checkpoint, network, optimisers, notes)
    threads.close()
    return network.eval(), step


def _optimisers(network: Network, preset: Preset, factor: float) -> list[torch.optim.Optimizer]:
    inner = {
        name: weight
        for name, weight in network.named_parameters()
        if name.endswith("weight") and not name.startswith("generic") and min(len(weight), weight[0].numel()) > 7
    }
    others = [weight for name, weight in network.named_parameters() if name not in inner]
    return [
        Muon(list(inner.values()), factor * preset.rate, preset.decay),
        torch.optim.AdamW(others, factor * preset.rate * 0.3, (0.9, 0.98), weight_decay=0),
    ]


def _save(path: Path, network: Network, optimisers: list[torch.optim.Optimizer], notes: dict[str, Any]) -> float:
    tensors = {f"network/{name}": own for name, own in network.state_dict().items()}
    for place, optimiser in enumerate(optimisers):
        for number, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{place}/{number}/{name}": own for name, own in state.items()}
    with atomic(path, path.parent) as partial:
        partial.write_bytes(as_bytes(tensors, {"notes": json.dumps(notes)}))
    return time.monotonic()


def _resume(path: Path, network: Network, optimisers: list[torch.optim.Optimizer]) -> tuple[int, float]:
    """The steps taken so far, and the share of the training that they were."""
    if (notes := read_notes(path)) is None:
        return 0, 0.0
    weights, states = {}, [{"state": {}, "param_groups": own.state_dict()["param_groups"]} for own in optimisers]
    for key, tensor in safetensors.torch.load_file(path).items():
        match key.split("/"):
            case ["network", name]:
                weights[name] = tensor
            case [place, number, name]:
                states[int(place)]["state"].setdefault(int(number), {})[name] = tensor
    network.load_state_dict(weights)
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    return notes["step"], notes["done"]


def carried_over(base: Network, old: About, new: About) -> dict[str, torch.Tensor]:
    """A base model's trunk, and its heads wherever the new model has the same title and control."""
    weights, fresh = base.state_dict(), new_network(new).state_dict()
    names = [_outputs(about) for about in (old, new)]
    source, target = (
        np.array([(names[0][key], at) for key, at in names[1].items() if key in names[0]], int).reshape(-1, 2).T
    )
    for name in ("generic.weight", "generic.bias"):
        fresh[name][target] = weights[name][source]
    for title in old.titles.keys() & new.titles.keys():
        own = weights["heads"][list(old.titles).index(title)]
        fresh["heads"][list(new.titles).index(title)][:, target] = own[:, source]
    return weights | {name: fresh[name] for name in ("generic.weight", "generic.bias", "heads")}


def _outputs(about: About) -> dict[tuple[str, int, int], int]:
    axes = [(name, part, place) for part in (1, 2) for name in about.axes for place in range(BINS)]
    return {key: at for at, key in enumerate([*((name, 0, 0) for name in about.keys), *axes])}
