"""What the model sees of each step of a video: a small picture, and how it moves on to the next.

The motion record is measured again here, so that inferring needs one decode and no cache. Its flow seeds a finer one.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import islice, pairwise

import cv2
import numpy as np
from av.video.reformatter import ColorRange

from playmill._motion import grid
from playmill._motion.camera import fit_camera
from playmill._motion.flow import LOG, measure_flow
from playmill._motion.mask import scene_mask
from playmill._motion.piece import one_thread
from playmill._motion.record import COLUMNS, ROWS
from playmill._run.watch import beat
from playmill._video.index import VideoIndex
from playmill._video.read import converted
from playmill._video.source import Video

VERSION = 1  # a model is only as good as what it saw: a change here needs a new version of the model format too
FLOW = 8  # values in each cell of the record's grid
TURNS = (65, 9)  # turns from left to right, and 3 by 3 parts of the picture
RECORD = 12
MARGIN = 32  # steps at the inner edge of a piece, which are only context
_ACROSS, _DOWN = 2 * grid.WIDTH, 2 * grid.HEIGHT
_FOCAL = _ACROSS / 2
_HALF_CELLS = (2 * COLUMNS, 2 * ROWS)
_BLOCK = 256  # steps that share a mask
_PIECE = 3000  # frames


def step_type(patch: int) -> np.dtype:
    """A cell's pixels are a square of side `patch`: its brightness, how each of those changes, and two of colour."""
    cells = [("pixels", np.int8, (ROWS, COLUMNS, 2 * patch**2 + 2)), ("flow", np.int8, (ROWS, COLUMNS, FLOW))]
    return np.dtype([*cells, ("turns", np.int8, TURNS), ("record", np.float32, RECORD), ("seen", bool)], align=True)


def stride_of(index: VideoIndex) -> int:
    """Frames in a step. Steps come at up to 48 a second, as a faster video shows too little motion in each frame."""
    return max(round(float(index.fps) / 32), 1)


