"""After fine-tuning, go back towards the base's weights as far as that helps on play that it has not learned from.

A network soon learns a little play by heart, and forgets what its base knew. Weights between the two often beat both
(Wortsman et al., arXiv 2109.01903).
"""

import numpy as np
import torch
from torch import Tensor

from playmill._models.idm.batches import IdmBatches
from playmill._models.idm.loss import loss_of
from playmill._models.idm.network import IdmNetwork

_TUNED_SHARES = (1, 0.75, 0.5, 0.25)
_BATCHES = 6
_EPOCHS_TO_MEMORISE = (5, 25)  # from the first signs to the whole of it
_MEMORISED_SHARE = 0.5  # of the fine-tuned weights, as the method advises where nothing can be tried


def blend_by_trial(network: IdmNetwork, base: dict[str, Tensor], unseen: IdmBatches) -> None:
    """Give the network the weights that do best on the `unseen` play."""
    device = network.rate.device
    tuned = _weights_of(network)
    spreads = torch.from_numpy(unseen.spreads()).to(device)
    batches = [
        {name: torch.from_numpy(values).to(device) for name, values in unseen[number].items()}
        for number in range(_BATCHES)
    ]

    @torch.no_grad()
    def loss_with(share: float) -> float:
        _use(network, base, tuned, share)
        outputs = (network(batch, batch["rate"], batch["title"]) for batch in batches)
        losses = (loss_of(output, batch["targets"], spreads) for output, batch in zip(outputs, batches, strict=True))
        return float(sum(losses))

    _use(network, base, tuned, min(_TUNED_SHARES, key=loss_with))


def blend_by_epochs(network: IdmNetwork, base: dict[str, Tensor], epochs: float) -> None:
    """For when no play is kept from the network. The more often it has seen its play, the further it goes back."""
    _use(network, base, _weights_of(network), float(np.interp(epochs, _EPOCHS_TO_MEMORISE, (1, _MEMORISED_SHARE))))


def _weights_of(network: IdmNetwork) -> dict[str, Tensor]:
    return {name: weight.clone() for name, weight in network.state_dict().items() if weight.is_floating_point()}


def _use(network: IdmNetwork, base: dict[str, Tensor], tuned: dict[str, Tensor], tuned_share: float) -> None:
    weights = {name: weight.lerp(base[name].to(weight.device), 1 - tuned_share) for name, weight in tuned.items()}
    network.load_state_dict(weights, strict=False)
