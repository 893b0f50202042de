"""The folder that a model is trained into: what may be there already, and what an unfinished run keeps in it."""

import shutil
from pathlib import Path
from typing import Any

from playmill._errors import PlaymillError
from playmill._idm.about import About
from playmill._idm.store import ABOUT, UNFINISHED, read_about, read_weights
from playmill._run.files import remove
from playmill._run.places import is_local

CHECKPOINT = f"{UNFINISHED}/checkpoint.safetensors"


def tidy(folder: Path) -> None:
    if not (folder / CHECKPOINT).exists():
        shutil.rmtree(folder / UNFINISHED, ignore_errors=True)


def check_folder(folder: Path) -> None:
    if not is_local(folder):
        raise PlaymillError(f"A model is trained into a folder on a disk, not {folder}. Copy it there afterwards.")
    ours = (folder / ABOUT).exists() or (folder / UNFINISHED).exists()
    if folder.exists() and not ours and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise PlaymillError(f"{folder} exists and is not a playmill model. Name a new or empty folder.")


def finished_model(folder: Path, identity: str, earlier: dict[str, Any] | None, overwrite: bool) -> About | None:
    """The model in the folder, if it is this very one. Any other is replaced only when asked."""
    other = earlier is not None and earlier["identity"] != identity
    if (folder / ABOUT).exists() and (earlier is None or other):
        try:
            if (about := read_about(folder)).training.get("identity") == identity and read_weights(folder, about):
                return about
        except PlaymillError:
            if not overwrite:
                raise
        other = True
    if other and not overwrite:
        raise PlaymillError(
            f"{folder} holds a model from other play or settings. Name another folder, or replace it with --overwrite."
        )
    if other:
        remove(folder / CHECKPOINT)
    return None
