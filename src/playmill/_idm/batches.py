"""Windows to train on: what was seen, from the cache, beside what was done."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from playmill._episode.controls import MOUSE, is_additive
from playmill._idm.about import About, by_title
from playmill._idm.sight import mirrored
from playmill._idm.truth import Truth

SENSES = ("pixels", "flow", "turns", "record")
_GENERIC = 0.2  # the share of windows that train it alone


@dataclass(frozen=True)
class Take:
    """A piece of a recording whose sight is stored."""

    truth: Truth
    stride: int
    start: int  # in steps
    end: int
    path: Path

    def targets(self, first: int, last: int, about: About) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """For these of its steps, the inputs whose effect shows in them, and which steps count."""
        truth = self.truth
        frames = np.arange((self.start + first) * self.stride, (self.start + last) * self.stride) - truth.case.lag
        counts = truth.sound.take(frames, mode="clip") & (frames >= 0) & (frames < len(truth.sound))
        scale, targets = truth.scale or about.titles[truth.title].mouse_scale, {}
        for name in about.titles[truth.title].controls:
            if name in truth.inputs:
                rows = truth.inputs[name].take(frames, mode="clip").reshape(-1, self.stride)
                own = rows.sum(1) if is_additive(name) else rows.mean(1)
                targets[name] = own * (scale if name in MOUSE else 1) / about.axes.get(name, 1)
        return targets, counts.reshape(-1, self.stride).all(1)


@lru_cache(256)
def stored_sight(path: Path) -> np.ndarray:
    return np.load(path, mmap_mode="r")


class Batches:
    """Each number gives its own batch, always the same, so that a resumed run goes on as it would have."""

    def __init__(self, takes: list[Take], about: About, windows: int, seed: int) -> None:
        self._takes, self._about, self._windows, self._seed = takes, about, windows, seed
        self._controls = {name: place for place, name in enumerate([*about.keys, *about.axes])}
        titles = by_title(list({id(take.truth): take.truth for take in takes}.values()))
        sound = np.array([t.truth.sound[t.start * t.stride : t.end * t.stride].sum() / t.stride for t in takes])
        self.steps = float(sound.sum())
        # A title with little play gets more than its share.
        totals = {name: sum(truth.seconds for truth in own) for name, own in titles.items()}
        weights = sound / np.sqrt([totals[take.truth.title] for take in takes])
        self._edges = np.cumsum(weights / weights.sum())

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([self._seed, number])
        windows = [self._window(rng) for _ in range(self._windows)]
        return {name: np.stack([window[name] for window in windows]) for name in windows[0]}

    def spreads(self) -> np.ndarray:
        """Each axis's usual size. The mouse has one for both axes, so that they count as they do in its R²."""
        targets = np.concatenate([self[2**40 + number]["targets"] for number in range(10)])[
            ..., len(self._about.keys) :
        ]
        squares = np.nansum(targets**2, (0, 1)) / np.maximum(np.isfinite(targets).sum((0, 1)), 1)
        mouse = np.array([name in MOUSE for name in self._about.axes], bool)
        return np.sqrt(np.where(mouse, squares[mouse].max(initial=0), squares) + 1e-5).astype(np.float32)

    def _window(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        about, length = self._about, self._about.shape.window
        for _ in range(20):
            take = self._takes[min(int(np.searchsorted(self._edges, rng.random(), "right")), len(self._takes) - 1)]
            first = int(rng.integers(max(take.end - take.start - length, 0) + 1))
            inputs, counts = take.targets(first, first + length, about)
            if counts.mean() > 0.3:
                break
        places = first + np.arange(length)
        steps = stored_sight(take.path).take(places, mode="clip")
        counts &= steps["seen"] & (places < take.end - take.start)
        if (mirror := about.mirror(take.truth.title)) and rng.random() < 0.5:
            steps = mirrored(steps)
            inputs = {mirror[name][0]: mirror[name][1] * own for name, own in inputs.items() if name in mirror}
        targets = np.full((length, len(self._controls)), np.nan, np.float32)
        for name, own in inputs.items():
            if name in about.titles[take.truth.title].controls:
                targets[counts, self._controls[name]] = own[counts]
        return {name: steps[name] for name in SENSES} | {
            "targets": targets,
            "rate": np.array(np.log(take.truth.fps / take.stride / about.rate), np.float32),
            # The generic head must also do by itself.
            "title": np.array(-1 if rng.random() < _GENERIC else list(about.titles).index(take.truth.title)),
        }
