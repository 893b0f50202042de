"""Windows to train on: features from the cache, beside the inputs that caused them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from playmill._episode.controls import MOUSE, is_additive
from playmill._models.idm.config import GENERIC_HEAD, IdmConfig, Mirror
from playmill._models.idm.features import mirrored
from playmill._models.idm.labels import LabelledEpisode
from playmill._models.training.cache import memory_mapped

MODALITIES = ("pixels", "flow", "turns", "wide_turns", "record", "odometry", "sprites")
_GENERIC_SHARE = 0.3  # of its titles' windows train the generic head alone, which must also work by itself
# A kind of play gets windows in proportion to this power of its length, so that a scarce one is not drowned out.
_AMOUNT_POWER = 0.75
_MIRRORED_SHARE = 0.5
_MIN_USABLE_SHARE = 0.3  # of a window's steps; a window with fewer is drawn again
_MAX_DRAWS = 20
_SPREAD_BATCHES = range(2**40, 2**40 + 10)  # numbers that training never reaches
_MIN_VARIANCE = 1e-5


@dataclass(frozen=True)
class CachedSegment:
    """A part of an episode whose features are in the cache."""

    episode: LabelledEpisode
    stride: int  # frames in a step
    start: int  # in steps
    end: int
    path: Path

    @property
    def steps(self) -> int:
        return self.end - self.start

    @property
    def usable_steps(self) -> float:
        return self.episode.usable[self.start * self.stride : self.end * self.stride].sum() / self.stride

    @property
    def steps_per_second(self) -> float:
        return self.episode.fps / self.stride

    def targets(self, first: int, end: int, config: IdmConfig) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """For these of its steps, the inputs whose effect shows in them, and which steps are usable."""
        episode = self.episode
        title = config.titles[episode.title]
        frames = np.arange((self.start + first) * self.stride, (self.start + end) * self.stride) - episode.lag
        is_inside = (frames >= 0) & (frames < len(episode.usable))
        usable = episode.usable.take(frames, mode="clip") & is_inside
        degrees_per_count = episode.degrees_per_count or title.mouse_scale
        targets = {}
        for name in title.controls:
            if name in episode.inputs:
                by_step = episode.inputs[name].take(frames, mode="clip").reshape(-1, self.stride)
                values = by_step.sum(1) if is_additive(name) else by_step.mean(1)
                targets[name] = values * (degrees_per_count if name in MOUSE else 1) / config.axes.get(name, 1)
        return targets, usable.reshape(-1, self.stride).all(1)


class IdmBatches:
    """Each number gives one batch, always the same, so that a resumed run goes on as it would have."""

    def __init__(self, segments: list[CachedSegment], config: IdmConfig, size: int, seed: int) -> None:
        self._segments = segments
        self._config = config
        self._size = size
        self._seed = seed
        self._columns = {name: column for column, name in enumerate([*config.keys, *config.axes])}
        usable_steps = np.array([segment.usable_steps for segment in segments])
        kinds = [(segment.episode.title, segment.episode.player) for segment in segments]
        amounts: dict[tuple[str, str], float] = defaultdict(float)
        for kind, steps in zip(kinds, usable_steps, strict=True):
            amounts[kind] += steps
        weights = usable_steps * np.array([max(amounts[kind], 1) for kind in kinds]) ** (_AMOUNT_POWER - 1)
        self._cumulative_shares = np.cumsum(weights / weights.sum())

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([self._seed, number])
        windows = [self._window(rng) for _ in range(self._size)]
        return {name: np.stack([window[name] for window in windows]) for name in windows[0]}

    def spreads(self) -> np.ndarray:
        """Each axis's usual size. The mouse has one for both axes, so that they count as they do in its R²."""
        targets = np.concatenate([self[number]["targets"] for number in _SPREAD_BATCHES])
        axes = targets[..., len(self._config.keys) :]
        mean_squares = np.nansum(axes**2, (0, 1)) / np.maximum(np.isfinite(axes).sum((0, 1)), 1)
        is_mouse = np.array([name in MOUSE for name in self._config.axes], bool)
        mean_squares = np.where(is_mouse, mean_squares[is_mouse].max(initial=0), mean_squares)
        return np.sqrt(mean_squares + _MIN_VARIANCE).astype(np.float32)

    def _window(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        config = self._config
        length = config.shape.window
        for _ in range(_MAX_DRAWS):
            number = int(np.searchsorted(self._cumulative_shares, rng.random(), "right"))
            segment = self._segments[min(number, len(self._segments) - 1)]
            first = int(rng.integers(max(segment.steps - length, 0) + 1))
            inputs, usable = segment.targets(first, first + length, config)
            if usable.mean() > _MIN_USABLE_SHARE:
                break
        title = segment.episode.title
        steps = first + np.arange(length)
        features = memory_mapped(segment.path).take(steps, mode="clip")
        usable &= features["seen"] & (steps < segment.steps)
        mirror = config.mirror(title)
        if mirror and rng.random() < _MIRRORED_SHARE:
            features = mirrored(features)
            inputs = _mirrored_inputs(inputs, mirror)
        targets = np.full((length, len(self._columns)), np.nan, np.float32)
        for name, values in inputs.items():
            if name in config.titles[title].controls:
                targets[usable, self._columns[name]] = values[usable]
        is_generic = rng.random() < _GENERIC_SHARE and config.is_generic(title)
        return {name: features[name] for name in MODALITIES} | {
            "targets": targets,
            "rate": np.array(np.log(segment.steps_per_second / config.rate), np.float32),
            "title": np.array(GENERIC_HEAD if is_generic else config.head_of(title)),
        }


def _mirrored_inputs(inputs: dict[str, np.ndarray], mirror: Mirror) -> dict[str, np.ndarray]:
    """A control that has no mirror image is left out."""
    flipped = {}
    for name, values in inputs.items():
        if name in mirror:
            twin, sign = mirror[name]
            flipped[twin] = sign * values
    return flipped
