"""The training loop, and the checkpoint that it resumes from."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer
from torch.utils.data import DataLoader

from playmill._errors import PlaymillError
from playmill._learn import team
from playmill._learn.store import as_bytes
from playmill._run.files import atomic
from playmill._run.pool import Progress

_SAVE_EVERY = 30.0  # seconds
_SAVING = 0.02  # the most of its time that a run spends on saving a large network


@dataclass(frozen=True)
class Run:
    seed: int
    steps: int | None
    seconds: float | None  # left, for the training and for what follows it
    spent: float  # seconds of this run and any before it, so far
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


def time_left(seconds: float | None, began: float, checkpoint: Path) -> tuple[float | None, float]:
    """Of a limit on the clock, what is left and what is spent. Starting and ending the program count too."""
    spent = time.monotonic() - began + (read_notes(checkpoint) or {}).get("spent", 0)
    return seconds and seconds - min(0.1 * seconds, 12) - spent, spent


class Loop:
    """Its user takes each batch, and runs `shared` forward and backward. The loop does the rest."""

    def __init__(self, network: nn.Module, optimisers: list[Optimizer], run: Run, device: torch.device) -> None:
        self._network, self._optimisers, self._run, self._device = network, optimisers, run, device
        self.step, self.done = self._resume()  # `done` is the share of the training
        self.shared = DistributedDataParallel(network) if team.size() > 1 else network

    def over(
        self, batches: Any, progress: Progress, *, clip: float = 1, warm: int = 20, later: float = 0
    ) -> Iterator[dict[str, Tensor]]:
        """Batch n depends on n alone. `later` is what follows the training, in steps' worth of time."""
        run, first_step, first_done, began = self._run, self.step, self.done, time.monotonic()
        # Without a GPU, the cores are better spent on the network.
        loaders = 4 if (on_gpu := self._device.type == "cuda") else 0
        threads, due = team.best_threads(), began + _SAVE_EVERY
        numbers = count(self.step * team.size() + team.rank(), team.size())
        for batch in DataLoader(batches, None, sampler=numbers, num_workers=loaders, pin_memory=on_gpu):
            if self.done >= 1:
                break
            if not on_gpu and not run.steps:  # the threads change the rounding, and steps promise the same model
                next(threads)
            torch.manual_seed(hash((run.seed, self.step, team.rank())))
            yield {name: own.to(self._device, non_blocking=True) for name, own in batch.items()}
            nn.utils.clip_grad_norm_(self._network.parameters(), clip)
            for optimiser in self._optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = optimiser.defaults["lr"] * min((self.step + 1) / warm, 1, (1 - self.done) / 0.6)
                optimiser.step()
            self._network.zero_grad()
            self.step, elapsed = self.step + 1, time.monotonic() - began
            done = self.step / run.steps if run.steps else 0
            if run.seconds is not None:
                usable = run.seconds - (later + 1) * elapsed / (self.step - first_step)
                done = max(done, first_done + (1 - first_done) * elapsed / max(usable, 1e-3))
            self.done = team.from_first(done)
            if not team.rank():
                progress("Training", min(int(1000 * self.done), 1000), 1000)
                if began + elapsed > due:
                    self._save(run.notes | {"step": self.step, "done": self.done, "spent": run.spent + elapsed})
                    due = (now := time.monotonic()) + max(_SAVE_EVERY, (now - began - elapsed) / _SAVING)
        threads.close()

    def _save(self, notes: dict[str, Any]) -> None:
        tensors = {f"network/{name}": own for name, own in self._network.state_dict().items()}
        for place, optimiser in enumerate(self._optimisers):
            for number, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{place}/{number}/{name}": own for name, own in state.items()}
        with atomic(self._run.checkpoint, self._run.checkpoint.parent) as partial:
            partial.write_bytes(as_bytes(tensors, {"notes": json.dumps(notes)}))

    def _resume(self) -> tuple[int, float]:
        if (notes := read_notes(self._run.checkpoint)) is None:
            return 0, 0.0
        weights = {}
        states = [{"state": {}, "param_groups": own.state_dict()["param_groups"]} for own in self._optimisers]
        for key, tensor in safetensors.torch.load_file(self._run.checkpoint).items():
            match key.split("/"):
                case ["network", name]:
                    weights[name] = tensor
                case [place, number, name]:
                    states[int(place)]["state"].setdefault(int(number), {})[name] = tensor
        self._network.load_state_dict(weights)
        for optimiser, state in zip(self._optimisers, states, strict=True):
            optimiser.load_state_dict(state)
        return notes["step"], notes["done"]
