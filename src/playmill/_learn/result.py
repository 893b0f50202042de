"""What the results of training and of studies share."""

from dataclasses import asdict
from typing import Any


class Result:
    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        fields = asdict(self)  # type: ignore[call-overload]
        return {"version": 1} | {name: str(own) if name == "path" else own for name, own in fields.items()}
