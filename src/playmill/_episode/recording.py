"""A recording as it lies in a source: its files and what is declared about it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Recording:
    id: str
    video: Path | None
    log: Path | None
    meta: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None  # why its description cannot be used
    remarks: tuple[str, ...] = ()  # files of its name that are not read

    def text(self, name: str) -> str | None:
        """A declared value as text, or None if it is absent or blank."""
        value = self.meta.get(name)
        if isinstance(value, bool):
            return str(value).lower()
        return None if value is None else str(value).strip() or None

    @property
    def provenance(self) -> str:
        return self.meta.get("provenance", "captured")
