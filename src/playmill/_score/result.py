"""What `world.score` returns. docs/playability.md defines the fields."""

from dataclasses import dataclass, field, fields
from typing import Any

from playmill._video.source import Video


@dataclass(frozen=True)
class Moment:
    """Where a rollout fails worst in one way."""

    id: str
    kind: str
    severity: float
    video: Video
    frame: int
    asked: dict[str, list[float]]  # the controls' values, from `first` to `end`
    first: int
    end: int


@dataclass(frozen=True, repr=False)
class Score:
    playability: float | None  # None for "cannot tell"
    interval: list[float] | None
    failures: dict[str, float | None]
    failure_intervals: dict[str, list[float] | None]
    stretches: int
    seconds_to_first_failure: float | None
    survival: list[list[float]]
    controls: dict[str, float | None]
    real: dict[str, Any]  # all of the above, for the real play
    limits: dict[str, float]
    rollouts: list[dict[str, Any]]
    failed: dict[str, str]  # by id: why it cannot be read
    warnings: list[str]
    _moments: list[Moment] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """What `playmill world score --json` prints."""
        return {"version": 1} | {own.name: getattr(self, own.name) for own in fields(self) if own.name[0] != "_"}

    def __repr__(self) -> str:
        return f"Score(playability {self.playability}, real play {self.real['playability']})"
