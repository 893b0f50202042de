"""The result of a curation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playmill._audit.result import Audit
from playmill._curate.plan import Plan


@dataclass(frozen=True, repr=False)
class Curation:
    """A dataset that `curate` wrote, or found finished."""

    path: Path
    manifest: dict[str, Any]
    written: bool  # False if the folder already held this very dataset
    _plan: Plan

    @property
    def audit(self) -> Audit:
        return Audit(self._plan.table.cases)

    @property
    def warnings(self) -> list[str]:
        """What the recipe asked for and did not get."""
        return self._plan.warnings

    def to_dict(self) -> dict[str, Any]:
        """What `playmill curate --json` prints."""
        totals = {name: self.manifest[name] for name in ("splits", "source_frames", "fates")}
        faults = [{"episode": e["id"], **fault} for e in self.manifest["episodes"] for fault in e["faults"]]
        return {"path": str(self.path), "written": self.written, **totals, "faults": faults, "warnings": self.warnings}

    def __repr__(self) -> str:
        train, test = (self.manifest["splits"][split]["samples"] for split in ("train", "test"))
        return f"Curation({str(self.path)!r}, {train} train and {test} test samples)"
