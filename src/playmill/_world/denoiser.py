"""DIAMOND's denoiser, with the preconditioning and the sampler of EDM. Pixels run from -1 to 1."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from playmill._world.about import CONTEXT, Shape
from playmill._world.guide import Guide, misfit
from playmill._world.unet import UNet, conv, groups, silent

_CONTEXT_SIGMA = 0.005  # in sampling
_CHURN_NOISE = 0.9


@dataclass(frozen=True)
class Given:
    """What one frame is made from."""

    frames: Tensor  # (batch, channels, height, width)
    guess: Tensor  # what the denoiser adds to; 0 unless it is guided
    condition: Tensor  # all of it but the frame's own noise level


def preconditioning(sigma: Tensor, shape: Shape) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """c_in, c_skip, c_out and c_noise."""
    total = (sigma**2 + shape.offset_noise**2).sqrt()
    variance = total**2 + shape.spread**2
    skip = shape.spread**2 / variance
    return variance.rsqrt(), skip, total * skip.sqrt(), total.log() / 4


def sigmas(shape: Shape) -> list[float]:
    return [
        *(torch.linspace(shape.sigmas[0] ** (1 / 7), shape.sigmas[1] ** (1 / 7), shape.sampling_steps) ** 7).tolist(),
        0.0,
    ]


class _Waves(nn.Module):
    rates: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("rates", torch.randn(width // 2))

    def forward(self, value: Tensor) -> Tensor:
        angle = 2 * math.pi * value.reshape(-1, 1) * self.rates
        return torch.cat([angle.cos(), angle.sin()], 1)


class Denoiser(nn.Module):
    """With `actions`, it makes the next frame from four. With none, it makes a large frame from a small one."""

    def __init__(self, shape: Shape, actions: int) -> None:
        super().__init__()
        self.shape, first, size = shape, shape.channels[0], shape.condition
        self.own_noise, self.context_noise = _Waves(size), _Waves(size)
        self.actions = nn.Linear(actions, size // CONTEXT, bias=False) if actions else None
        self.guide = Guide(shape, actions) if actions and shape.guided else None
        self.mix = nn.Sequential(nn.Linear(size, size), nn.SiLU(), nn.Linear(size, size))
        frames = CONTEXT + 2 * shape.guided if actions else 2
        self.entry = conv(3 * (frames + 1) * shape.patch**2, first)
        cells = shape.height // shape.patch, shape.width // shape.patch
        self.place = nn.Parameter(torch.zeros(first, *cells)) if shape.patch > 1 else None
        self.unet = UNet(shape.channels, shape.blocks, shape.attention, size)
        self.norm, self.exit = nn.GroupNorm(groups(first), first), silent(conv(first, 3 * shape.patch**2))

    def loss(self, context: Tensor, actions: Tensor | None, clean: Tensor, log_sigma: float) -> tuple[Tensor, Tensor]:
        """And the denoised frame, which takes the true one's place in later context."""
        drawn = (log_sigma + 1.2 * torch.randn(2, len(clean), 1, 1, 1, device=clean.device)).exp().clamp(0.002, 20)
        # A guided model's frames are closer to the truth, so their stand-ins need far less noise.
        sigma, context_sigma = drawn[0], drawn[1] * (self.shape.spread / 0.5) ** 2
        if self.shape.noised_context:
            context = self._noised(context.flatten(1, 2), context_sigma).unflatten(1, (-1, 3))
        given = self._given(context, actions, context_sigma)
        wanted = clean - given.guess.detach()
        noisy = self._noised(wanted, sigma)
        _, skip, out, _ = preconditioning(sigma, self.shape)
        made = self._network(noisy, sigma, given)
        loss = F.mse_loss(made, (wanted - skip * noisy) / out)
        if self.guide:
            loss = loss + 5 * misfit(given.guess, clean)
        return loss, _in_8_bits(given.guess + skip * noisy + out * made).detach()

    @torch.no_grad()
    def sample(self, context: Tensor, actions: Tensor | None, noise: torch.Generator | None = None) -> Tensor:
        """In Euler steps."""

        def like(tensor: Tensor) -> Tensor:
            return torch.randn(tensor.shape, generator=noise, device=tensor.device)

        context = context + _CONTEXT_SIGMA * self.shape.noised_context * like(context)
        given = self._given(context, actions, torch.full((len(context), 1, 1, 1), _CONTEXT_SIGMA).to(context))
        x = like(context[:, -1]) * self.shape.first_noise
        stir = 1 + min(self.shape.churn / self.shape.sampling_steps, math.sqrt(2) - 1)
        for level, following in pairwise(sigmas(self.shape)):
            if self.shape.churn:
                x = x + _CHURN_NOISE * level * math.sqrt(stir**2 - 1) * like(x)
            sigma = torch.full_like(x[:, :1, :1, :1], level * stir)
            _, skip, out, _ = preconditioning(sigma, self.shape)
            denoised = _in_8_bits(given.guess + skip * x + out * self._network(x, sigma, given)) - given.guess
            x = denoised + (x - denoised) * following / sigma
        return given.guess + x

    def _given(self, context: Tensor, actions: Tensor | None, sigma: Tensor) -> Given:
        level = sigma.log() / 4 * self.shape.noised_context
        condition, guess = self.context_noise(level), torch.zeros_like(context[:, -1])
        if self.actions:
            condition = condition + self.actions(actions).flatten(1)
        if self.guide:
            guess = self.guide(context, actions)
            # Changes and fine detail are faint in the frames themselves.
            frames, detail = torch.cat([context, guess.detach()[:, None]], 1), _detail(guess.detach())
            context = torch.cat([frames[:, :-1] - frames[:, 1:], detail[:, None], frames[:, -1:]], 1)
        elif self.shape.guided:
            guess = context[:, -1]
        return Given(context.flatten(1, 2) / 0.5, guess, condition)

    def _noised(self, clean: Tensor, sigma: Tensor) -> Tensor:
        return clean + sigma * torch.randn_like(clean) + self.shape.offset_noise * torch.randn_like(clean[..., :1, :1])

    def _network(self, noisy: Tensor, sigma: Tensor, given: Given) -> Tensor:
        scale, _, _, level = preconditioning(sigma, self.shape)
        condition = self.mix(self.own_noise(level) + given.condition)
        x = F.pixel_unshuffle(torch.cat([given.frames, scale * noisy], 1), self.shape.patch)
        x = self.entry(x.contiguous(memory_format=torch.channels_last))
        x = self.unet(x if self.place is None else x + self.place.to(x.dtype), condition)
        return F.pixel_shuffle(self.exit(F.silu(self.norm(x))), self.shape.patch).float()


def _detail(frames: Tensor) -> Tensor:
    return 8 * (frames - F.avg_pool2d(frames, 3, 1, 1, count_include_pad=False))


def _in_8_bits(pixels: Tensor) -> Tensor:
    """Rounded, where DIAMOND cuts off: that would darken a long rollout of a guided model."""
    return ((pixels.clamp(-1, 1) + 1) * 127.5).round() / 127.5 - 1
