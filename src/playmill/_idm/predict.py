"""From what was seen of a video to a row of inputs for each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, logit

from playmill._episode.controls import MOUSE, is_additive
from playmill._episode.recording import Recording
from playmill._idm.about import About
from playmill._idm.batches import SENSES
from playmill._idm.coding import MOUSE_LIMIT, ZERO
from playmill._idm.sight import MARGIN, mirrored, stride_of
from playmill._idm.store import Model
from playmill._video.index import VideoIndex

_CHUNK = 512  # steps that go through the network at once


class Chances(NamedTuple):
    """For each step, of all the model's controls."""

    keys: np.ndarray  # (steps, keys): logits
    axes: np.ndarray  # (steps, axes): shares of their limits
    near: np.ndarray  # (steps, axes): the chance that the truth is within the tolerance of that
    seen: np.ndarray


@dataclass(frozen=True)
class Rows:
    """For each frame. The mouse is in the network's degrees."""

    inputs: dict[str, np.ndarray]
    odds: np.ndarray  # the network's own log odds that the row is right; NaN where the picture does not decode
    undecoded: int  # frames

    def confidence(self, about: About) -> np.ndarray:
        slope, bias = about.calibration.confidence
        return np.nan_to_num(expit(slope * self.odds + bias))


def tolerance(name: str, share: np.ndarray) -> np.ndarray:
    """How far an axis may be off in a row that counts as right: 0.5 degrees or 20%, or a tenth of a stick's way."""
    return np.maximum(0.5 / MOUSE_LIMIT, 0.2 * np.abs(share)) if name in MOUSE else np.full_like(share, 0.1)


def chances_of(model: Model, blocks: Iterable[np.ndarray], title: str | None, rate: float) -> Chances:
    """Holds only a chunk of the sight at a time. A title that the model does not know gets the generic head."""
    parts = [
        _chances(model, steps, kept, title, rate) for steps, kept in _chunks(blocks, model.about.shape.window // 2)
    ]
    return Chances(*map(np.concatenate, zip(*parts, strict=True)))


def _chunks(blocks: Iterable[np.ndarray], margin: int) -> Iterator[tuple[np.ndarray, slice]]:
    """Steps with context on each side, and the part of them that is wanted. The blocks' sizes do not matter."""
    held, start = None, 0
    for block in blocks:
        held = block if held is None else np.concatenate([held, block], dtype=block.dtype)
        while len(held) > start + _CHUNK + margin:
            yield held[: start + _CHUNK + margin], slice(start, start + _CHUNK)
            held, start = held[start + _CHUNK - margin :], margin
    if held is not None:
        yield held, slice(start, None)


def _chances(model: Model, steps: np.ndarray, kept: slice, title: str | None, rate: float) -> Chances:
    about = model.about
    keys, chances, moments = (own[kept] for own in _guess(model, steps, title, rate))
    if mirror := about.mirror(title):
        # The mirror image is a second opinion, whose errors are partly its own.
        other_keys, other_chances, other_moments = (own[kept] for own in _guess(model, mirrored(steps), title, rate))
        for name, (twin, sign) in mirror.items():
            here, there = map((about.keys if name in about.keys else list(about.axes)).index, (name, twin))
            if name in about.keys:
                keys[:, here] = (keys[:, here] + other_keys[:, there]) / 2
            else:
                chances[:, here] = (chances[:, here] + other_chances[:, there, ::sign]) / 2
                moments[:, here] = (moments[:, here] + sign * other_moments[:, there, ::sign]) / 2
    axes, places = moments.sum(2), moments / np.maximum(chances, 1e-20)
    near = np.zeros_like(axes)
    for axis, name in enumerate(about.axes):
        own = axes[:, axis]
        own[(chances[:, axis, ZERO] > 0.5) & (np.abs(own) < tolerance(name, own))] = 0
        inside = np.abs(places[:, axis] - own[:, None]) <= tolerance(name, places[:, axis])
        near[:, axis] = (chances[:, axis] * inside).sum(1)
    return Chances(keys, axes, near, steps["seen"][kept].copy())


@torch.no_grad()
def _guess(model: Model, steps: np.ndarray, title: str | None, rate: float) -> list[np.ndarray]:
    """For each step: the keys' logits, the chance of each bin, and that times the bin's value."""
    about, network, count = model.about, model.network, len(steps)
    device, window = network.rate.device, min(about.shape.window, count)
    encoded = network.encode({name: torch.from_numpy(steps[name].copy())[None].to(device) for name in SENSES})[0]
    # Windows overlap by half, and each counts for a step by the context that it has there.
    starts = np.unique([*range(0, count - window, max(window // 2, 1)), count - window])
    places, context = starts[:, None] + np.arange(window), np.arange(1, window + 1)
    shares = np.zeros((count, places.size), np.float32)
    context = context if about.shape.causal else np.minimum(context, context[::-1])
    shares[places.ravel(), np.arange(places.size)] = np.tile(context, len(starts))
    head = list(about.titles).index(title) if title in about.titles else -1
    rates, heads = (torch.full(starts.shape, own, device=device) for own in (float(np.log(rate / about.rate)), head))
    keys, bins, values = network.decide(encoded[places], rates, heads)
    blend = torch.from_numpy(shares / shares.sum(1, keepdims=True)).to(device)
    parts = keys, (chances := bins.softmax(3)), chances * values
    return [torch.tensordot(blend, own.flatten(0, 1), 1).cpu().numpy() for own in parts]


def joined(parts: list[Chances]) -> Chances:
    """Of a video's pieces, which overlap."""
    spans = [slice(MARGIN * (place > 0), None if part is parts[-1] else -MARGIN) for place, part in enumerate(parts)]
    columns = zip(*([own[span] for own in part] for part, span in zip(parts, spans, strict=True)), strict=True)
    return Chances(*map(np.concatenate, columns))


def rows_of(chances: Chances, about: About, title: str | None, index: VideoIndex, lag: int) -> Rows:
    """`lag` is the game's own, in frames: a row's inputs show that much later."""
    stride, known = stride_of(index), about.titles.get(title or "")
    frames = np.arange(index.frames) + lag
    steps, between = frames.clip(0, index.frames - 1) // stride, (frames + 0.5) / stride - 0.5
    seen = chances.seen[steps] & (frames >= 0) & (frames < index.frames)
    inputs, sure = {}, np.ones(index.frames)
    for name in known.controls if known else about.generic_controls:
        if name in about.axes:
            place = list(about.axes).index(name)
            inputs[name] = chances.axes[steps, place] * about.axes[name] / (stride if is_additive(name) else 1) * seen
            sure *= chances.near[steps, place]
        else:
            logits = chances.keys[:, about.keys.index(name)] / about.calibration.temperature
            down = expit(np.interp(between, np.arange(len(logits)), logits))
            inputs[name] = ((down > about.calibration.thresholds.get(name, 0.5)) & seen).astype(np.float32)
            sure *= np.where(inputs[name], down, 1 - down)
    return Rows(
        inputs, np.where(seen, logit(sure.clip(1e-4, 1 - 1e-4)), np.nan), int(np.sum(~chances.seen[:-1])) * stride
    )


def lag_of(about: About, title: str | None, index: VideoIndex, recording: Recording) -> int:
    """As the video's description declares it, or else as in the title's training play."""
    seconds = recording.meta.get("input_lag_seconds", about.titles[title].lag_seconds if title in about.titles else 0)
    return round(recording.meta.get("input_lag_frames", seconds * float(index.fps)))


def rate_of(index: VideoIndex) -> float:
    return float(index.fps) / stride_of(index)
