"""A U-Net whose blocks are scaled and shifted by a condition."""

from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

L = TypeVar("L", nn.Conv2d, nn.Linear)


def conv(given: int, made: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(given, made, 3, stride, 1)


def silent(layer: L) -> L:
    """It adds nothing until it has learned to."""
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def groups(channels: int) -> int:
    """Of 32 channels or a few more."""
    return next(count for count in range(max(channels // 32, 1), 0, -1) if channels % count == 0)


class _Norm(nn.Module):
    def __init__(self, channels: int, condition: int) -> None:
        super().__init__()
        self.groups, self.linear = groups(channels), nn.Linear(condition, 2 * channels)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.linear(condition)[..., None, None].chunk(2, 1)
        return F.silu(F.group_norm(x, self.groups) * (1 + scale) + shift)


class _Attention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(groups(channels), channels)
        self.heads, self.out = nn.Linear(channels, 3 * channels), silent(nn.Linear(channels, channels))

    def forward(self, x: Tensor) -> Tensor:
        places = self.norm(x).permute(0, 2, 3, 1)
        query, key, value = self.heads(places.flatten(1, 2)).unflatten(2, (3, -1, 8)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(places.shape)
        return x + self.out(mixed).permute(0, 3, 1, 2)


class Block(nn.Module):
    def __init__(self, given: int, made: int, condition: int, attends: bool = False) -> None:
        super().__init__()
        self.norms = nn.ModuleList([_Norm(given, condition), _Norm(made, condition)])
        self.first, self.second = conv(given, made), silent(conv(made, made))
        self.past = nn.Identity() if given == made else nn.Conv2d(given, made, 1)
        self.attention = _Attention(made) if attends else nn.Identity()

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        inner = self.first(self.norms[0](x, condition))
        return self.attention(self.past(x) + self.second(self.norms[1](inner, condition)))


class UNet(nn.Module):
    def __init__(self, channels: list[int], blocks: int, attention: int, condition: int) -> None:
        super().__init__()
        self.downs, self.ups = nn.ModuleList(), nn.ModuleList()
        for level, (above, own) in enumerate(pairwise([channels[0], *channels])):
            attends = level > len(channels) - attention
            down = [(above, own), *[(own, own)] * (blocks - 1)]
            up = [*[(2 * own, own)] * blocks, (above + own, above)]
            self.downs.append(nn.ModuleList(Block(*sizes, condition, attends) for sizes in down))
            self.ups.insert(0, nn.ModuleList(Block(*sizes, condition, attends) for sizes in up))
        self.middle = nn.ModuleList(Block(channels[-1], channels[-1], condition, attention > 0) for _ in range(2))
        self.halvings = nn.ModuleList([nn.Identity(), *(conv(own, own, 2) for own in channels[:-1])])
        doublings = (nn.Sequential(nn.Upsample(scale_factor=2), conv(own, own)) for own in channels[-2::-1])
        self.doublings = nn.ModuleList([nn.Identity(), *doublings])

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        (height, width), unit = x.shape[-2:], 2 ** (len(self.downs) - 1)
        x, skips = F.pad(x, (0, -width % unit, 0, -height % unit)), []
        for halve, level in zip(self.halvings, self.downs, strict=True):
            skips.append(x := halve(x))
            for block in level.children():
                skips.append(x := block(x, condition))
        for block in self.middle:
            x = block(x, condition)
        for double, level in zip(self.doublings, self.ups, strict=True):
            x = double(x)
            for block in level.children():
                x = block(torch.cat([x, skips.pop()], 1), condition)
        return x[..., :height, :width]
