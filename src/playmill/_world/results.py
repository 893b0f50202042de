"""What the `world` functions that train return. docs/world.md and docs/studies.md define the fields."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playmill._learn.result import Result

REPORT = "training.html"  # in a model's folder


@dataclass(frozen=True)
class Training(Result):
    path: Path
    written: bool  # false if the model was there already, and in all but the first of torchrun's processes
    steps: int
    checkpoints: list[dict[str, Any]]  # `steps`, `playability`, `appearance` and more; the model itself is the last
    warnings: list[str]


@dataclass(frozen=True)
class Study(Result):
    """Arms that were trained alike on different data."""

    path: Path
    settings: dict[str, Any]
    arms: list[dict[str, Any]]  # `name`, `seconds` of play, `figures` with intervals, and each seed's `runs`
    differences: list[dict[str, Any]]  # `arm`, `minus`, `figure`, `value`, `interval`, and whether it is `clear` of 0
    real: dict[str, float | None]  # by figure
    warnings: list[str]


@dataclass(frozen=True)
class Leverage(Study):
    adaptation: list[dict[str, Any]]  # as the `points` of `idm.adapt`
    card: str  # of the action-inference model, in Markdown
