"""A dataset's clips, as a world model sees them. Their small frames are decoded once, into the cache."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from playmill._dataset.clips import Clips
from playmill._dataset.format import read_manifest, read_sample
from playmill._episode.controls import MOUSE
from playmill._errors import PlaymillError
from playmill._motion.piece import one_thread
from playmill._run.cache import cache_folder, entry
from playmill._run.files import atomic
from playmill._run.memo import fingerprint
from playmill._run.places import is_local
from playmill._run.pool import Pool, Progress
from playmill._run.watch import beat, watched
from playmill._world.about import MOST_CONTROLS, About, Control, Shape
from playmill._world.actions import control_of

_RUN = 64  # clips in one file of the cache
_LEAST_RATE = 14.9  # steps a second: faster footage is thinned, as tiny motions are slow to learn
_TERMS = ("title", "provenance", "licence", "consent")


@dataclass(frozen=True)
class Clip:
    file: Path
    first: int  # its first frame in that
    actions: np.ndarray  # (frames, controls)
    fps: float
    scale: float | None  # degrees for a count of the mouse
    terms: tuple[str | None, ...]

    def small(self, numbers: np.ndarray) -> np.ndarray:
        return _mapped(self.file)[self.first + numbers]


def shrunk(frames: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames])


def read_footage(dataset: Path, split: str, size: tuple[int, int], pool: Pool, progress: Progress) -> list[Clip]:
    """In the loader's order, with all of the dataset's controls."""
    if not is_local(cache_folder()):
        raise PlaymillError("Training reads its cache at random. Set PLAYMILL_CACHE to a folder on a disk.")
    manifest, tasks = read_manifest(dataset), []
    for shard in (own for own in manifest["shards"] if own["split"] == split):
        for first in range(0, len(shard["offsets"]), _RUN):
            key = fingerprint((shard["sha256"], first, size, manifest["controls"]))
            part = dataset / shard["path"], shard["offsets"][first : first + _RUN]
            tasks.append((entry("footage-1", key, ".npy"), part, manifest["controls"], size))
    scales = {own["id"]: (own["mouse_scale"] or {}).get("degrees_per_count") for own in manifest["episodes"]}
    found = []
    for done, (file, abouts, actions) in enumerate(pool.map(_stored, tasks), 1):
        firsts = np.cumsum([0, *(about["frames"] for about in abouts)]).tolist()
        for about, first, last in zip(abouts, firsts, firsts[1:], strict=False):
            scale = about.get("mouse_degrees_per_count") or scales[about["episode"]]
            found.append(Clip(file, first, actions[first:last], about["fps"], scale, tuple(map(about.get, _TERMS))))
        progress("Decoding the clips", done, len(tasks))
    return found


def describe(footage: list[Clip], names: list[str], shape: Shape, base: About | None) -> About:
    """A model for these clips, whose columns have these `names`. It keeps all that a `base` has."""
    fps, scales = float(np.median([clip.fps for clip in footage])), sorted(c.scale for c in footage if c.scale)
    scale = (base and base.mouse_degrees_per_count) or (scales[len(scales) // 2] if scales else None)
    rate = base.fps if base else round(fps / max(int(fps / _LEAST_RATE), 1), 3)
    controls: dict[str, Control] = dict(base.controls) if base else {}
    for column, name in enumerate(names):
        factors = [clip.scale / scale if clip.scale and scale and name in MOUSE else 1 for clip in footage]
        values = np.concatenate([clip.actions[:, column] * own for clip, own in zip(footage, factors, strict=True)])
        if np.ptp(values) and name not in controls:
            controls[name] = control_of(name, values, fps / rate)
    if not 0 < len(controls) <= MOST_CONTROLS:
        raise PlaymillError(
            f"The clips use {len(controls)} controls, and a model takes 1 to {MOST_CONTROLS}. Curate other play."
        )
    return About(
        fps=rate,
        controls=controls,
        mouse_degrees_per_count=scale,
        dynamics=shape,
        upsampler=base.upsampler if base else None,
    )


def summary_of(clips: list[Clip]) -> list[dict[str, Any]]:
    """Seconds of each kind of play. It names nobody."""
    seconds = Counter[tuple]()
    for clip in clips:
        seconds[clip.terms] += len(clip.actions) / clip.fps  # type: ignore[assignment]
    return [dict(zip(_TERMS, terms, strict=True)) | {"seconds": round(own)} for terms, own in seconds.most_common()]


def _stored(task: tuple[Path, tuple[Path, list[int]], list[str], tuple[int, int]]) -> tuple[Path, list, np.ndarray]:
    file, (shard, offsets), controls, size = task
    if not (file.exists() and file.with_suffix(".npz").exists()):
        frames, actions = [], []
        with watched(), one_thread():
            for sample in Clips([(shard, offsets)], controls, []):
                beat()
                frames.append(shrunk(sample["frames"], size))
                actions.append(np.nan_to_num(np.column_stack(list(sample["actions"].values()))))
        abouts = [json.loads(read_sample(shard, offset, ("json",)).members["json"]) for offset in offsets]
        kept = ("episode", "frames", "fps", "mouse_degrees_per_count", *_TERMS)
        text = json.dumps([{name: about.get(name) for name in kept} for about in abouts])
        with atomic(file) as partial, partial.open("wb") as out:
            np.save(out, np.concatenate(frames))
        with atomic(file.with_suffix(".npz")) as partial, partial.open("wb") as out:
            np.savez(out, actions=np.concatenate(actions), abouts=np.frombuffer(text.encode(), np.uint8))
    with np.load(file.with_suffix(".npz")) as stored:
        return file, json.loads(stored["abouts"].tobytes()), stored["actions"]


@lru_cache(256)
def _mapped(file: Path) -> np.ndarray:
    return np.load(file, mmap_mode="r")
