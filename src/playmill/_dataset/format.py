"""A dataset on disk: WebDataset shards, a recipe, and a manifest that is written last."""

import json
import re
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

from playmill._errors import PlaymillError

FORMAT, VERSION = "playmill-shards", 1
MANIFEST, RECIPE = "manifest.json", "recipe.yaml"
UNFINISHED = ".unfinished"  # a folder for work in progress
SPLITS = ("train", "test")
TIMING = "row i is the action between frame i and frame i+1; state i is the state at frame i"


class Sample(NamedTuple):
    key: str
    members: dict[str, bytes]  # by extension


def read_sample(shard: Path, offset: int, extensions: tuple[str, ...] | None = None) -> Sample:
    """The sample that starts at this byte of a shard, or only some of its members."""
    sample = None
    with shard.open("rb") as file:
        file.seek(offset)
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for member in archive:
                key, _, extension = member.name.partition(".")
                sample = sample or Sample(key, {})
                if key != sample.key:
                    break
                content = archive.extractfile(member) if extensions is None or extension in extensions else None
                sample.members[extension] = content.read() if content else b""
    if sample is None:
        raise tarfile.ReadError(f"no sample at byte {offset}")
    return sample


def is_inside(path: str) -> bool:
    """Whether a path that a manifest names stays in the dataset's folder, on any system."""
    return all(re.fullmatch(r"[^\\:\0]*[^\\:\0. ]", part) for part in path.split("/"))


def listed_files(manifest: dict[str, Any]) -> list[str]:
    """Of the data, of the format's own indexes, and of the documents for people."""
    entries = *manifest["shards"], *manifest.get("indexes", ()), *manifest.get("documents", ())
    return [RECIPE, *(entry["path"] for entry in entries)]


def read_manifest(out: Path) -> dict[str, Any]:
    path = out / MANIFEST
    if not path.exists() and (out / UNFINISHED).exists():
        raise PlaymillError(f"{out} is unfinished. Run the same `playmill curate` again.")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError("another format")
        if manifest["version"] > VERSION:
            raise PlaymillError(f"{path} has version {manifest['version']}, from a newer playmill. Upgrade to read it.")
        if not all(map(is_inside, listed_files(manifest))):
            raise ValueError("a file outside the dataset")
    except OSError as error:
        raise PlaymillError(
            f"{path} cannot be opened: {error.strerror or 'No such file'}. Name a folder that `curate` wrote."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise PlaymillError(f"{path} is damaged or not playmill's ({error}). Remove it and curate again.") from None
    return manifest
