"""What a folder's probes asked for, so that no rollout can be dropped, cut short or given other inputs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from playmill._core.errors import PlaymillError
from playmill._core.files import write_text
from playmill._core.guards import refuse_newer_version
from playmill._episode.controls import is_additive
from playmill._eval.playability.episodes import MeasuredEpisode

_FILE = ".playmill-scripts"
_MAX_BYTES = 1 << 28


_Inputs = Annotated[list[FiniteFloat], Field(min_length=1)]


class StoredScript(BaseModel):
    fps: float = Field(gt=0, allow_inf_nan=False)
    inputs: dict[str, _Inputs] = Field(min_length=1)  # by control, for each frame

    @classmethod
    def of(cls, inputs: Mapping[str, np.ndarray], fps: float) -> Self:
        return cls(fps=fps, inputs={name: values.astype(float).round(4).tolist() for name, values in inputs.items()})

    def imposed_on(self, rollout: MeasuredEpisode) -> MeasuredEpisode:
        """With the script's length and inputs, whatever its own log says. That counts only after the script's end."""
        rows = max(map(len, self.inputs.values()))
        edges = np.arange(len(rollout.usable) + 1) * self.fps / rollout.motion.fps  # of its frames, in rows
        is_scripted = edges[:-1] < rows
        inputs = {name: values * ~is_scripted for name, values in rollout.inputs.items()}
        for name, values in self.inputs.items():
            sums = np.diff(np.interp(edges, np.arange(len(values) + 1), np.cumsum([0, *values])))
            scripted = sums if is_additive(name) else sums / np.diff(edges)
            inputs[name] = np.where(is_scripted, scripted.astype(np.float32), inputs.get(name, np.float32(0)))
        return replace(rollout, inputs=inputs, logged_seconds=rows / self.fps)


class _Scripts(BaseModel):
    format: Literal["playmill-scripts"] = "playmill-scripts"
    version: int = 1
    scripts: dict[str, StoredScript]


def write_scripts(folder: Path, scripts: dict[str, StoredScript]) -> None:
    write_text(folder / _FILE, _Scripts(scripts=scripts).model_dump_json() + "\n")


def read_scripts(folder: Path) -> dict[str, StoredScript]:
    """By the rollout's id. There are none unless `drive` or `write_probes` wrote the folder."""
    path = folder / _FILE
    if not path.is_file():
        return {}
    try:
        with path.open("rb") as file:
            stored = _Scripts.model_validate_json(file.read(_MAX_BYTES))
    except ValidationError as error:
        raise PlaymillError(f"{path} is damaged ({error.errors()[0]['msg']}). Write the probes again.") from None
    refuse_newer_version(path, stored.version, newest=1)
    return stored.scripts
