"""A dataset on disk: the files of its format, a recipe, and a manifest that is written last."""

import json
import re
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

from playmill._errors import PlaymillError

FORMAT, VERSION = "playmill-shards", 1
REVISION = 2  # of the writers: raise it when the same plan gives other files or clips, so that no old one is kept
MANIFEST, RECIPE = "manifest.json", "recipe.yaml"
UNFINISHED = ".unfinished"  # a folder for work in progress
SPLITS = ("train", "test")
TIMING = "row i is the action between frame i and frame i+1; state i is the state at frame i"


class Kind(NamedTuple):
    """What readers of a dataset need to know of its format."""

    name: str  # in a recipe
    title: str
    sample: str  # what one sample is called
    data: dict[str, tuple[str, ...]]  # by folder: the endings of the files that a trainer takes from it


KINDS = {  # by the manifest's `format`
    FORMAT: Kind("webdataset", "WebDataset shards", "clip", dict.fromkeys(SPLITS, (".tar",))),
    "playmill-plain": Kind("plain", "a plain folder", "recording", dict.fromkeys(SPLITS, (".mp4", ".csv", ".json"))),
    "playmill-lerobot": Kind(
        "lerobot", "LeRobot v3.0", "episode", {"data": (".parquet",), "meta": (".parquet",), "videos": (".mp4",)}
    ),
    "playmill-diamond": Kind(
        "diamond", "DIAMOND's HDF5 layout", "episode", {"full_res": (".hdf5",), "low_res": (".pt",)}
    ),
}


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


def handed_on(episode: dict[str, Any], start: int, end: int, fps: float) -> dict[str, Any]:
    """The description of frames that were cut from a recording. `episode` is as in the manifest."""
    # These told how to read the source's files, and would now be applied a second time.
    meta = {name: value for name, value in episode["meta"].items() if name not in ("columns", "video_start", "format")}
    if "input_lag_frames" in meta and abs(fps / episode["fps"] - 1) > 0.01:
        meta["input_lag_seconds"] = meta.pop("input_lag_frames") / episode["fps"]
    meta |= {name: episode[name] for name in ("logged_controls", "inputs_checked") if name in episode}
    # However often it is curated again, the first recording decides the split.
    origin = {"origin_episode": episode["id"], "origin_sha256": episode["video_sha256"]}
    source = {"source_episode": episode["id"], "source_frames": [start, end]}
    return origin | meta | source | {"provenance": episode["provenance"], "timing": TIMING}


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
        if manifest["format"] not in KINDS:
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
