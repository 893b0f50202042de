"""What `appearance` returns. docs/appearance.md defines the metrics."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Appearance:
    metrics: list[dict[str, Any]]  # `name`, `backbone`, `value`, `real`, `samples` and `lower_is_better`
    warnings: list[str]
    weights: dict[str, dict[str, str]] = field(default_factory=dict)  # by backbone and file: the SHA-256

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return {"version": 1} | asdict(self)


def metric_name(metric: dict[str, Any]) -> str:
    return metric["name"] + f" ({metric['backbone']})" * bool(metric["backbone"])
