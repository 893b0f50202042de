"""A table for each split with a row for each sample: where it lies, and where it comes from."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from playmill._dataset.format import SPLITS
from playmill._episode.recording import LABELS, Recording
from playmill._errors import PlaymillError

INDEX = "index/{}.parquet"


class Entry(NamedTuple):
    split: str
    file: str
    key: str  # unique in the dataset
    episode: str
    start_frame: int
    end_frame: int
    frames: int
    fps: float


def index_files(manifest: dict[str, Any], entries: Iterable[Entry]) -> dict[str, bytes]:
    """By path. An empty split has none."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {str: pa.string(), int: pa.int64(), float: pa.float64()}
    schema = pa.schema({name: types[kind] for name, kind in columns().items()})
    labels = {episode["id"]: tuple(labels_of(episode).values()) for episode in manifest["episodes"]}
    files = {}
    for split, own in groupby(entries, lambda entry: entry.split):
        file, rows = pa.BufferOutputStream(), (entry + labels[entry.episode] for entry in own)
        with pq.ParquetWriter(file, schema) as writer:
            while block := list(islice(rows, 1 << 16)):
                writer.write_table(pa.table(list(zip(*block, strict=True)), schema=schema))
        files[INDEX.format(split)] = file.getvalue().to_pybytes()
    return files


def columns() -> dict[str, type]:
    return Entry.__annotations__ | dict.fromkeys(LABELS, str)


def labels_of(episode: dict[str, Any]) -> dict[str, str | None]:
    """Of a manifest's entry. JSON can hold half a character, which UTF-8 cannot."""
    recording = Recording(episode["id"], None, None, episode["meta"] | {"provenance": episode["provenance"]})
    return {name: (text := recording.text(name)) and text.encode(errors="replace").decode() for name in LABELS}


def read_index(out: Path, manifest: dict[str, Any]) -> Iterator[Entry]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    checksums = {entry["path"]: entry["sha256"] for entry in manifest.get("indexes", ())}
    for name in (INDEX.format(split) for split in SPLITS if manifest["splits"][split]["samples"]):
        try:
            content = (out / name).read_bytes()
            if hashlib.sha256(content).hexdigest() != checksums.get(name):
                raise ValueError(name)
            for block in pq.ParquetFile(pa.BufferReader(content)).iter_batches(use_threads=False):
                yield from map(Entry, *(block[field].to_pylist() for field in Entry._fields))
        except (OSError, ValueError, KeyError, pa.ArrowException):
            raise PlaymillError(f"{name} is missing or was changed. Copy the dataset again, or curate again.") from None
