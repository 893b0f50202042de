"""What the model sees of each step of a video: a small picture, and how it moves on to the next.

The motion record is measured again here, so that inferring needs one decode and no cache.
"""

from collections.abc import Iterator
from itertools import islice, pairwise

import cv2
import numpy as np
from av.video.reformatter import ColorRange

from playmill._idm.flow import ACROSS, DOWN, detail, fine_flow
from playmill._idm.turns import TURNS, match_turns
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
RECORD = 13
MARGIN = 32  # steps at the inner edge of a piece, which are only context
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
            _measure(np.ascontiguousarray(planes[:, :DOWN]), index.height / index.width * ACROSS / DOWN, steps)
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

    light = 1.5 * LOG[shrunk(planes[:, :DOWN], 2 * patch)]
    change, light = np.sqrt(shrunk(np.abs(np.diff(light, axis=0)), patch)) * 2 - 0.7, shrunk(light[:-1], patch)
    light -= 0.8 * light.mean((1, 2), keepdims=True) + 1.1
    squares = np.stack([light, change], -1).reshape(-1, ROWS, patch, COLUMNS, 2 * patch).swapaxes(2, 3)
    colours = planes[:-1, DOWN:].reshape(len(light), 2, DOWN // 2, -1)
    tints = [shrunk(colours[:, plane], 1)[..., None] / 16 - 8 for plane in (0, 1)]
    return _bytes(np.concatenate([squares.reshape(len(light), ROWS, COLUMNS, -1), *tints], -1))


def _frames(video: Video, index: VideoIndex, start: int, end: int) -> Iterator[tuple[np.ndarray, bool]]:
    """Each step's first frame as YUV planes, and whether it decodes. One that does not repeats the one before."""
    stride = stride_of(index)
    planes: np.ndarray = np.zeros((DOWN * 3 // 2, ACROSS), np.uint8)
    numbers = range(start * stride, end * stride, stride)
    # A rough decode's errors blur the flow, unless the picture is shrunk far enough to average them out.
    wanted = range(numbers.start, min(numbers.stop, index.frames), stride)
    decoded = video.frames(index, wanted, rough=index.width >= 3 * ACROSS)
    at, frame = next(decoded, (-1, None))
    for number in numbers:
        beat()
        if found := at == number and frame is not None:
            size = {"width": ACROSS, "height": DOWN, "interpolation": "AREA", "dst_color_range": ColorRange.MPEG}
            planes = converted(frame, "yuv420p", **size).to_ndarray()
            at, frame = next(decoded, (-1, None))
        yield planes, found


def _measure(luma: np.ndarray, stretch: float, out: np.ndarray) -> None:
    halved = cv2.resize(luma.reshape(-1, ACROSS), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    small = halved.reshape(-1, grid.HEIGHT, grid.WIDTH)
    mask = scene_mask(small)
    coarse = measure_flow(small, mask)
    turn, pitch, forward, sideways = fit_camera(coarse).T
    change = np.diff(small.astype(np.float32), axis=0)
    brighter, changed = (np.arcsinh((own * mask).mean((1, 2))) for own in (change, np.abs(change)))
    details = [detail(frame) for frame in luma]
    signs, usual = fine_flow(luma, details, coarse, mask, stretch)
    alike, nods = match_turns(details, cv2.resize(mask, (ACROSS, DOWN)))
    out["flow"], out["turns"] = _bytes(signs), _bytes(3 * alike)
    across, down = [turn, sideways, coarse.seed[:, 0], usual[0]], stretch * np.array([pitch, coarse.seed[:, 1], nods])
    motions = np.arcsinh(np.array([*across, *down, usual[1], forward]) / 0.01) / 2
    out["record"] = np.column_stack([*motions, coarse.match * 2 - 1, coarse.texture * 2 - 1, brighter, changed / 2])


def _bytes(values: np.ndarray) -> np.ndarray:
    """In 32nds."""
    return np.rint(values * 32).clip(-127, 127).astype(np.int8)