def pieces(index: VideoIndex) -> list[tuple[int, int]]:
    """Spans of steps that can be decoded apart, and overlap by two margins. They depend on the video alone."""
    stride, edges = stride_of(index), [0]
    for keyframe in index.keyframes.tolist():
        if keyframe - edges[-1] * stride >= _PIECE and index.frames - keyframe >= _PIECE // 2:
            edges.append(-(-keyframe // stride))
    steps = -(-index.frames // stride)
    edges = [edge for edge in edges if not edge or edge + 2 * MARGIN < steps]
    return [(start, min(end + 2 * MARGIN, steps)) for start, end in pairwise([*edges, steps])]


def look(video: Video, index: VideoIndex, start: int, end: int, patch: int) -> Iterator[np.ndarray]:
    """Steps `start` to `end`, in blocks. One is `seen` if the frames at both of its ends decode."""
    frames = _frames(video, index, start, end + 1)
    held = [next(frames)]
    with one_thread():
        for first, last in pairwise(np.linspace(start, end, -(-(end - start) // _BLOCK) + 1).astype(int).tolist()):
            held = [held[-1], *islice(frames, last - first)]
            planes, decoded = (np.array(own) for own in zip(*held, strict=True))
            steps = np.zeros(last - first, step_type(patch))
            _measure(np.ascontiguousarray(planes[:, :_DOWN]), steps)
            steps["pixels"] = _pixels(planes, patch)
            steps["seen"] = decoded[:-1] & decoded[1:]
            yield steps


def mirrored(steps: np.ndarray) -> np.ndarray:
    """As if the video were flipped left to right. The pixels stay, so that a status bar keeps its place."""
    other = steps.copy()
    other["flow"] = steps["flow"][:, :, ::-1] * np.array([-1, -1, *[1] * (FLOW - 2)], np.int8)
    other["turns"] = steps["turns"][:, ::-1, [2, 1, 0, 5, 4, 3, 8, 7, 6]]
    other["record"][:, :4] *= -1
    return other


def _pixels(planes: np.ndarray, patch: int) -> np.ndarray:
    def shrunk(images: np.ndarray, side: int) -> np.ndarray:
        return np.array(
            [cv2.resize(own, (side * COLUMNS, side * ROWS), interpolation=cv2.INTER_AREA) for own in images]
        )

    light = 1.5 * LOG[shrunk(planes[:, :_DOWN], 2 * patch)]
    change, light = np.sqrt(shrunk(np.abs(np.diff(light, axis=0)), patch)) * 2 - 0.7, shrunk(light[:-1], patch)
    light -= 0.8 * light.mean((1, 2), keepdims=True) + 1.1
    squares = np.stack([light, change], -1).reshape(-1, ROWS, patch, COLUMNS, 2 * patch).swapaxes(2, 3)
    colours = planes[:-1, _DOWN:].reshape(len(light), 2, _DOWN // 2, -1)
    tints = [shrunk(colours[:, plane], 1)[..., None] / 16 - 8 for plane in (0, 1)]
    return _bytes(np.concatenate([squares.reshape(len(light), ROWS, COLUMNS, -1), *tints], -1))


def _frames(video: Video, index: VideoIndex, start: int, end: int) -> Iterator[tuple[np.ndarray, bool]]:
    """Each step's first frame as YUV planes, and whether it decodes. One that does not repeats the one before."""
    stride = stride_of(index)
    planes: np.ndarray = np.zeros((_DOWN * 3 // 2, _ACROSS), np.uint8)
    numbers = range(start * stride, end * stride, stride)
    decoded = video.frames(index, range(numbers.start, min(numbers.stop, index.frames), stride), rough=True)
    at, frame = next(decoded, (-1, None))
    for number in numbers:
        beat()
        if found := at == number and frame is not None:
            size = {"width": _ACROSS, "height": _DOWN, "interpolation": "AREA", "dst_color_range": ColorRange.MPEG}
            planes = converted(frame, "yuv420p", **size).to_ndarray()
            at, frame = next(decoded, (-1, None))
        yield planes, found


def _measure(luma: np.ndarray, out: np.ndarray) -> None:
    halved = cv2.resize(luma.reshape(-1, _ACROSS), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    small = halved.reshape(-1, grid.HEIGHT, grid.WIDTH)
    mask = scene_mask(small)
    coarse = measure_flow(small, mask)
    turn, pitch, forward, sideways = fit_camera(coarse).T
    change = np.diff(small.astype(np.float32), axis=0)
    brighter, changed = (np.arcsinh((own * mask).mean((1, 2))) for own in (change, np.abs(change)))
    seeds = 2 * np.stack([coarse.u, coarse.v], -1).reshape(-1, ROWS, COLUMNS, 2).astype(np.float32)
    details = [_detail(frame) for frame in luma]
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(1)
    pairs = zip(luma, pairwise(details), seeds, strict=False)
    cells = np.array([_cells(search, frame, *pair, seed) for frame, pair, seed in pairs])
    out["flow"], usual = _flow_signs(cells, cv2.resize(mask, _HALF_CELLS, interpolation=cv2.INTER_AREA))
    out["turns"] = _turns(details, cv2.resize(mask, (_ACROSS, _DOWN)))
    across, others = [turn, sideways, coarse.seed[:, 0], usual[0]], [pitch, forward, coarse.seed[:, 1], usual[1]]
    motions = np.arcsinh(np.array([*across, *others]) / 0.01) / 2
    out["record"] = np.column_stack([*motions, coarse.match * 2 - 1, coarse.texture * 2 - 1, brighter, changed / 2])


def _detail(luma: np.ndarray) -> np.ndarray:
    """Texture at about the same contrast in the dark and in a flash."""
    log = cv2.LUT(luma, LOG)
    return cv2.GaussianBlur(log, (3, 3), 0) - cv2.blur(log, (13, 13))


_PIXELS = np.stack(np.meshgrid(np.arange(_ACROSS), np.arange(_DOWN)), -1).astype(np.float32)


def _cells(
    search: cv2.DISOpticalFlow, luma: np.ndarray, before: np.ndarray, after: np.ndarray, seed: np.ndarray
) -> list[np.ndarray]:
    """For each quarter of a cell: the flow, the pictures' product and energy once it is undone, and the edges."""
    old, new = (cv2.addWeighted(own, 250, own, 0, 128, dtype=cv2.CV_8U) for own in (before, after))
    flow = search.calc(old, new, cv2.resize(seed, (_ACROSS, _DOWN)))
    moved = cv2.remap(after, _PIXELS + flow, None, cv2.INTER_LINEAR)
    # An encoder's errors are as large in the dark as in the light, so only an edge's plain contrast earns trust.
    edges = (np.square(cv2.Sobel(luma, cv2.CV_32F, *way, ksize=1)) for way in ((1, 0), (0, 1)))
    images = flow[..., 0], flow[..., 1], before * moved, before * before + moved * moved, *edges
    return [cv2.resize(image, _HALF_CELLS, interpolation=cv2.INTER_AREA) for image in images]


def _flow_signs(cells: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The flow as angles on a cylinder, where a turn moves every cell alike, and how far to trust it; its medians."""
    u, v, product, energy, *edges = cells.swapaxes(0, 1)
    x, y = ((np.arange(count, dtype=np.float32) + 0.5) * _ACROSS / _HALF_CELLS[0] for count in _HALF_CELLS)
    x, y = x - _ACROSS / 2, y[:, None] - _DOWN / 2
    angles = [
        np.arctan((x + u) / _FOCAL) - np.arctan(x / _FOCAL),
        (y + v) / np.hypot(_FOCAL, x + u) - y / np.hypot(_FOCAL, x),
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
    return _bytes(np.stack(signs, -1)), usual


def _pooled(quarters: np.ndarray) -> np.ndarray:
    return (quarters[:, ::2, ::2] + quarters[:, 1::2, ::2] + quarters[:, ::2, 1::2] + quarters[:, 1::2, 1::2]) / 4


def _median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    flat, steps = values.reshape(len(values), -1), np.arange(len(values))
    order = flat.argsort(1)
    totals = np.take_along_axis(weights.reshape(flat.shape), order, 1).cumsum(1)
    return flat[steps, order[steps, (totals > totals[:, -1:] / 2).argmax(1)]]


_RING, _BAND = 96, 14  # the cylinder's columns, about a degree each, and the rows of a band
_ANGLES = ((np.arange(_RING) + 0.5) / _RING - 0.5) * np.pi / 2
_HEIGHTS = (np.arange(3 * _BAND)[:, None] + 0.5 - 0.55 * 3 * _BAND) * 1.65 / np.cos(_ANGLES)
_CYLINDER = np.stack(np.broadcast_arrays((np.tan(_ANGLES) + 1) * _FOCAL, _HEIGHTS + _DOWN / 2), -1) - 0.5
_SHIFTS = np.arange(-64, 65)
# Small turns keep every column. Large ones share a place, which takes the best of them.
_GROUPS = np.unique(np.round(np.sign(_SHIFTS) * np.interp(np.abs(_SHIFTS), [0, 14, 64], [0, 14, 32])), True)[1]


def _turns(details: list[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """How well each part of the picture matches the next one under each turn. A flick shows here when flow fails."""
    places = _CYLINDER.astype(np.float32)
    rings = np.array([cv2.remap(cv2.blur(own, (2, 2)) * mask, places, None, cv2.INTER_LINEAR) for own in details])
    bands = rings.reshape(len(rings), 3, _BAND, _RING)
    bands = bands - bands.mean(3, keepdims=True)  # a horizon is the same in every direction
    energy = cv2.blur(np.square(bands).sum(2).reshape(-1, _RING), (9, 1)).reshape(len(rings), 3, 1, _RING)
    bands /= np.sqrt(energy + _BAND * 1e-4)
    strip, reach = _RING // 3, _SHIFTS[-1]
    before = bands[:-1].reshape(-1, 3, _BAND, 3, strip).transpose(0, 1, 3, 4, 2)
    padded = np.pad(bands[1:], ((0, 0), (0, 0), (0, 0), (reach, reach)))
    after = np.stack([padded[..., left : left + strip + 2 * reach] for left in range(0, _RING, strip)], 2)
    products = before @ after
    alike = reduce(np.add, (products[..., left, left : left + len(_SHIFTS)] for left in range(strip))) / strip
    return _bytes(3 * np.maximum.reduceat(alike[..., ::-1], _GROUPS, axis=-1).reshape(-1, *TURNS[::-1]).mT)


def _bytes(values: np.ndarray) -> np.ndarray:
    """In 32nds."""
    return np.rint(values * 32).clip(-127, 127).astype(np.int8)
