"""A small layout policy. It places a brief's things one by one, seeing a plan of those placed so far."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import nn

from playmill._learn.store import Store
from playmill._learn.stored import Stored
from playmill._rlhev.briefs import ROOMS, THINGS, Brief

SIDE = 12  # cells each way. A token is a cell and one of two poses: turned, or for a crate, raised by its own height
_CELLS = SIDE * SIDE
_MIDDLES = np.stack(np.divmod(np.arange(_CELLS), SIDE), -1) * 2 / SIDE + 1 / SIDE - 1
_CHANNELS = 11 + len(THINGS)


class About(Stored):
    format: Literal["playmill-layout-policy"] = "playmill-layout-policy"
    version: int = 1
    width: int = Field(default=24, ge=1, le=512)
    training: dict[str, Any] = Field(default={})
    weights_sha256: str = ""


class Network(nn.Module):
    def __init__(self, about: About) -> None:
        super().__init__()
        wide = about.width
        self.layers = nn.Sequential(
            nn.Conv2d(_CHANNELS, wide, 1),
            nn.SiLU(),
            nn.Conv2d(wide, wide, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(wide, 2, 1),
        )

    def forward(self, plans: torch.Tensor) -> torch.Tensor:
        """The log-probability of each token."""
        return self.layers(plans).flatten(1).log_softmax(1)


def _card(about: About) -> str:
    lines = "".join(f"- {name}: {value}\n" for name, value in about.training.items())
    return f"# A playmill layout policy\n\nName this folder as the `--proposer` of `playmill scene propose`.\n\n{lines}"


STORE = Store(About, "playmill scene train", Network, _card)


@dataclass
class Room:
    """A layout as the policy has it."""

    brief: Brief
    ends: np.ndarray
    tokens: list[int]

    def poses(self) -> list[tuple[float, float, float, float]]:
        found: list[tuple[float, float, float, float]] = []
        for name, token in zip(self.brief.things, self.tokens, strict=False):
            other, cell = divmod(token, _CELLS)
            reach = self._half - _footprint(name, other)
            x, z = np.clip(_MIDDLES[cell] * self._half, -reach, reach)
            found.append((x, THINGS[name]["size"][1] * other, z, 0) if name == "crate" else (x, 0, z, 90 * other))
        return found

    def layout(self) -> dict[str, Any]:
        return self.brief.layout(self.ends, self.poses())

    def gaps(self) -> np.ndarray:
        """From each cell to each thing that is placed, (things, cells). It is negative inside."""
        places = np.reshape(self.poses(), (-1, 4))[:, None, ::2]
        halves = [
            _footprint(name, token // _CELLS) for name, token in zip(self.brief.things, self.tokens, strict=False)
        ]
        return (np.abs(_MIDDLES * self._half - places) - np.reshape(halves, (-1, 1, 2))).max(-1)

    def plans(self) -> np.ndarray:
        """What the policy sees before each token, and before the next one if there is one."""
        points, (spawn, goal), things = _MIDDLES * self._half, self.ends[:, ::2], np.array(self.brief.things)
        line = (goal - spawn) / np.linalg.norm(goal - spawn)
        aside = (points - spawn) @ [-line[1], line[0]]
        fixed = [
            *(np.linalg.norm(points - own, axis=1) for own in (spawn, goal)),
            aside,
            np.abs(aside),
            *(self._half - np.abs(points)).T,
        ]
        gaps, count = self.gaps(), min(len(self.tokens) + 1, len(things))
        plans = np.zeros((count, _CHANNELS, _CELLS), np.float32)
        plans[:, :6] = np.tanh(np.array(fixed) / 1.5) * 2 - 1
        for channel, kinds in enumerate((list(THINGS), ["wall"], ["crate"]), 6):
            own = np.where(np.isin(things[: len(gaps)], kinds)[:, None], gaps, 9)
            nearest = np.minimum.accumulate(np.r_[np.full((1, _CELLS), 9), own])[:count]
            plans[:, channel] = 3 * (1 - np.tanh(nearest.clip(-0.3) * 1.2))
        plans[:, 9], plans[:, 10] = _MIDDLES[:, 0], (np.arange(count) / 5)[:, None]
        plans[np.arange(count), [11 + list(THINGS).index(name) for name in things[:count]]] = 2
        return plans.reshape(count, _CHANNELS, SIDE, SIDE)

    @property
    def _half(self) -> np.ndarray:
        return np.array(ROOMS[self.brief.size][::2]) / 2


def _footprint(name: str, turned: int) -> np.ndarray:
    return np.array(THINGS[name]["size"][:: -2 if turned else 2]) / 2


def room_of(brief: Brief, layout: dict[str, Any]) -> Room:
    """The nearest that the policy can say to a layout of the procedural proposer."""
    half, tokens = np.array(layout["room"][::2]) / 2, []
    for name, own in zip(brief.things, layout["objects"], strict=True):
        other = own["at"][1] > 0 if name == "crate" else own["turn"] > 0
        tokens.append(other * _CELLS + int(np.linalg.norm(_MIDDLES * half - own["at"][::2], axis=1).argmin()))
    return Room(brief, np.array([layout["spawn"], layout["goal"]]), tokens)


@torch.no_grad()
def sample(network: Network, starts: list[tuple[Brief, np.ndarray]], rng: np.random.Generator) -> list[Room]:
    rooms = [Room(brief, ends, []) for brief, ends in starts]
    while open_ := [own for own in rooms if len(own.tokens) < len(own.brief.things)]:
        logits = network(torch.from_numpy(np.stack([own.plans()[-1] for own in open_]))).numpy()
        for own, token in zip(open_, (logits + rng.gumbel(size=logits.shape)).argmax(1).tolist(), strict=True):
            own.tokens.append(token)
    return rooms


class Policy:
    """A proposer from a policy's folder, which `train` wrote."""

    def __init__(self, folder: str | Path) -> None:
        self._about, self._network = STORE.load(Path(folder))
        self.__name__ = f"policy-{self._about.weights_sha256[:8]}"

    def __call__(self, brief: str, seed: int) -> dict[str, Any]:
        own, rng = Brief.parse(brief), np.random.default_rng([seed, *brief.encode(errors="replace")])
        return sample(self._network, [(own, own.ends(rng))], rng)[0].layout()
