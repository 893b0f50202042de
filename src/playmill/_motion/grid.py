"""The small picture that motion is measured on, and the grid of cells laid over it."""

import cv2
import numpy as np

from playmill._motion.record import COLUMNS, ROWS

WIDTH, HEIGHT = 96, 54
CELL = WIDTH // COLUMNS

# Angles assume a horizontal field of view of 90 degrees. Another one scales them, which a learned gain absorbs.
FOCAL = WIDTH / 2

# The cells' centres, in focal lengths from the picture's centre, x to the right and y down: (ROWS * COLUMNS,).
X = np.tile((np.arange(COLUMNS, dtype=np.float32) + 0.5) * CELL - WIDTH / 2, ROWS) / FOCAL
Y = np.repeat((np.arange(ROWS, dtype=np.float32) + 0.5) * CELL - HEIGHT / 2, COLUMNS) / FOCAL


def shrink(luma: np.ndarray, out: np.ndarray) -> None:
    """Shrink a brightness plane into `out`, (HEIGHT, WIDTH) uint8.

    Sampling a fixed number of points and then halving costs the same at any resolution; true averaging of a
    1080p frame would cost more than all the rest.
    """
    small = cv2.resize(luma, (2 * WIDTH, 2 * HEIGHT), interpolation=cv2.INTER_LINEAR)
    if small.dtype != np.uint8:
        small = (small // 4).astype(np.uint8)
    cv2.resize(small, (WIDTH, HEIGHT), out, interpolation=cv2.INTER_AREA)


def rotate(x: np.ndarray, y: np.ndarray, turn: np.ndarray, pitch: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Where points land when the camera turns right and looks down by (pairs, 1) radians."""
    cos, sin = np.cos(turn), np.sin(turn)
    depth = 1 / np.maximum(x * sin + cos, 0.2)
    return (x * cos - sin) * depth, y * depth - pitch
