"""A video's colours, which the motion record lacks: small pictures, and how each colour moves."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from zipfile import BadZipFile

import cv2
import numpy as np

from playmill._core.cache import entry
from playmill._core.files import atomic
from playmill._core.watch import beat
from playmill._media.read import converted
from playmill._media.source import Video
from playmill._vision.piece import one_thread
from playmill._vision.record import Motion

WIDTH, HEIGHT = 64, 36  # of a view: so small that a mild blur hardly shows
_VIEWS_A_SECOND = 4
_CACHE = "views-6"
_ROUGH_WIDTH = 4 * WIDTH  # from which the errors of the faster decoding average out

_FLOW_WIDTH, _FLOW_HEIGHT = 96, 72
_COLOURS = 64  # four levels of red, of green and of blue
_CHANGED_LEVELS = 12  # beyond an encoder's noise
_MOST_PIXELS = 200  # for each frame; of more, a sample is taken
_NEAR_STEPS = 4  # in which a moving or blinking sprite changes pixels nearby
_NEAR_PIXELS = np.ones((5, 5), np.uint8)
_SUDDEN_LEVELS = 30  # beyond the change that a keyframe brings
_RAMP_STEPS = 3
_RAMP_NOISE_LEVELS = 1
_EDGE_SHARE = 0.3  # of an edge's contrast, by which a pixel may change in each step as the edge creeps past
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_STIR_BLUR = 2.0  # pixels
_BATCH_FRAMES = 96


@dataclass(frozen=True)
class Views:
    pictures: np.ndarray  # (views, HEIGHT, WIDTH, 3) uint8 YUV, a few for each second
    colour_flow: np.ndarray  # (frames, 4, colours) float16, as `_colour_flow` defines it
    leaps: np.ndarray  # (frames,): as `_leaps` defines them
    ramps: np.ndarray  # (frames, 2): as `_ramps` defines them
    stir: np.ndarray  # (frames, 2): as `_stir` defines it
    tones: np.ndarray  # (frames, 3): as `_tones` defines them
    stride: int  # frames from one view to the next

    def within(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the frames that have a view, and those views as float32."""
        numbers = np.arange(-(-start // self.stride), -(-end // self.stride))
        return numbers * self.stride, self.pictures[numbers].astype(np.float32)


def read_views(video: Video, motion: Motion) -> Views:
    stride = int(motion.fps / _VIEWS_A_SECOND) | 1  # odd, or what flickers could be seen in only one of its phases
    path = entry(_CACHE, f"{motion.path.stem}-{stride}", ".npz")
    with (
        suppress(FileNotFoundError, ValueError, EOFError, BadZipFile),
        path.open("rb") as file,
        np.load(file) as stored,
    ):
        return Views(**stored, stride=stride)
    with one_thread():
        views = _decode(video, motion, stride)
    with atomic(path) as partial, partial.open("wb") as target:
        np.savez(target, **{name: array for name, array in vars(views).items() if name != "stride"})
    return views


def _decode(video: Video, motion: Motion, stride: int) -> Views:
    """A frame that does not decode stays black."""
    index = motion.index
    pictures = np.full((-(-index.frames // stride), HEIGHT, WIDTH, 3), (0, 128, 128), np.uint8)
    colour_flow = np.zeros((index.frames, 4, _COLOURS), np.float16)
    leaps = np.zeros(index.frames, np.float32)
    ramps = np.zeros((index.frames, 2), np.float32)
    stir = np.zeros((index.frames, 2), np.float32)
    tones = np.zeros((index.frames, 3), np.float32)
    frames = (
        (number, converted(frame, "rgb24", width=_FLOW_WIDTH, height=_FLOW_HEIGHT, interpolation="AREA").to_ndarray())
        for number, frame in video.frames(index, range(index.frames), rough=index.width >= _ROUGH_WIDTH)
    )
    last: list[tuple[int, np.ndarray]] = []
    while batch := list(islice(frames, _BATCH_FRAMES)):
        beat()
        for number, rgb in batch:
            if number % stride == 0:
                small = cv2.resize(rgb, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
                pictures[number // stride] = cv2.cvtColor(small, cv2.COLOR_RGB2YUV)
        numbers, rgbs = zip(*chain(last, batch), strict=True)
        if len(numbers) > 1:
            stack = np.stack(rgbs)
            change = _largest_change(stack)
            colour_flow[list(numbers[:-1])] = _colour_flow(stack, change)
            leaps[list(numbers[_NEAR_STEPS : -_NEAR_STEPS - 1])] = _leaps(change)
            ramps[list(numbers[:-_RAMP_STEPS])] = _ramps(stack)
            stir[list(numbers[:-1])] = _stir(stack)
            tones[list(numbers)] = _tones(stack)
        last = batch[-2 * _NEAR_STEPS - 1 :]
    return Views(pictures, colour_flow, leaps, ramps, stir, tones, stride)


def _largest_change(frames: np.ndarray) -> np.ndarray:
    """(steps, height, width): each pixel's, of its three colours."""
    red, green, blue = cv2.split(cv2.absdiff(*(part.reshape(-1, _FLOW_WIDTH, 3) for part in (frames[:-1], frames[1:]))))
    return cv2.max(cv2.max(red, green), blue).reshape(-1, _FLOW_HEIGHT, _FLOW_WIDTH)


def _leaps(change: np.ndarray) -> np.ndarray:
    """For each step with `_NEAR_STEPS` on both sides: the pixels of things that leap from one place to another.

    Near a sprite that moves, pixels change just before and just after. One that leaps has no past where it lands, and
    no future where it was.
    """
    steps = max(len(change) - 2 * _NEAR_STEPS, 0)
    is_near = cv2.dilate(change.reshape(-1, _FLOW_WIDTH), _NEAR_PIXELS).reshape(change.shape) > _CHANGED_LEVELS
    windows = [is_near[first:][:steps] for first in range(2 * _NEAR_STEPS + 1)]
    is_sudden = change[_NEAR_STEPS:][:steps] > _SUDDEN_LEVELS
    lands, leaves = (is_sudden & ~np.any(side, 0) for side in (windows[:_NEAR_STEPS], windows[-_NEAR_STEPS:]))
    return np.minimum(lands.sum((1, 2)), leaves.sum((1, 2)))


def _ramps(frames: np.ndarray) -> np.ndarray:
    """For each frame with `_RAMP_STEPS` after it: the mean change that is a steady ramp, and the mean of all change.

    Motion changes a pixel when an edge passes. Where one picture dissolves into another, plain areas change too.
    """
    grey = cv2.cvtColor(frames.reshape(-1, _FLOW_WIDTH, 3), cv2.COLOR_RGB2GRAY)
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _NEIGHBOURS).reshape(frames.shape[:3])
    steps = np.diff(grey.reshape(frames.shape[:3]).astype(np.int16), axis=0)
    count = max(len(frames) - _RAMP_STEPS, 0)
    run = [steps[first:][:count] for first in range(_RAMP_STEPS)]
    steady = np.maximum(np.minimum.reduce(run), -np.maximum.reduce(run))
    of_edges = np.float32(_EDGE_SHARE) * np.minimum(edges[1:][:count], edges[2:][:count])
    unexplained = (steady - of_edges - _RAMP_NOISE_LEVELS).clip(0)
    return np.column_stack([unexplained.mean((1, 2)), np.abs(run[1]).mean((1, 2))])


def _stir(frames: np.ndarray) -> np.ndarray:
    """For each step, the mean change under a blur, and the mean of its square.

    Without one, a frame that is only a little softer changes a sharp background more than any sprite does.
    """
    grey = cv2.cvtColor(frames.reshape(-1, _FLOW_WIDTH, 3), cv2.COLOR_RGB2GRAY).reshape(frames.shape[:3])
    steps = np.diff(grey.astype(np.float32), axis=0)
    change = np.abs(gaussian(_FLOW_HEIGHT, _STIR_BLUR) @ steps @ gaussian(_FLOW_WIDTH, _STIR_BLUR).T)
    return np.column_stack([change.mean((1, 2)), np.square(change).mean((1, 2))])


def _tones(frames: np.ndarray) -> np.ndarray:
    """For each frame: its mean U and V, and the log of its mean step in brightness between pixels side by side."""
    yuv = cv2.cvtColor(frames.reshape(-1, _FLOW_WIDTH, 3), cv2.COLOR_RGB2YUV).reshape(frames.shape)
    tints = np.array([cv2.mean(picture)[1:3] for picture in yuv])
    edges = np.abs(np.diff(yuv[..., 0].astype(np.int16), axis=2)).mean((1, 2))
    return np.column_stack([tints, np.log(edges + _RAMP_NOISE_LEVELS)])


def _colour_flow(frames: np.ndarray, change: np.ndarray) -> np.ndarray:
    """(steps, 4, colours): the flow of each colour's pixels to the right and down, those that change, and its growth.

    A sprite keeps its colour wherever it goes, so this follows one that the motion record confuses with others.
    """
    steps = len(frames) - 1
    before, after = frames[:-1].reshape(-1, 3), frames[1:].reshape(-1, 3)
    is_changed = change > _CHANGED_LEVELS
    is_changed[:, [0, -1]] = is_changed[:, :, [0, -1]] = False
    changed = np.flatnonzero(is_changed)
    stride = len(changed) // (_MOST_PIXELS * steps) + 1
    changed = changed[::stride]

    def mean_at(offset: int) -> np.ndarray:
        return (before.take(changed + offset, 0).astype(np.float32) + after.take(changed + offset, 0)) / 2

    old, new = before.take(changed, 0), after.take(changed, 0)
    dx = (mean_at(1) - mean_at(-1)) / 2
    dy = (mean_at(_FLOW_WIDTH) - mean_at(-_FLOW_WIDTH)) / 2
    loss = old.astype(np.float32) - new
    # The normal flow. With the change itself in the divisor, no pixel counts for more than one pixel of motion.
    divisor = (dx**2 + dy**2 + loss**2 / 4) @ np.ones(3, np.float32)
    right, down = (np.einsum("pc,pc->p", loss, gradient) / divisor for gradient in (dx, dy))
    step = changed // (_FLOW_HEIGHT * _FLOW_WIDTH)
    sums = np.zeros((4, steps * _COLOURS))
    for pixels, sign in ((old, -1), (new, 1)):
        red, green, blue = (pixels >> 6).T
        group = step * _COLOURS + 16 * red + 4 * green + blue
        rightward, downward, count = (np.bincount(group, weights, steps * _COLOURS) for weights in (right, down, None))
        sums += np.stack([rightward, downward, count, sign * count])
    return stride / 2 * sums.reshape(4, steps, _COLOURS).swapaxes(0, 1)


def blurred(pictures: np.ndarray, sigma: float) -> np.ndarray:
    """(..., HEIGHT, WIDTH) under a Gaussian of so many pixels."""
    return gaussian(HEIGHT, sigma) @ pictures @ gaussian(WIDTH, sigma).T


@cache
def gaussian(size: int, sigma: float) -> np.ndarray:
    """(size, size) weights."""
    distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size))) / sigma
    weights = np.exp(-0.5 * distance**2) * (distance < 4)  # subnormal numbers would slow the products
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
