"""The result of a curation."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from playmill._audit.result import Audit
from playmill._curate.plan import Plan
from playmill._errors import PlaymillError


@dataclass(frozen=True, repr=False)
class Curation:
    """A dataset that `curate` wrote, found finished, or would write."""

    path: Path
    manifest: dict[str, Any]
    written: bool  # False if the folder already held this very dataset, after a dry run, and after a failed gate
    _plan: Plan
    _only_planned: bool = False

    @property
    def audit(self) -> Audit:
        return Audit(self._plan.table.cases)

    @property
    def warnings(self) -> list[str]:
        """What the recipe asked for and did not get."""
        return self._plan.warnings

    @property
    def gates(self) -> list[dict[str, Any]]:
        """For each of the recipe's gates: `require`, the `value` reached, and whether it `passed`."""
        return [asdict(gate) for gate in self._plan.gates]

    def to_dict(self) -> dict[str, Any]:
        """What `playmill curate --json` prints."""
        totals = {name: self.manifest[name] for name in ("splits", "source_frames", "fates")}
        faults = [{"episode": e["id"], **fault} for e in self.manifest["episodes"] for fault in e["faults"]]
        remarks = {"faults": faults, "warnings": self.warnings, "gates": self.gates}
        return {"path": str(self.path), "written": self.written, **totals, **remarks}

    def __repr__(self) -> str:
        train, test = (self.manifest["splits"][split]["samples"] for split in ("train", "test"))
        return f"Curation({str(self.path)!r}, {train} train and {test} test samples)"


class GateError(PlaymillError):
    """A gate failed, so nothing was written. `result` is what would have been."""

    def __init__(self, result: Curation) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return " ".join(str(gate) for gate in self.result._plan.gates if not gate.passed)
