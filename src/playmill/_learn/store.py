"""A model's folder: model.json, the weights and a card, and what an unfinished run keeps in it."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from torch import nn

from playmill._errors import PlaymillError
from playmill._run.files import atomic, blaming, remove, write_text
from playmill._run.lock import locked
from playmill._run.places import is_local

ABOUT, WEIGHTS, CARD = "model.json", "model.safetensors", "README.md"
UNFINISHED = ".unfinished"
CHECKPOINT = f"{UNFINISHED}/checkpoint.safetensors"
_MOST_BYTES = 16 << 20

A = TypeVar("A", bound=BaseModel)
N = TypeVar("N", bound=nn.Module)


@dataclass(frozen=True)
class Store(Generic[A, N]):
    """The folders of one kind of model. Its description has `format`, `version`, `weights_sha256` and `training`."""

    kind: type[A]
    command: str  # that trains one
    build: Callable[[A], N]
    card: Callable[[A], str]

    def read_about(self, folder: Path) -> A:
        path, fields = folder / ABOUT, self.kind.model_fields
        if not path.is_file():
            if (folder / UNFINISHED).exists():
                raise PlaymillError(f"{folder} is unfinished. Run the same `{self.command}` again.")
            raise PlaymillError(f"{folder} has no {ABOUT}. Name a folder that `{self.command}` wrote.")
        try:
            if path.stat().st_size > _MOST_BYTES:
                raise ValueError("it is larger than the limit of 16 MB")
            content = json.loads(path.read_bytes())
            if content["format"] != fields["format"].default:
                raise PlaymillError(f"{path} has another format. Name a folder that `{self.command}` wrote.")
            if (version := content["version"]) > fields["version"].default:
                raise PlaymillError(f"{path} has version {version}, from a newer playmill. Upgrade to use it.")
            return self.kind.model_validate(content)
        except ValidationError as error:
            cause = f"{'.'.join(map(str, error.errors()[0]['loc']))}: {error.errors()[0]['msg']}"
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = str(error)
        raise PlaymillError(f"{path} is damaged or not a playmill model ({cause}). Copy the model again.")

    def load(self, folder: Path) -> tuple[A, N]:
        about = self.read_about(folder)
        try:
            weights = safetensors.torch.load(_read_weights(folder, about))
            with torch.device("meta"):  # sizes that are wrong must not be allocated
                shapes = {name: own.shape for name, own in self.build(about).state_dict().items()}
            if shapes != {name: own.shape for name, own in weights.items()}:
                raise ValueError(f"its sizes are not those in {ABOUT}")
            if not all(own.isfinite().all() for own in weights.values()):
                raise ValueError("some weights are not numbers")
        except (safetensors.SafetensorError, ValueError) as error:
            raise PlaymillError(f"{folder / WEIGHTS} is damaged ({error}). Copy the model again.") from None
        network = self.build(about)
        network.load_state_dict(weights)
        return about, network.eval()

    def save(self, folder: Path, about: A, network: N) -> A:
        weights = as_bytes(network.state_dict())
        with atomic(folder / WEIGHTS) as partial:
            partial.write_bytes(weights)
        return self.save_about(folder, about.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()}))

    def save_about(self, folder: Path, about: A) -> A:
        write_text(folder / CARD, self.card(about))
        write_text(folder / ABOUT, json.dumps(about.model_dump(mode="json"), indent=1) + "\n")
        return about

    def finished(self, folder: Path, identity: str, earlier: dict[str, Any] | None, overwrite: bool) -> A | None:
        """The model in the folder, if it is this very one. Any other is replaced only when asked."""
        other = earlier is not None and earlier["identity"] != identity
        if (folder / ABOUT).exists() and (earlier is None or other):
            try:
                about: Any = self.read_about(folder)
                if about.training.get("identity") == identity and _read_weights(folder, about):
                    return about
            except PlaymillError:
                if not overwrite:
                    raise
            other = True
        if other and not overwrite:
            raise PlaymillError(
                f"{folder} holds a model from other play or settings. Name another folder, or replace it with "
                "--overwrite."
            )
        if other:
            remove(folder / CHECKPOINT)
        return None


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """For one training at a time."""
    if not is_local(folder):
        raise PlaymillError(f"A model is trained into a folder on a disk, not {folder}. Copy it there afterwards.")
    ours = (folder / ABOUT).exists() or (folder / UNFINISHED).exists()
    if folder.exists() and not ours and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise PlaymillError(f"{folder} exists and is not a playmill model. Name a new or empty folder.")
    with blaming(folder):
        (folder / UNFINISHED).mkdir(parents=True, exist_ok=True)
    with locked(folder / UNFINISHED / "lock", folder):
        try:
            yield
        finally:
            if not (folder / CHECKPOINT).exists():
                shutil.rmtree(folder / UNFINISHED, ignore_errors=True)


def as_bytes(tensors: dict[str, torch.Tensor], notes: dict[str, str] | None = None) -> bytes:
    return safetensors.torch.save({name: own.detach().cpu().contiguous() for name, own in tensors.items()}, notes)


def _read_weights(folder: Path, about: Any) -> bytes:
    path = folder / WEIGHTS
    if not path.is_file() or hashlib.sha256(content := path.read_bytes()).hexdigest() != about.weights_sha256:
        raise PlaymillError(f"{path} is missing, or is not the file that {ABOUT} describes. Copy the model again.")
    return content
