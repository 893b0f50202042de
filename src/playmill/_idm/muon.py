"""The Muon optimiser, which gets a small network much further than AdamW in the same minutes.

PyTorch's own takes no convolutions and works in bfloat16, which is slow on most CPUs.
"""

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: list[Tensor], rate: float, decay: float) -> None:
        super().__init__(weights, {"lr": rate, "weight_decay": decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (own for own in group["params"] if own.grad is not None):
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.1)
                update = weight.grad.lerp(momentum, 0.9).flatten(1)
                tall = len(update) / update.shape[1]
                update = _orthogonal(update.T).T * tall**0.5 if tall > 1 else _orthogonal(update)
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                    update.reshape(weight.shape), alpha=group["lr"]
                )


def _orthogonal(wide: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value near 1, with the method's published coefficients."""
    wide = wide / (wide.norm() + 1e-7)
    for _ in range(5):
        gram = wide @ wide.T
        wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.775 * gram) @ wide
    return wide
