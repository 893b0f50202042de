"""`check`: is a dataset complete, intact and free of leaks?"""

import io
import json
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from playmill._dataset.format import FORMAT, KINDS, RECIPE, SPLITS, read_manifest, read_sample
from playmill._dataset.index import read_index
from playmill._errors import PlaymillError
from playmill._run.files import sha256
from playmill._run.places import listing, place
from playmill._run.pool import Progress, no_progress

_Spans = dict[tuple[str, str], list[tuple[int, int]]]  # source frames, by episode and split


def check(dataset: str | Path, *, progress: Progress | None = None) -> list[str]:
    """What is wrong with a dataset that `curate` wrote. An empty list means that it is sound."""
    out = place(dataset)
    if not out.is_dir():
        raise PlaymillError(f"{out} is not a folder. Name one that `curate` wrote.")
    try:
        return list(_problems(out, read_manifest(out), progress or no_progress))
    except PlaymillError as error:
        return [str(error)]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        return [f"The manifest of {out} is damaged ({error!r}). Curate again."]


def _problems(out: Path, manifest: dict[str, Any], progress: Progress) -> Iterator[str]:
    shards = manifest["shards"]
    listed_paths = {entry["path"] for entry in (*shards, *manifest.get("indexes", ()))}
    for folder, endings in KINDS[manifest["format"]].data.items():
        strays = (path for path in _files(out, folder) if path.endswith(endings) and path not in listed_paths)
        yield from (f"{path} is not in the manifest." for path in strays)
    if not (out / RECIPE).is_file() or sha256(out / RECIPE) != manifest["recipe_sha256"]:
        yield f"{RECIPE} is missing or was changed."
    intact, in_shards = True, manifest["format"] == FORMAT
    for entry in manifest.get("indexes", ()):
        if not (out / entry["path"]).is_file() or sha256(out / entry["path"]) != entry["sha256"]:
            intact = False
            yield f"{entry['path']} is missing or was changed."
    spans: _Spans = defaultdict(list)
    keys: set[str] = set()
    for done, shard in enumerate(shards, 1):
        if problem := _file_problem(out, shard) or (in_shards and _shard_problem(out, shard, spans, keys)):
            intact = False
            yield f"{shard['path']} {problem}"
        progress("Checking files", done, len(shards))
    if intact and not in_shards:
        yield from _indexed(out, manifest, spans)
    if intact:
        for split in SPLITS:
            found = sum(len(own) for (_, side), own in spans.items() if side == split)
            if found != (listed := manifest["splits"][split]["samples"]):
                yield f"The {split} split has {found} samples, and the manifest says {listed}."
        yield from _accounts(manifest["episodes"], spans)
    yield from _leaks(manifest["episodes"], spans)


def _files(out: Path, folder: str) -> Iterator[str]:
    if (out / folder).is_dir():
        files, folders = listing(out / folder)
        yield from (f"{folder}/{file.name}" for file in files)
        for below in folders:
            if not below.is_symlink():
                yield from _files(out, f"{folder}/{below.name}")


def _file_problem(out: Path, entry: dict[str, Any]) -> str | None:
    path = out / entry["path"]
    if not path.is_file():
        return "is missing."
    return None if sha256(path) == entry["sha256"] else "does not match its checksum: it was changed or cut off."


def _indexed(out: Path, manifest: dict[str, Any], spans: _Spans) -> Iterator[str]:
    """Gather the spans of a format whose samples do not say where they come from."""
    files = {(entry["path"], entry["split"]) for entry in manifest["shards"]}
    for sample in read_index(out, manifest):
        if (sample.file, sample.split) not in files:
            yield f"The {sample.split} sample {sample.key} is in {sample.file}, which the manifest does not list there."
        spans[sample.episode, sample.split].append((sample.start_frame, sample.end_frame))


def _shard_problem(out: Path, shard: dict[str, Any], spans: _Spans, keys: set[str]) -> str | None:
    path = out / shard["path"]
    for offset in shard["offsets"]:
        try:
            key, members = read_sample(path, offset, ("json", "actions.npy"))
            about = json.loads(members["json"])
            shape = np.load(io.BytesIO(members["actions.npy"]), allow_pickle=False).shape
            if key in keys or "mp4" not in members or shape != (about["frames"], len(about["controls"])):
                return f"has a repeated or incomplete sample, {key}."
            keys.add(key)
            spans[about["episode"], path.parent.name].append((about["start_frame"], about["end_frame"]))
        except (tarfile.TarError, KeyError, ValueError, EOFError) as error:
            return f"has no whole sample at byte {offset} ({error})."
    return None


def _accounts(episodes: list[dict[str, Any]], spans: _Spans) -> Iterator[str]:
    """The manifest must account for each source frame once, and call kept just those that the shards hold."""
    for name in sorted({name for name, _ in spans} - {episode["id"] for episode in episodes}):
        yield f"The samples hold frames of {name}, which the manifest does not list."
    for episode in episodes:
        edges = [0, *(edge for span in episode["spans"] for edge in span[:2]), episode["frames"]]
        if edges[::2] != edges[1::2]:
            yield f"The manifest does not account for every frame of {episode['id']}."
        for split in SPLITS:
            listed = [(start, end) for start, end, fate in episode["spans"] if fate == split]
            if listed != _merged(spans.get((episode["id"], split), [])):
                yield f"The {split} samples and the manifest disagree about the frames of {episode['id']}."


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _leaks(episodes: list[dict[str, Any]], spans: _Spans) -> Iterator[str]:
    sides: dict[str, set[str]] = defaultdict(set)
    for episode in episodes:
        used = {split for split in SPLITS if (episode["id"], split) in spans}
        footage = [f"recording:{name}" for name in (episode["id"], *episode["copy_of"])]
        for name in (episode["group"], f"video:{episode['video_sha256']}", *footage):
            sides[name] |= used
    yield from (f"Leak: {name} is in both splits." for name, used in sides.items() if len(used) > 1)
