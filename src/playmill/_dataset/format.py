"""A dataset on disk: WebDataset shards, a recipe, and a manifest that is written last."""

import io
import json
import re
import tarfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from playmill._errors import PlaymillError
from playmill._run.files import atomic, sha256

FORMAT, VERSION = "playmill-shards", 1
MANIFEST, RECIPE = "manifest.json", "recipe.yaml"
UNFINISHED = ".unfinished"  # present from the first byte written until the manifest is
SPLITS = ("train", "test")
TIMING = "row i is the action between frame i and frame i+1; state i is the state at frame i"


class Sample(NamedTuple):
    key: str
    members: dict[str, bytes]  # by extension


def write_shards(out: Path, split: str, samples: Iterator[Sample], limit: float) -> Iterator[dict[str, Any]]:
    """Fill shards of about `limit` bytes, and yield each one's entry for the manifest."""
    for number, first in enumerate(samples):
        path, offsets = f"{split}/{split}-{number:06d}.tar", []
        with atomic(out / path) as partial, tarfile.open(partial, "w", format=tarfile.USTAR_FORMAT) as archive:
            for key, members in chain([first], samples):
                offsets.append(archive.offset)
                for extension, content in members.items():
                    member = tarfile.TarInfo(f"{key}.{extension}")  # its time and owner stay 0, for equal bytes
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
                if archive.offset >= limit:
                    break
        size, digest = (out / path).stat().st_size, sha256(out / path)
        yield {
            "path": path,
            "split": split,
            "samples": len(offsets),
            "bytes": size,
            "sha256": digest,
            "offsets": offsets,
        }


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


def read_manifest(out: Path) -> dict[str, Any]:
    if (out / UNFINISHED).exists():
        raise PlaymillError(f"{out} is unfinished. Run the same `playmill curate` again.")
    path = out / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError("another format")
        if manifest["version"] > VERSION:
            raise PlaymillError(f"{path} has version {manifest['version']}, from a newer playmill. Upgrade to read it.")
        if not all(re.fullmatch(r"(train|test)/[\w-]+\.tar", shard["path"]) for shard in manifest["shards"]):
            raise ValueError("a shard outside the dataset")
    except OSError as error:
        raise PlaymillError(f"{path} cannot be opened: {error.strerror}. Name a folder that `curate` wrote.") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise PlaymillError(f"{path} is damaged or not playmill's ({error}). Curate again.") from None
    return manifest
