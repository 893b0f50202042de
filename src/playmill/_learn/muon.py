"""The Muon optimiser, which gets a small network much further than AdamW in the same minutes.

PyTorch's own takes no convolutions and always works in bfloat16, which is slow on most CPUs.
"""

import torch
from torch import Tensor, nn

from playmill._learn.team import has_bfloat16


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


def with_adamw(network: nn.Module, rate: float, decay: float, outer: tuple[str, ...]) -> list[torch.optim.Optimizer]:
    """Muon for the inner matrices, and AdamW for the rest, among them those whose names start with `outer`."""
    inner = {
        name: weight
        for name, weight in network.named_parameters()
        if name.endswith("weight") and not name.startswith(outer) and min(len(weight), weight[0].numel()) > 7
    }
    others = [weight for name, weight in network.named_parameters() if name not in inner]
    return [Muon(list(inner.values()), rate, decay), torch.optim.AdamW(others, 0.3 * rate, (0.9, 0.98), weight_decay=0)]


def _orthogonal(wide: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value near 1, with the method's published coefficients."""
    wide = (wide / (wide.norm() + 1e-7)).to(torch.bfloat16 if has_bfloat16(wide.device) else wide.dtype)
    for _ in range(5):
        gram = wide @ wide.T
        wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.775 * gram) @ wide
    return wide
