"""What a layout and a profile share: strict fields, and errors that name them."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from playmill._scene.level import FARTHEST

Metres = Annotated[float, Field(ge=-FARTHEST, le=FARTHEST)]
Point = tuple[Metres, Metres, Metres]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Any:
        """A name may be in any case, and a field left empty means its default."""
        if not isinstance(given, dict):
            return given
        named = {str(key).strip().lower().replace("color", "colour"): value for key, value in given.items()}
        if len(named) < len(given):
            raise ValueError("a field is given twice, in different spellings")
        if named.get("version") == "1":
            del named["version"]
        if isinstance(version := named.get("version"), int) and version > 1:
            raise ValueError(f"version {version} is from a newer playmill. Upgrade to read it")
        return {key: value for key, value in named.items() if value is not None}


def problems(error: ValidationError) -> str:
    def describe(problem: Any) -> str:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
        message = "no such field" if problem["type"] == "extra_forbidden" else problem["msg"]
        return f"{place}: " * bool(place) + f"{message.removeprefix('Value error, ')}."

    return " ".join(describe(problem)[:200] for problem in error.errors(include_input=False)[:5])
