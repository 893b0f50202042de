"""The recipe: everything that decides a dataset's bytes, apart from its source."""

import difflib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    model_validator,
)

from playmill._audit.findings import FaultKind
from playmill._curate.amounts import parse_budget, parse_length, parse_size
from playmill._curate.features import FEATURES, is_feature
from playmill._curate.where import check_condition
from playmill._curate.windows import Cutting
from playmill._errors import RecipeError

MAX_BYTES = 4 << 20


def _checked_by(parse: Any) -> BeforeValidator:
    def check(value: Any) -> Any:
        if not isinstance(value, str | int | float):
            raise ValueError("needs a single value")
        parse(str(value))
        text = str(value).strip()
        return int(float(text)) if text.replace(".", "", 1).isdecimal() else text

    return BeforeValidator(check)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) or value is None else [value]


def _feature(name: str) -> str:
    if not is_feature(name := name.strip().lower()):
        known = ", ".join([*FEATURES, "pixel_shift_CONTROL", "share_CONTROL"])
        raise ValueError(f"{name!r} is no feature.{_suggestion(name, list(FEATURES))} The features are {known}")
    return name


def plain_term(value: Any) -> str:
    """A licence or a consent, in one spelling. YAML reads a bare `yes` as true, and JSON may say either."""
    if not isinstance(value, str | int | float):
        raise ValueError("needs a word, such as CC-BY-4.0")
    text = str(value).strip().lower()
    return {"yes": "true", "no": "false"}.get(text, text)


Length = Annotated[int | str, _checked_by(parse_length)]
Condition = Annotated[str, AfterValidator(check_condition)]
Features = Annotated[list[Annotated[str, AfterValidator(_feature)]], BeforeValidator(_as_list), Field(min_length=1)]
Terms = Annotated[list[Annotated[str, BeforeValidator(plain_term)]] | None, BeforeValidator(_as_list)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Coverage(_Strict):
    """Take equally from each combination of the features' quantile bins."""

    coverage: Features
    bins: Annotated[int, Field(ge=2, le=1000)] = 4


class Rare(_Strict):
    """Raise the share of windows that meet a condition to `rate`."""

    rare: Condition
    rate: Annotated[float, Field(gt=0, lt=1)]


class Diversity(_Strict):
    """Cluster the windows on some features, and take equally from each cluster."""

    diversity: Features
    clusters: Annotated[int, Field(ge=2, le=4096)] = 32


def _step_name(step: Any) -> str | None:
    names = step if isinstance(step, Mapping) else getattr(type(step), "model_fields", ())
    return next((name for name in ("coverage", "rare", "diversity") if name in names), None)


Step = Annotated[
    Annotated[Coverage, Tag("coverage")] | Annotated[Rare, Tag("rare")] | Annotated[Diversity, Tag("diversity")],
    Discriminator(
        _step_name, custom_error_type="step", custom_error_message="needs one of coverage, rare or diversity as a key"
    ),
]


class Recipe(_Strict):
    """docs/curate.md describes each field."""

    version: Literal[1] = 1
    window: Length = 64
    stride: Length | None = None
    size: Annotated[str, _checked_by(parse_size)] | None = None
    fps: Annotated[float, Field(ge=0.1, le=1000)] | None = None
    crf: Annotated[int, Field(ge=0, le=51)] | None = None
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow"] = "ultrafast"
    shard_megabytes: Annotated[float, Field(gt=0)] = 256
    repair: bool = True
    offsets: dict[str, Annotated[int, Field(ge=-1_000_000, le=1_000_000)]] = {}
    ignore: Annotated[list[FaultKind], BeforeValidator(_as_list)] = []
    licence: Terms = None
    consent: Terms = None
    test: Annotated[float, Field(ge=0, le=1)] = 0.25
    split_seed: Seed = 0
    pinned: dict[str, Literal["train", "test"]] = {}
    where: Condition | None = None
    select: Annotated[list[Step] | None, BeforeValidator(_as_list)] = None
    budget: Annotated[int | str, _checked_by(parse_budget)] | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _only_what_can_be_ignored(self) -> Self:
        if wrong := {"unreadable", "unpaired", "truncated_video"} & set(self.ignore):
            raise ValueError(f"ignore: {', '.join(sorted(wrong))} cannot be ignored, as there are no frames to keep")
        return self

    @property
    def cutting(self) -> Cutting:
        stride = self.window if self.stride is None else self.stride
        return Cutting(parse_length(self.window), parse_length(stride), self.fps, self.repair, tuple(self.ignore))

    def offset_of(self, episode: str) -> int | None:
        """An episode's own entry under `offsets`, else that of the first pattern that matches it."""
        matching = (offset for pattern, offset in self.offsets.items() if fnmatchcase(episode, pattern))
        return self.offsets.get(episode, next(matching, None))

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def load_recipe(recipe: str | Path | Mapping[str, Any] | None, overrides: Mapping[str, Any]) -> Recipe:
    """A recipe from a YAML file or a mapping, with the overrides that are not None on top."""
    name = "The recipe" if recipe is None or isinstance(recipe, Mapping) else str(recipe)
    given = _read(Path(recipe)) if isinstance(recipe, str | Path) else recipe or {}
    fields = {str(key).strip().lower().replace("license", "licence"): value for key, value in given.items()}
    if isinstance(fields.get("version"), int) and fields["version"] > 1:
        raise RecipeError(f"{name} has version {fields['version']}, from a newer playmill. Upgrade to read it.")
    # A field left empty means its default.
    fields = {key: value for key, value in [*fields.items(), *overrides.items()] if value is not None}
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors(include_input=False)[:10]]
        raise RecipeError(f"{name} is wrong. " + " ".join(problems)) from None


def _read(path: Path) -> Mapping[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RecipeError(f"{path} is larger than the limit of 4 MB. Is it a recipe?")
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise RecipeError(f"The recipe {path} cannot be opened: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise RecipeError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict | None):
        raise RecipeError(f"{path} must hold fields, such as `window: 64`.")
    return content or {}


def _describe(problem: Any) -> str:
    place = list(problem["loc"])
    if place[:1] == ["select"] and len(place) > 2:
        del place[2]  # the step's tag, which repeats its key
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    if problem["type"] == "extra_forbidden":
        known = [*Recipe.model_fields] if len(place) == 1 else ["bins", "rate", "clusters"]
        return f"{field}: no such field.{_suggestion(str(place[-1]), known)}"
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{field}: {message}." if field else f"{message}."


def _suggestion(name: str, known: list[str]) -> str:
    return "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(name, known, 1))
