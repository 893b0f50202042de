"""Datasets that `curate` wrote. Shards are read here; other formats are left to their readers, with what we know."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from playmill._dataset.format import FORMAT, KINDS, MANIFEST, SPLITS, UNFINISHED, handed_on, read_manifest
from playmill._dataset.index import Entry, read_index
from playmill._episode.recording import LABELS, Recording
from playmill._errors import PlaymillError
from playmill._formats.folder import Folder
from playmill._formats.meta import Meta, checked_meta
from playmill._formats.shard_clips import Clip, ShardLog, ShardVideo

_DATA = {name for kind in KINDS.values() for name in kind.data}
_SHARD = re.compile(r"(train|test)-\d{6}\.tar")
_CAMERA = re.compile(r"\w+")


def find(folder: Folder) -> Iterator[Recording]:
    try:
        if _is_ours(folder):
            yield from _dataset(folder)
        elif _DATA & folder.folders.keys() and (folder.path / UNFINISHED).exists():
            raise PlaymillError(f"{folder.path} is an unfinished dataset. Run the same `playmill curate` again.")
        elif folder.files and not folder.folders and all(map(_SHARD.fullmatch, folder.files)):
            raise PlaymillError(
                f"{folder.path} holds shards, which are read only with their {MANIFEST}. Name the dataset's folder."
            )
    except PlaymillError as error:
        if folder.path == folder.root:
            raise
        folder.take_all()
        yield folder.recording("", None, None, problem=str(error))


def _is_ours(folder: Folder) -> bool:
    """Other tools write a manifest.json too."""
    if MANIFEST not in folder.files or not folder.files[MANIFEST].is_file():
        return False
    try:
        with folder.files[MANIFEST].open("rb") as file:
            head = file.read(4096)
    except OSError:
        head = b""
    # One that was emptied or reordered must not turn inferred inputs into captured ones.
    return bool(re.search(rb'"format"\s*:\s*"playmill-', head)) or (
        "index" in folder.folders and "recipe.yaml" in folder.files
    )


def _dataset(folder: Folder) -> list[Recording]:
    manifest, recordings = read_manifest(folder.path), []
    for name in ("index", "low_res"):
        folder.folders.pop(name, None)
    try:
        episodes, kind = {episode["id"]: episode for episode in manifest["episodes"]}, KINDS[manifest["format"]].name

        def described(first: Entry, last: Entry) -> Meta:
            meta = handed_on(episodes[first.episode], first.start_frame, last.end_frame, first.fps)
            return checked_meta(meta, MANIFEST)

        if manifest["format"] == FORMAT:
            for name, run in _runs(folder, manifest):
                episode, meta = episodes[run[0][0].episode], described(run[0][0], run[-1][0])
                recordings.append(_recording(folder, name, run, episode, meta))
            for split in SPLITS:
                folder.folders.pop(split, None)
        elif kind == "lerobot":
            # The card's licence is that of the whole, and the camera may have another name by now.
            for sample in read_index(folder.path, manifest):
                meta = dict.fromkeys(LABELS) | described(sample, sample)
                folder.exported[sample.key] = {name: value for name, value in meta.items() if name != "camera"}
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise PlaymillError(f"The manifest of {folder.path} is damaged ({error!r}). Curate again.") from None
    return recordings


def _runs(folder: Folder, manifest: dict[str, Any]) -> Iterator[tuple[str, list[tuple[Entry, Clip]]]]:
    """Clips that continue one another are one recording again, with each frame once."""
    offsets = {shard["path"]: iter(shard["offsets"]) for shard in manifest["shards"]}
    for (split, episode), samples in groupby(read_index(folder.path, manifest), lambda s: (s.split, s.episode)):
        runs: list[list[tuple[Entry, Clip]]] = []
        for sample in samples:
            if not sample.fps > 0 or sample.frames < 1 or not re.fullmatch(rf"{split}/[^/]+", sample.file):
                raise ValueError(f"the sample {sample.key}")
            if not runs or (repeated := _repeated(runs[-1][-1][0], sample)) is None:
                runs.append([])
                repeated = 0
            offset = int(next(offsets[sample.file], -1))
            runs[-1].append((sample, Clip(sample.file.partition("/")[2], offset, repeated, sample.frames)))
        for run in runs:
            yield f"{split}/{episode}" + f"-{run[0][0].start_frame:07d}" * (len(runs) > 1), run


def _repeated(before: Entry, sample: Entry) -> int | None:
    """How many of a sample's frames the one before it holds. None if it does not go on from that one."""
    overlap = before.end_frame - sample.start_frame
    # At another rate than the source's, clips that overlap need not show the same frames.
    own_rate = all(own.end_frame - own.start_frame == own.frames for own in (before, sample))
    return overlap if overlap == 0 or (own_rate and 0 < overlap < sample.frames) else None


def _recording(
    folder: Folder, name: str, run: list[tuple[Entry, Clip]], episode: dict[str, Any], meta: Meta
) -> Recording:
    path, clips = folder.follow(run[0][0].file), tuple(clip for _, clip in run)
    log = ShardLog(path, clips, tuple(map(str, episode["controls"])))
    recording = folder.recording(name, ShardVideo(path, clips, "mp4"), log, meta | {"format": "playmill shards"})
    cameras = filter(_CAMERA.fullmatch, episode.get("cameras", ()))
    return replace(recording, cameras={camera: ShardVideo(path, clips, f"{camera}.mp4") for camera in cameras})
