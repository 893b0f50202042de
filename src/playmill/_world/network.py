"""A world model's two denoisers, and what each learns from a window of play."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from playmill._world.about import CONTEXT, About
from playmill._world.actions import width_of
from playmill._world.denoiser import Denoiser


class Network(nn.Module):
    def __init__(self, about: About) -> None:
        super().__init__()
        self.dynamics = Denoiser(about.dynamics, width_of(about.controls))
        self.upsampler = Denoiser(about.upsampler, 0) if about.upsampler else None
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Lesson(nn.Module):
    """The loss of one denoiser, as a module, which several devices can share."""

    def __init__(self, denoiser: Denoiser, log_sigma: float, blur: float) -> None:
        super().__init__()
        self.denoiser, self.log_sigma, self.blur = denoiser, log_sigma, blur

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        frames, losses = list(from_bytes(batch["frames"]).unbind(1)), []
        if self.blur:
            frames[:CONTEXT] = _blurred(torch.cat(frames[:CONTEXT], 1), self.blur).chunk(CONTEXT, 1)
        for at in range(CONTEXT if "actions" in batch else 1, len(frames)):
            if "actions" in batch:
                context, actions = torch.stack(frames[at - CONTEXT : at], 1), batch["actions"][:, at - CONTEXT : at]
            else:
                context, actions = to_enlarge(frames[at - 1], from_bytes(batch["small"][:, at])), None
            loss, frames[at] = self.denoiser.loss(context, actions, frames[at], self.log_sigma)
            losses.append(loss)
        return torch.stack(losses).mean()


def _blurred(frames: Tensor, share: float) -> Tensor:
    """A small model's own frames lose detail and drift in colour, and it must learn to put them back."""
    soft = F.avg_pool2d(frames, 3, 1, 1, count_include_pad=False)
    hazy = F.interpolate(F.avg_pool2d(soft, 4), frames.shape[-2:], mode="bilinear")
    chosen, level = torch.rand(2, len(frames), 1, 1, 1, device=frames.device)
    level = 2 * level * (chosen < share)
    cast = 0.05 * torch.randn(len(frames), 3, 1, 1, device=frames.device).repeat(1, CONTEXT, 1, 1)
    return frames.lerp(soft.lerp(hazy, (level - 1).clamp(0)) + cast, level.clamp(max=1))


def to_enlarge(last: Tensor, small: Tensor) -> Tensor:
    return torch.stack([last, F.interpolate(small, last.shape[-2:], mode="bicubic")], 1)


def from_bytes(frames: Tensor) -> Tensor:
    """(..., height, width, 3) uint8 to (..., 3, height, width)."""
    return frames.movedim(-1, -3) / 127.5 - 1


def to_bytes(frames: Tensor) -> Tensor:
    return ((frames.clamp(-1, 1) + 1) * 127.5).round().byte().movedim(-3, -1)
