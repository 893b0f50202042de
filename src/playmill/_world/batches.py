"""Windows of a dataset, drawn at random."""

import numpy as np
from torch.utils.data import Dataset

from playmill._dataset.clips import Clips
from playmill._episode.controls import MOUSE, is_additive
from playmill._errors import PlaymillError
from playmill._world.about import About
from playmill._world.actions import encoded
from playmill._world.footage import Clip, shrunk


class Windows:
    """Every run of `length` steps in the clips. A step is as many frames as make the model's rate."""

    def __init__(self, clips: list[Clip], controls: list[str], about: About, length: int) -> None:
        self.clips, self.about, self.length = clips, about, length
        self._strides = np.array([max(round(clip.fps / about.fps), 1) for clip in clips])
        for clip, stride in zip(clips, self._strides, strict=True):
            if abs(clip.fps / stride / about.fps - 1) > 0.1:
                raise PlaymillError(
                    f"The model takes {about.fps:g} steps a second, and some clips have {clip.fps:g} frames. "
                    f"Curate with `--fps {about.fps:g}`."
                )
        counts = np.array([len(clip.actions) for clip in clips]) - self._strides * (length - 1)
        self._ends = np.cumsum(counts.clip(0))
        if not self._ends[-1]:
            needed = (length - 1) * self._strides.max() + 1
            raise PlaymillError(f"The clips are too short to learn from. Curate with `--window {needed}` or more.")
        # From the dataset's columns to the model's.
        self._columns = np.array([[own == name for name in about.controls] for own in controls], np.float32)
        self._additive, self._mouse = np.array([(is_additive(name), name in MOUSE) for name in about.controls]).T

    def draw(self, rng: np.random.Generator) -> tuple[int, np.ndarray]:
        """A clip's number, and those of a window's frames."""
        number = int(np.searchsorted(self._ends, at := rng.integers(self._ends[-1]), "right"))
        return number, self._ends[number] - 1 - at + self._strides[number] * np.arange(self.length)

    def actions(self, number: int, frames: np.ndarray) -> np.ndarray:
        """From each of the frames to the next, in the model's controls and units."""
        clip, scale = self.clips[number], self.about.mouse_degrees_per_count
        rows = clip.actions[frames[0] : frames[-1]].reshape(len(frames) - 1, self._strides[number], -1) @ self._columns
        factor = clip.scale / scale if clip.scale and scale else 1
        return np.where(self._additive, rows.sum(1), rows.mean(1)) * np.where(self._mouse, factor, 1)


class Batches(Dataset):
    """For the dynamics. If `shuffled`, each window gets the actions of another."""

    def __init__(self, windows: Windows, size: int, seed: int, shuffled: bool) -> None:
        self.windows, self.size, self.seed, self.shuffled = windows, size, seed, shuffled

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        rng, windows = np.random.default_rng([self.seed, number]), self.windows
        seen = [windows.draw(rng) for _ in range(self.size)]
        done = [windows.draw(rng) for _ in seen] if self.shuffled else seen
        return {
            "frames": np.stack([windows.clips[clip].small(frames) for clip, frames in seen]),
            "actions": encoded(np.stack([windows.actions(*own) for own in done]), windows.about.controls),
        }


class LargeBatches(Dataset):
    """For the upsampler. Large frames would fill a disk, so they are decoded as they are needed."""

    def __init__(self, windows: Windows, size: int, seed: int, clips: Clips) -> None:
        self.windows, self.size, self.seed, self.clips = windows, size, seed, clips

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        rng, windows, shape = np.random.default_rng([self.seed, number]), self.windows, self.windows.about.upsampler
        assert shape is not None
        seen = [windows.draw(rng) for _ in range(self.size)]
        large = [shrunk(self.clips[clip]["frames"][frames], (shape.width, shape.height)) for clip, frames in seen]
        return {"frames": np.stack(large), "small": np.stack([windows.clips[c].small(frames) for c, frames in seen])}
