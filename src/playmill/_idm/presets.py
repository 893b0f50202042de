"""Sizes of model, and how each is trained."""

from dataclasses import dataclass

from playmill._idm.about import Shape


@dataclass(frozen=True)
class Preset:
    shape: Shape
    windows: int  # in a batch, on each device
    minutes: float  # unless it is given others, or steps
    rate: float  # of learning
    decay: float


PRESETS = {
    "small": Preset(
        Shape(patch=2, pixel_channels=8, channels=16, blocks=0, width=96, layers=2, window=48),
        windows=16, minutes=10, rate=0.01, decay=0.1,
    ),
    "large": Preset(
        Shape(patch=6, pixel_channels=96, channels=96, blocks=4, width=768, layers=8, window=128),
        windows=32, minutes=720, rate=0.004, decay=0.05,
    ),
}  # fmt: skip
