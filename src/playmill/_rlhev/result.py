"""What `scene train` found."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

FIGURES = {
    "quality": "True quality",
    "sound": "No defect",
    "liked": "Accepted",
    "reward": "Fused reward",
    "proxy": "Proxy",
}


@dataclass(frozen=True)
class Training:
    """Each of the `arms` has its `name`, its figures with their `intervals`, and if it is online, a `curve`.

    `differences` holds the true quality of `fused-online` less that of each other arm, seed by seed.
    """

    path: Path
    settings: dict[str, Any]
    arms: list[dict[str, Any]]
    differences: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return {"version": 1} | asdict(self) | {"path": str(self.path)}
