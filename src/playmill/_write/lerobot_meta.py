"""The files in which a LeRobot v3.0 dataset describes itself."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

CHUNK_FILES = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA, EPISODES, VIDEO = f"data/{_FILE}.parquet", f"meta/episodes/{_FILE}.parquet", f"videos/{{video_key}}/{_FILE}.mp4"
_COUNTERS = ("frame_index", "episode_index", "index", "task_index")


@dataclass(frozen=True)
class Shape:
    """What all episodes of a dataset share."""

    fps: int
    robot: str
    state: list[str]
    views: dict[str, tuple[int, int]]  # each camera's width and height; the main one comes first

    @property
    def keys(self) -> list[str]:
        return [f"observation.images.{name}" for name in self.views]


def info(shape: Shape, controls: list[str], episodes: dict[str, int], frames: int, tasks: int) -> dict[str, Any]:
    """meta/info.json. `episodes` counts those of each split."""
    features: dict[str, Any] = {
        key: {"dtype": "float32", "shape": [len(names)], "names": names}
        for key, names in (("action", controls), ("observation.state", shape.state))
        if names
    }
    for key, (width, height) in zip(shape.keys, shape.views.values(), strict=True):
        video = {"height": height, "width": width, "codec": "h264", "pix_fmt": "yuv420p", "is_depth_map": False}
        video |= {"fps": shape.fps, "channels": 3}
        features[key] = {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": value for name, value in video.items()} | {"has_audio": False},
        }
    for name, dtype in ({"timestamp": "float32"} | dict.fromkeys(_COUNTERS, "int64")).items():
        features[name] = {"dtype": dtype, "shape": [1], "names": None}
    ends = np.cumsum(list(episodes.values())).tolist()
    return {
        "codebase_version": "v3.0",
        "robot_type": shape.robot,
        "total_episodes": ends[-1],
        "total_frames": frames,
        "total_tasks": tasks,
        "chunks_size": CHUNK_FILES,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "fps": shape.fps,
        "splits": {split: f"{end - n}:{end}" for (split, n), end in zip(episodes.items(), ends, strict=True) if n},
        "data_path": DATA,
        "video_path": VIDEO,
        "features": features,
    }


def frames_table(columns: dict[str, np.ndarray]) -> "pa.Table":
    """A feature of the shape [1] is stored as a number, and a longer one as a list of fixed size."""
    import pyarrow as pa

    def stored(values: np.ndarray) -> "pa.Array":
        flat = pa.array(values.ravel())
        return flat if values.size == len(values) else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])

    return pa.table({name: stored(values) for name, values in columns.items()})


def tasks_table(tasks: list[str]) -> "pa.Table":
    """LeRobot reads this with pandas, and expects the text as the index."""
    import pyarrow as pa

    columns = [
        {"name": name, "field_name": name, "pandas_type": theirs, "numpy_type": numpy, "metadata": None}
        for name, theirs, numpy in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ]
    pandas = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
    return pa.table({"task_index": range(len(tasks)), "task": tasks}, metadata={"pandas": json.dumps(pandas)})


def parquet(tables: list["pa.Table"]) -> bytes:
    """A row group for each table."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pa.BufferOutputStream()
    with pq.ParquetWriter(file, tables[0].schema) as writer:
        for table in tables:
            writer.write_table(table)
    return file.getvalue().to_pybytes()
