"""A first guess at the next frame: the last one, warped by a learned flow.

DIAMOND has none. With it, a network that trains for minutes need not learn to shift a picture by every amount.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from playmill._world.about import CONTEXT, Shape
from playmill._world.unet import Block, conv, silent

_CELL, _CHANNELS = 4, 32


class Guide(nn.Module):
    def __init__(self, shape: Shape, actions: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(3 * CONTEXT, _CHANNELS, _CELL, _CELL)
        self.place = nn.Parameter(torch.zeros(_CHANNELS, shape.height // _CELL, shape.width // _CELL))
        self.asked = nn.Sequential(nn.Linear(CONTEXT * actions, shape.condition), nn.SiLU())
        self.block = Block(_CHANNELS, _CHANNELS, shape.condition)
        self.exit = silent(conv(_CHANNELS, 5))
        self.direct = silent(nn.Linear(CONTEXT * actions, 4, bias=False))
        self.scene = nn.Parameter(torch.full((shape.height, shape.width), 0.2))

    def forward(self, context: Tensor, actions: Tensor) -> Tensor:
        """The actions shift, zoom and bend the whole picture. What it shows, such as a wall, scales that locally.

        So few numbers are learned in seconds, where a free flow takes many minutes.
        """
        last, (height, width) = context[:, -1], context.shape[-2:]
        x = self.entry(torch.cat([last, 3 * (last[:, None] - context[:, :-1]).flatten(1, 2)], 1)) + self.place
        local = self.exit(self.block(x, self.asked(actions.flatten(1)))).float()
        with torch.autocast(last.device.type, enabled=False):
            still = F.affine_grid(torch.eye(2, 3, device=last.device)[None], [1, 1, height, width], False)
            # The last action counts most.
            recent = actions * torch.tensor([0.15, 0.15, 0.3, 1], device=last.device)[:, None]
            whole = 0.4 * self.direct(recent.flatten(1))[:, None, None]
            local = 0.15 * F.interpolate(local, (height, width), mode="bilinear").permute(0, 2, 3, 1)
            flow = whole[..., :2] * (1 + local[..., :1]) + whole[..., 2:3] * (1 + 2 * local[..., 1:2]) * still
            flow = flow + whole[..., 3:] * still * still[..., :1] + 0.1 * local[..., 2:4]
            # A status bar stays where it is.
            flow = flow * (15 * self.scene[..., None] + 4 * local[..., 4:]).sigmoid()
            return F.grid_sample(last, still + flow, "bicubic", "reflection", False)


def misfit(guess: Tensor, truth: Tensor) -> Tensor:
    """At several scales, as only the coarse ones show which way a far shift lies."""
    error = guess - truth
    return torch.stack([F.avg_pool2d(error, size).abs().mean() for size in (1, 2, 4, 8)]).mean()
