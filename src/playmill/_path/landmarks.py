"""Whether two pictures show the same place, however the camera moved between them."""

import cv2
import numpy as np

from playmill._path.view import LOG

Landmarks = tuple[np.ndarray, np.ndarray]  # (n, 4) of x, y, size and angle; (n, 128) descriptors


def find_landmarks(picture: np.ndarray, scene: np.ndarray) -> Landmarks:
    sift = cv2.SIFT.create(400, contrastThreshold=0.015)
    points, descriptors = sift.detectAndCompute(cv2.LUT(picture, LOG), scene.astype(np.uint8))
    return np.array([(*point.pt, point.size, point.angle) for point in points]), descriptors


def agreement(first: Landmarks, second: Landmarks) -> int:
    """The size of the largest group of landmarks that are in both pictures and moved alike."""
    if min(len(first[0]), len(second[0])) < 2:
        return 0
    nearest = cv2.BFMatcher().knnMatch(first[1], second[1], 2)
    clear = [best for best, rival in nearest if best.distance < 0.85 * rival.distance]
    old, new = first[0][[match.queryIdx for match in clear]], second[0][[match.trainIdx for match in clear]]
    moves = new - old
    upright = np.abs((moves[:, 3] + 180) % 360 - 180) < 25
    plausible = upright & (np.abs(np.log(new[:, 2] / old[:, 2])) < 0.4) & (np.abs(moves[:, 1]) < 25)
    places, once = np.unique(old[plausible, :2].round(), axis=0, return_index=True)
    moves = moves[plausible, :2][once]
    slack = 2.5 + 0.15 * np.linalg.norm(places[:, None] - places, axis=2)
    return int((np.linalg.norm(moves[:, None] - moves, axis=2) < slack).sum(1).max(initial=0))
