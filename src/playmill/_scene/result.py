"""What the ladder says of a scene."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from playmill._scene.profile import CHECKS, CheckName, Profile

Status = Literal["pass", "fail", "unknown", "skipped"]


@dataclass(frozen=True)
class Check:
    """One rung of the ladder. `value`, `objects` and `place` are those of its worst defect."""

    name: CheckName
    status: Status
    message: str
    value: float | None = None
    objects: list[str] = field(default_factory=list)
    place: list[float] | None = None
    defects: list[dict[str, Any]] = field(default_factory=list)  # worst first, each with its `kind`


@dataclass(frozen=True)
class Scene:
    """One scene's checks, and the points of the agent's route."""

    id: str
    checks: list[Check]
    engine: str
    path: str | None = None
    route: list[list[float]] = field(default_factory=list, repr=False)

    @property
    def passed(self) -> bool:
        return not self.problems

    @property
    def problems(self) -> list[Check]:
        """The checks that failed, or could not know."""
        return [check for check in self.checks if check.status in ("fail", "unknown")]

    def __getitem__(self, name: str) -> Check:
        return {str(check.name): check for check in self.checks}[name]

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, "passed": self.passed} | asdict(self)


def scene_from(content: dict[str, Any]) -> Scene:
    checks = [Check(**own) for own in content["checks"]]
    return Scene(content["id"], checks, content["engine"], content["path"], content["route"])


@dataclass(frozen=True)
class Verification:
    """What `verify` found, in the order of the scenes given."""

    scenes: list[Scene]
    _profile: Profile = field(repr=False)
    _sources: list[Path | bytes] = field(repr=False)

    @property
    def passed(self) -> bool:
        return all(scene.passed for scene in self.scenes)

    def to_dict(self) -> dict[str, Any]:
        return {"version": 1, "scenes": [scene.to_dict() for scene in self.scenes]}


def rounded(numbers: Iterable[float]) -> list[float]:
    return [round(float(own), 3) + 0.0 for own in numbers]


def defect(
    kind: str, message: str, value: float | None, objects: list[str], place: Iterable[float] | None, **more: Any
) -> dict[str, Any]:
    value, place = None if value is None else round(float(value), 3), None if place is None else rounded(place)
    return {"kind": kind, "message": message, "value": value, "objects": objects, "place": place} | more


def failed(name: CheckName, defects: list[dict[str, Any]], status: Status = "fail", remark: str = "") -> Check:
    """Its objects are those of every defect, the worst one's first."""
    worst, more = defects[0], f" And {len(defects) - 1} more." * (len(defects) > 1)
    objects = list(dict.fromkeys(own for each in defects for own in each["objects"]))
    return Check(name, status, worst["message"] + more + remark, worst["value"], objects, worst["place"], defects[:100])


def unloadable(reason: str) -> list[Check]:
    skipped = (Check(name, "skipped", "The scene did not load.") for name in CHECKS[1:])
    return [Check("load", "fail", reason), *skipped]


def listed(names: list[str]) -> str:
    shown = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
