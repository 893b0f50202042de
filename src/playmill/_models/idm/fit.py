"""Train the network, from scratch or from a base model's weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from playmill._core import devices
from playmill._core.job import Job
from playmill._models.idm.batches import CachedSegment, IdmBatches
from playmill._models.idm.coding import BINS
from playmill._models.idm.config import IdmConfig
from playmill._models.idm.loss import loss_of
from playmill._models.idm.network import IdmNetwork
from playmill._models.idm.presets import IdmPreset
from playmill._models.idm.store import new_network
from playmill._models.training import distributed
from playmill._models.training.loop import TrainingLoop, TrainingRun
from playmill._models.training.muon import muon_with_adamw

_HEADS_ONLY_SHARE = 0.15  # the first part of fine-tuning, in which the trunk is frozen
_MAX_HEADS_ONLY_STEPS = 300
_FULL_REGULARISATION_EPOCHS = 25  # regularisation grows until the play has been seen this often
_FINE_TUNING_RATE = 0.4  # as a share of the learning rate
_SCORING_COST = 0.5  # the time to score a step of play, over the time to train on one


@dataclass(frozen=True)
class IdmTrainingTask:
    """All that a process needs to train."""

    config: IdmConfig
    segments: list[CachedSegment]
    preset: IdmPreset
    steps_to_score: int  # of play, afterwards; time is left for them
    initial_weights: dict[str, torch.Tensor] | None  # from a base model
    run: TrainingRun

    @cached_property
    def usable_steps(self) -> float:
        return sum(segment.usable_steps for segment in self.segments)

    def epochs_after(self, updates: int) -> float:
        """How often the network has then seen its play."""
        seen_steps = updates * distributed.world_size() * self.preset.windows * self.config.shape.window
        return seen_steps / self.usable_steps


def fit(task: IdmTrainingTask, device: torch.device, job: Job) -> tuple[IdmNetwork, int]:
    """The trained network, and its steps."""
    torch.manual_seed(task.run.seed)
    network = new_network(task.config)
    network.load_state_dict(task.initial_weights or {}, strict=False)
    rate = task.preset.learning_rate * (_FINE_TUNING_RATE if task.initial_weights else 1)
    optimisers = muon_with_adamw(network.to(device), rate, task.preset.weight_decay, ("generic",))
    loop = TrainingLoop(network, optimisers, task.run, device)
    batches = IdmBatches(task.segments, task.config, task.preset.windows, task.run.seed)
    spreads = torch.from_numpy(batches.spreads()).to(device)
    steps_per_batch = task.preset.windows * task.config.shape.window
    use_bfloat16 = devices.has_bfloat16(device)
    scoring_steps = _SCORING_COST * task.steps_to_score / steps_per_batch
    for batch in loop.over(batches, job, reserved_steps=scoring_steps):
        network.regularise(min(task.epochs_after(loop.step) / _FULL_REGULARISATION_EPOCHS, 1))
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16):
            output = loop.module(batch, batch["rate"], batch["title"])
        loss_of(output, batch["targets"], spreads).backward()
        if task.initial_weights and loop.done < _HEADS_ONLY_SHARE and loop.step < _MAX_HEADS_ONLY_STEPS:
            for name, weight in network.named_parameters():
                if not name.startswith(("heads", "generic")):
                    weight.grad = None
    return network.eval(), loop.step


def inherited_weights(base: IdmNetwork, old: IdmConfig, new: IdmConfig) -> dict[str, torch.Tensor]:
    """A base model's trunk, and its heads wherever the new model has the same title and control."""
    weights = base.state_dict()
    fresh = new_network(new).state_dict()
    old_outputs = _output_columns(old)
    new_outputs = _output_columns(new)
    shared = [output for output in new_outputs if output in old_outputs]
    source = np.array([old_outputs[output] for output in shared], int)
    target = np.array([new_outputs[output] for output in shared], int)
    for name in ("generic.weight", "generic.bias"):
        fresh[name][target] = weights[name][source]
    for title in old.titles.keys() & new.titles.keys():
        head = weights["heads"][old.head_of(title)]
        fresh["heads"][new.head_of(title)][:, target] = head[:, source]
    return weights | {name: fresh[name] for name in ("generic.weight", "generic.bias", "heads")}


def _output_columns(config: IdmConfig) -> dict[tuple[str, str, int], int]:
    """The column of each of a head's outputs, by control, kind and bin."""
    outputs = [(name, "key", 0) for name in config.keys]
    for kind in ("bin", "residual"):
        outputs += [(name, kind, number) for name in config.axes for number in range(BINS)]
    return {output: column for column, output in enumerate(outputs)}
