"""A finer flow than the motion record's, which seeds it, and how far each part of it can be trusted."""

from itertools import pairwise

import cv2
import numpy as np

from playmill._motion import grid
from playmill._motion.flow import LOG, Flow
from playmill._motion.record import COLUMNS, ROWS

ACROSS, DOWN = 2 * grid.WIDTH, 2 * grid.HEIGHT
FOCAL = ACROSS / 2
_SMALL = (grid.WIDTH, grid.HEIGHT)
_HALF_CELLS = (2 * COLUMNS, 2 * ROWS)


def fine_flow(
    luma: np.ndarray, details: list[np.ndarray], coarse: Flow, mask: np.ndarray, stretch: float
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Signs for each step and cell, and each step's usual flow. `stretch` makes a pixel as high as it is wide."""
    seeds = np.stack([coarse.u, coarse.v], -1).reshape(-1, ROWS, COLUMNS, 2).astype(np.float32)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    # The seeds are near already, so a sparser and shorter search finds as much in half the time.
    search.setPatchStride(6)
    search.setGradientDescentIterations(8)
    small = (_halved(cv2.addWeighted(own, 250, own, 0, 128, dtype=cv2.CV_8U)) for own in details)
    flows = (
        2 * search.calc(*pair, cv2.resize(seed, _SMALL)) for pair, seed in zip(pairwise(small), seeds, strict=True)
    )
    pairs = zip(luma, pairwise(details), flows, strict=False)
    cells = np.array([_cells(frame, *pair, flow) for frame, pair, flow in pairs])
    return _flow_signs(cells, cv2.resize(mask, _HALF_CELLS, interpolation=cv2.INTER_AREA), stretch)


def detail(luma: np.ndarray) -> np.ndarray:
    """Texture at about the same contrast in the dark and in a flash."""
    log = cv2.LUT(luma, LOG)
    return cv2.GaussianBlur(log, (3, 3), 0) - cv2.blur(log, (13, 13))


_PIXELS = np.stack(np.meshgrid(np.arange(ACROSS), np.arange(DOWN)), -1).astype(np.float32)


def _halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, _SMALL, interpolation=cv2.INTER_AREA)


def _cells(luma: np.ndarray, before: np.ndarray, after: np.ndarray, flow: np.ndarray) -> list[np.ndarray]:
    """For each quarter of a cell: the flow, the pictures' product and energy once it is undone, and the edges."""
    moved = cv2.remap(after, _PIXELS + cv2.resize(flow, (ACROSS, DOWN)), None, cv2.INTER_LINEAR)
    # An encoder's errors are as large in the dark as in the light, so only an edge's plain contrast earns trust.
    edges = (np.square(cv2.Sobel(luma, cv2.CV_32F, *way, ksize=1)) for way in ((1, 0), (0, 1)))
    # Halving is the only averaging that OpenCV vectorises.
    images = flow[..., 0], flow[..., 1], *map(_halved, (before * moved, before * before + moved * moved, *edges))
    return [cv2.resize(image, _HALF_CELLS, interpolation=cv2.INTER_AREA) for image in images]


def _flow_signs(cells: np.ndarray, mask: np.ndarray, stretch: float) -> tuple[np.ndarray, list[np.ndarray]]:
    """The flow as angles on a cylinder, where a turn moves every cell alike, and how far to trust it; its medians."""
    u, v, product, energy, *edges = cells.swapaxes(0, 1)
    x, y = ((np.arange(count, dtype=np.float32) + 0.5) * ACROSS / _HALF_CELLS[0] for count in _HALF_CELLS)
    x, y = x - ACROSS / 2, y[:, None] - DOWN / 2
    angles = [
        np.arctan((x + u) / FOCAL) - np.arctan(x / FOCAL),
        ((y + v) / np.hypot(FOCAL, x + u) - y / np.hypot(FOCAL, x)) * stretch,
    ]
    alike = (2 * product / (energy + 2e-4)).clip(0)
    weights = [(alike * mask) ** 2 * own / (own + 15) for own in edges]
    usual = [_median(angle, weight + 1e-4) for angle, weight in zip(angles, weights, strict=True)]
    signs = [
        _pooled(np.arcsinh((angle - taken) / 0.004) / 2 * weight) / (_pooled(weight) + 0.02)
        for angle, weight, middle in zip(angles, weights, usual, strict=True)
        for taken in (0, middle[:, None, None])
    ]
    signs += [3 * _pooled(weight) for weight in weights] + [2 * _pooled(own) - 1 for own in (alike * mask, alike)]
    return np.stack(signs, -1), usual


def _pooled(quarters: np.ndarray) -> np.ndarray:
    return (quarters[:, ::2, ::2] + quarters[:, 1::2, ::2] + quarters[:, ::2, 1::2] + quarters[:, 1::2, 1::2]) / 4


def _median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    flat, steps = values.reshape(len(values), -1), np.arange(len(values))
    order = flat.argsort(1)
    totals = np.take_along_axis(weights.reshape(flat.shape), order, 1).cumsum(1)
    return flat[steps, order[steps, (totals > totals[:, -1:] / 2).argmax(1)]]
