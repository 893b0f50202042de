"""Read a dataset's samples as arrays."""

import io
import json
import tarfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from playmill._dataset.format import FORMAT, KINDS, SPLITS, read_manifest, read_sample
from playmill._errors import PlaymillError
from playmill._run.places import place
from playmill._run.pool import Pool


def load(dataset: str | Path, split: str = "train", *, controls: Sequence[str] | None = None) -> "Clips":
    """One split of a dataset that `curate` wrote, with all of its controls or just the named ones."""
    out = place(dataset).absolute()
    manifest = read_manifest(out)
    if manifest["format"] != FORMAT:
        raise PlaymillError(
            f"{out} was written as {KINDS[manifest['format']].title}, and `load` reads WebDataset shards only. "
            "Use that format's own loader, or curate again with `--format webdataset`."
        )
    if split not in SPLITS:
        raise PlaymillError(f"The split must be train or test, not {split!r}.")
    wanted = [controls] if isinstance(controls, str) else list(manifest["controls"] if controls is None else controls)
    if unknown := [name for name in wanted if name not in manifest["controls"]]:
        raise PlaymillError(f"{out} has no control {unknown[0]!r}. It has {', '.join(manifest['controls'])}.")
    shards = [shard for shard in manifest["shards"] if shard["split"] == split]
    return Clips([(out / shard["path"], shard["offsets"]) for shard in shards], wanted, manifest["state"])


class Clips:
    """Samples by number, so that PyTorch's `DataLoader` takes it as it is. Made by `load`.

    A sample is a dict: `frames` is (time, height, width, 3) uint8 RGB; `actions` and `state` map names to (time,)
    arrays; `key`, `episode`, `start_frame` and `provenance` say where it comes from. Any further views are in
    `cameras`, by name.
    """

    def __init__(self, shards: list[tuple[Path, list[int]]], controls: list[str], state: list[str]) -> None:
        self.controls, self.state = controls, state
        self._paths = [path for path, _ in shards]
        places = [(number, offset) for number, (_, offsets) in enumerate(shards) for offset in offsets]
        self._places = np.array(places, np.int64).reshape(-1, 2)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, number: int) -> dict[str, Any]:
        return _decode(self.controls, self.state, *self._place(number))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"Clips({len(self)} samples, controls {', '.join(self.controls)})"

    def batches(self, size: int, *, seed: int | None = 0, workers: int = 1) -> Iterator[dict[str, Any]]:
        """Every sample once, stacked `size` at a time. `seed` shuffles them; None keeps their order."""
        if size < 1:
            raise PlaymillError(f"A batch needs 1 sample or more, not {size}.")
        order = np.arange(len(self)) if seed is None else np.random.default_rng(seed).permutation(len(self))
        tasks = ([self._place(n) for n in order[first : first + size]] for first in range(0, len(self), size))
        with Pool(workers, ahead=2) as pool:
            yield from pool.map(partial(_batch, self.controls, self.state), tasks)

    def _place(self, number: int) -> tuple[Path, int]:
        shard, offset = self._places[number].tolist()
        return self._paths[shard], offset


def _decode(controls: list[str], state: list[str], shard: Path, offset: int) -> dict[str, Any]:
    try:
        key, members = read_sample(shard, offset)
        about = json.loads(members["json"])
        actions = _by_name(members["actions.npy"], about["controls"])
        own_state = _by_name(members["state.npy"], about["state"]) if about["state"] else {}
        frames = _frames(members["mp4"], about["frames"])
        cameras = {name: _frames(members[f"{name}.mp4"], about["frames"]) for name in about.get("cameras", ())}
    except (OSError, tarfile.TarError, KeyError, ValueError, EOFError, av.FFmpegError) as error:
        raise PlaymillError(f"{shard} is damaged at byte {offset} ({error}). Run `playmill check`.") from None
    return {
        "frames": frames,
        **({"cameras": cameras} if cameras else {}),
        "actions": {name: actions.get(name, np.full(len(frames), np.nan, np.float32)) for name in controls},
        "state": {name: own_state.get(name, np.full(len(frames), np.nan)) for name in state},
        "key": key,
        **{name: about[name] for name in ("episode", "start_frame", "provenance")},
        "inputs_checked": about.get("inputs_checked"),  # None in a dataset that does not say
    }


def _by_name(npy: bytes, names: list[str]) -> dict[str, np.ndarray]:
    return dict(zip(names, np.load(io.BytesIO(npy), allow_pickle=False).T.copy(), strict=True))


def _frames(mp4: bytes, count: int) -> np.ndarray:
    with av.open(io.BytesIO(mp4), "r", format="mp4") as container:
        stream = container.streams.video[0]
        decoder = stream.codec_context
        decoder.thread_count = 1
        frames, reformatter = np.empty((count, decoder.height, decoder.width, 3), np.uint8), VideoReformatter()
        for out, frame in zip(frames, container.decode(stream), strict=True):
            out[:] = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    return frames


def _batch(controls: list[str], state: list[str], places: list[tuple[Path, int]]) -> dict[str, Any]:
    samples = [_decode(controls, state, *own) for own in places]
    shapes = {
        (sample["frames"].shape, *sorted((name, own.shape) for name, own in sample.get("cameras", {}).items()))
        for sample in samples
    }
    if len(shapes) > 1:
        raise PlaymillError(
            f"Clips of shapes {' and '.join(' '.join(map(str, own)) for own in sorted(shapes))} cannot be stacked. "
            "Curate with one `size` and `fps`, from recordings with the same cameras."
        )
    return _stacked(samples)


def _stacked(values: list[Any]) -> Any:
    if isinstance(values[0], dict):
        return {name: _stacked([value[name] for value in values]) for name in values[0]}
    return values if isinstance(values[0], str) else np.stack(values)
