"""Sizes of world model, how each is trained, and the settings of one run."""

import math
from dataclasses import dataclass
from typing import Any

from playmill._errors import PlaymillError
from playmill._world.about import About, Shape


@dataclass(frozen=True)
class Part:
    shape: Shape
    windows: int  # in a batch, on each device
    predicted: int  # frames of each window
    log_sigma: float = -1.2  # the mean; the deviation is 1.2
    accumulation: int = 1
    clip: float = 1
    blur: float = 0  # the share of windows whose context is blurred
    muon: float | None = None  # its rate of learning. Without it, AdamW at DIAMOND's


@dataclass(frozen=True)
class Preset:
    dynamics: Part
    upsampler: Part | None
    minutes: float  # unless it is given others, or steps


def _shape(
    size: tuple[int, int], channels: list[int], blocks: int, attention: int, condition: int, **more: Any
) -> Shape:
    usual = {"offset_noise": 0.1, "noised_context": False, "sampling_steps": 3}
    sizes = {"channels": channels, "blocks": blocks, "attention": attention, "condition": condition}
    return Shape.model_validate({"width": size[0], "height": size[1]} | sizes | usual | more)


_SMALL = {"patch": 2, "guided": True, "spread": 0.1, "offset_noise": 0.01, "sigmas": (0.4, 0.02)}

PRESETS = {
    "probe": Preset(
        Part(
            _shape((56, 32), [48, 64, 96], 1, 0, 128, **_SMALL, noised_context=True, first_noise=0.47),
            windows=16, predicted=2, log_sigma=-2.0, blur=0.5, muon=0.01,
        ),
        Part(
            _shape((168, 96), [16, 32, 48], 1, 0, 32, **_SMALL, sampling_steps=1, first_noise=0.1),
            windows=4, predicted=2, log_sigma=-1.6, muon=0.01,
        ),
        minutes=30,
    ),
    # DIAMOND's published sizes.
    "atari": Preset(
        Part(_shape((64, 64), [64] * 4, 2, 1, 256, offset_noise=0.3), windows=32, predicted=2, log_sigma=-0.4),
        None,
        minutes=720,
    ),
    "csgo": Preset(
        Part(
            _shape((56, 30), [128, 256, 512, 1024], 2, 3, 2048, noised_context=True),
            windows=16, predicted=5, accumulation=8, clip=10,
        ),
        Part(
            _shape((280, 150), [64, 64, 128, 256], 2, 2, 2048, sampling_steps=10, sigmas=(5, 1), churn=10),
            windows=4, predicted=2, accumulation=8, clip=10,
        ),
        minutes=12 * 24 * 60,
    ),
}  # fmt: skip


@dataclass(frozen=True)
class Settings:
    preset: str = "probe"
    part: str = "dynamics"
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    shuffled: bool = False

    def __post_init__(self) -> None:
        for name, right, needs in (
            ("preset", self.preset in PRESETS, " or ".join(PRESETS)),
            ("part", self.part in ("dynamics", "upsampler"), "dynamics or upsampler"),
            ("minutes", self.minutes is None or 0 < self.minutes < math.inf, "above 0"),
            ("steps", self.steps is None or self.steps >= 1, "1 or more"),
            ("seed", 0 <= self.seed < 2**63, "0 or more"),
        ):
            if not right:
                raise PlaymillError(f"{name} must be {needs}, not {getattr(self, name)!r}.")
        if getattr(PRESETS[self.preset], self.part) is None:
            raise PlaymillError(f"The preset {self.preset} has no upsampler. Choose another.")

    @property
    def trained(self) -> Part:
        return getattr(PRESETS[self.preset], self.part)

    @property
    def seconds(self) -> float | None:
        minutes = self.minutes or (None if self.steps else PRESETS[self.preset].minutes)
        return minutes and 60 * minutes


def preset_of(named: str | None, base: About | None) -> str:
    own = base.training.get("settings", {}).get("preset") if base else None
    if named and own and named != own:
        raise PlaymillError(f"The base is not of the preset {named}. Leave the preset out.")
    return Settings(named or own or "probe").preset
