"""A trained world model, which can be played."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from playmill._errors import PlaymillError
from playmill._learn import team
from playmill._learn.store import Store
from playmill._run.places import place
from playmill._score.drive import Action, Probe
from playmill._world.about import CONTEXT, About
from playmill._world.actions import encoded
from playmill._world.card import card
from playmill._world.footage import shrunk
from playmill._world.network import Network, from_bytes, to_bytes, to_enlarge

STORE = Store(About, "playmill world train", Network, card)
_AT_ONCE = 1 << 26  # bytes of frames that a batch of rollouts may fill
_SMALL = 10_000_000  # weights


def load(model: str | Path, *, device: str | None = None, seed: int = 0) -> "Model":
    """The model in a folder that `train` wrote. `seed` is for the noise that frames are made from."""
    return Model(*STORE.load(place(model)), team.device_named(device), seed)


class Model:
    """Made by `load`. A control that it does not know is ignored, and one that an action leaves out is at rest."""

    context = CONTEXT

    def __init__(self, about: About, network: Network, device: torch.device, seed: int) -> None:
        self.fps, self.controls = about.fps, list(about.controls)
        self.mouse_degrees_per_count = about.mouse_degrees_per_count
        self._about, self._network, self._device, self._seed = about, network.to(device), device, seed
        self._small = sum(own.numel() for own in network.parameters()) < _SMALL
        self._state: tuple[Tensor, Tensor, Tensor, torch.Generator] | None = None

    def __repr__(self) -> str:
        return f"Model({self.fps:g} frames a second, controls {', '.join(self.controls)})"

    def reset(self, frames: np.ndarray, actions: Sequence[Action] = ()) -> None:
        """Start from (time, height, width, 3) uint8 RGB frames of any size, with the actions between them."""
        frames = np.asarray(frames)
        if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
            raise PlaymillError(
                f"The frames must be (time, height, width, 3) uint8, not {frames.shape} {frames.dtype}."
            )
        self._reset([(frames, actions)], self._seed)

    def step(self, action: Action) -> np.ndarray:
        """The next frame."""
        # For one small frame, threads spend longer waiting for each other than they save.
        with team.one_thread() if self._small else nullcontext():
            return self._step([action])[0]

    def _rollouts(self, probes: list[Probe]) -> Iterator[np.ndarray]:
        shape, seed = self._about.upsampler or self._about.dynamics, self._seed
        for length, group in groupby(probes, lambda probe: len(probe.script.actions)):
            most = int(np.clip(_AT_ONCE / (3 * length * shape.width * shape.height), 1, 32))
            while batch := list(islice(group, most)):
                first = self._reset([(probe.frames(), probe.before()) for probe in batch], seed := seed + 1)
                steps = list(zip(*(probe.actions()[:-1] for probe in batch), strict=True))
                yield from np.stack([first, *map(self._step, steps)], 1)

    def _reset(self, starts: Sequence[tuple[np.ndarray, Sequence[Action]]], seed: int) -> np.ndarray:
        """Returns the last frames, as it shows them."""
        small, large = self._about.dynamics, self._about.upsampler
        last = np.arange(-CONTEXT, 0)
        context = np.stack([shrunk(own[last.clip(-len(own))], (small.width, small.height)) for own, _ in starts])
        shown = (
            np.concatenate([shrunk(own[-1:], (large.width, large.height)) for own, _ in starts])
            if large
            else context[:, -1]
        )
        rest: list[Action] = [{}] * CONTEXT
        actions = torch.stack([self._encoded([*rest, *own][-CONTEXT:]) for _, own in starts])
        context_, shown_ = (from_bytes(torch.from_numpy(own).to(self._device)) for own in (context, shown))
        self._state = context_, actions, shown_, torch.Generator(self._device).manual_seed(seed)
        return shown

    def _step(self, actions: Sequence[Action]) -> np.ndarray:
        if self._state is None:
            raise PlaymillError("Call `reset` before `step`.")
        context, before, shown, noise = self._state
        asked = torch.cat([before[:, 1:], self._encoded(actions)[:, None]], 1)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=team.has_bfloat16(self._device)):
            frame = self._network.dynamics.sample(context, asked, noise)
            upsampler = self._network.upsampler
            shown = upsampler.sample(to_enlarge(shown, frame), None, noise) if upsampler else frame
        self._state = torch.cat([context[:, 1:], frame[:, None]], 1), asked, shown, noise
        return to_bytes(shown).contiguous().cpu().numpy()

    def _encoded(self, actions: Sequence[Action]) -> Tensor:
        controls = self._about.controls
        rows = np.array([[action.get(name, own.centre) for name, own in controls.items()] for action in actions], float)
        if not np.isfinite(rows).all():
            raise PlaymillError("An action's values must be finite numbers.")
        return torch.from_numpy(encoded(rows, controls)).to(self._device)
