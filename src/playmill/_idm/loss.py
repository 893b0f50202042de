"""How wrong a guess is. A target of NaN does not count: a control that the title lacks, a fault or a menu."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from playmill._idm.coding import BINS, MU, WIDTHS, ZERO
from playmill._idm.network import Guess


def loss_of(guess: Guess, targets: Tensor, spreads: Tensor) -> Tensor:
    """`spreads` has each axis's usual size. The keys' targets come first."""
    counts, targets = ~targets.isnan(), targets.nan_to_num()
    keys, axes = targets.split([guess.keys.shape[2], len(spreads)], 2)
    pressed = functional.binary_cross_entropy_with_logits(guess.keys, keys, reduction="none")
    axes, chances = axes.clamp(-1, 1), guess.bins.log_softmax(3)
    place = ZERO + ZERO * axes.sign() * (MU * axes.abs()).log1p() / math.log1p(MU)
    # The two nearest bins share the target, so that a near miss is a small one.
    near = (1 - (place[..., None] - torch.arange(BINS, device=axes.device)).abs()).clamp(min=0)
    misses = (guess.values - axes[..., None]).abs() / axes.new_tensor(WIDTHS)
    error = ((chances.exp() * guess.values).sum(3) - axes) / spreads
    moved = (near * (0.5 * misses - 0.5 * chances)).sum(3) + 2 * functional.huber_loss(error, 0 * error, "none")
    return (torch.cat([pressed, moved], 2) * counts).sum() / counts.any(2).sum().clamp(min=1)
