"""model.json: all that a model is, besides its weights."""

from collections import Counter, defaultdict
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from playmill._episode.controls import MOUSE, is_switch, names_control
from playmill._idm.coding import MOUSE_LIMIT
from playmill._idm.truth import Truth
from playmill._learn.stored import Stored

FORMAT, VERSION = "playmill-idm", 1
MOST_CONTROLS = 512

_Positive = Annotated[float, Field(gt=0)]
Mirror = dict[str, tuple[str, Literal[1, -1]]]  # what each control is in a mirrored picture, and its sign there
_MIRRORS = {"moves left": "moves right", "turns left": "turns right"}
_MIRRORS |= {right: left for left, right in _MIRRORS.items()}


class Shape(Stored):
    """The limits keep a damaged file from asking for all memory."""

    patch: int = Field(ge=1, le=6)  # the picture has this many pixels each way in each of the flow's 16 by 9 cells
    pixel_channels: int = Field(ge=2, le=512)  # of the first layer on the pixels
    channels: int = Field(ge=2, le=512)  # and on the flow
    blocks: int = Field(ge=0, le=16)  # residual ones, in each encoder
    width: int = Field(ge=32, le=4096, multiple_of=32)
    layers: int = Field(ge=1, le=32)
    window: int = Field(ge=8, le=256, multiple_of=4)  # steps
    sees: Literal["both", "pixels", "motion"] = "both"
    causal: bool = False  # for ablations: nothing after a row's own frame is seen


class Title(Stored):
    controls: list[str]
    mouse_scale: _Positive  # the network's degrees for one of the title's usual counts
    turns: bool  # whether those are real degrees; not where the mouse moves a cursor
    lag_seconds: float = Field(ge=-60, le=60)  # the game's own
    mirror: Mirror = Field(default={})


class Calibration(Stored):
    temperature: _Positive = 1.0  # of the keys' logits
    thresholds: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(default={})
    confidence: tuple[float, float] = (1.0, 0.0)  # the slope and bias that correct the network's own log odds


class About(Stored):
    format: Literal["playmill-idm"] = "playmill-idm"
    version: int = VERSION
    shape: Shape
    rate: _Positive  # the usual steps a second in training
    keys: list[str] = Field(max_length=MOST_CONTROLS)
    axes: dict[str, _Positive] = Field(max_length=MOST_CONTROLS)  # with the largest value of each
    titles: dict[str, Title] = Field(min_length=1, max_length=1024)
    calibration: Calibration = Calibration()
    training: dict[str, Any] = Field(default={})  # this and the next two only describe it
    evaluations: list[dict[str, Any]] = Field(default=[])
    adaptation: dict[str, Any] | None = None
    weights_sha256: str = ""

    @model_validator(mode="after")
    def _names_are_controls(self) -> Self:
        known = {*self.keys, *self.axes}
        if not all(map(names_control, known)) or any(set(title.controls) - known for title in self.titles.values()):
            raise ValueError("it names a control that is none")
        for title in self.titles.values():
            pairs = [{name, other} for name, (other, _) in title.mirror.items()]
            if not all(pair <= set(self.keys) or pair <= set(self.axes) for pair in pairs):
                raise ValueError("it mirrors a control as one of another kind")
        return self

    @property
    def generic_controls(self) -> list[str]:
        """Those that at least half of the titles have, or else all."""
        having = Counter(name for title in self.titles.values() for name in title.controls)
        return [name for name in having if 2 * having[name] >= len(self.titles)] or list(having)

    def mirror(self, title: str | None) -> Mirror:
        """For the generic head, what all the titles agree on."""
        if title in self.titles:
            return self.titles[title].mirror
        mirrors = [own.mirror for own in self.titles.values()]
        pairs = {name: pair for own in mirrors for name, pair in own.items()}
        return {name: pair for name, pair in pairs.items() if all(own.get(name, pair) == pair for own in mirrors)}


def by_title(truths: list[Truth]) -> dict[str, list[Truth]]:
    titles = defaultdict(list)
    for truth in truths:
        titles[truth.title].append(truth)
    return dict(sorted(titles.items()))


def describe(truths: list[Truth], shape: Shape, rate: float) -> About:
    """A control that nobody uses gets no output."""
    largest: dict[str, float] = defaultdict(float)
    graded = set()
    for truth in truths:
        for name, values in truth.inputs.items():
            if (used := values[truth.sound]).any():
                largest[name] = max(largest[name], float(np.abs(used).max()))
                graded |= set() if is_switch(name, used) else {name}
    return About(
        shape=shape,
        rate=rate,
        keys=[name for name in largest if name not in graded],
        axes={name: MOUSE_LIMIT if name in MOUSE else largest[name] for name in largest if name in graded},
        titles={name: _title(own, list(largest), graded, shape) for name, own in by_title(truths).items()},
    )


def _title(truths: list[Truth], controls: list[str], axes: set[str], shape: Shape) -> Title:
    used = {name for truth in truths for name, values in truth.inputs.items() if values[truth.sound].any()}
    scales = [truth.scale for truth in truths if truth.scale]
    counts = [np.std(truth.inputs[name]) for truth in truths for name in MOUSE if name in truth.inputs]
    return Title(
        controls=[name for name in controls if name in used],
        # A cursor's counts are given about the size of a camera's degrees.
        mouse_scale=np.quantile(scales, 0.5, method="lower") if scales else 3 / (float(np.mean(counts or 0)) or 1),
        turns=bool(scales),
        lag_seconds=np.median([truth.case.lag / truth.fps for truth in truths]),
        mirror={} if shape.sees == "pixels" else _mirror(truths, used, axes),
    )


def _mirror(truths: list[Truth], used: set[str], axes: set[str]) -> Mirror:
    """By what the audit saw each control do. One of unknown effect is left out: it might have a side, as leaning does.

    Only motion is mirrored, so a game in which no axis turns the camera has no mirror: its pixels say who faces where.
    """
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for truth in truths:
        for name, effect in truth.case.result.effects.items():
            votes[name][effect] += name in truth.inputs and name in used
    # Firing can seem to do something in one recording.
    effects = {name: own.most_common(1)[0][0] for name, own in votes.items() if 3 * max(own.values()) > len(truths)}
    mirror: Mirror = {name: (name, 1) for name in sorted(used - axes) if name.startswith("mouse_")}
    for name, effect in effects.items():
        twins, others = (
            [n for n in effects if effects[n] == e and n not in axes] for e in (effect, _MIRRORS.get(effect))
        )
        if effect not in _MIRRORS or name in axes:
            mirror[name] = name, -1 if effect in _MIRRORS else 1
        elif len(twins) == len(others) == 1:
            mirror[name] = others[0], 1
    return mirror if any(sign < 0 for _, sign in mirror.values()) else {}
