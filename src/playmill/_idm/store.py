"""A model's folder: model.json, the weights, and a card. It holds no training data."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from pydantic import ValidationError

from playmill._errors import PlaymillError
from playmill._idm.about import FORMAT, VERSION, About
from playmill._idm.card import card
from playmill._idm.network import Network
from playmill._run.files import atomic, write_text

ABOUT, WEIGHTS, CARD = "model.json", "model.safetensors", "README.md"
UNFINISHED = ".unfinished"
_MOST_BYTES = 16 << 20


@dataclass(frozen=True)
class Model:
    about: About
    network: Network


def new_network(about: About) -> Network:
    network = Network(about.shape, len(about.titles), len(about.keys), len(about.axes))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def read_about(folder: Path) -> About:
    path = folder / ABOUT
    if not path.is_file():
        if (folder / UNFINISHED).exists():
            raise PlaymillError(f"{folder} is unfinished. Run the same `playmill idm train` again.")
        raise PlaymillError(f"{folder} has no {ABOUT}. Name a folder that `playmill idm train` wrote.")
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError("it is larger than the limit of 16 MB")
        content = json.loads(path.read_bytes())
        if content["format"] != FORMAT:
            raise ValueError("it has another format")
        if content["version"] > VERSION:
            raise PlaymillError(f"{path} has version {content['version']}, from a newer playmill. Upgrade to use it.")
        return About.model_validate(content)
    except ValidationError as error:
        cause = f"{'.'.join(map(str, error.errors()[0]['loc']))}: {error.errors()[0]['msg']}"
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = str(error)
    raise PlaymillError(f"{path} is damaged or not a playmill model ({cause}). Copy the model again.")


def read_weights(folder: Path, about: About) -> bytes:
    path = folder / WEIGHTS
    if not path.is_file() or hashlib.sha256(content := path.read_bytes()).hexdigest() != about.weights_sha256:
        raise PlaymillError(f"{path} is missing, or is not the file that {ABOUT} describes. Copy the model again.")
    return content


def load_model(folder: Path) -> Model:
    about = read_about(folder)
    try:
        weights = safetensors.torch.load(read_weights(folder, about))
        with torch.device("meta"):  # sizes that are wrong must not be allocated
            shapes = {name: own.shape for name, own in new_network(about).state_dict().items()}
        if shapes != {name: own.shape for name, own in weights.items()}:
            raise ValueError(f"its sizes are not those in {ABOUT}")
        if not all(own.isfinite().all() for own in weights.values()):
            raise ValueError("some weights are not numbers")
    except (safetensors.SafetensorError, ValueError) as error:
        raise PlaymillError(f"{folder / WEIGHTS} is damaged ({error}). Copy the model again.") from None
    network = new_network(about)
    network.load_state_dict(weights)
    return Model(about, network.eval())


def save_model(folder: Path, model: Model) -> About:
    weights = as_bytes(model.network.state_dict())
    with atomic(folder / WEIGHTS) as partial:
        partial.write_bytes(weights)
    return save_about(folder, model.about.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()}))


def save_about(folder: Path, about: About) -> About:
    write_text(folder / CARD, card(about))
    write_text(folder / ABOUT, json.dumps(about.model_dump(mode="json"), indent=1) + "\n")
    return about


def as_bytes(tensors: dict[str, torch.Tensor], notes: dict[str, str] | None = None) -> bytes:
    return safetensors.torch.save({name: own.detach().cpu().contiguous() for name, own in tensors.items()}, notes)
