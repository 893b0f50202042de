"""Action-state consistency: how much of what the inputs should do shows in the picture, and the reverse."""

from dataclasses import dataclass

import numpy as np

from playmill._audit.evidence import sharpen
from playmill._motion.picture import NOISE
from playmill._play.play import Play
from playmill._series import smooth

VERDICTS = ("consistent", "inconsistent", "inconclusive")

_ENOUGH = 2.0  # frames' worth of clear evidence
_CONSISTENT = 0.25


@dataclass(frozen=True)
class Consistency:
    """Running totals over the frames, so that any window is scored in constant time."""

    agreed: np.ndarray
    judged: np.ndarray

    def scores(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """From 0, no better than chance, to 1; NaN where too little could be judged."""
        agreed, judged = self.agreed[ends] - self.agreed[starts], self.judged[ends] - self.judged[starts]
        return np.where(judged >= _ENOUGH, np.clip(agreed / np.maximum(judged, _ENOUGH), 0, 1), np.nan)


def verdict_codes(scores: np.ndarray) -> np.ndarray:
    """Each score's verdict, as an index into VERDICTS."""
    return np.where(np.isnan(scores), 2, scores < _CONSISTENT)


def judge_frames(play: Play) -> Consistency:
    picture, response, usable = play.picture, play.response, play.covered & play.picture.valid
    look, travel = response.predict(play.actions)
    agreed, judged = np.zeros((2, picture.frames))

    def judge(expected: np.ndarray, seen: np.ndarray, weight: np.ndarray) -> None:
        # 1 when equal, still 0.8 when one is twice the other, as distance and field of view can make it.
        agreed[:] += usable * weight * 2 * expected * seen / (expected**2 + seen**2 + 1e-9)
        judged[:] += usable * weight

    for channel in np.flatnonzero(response.look.any(0)):
        expected = look[:, channel] + (travel[:, 0] if channel == 0 else 0)
        seen = picture.look[:, channel]
        judge(
            expected, seen, np.clip(np.maximum(np.abs(look[:, channel]), np.abs(seen) - 5 * NOISE) / (3 * NOISE), 0, 1)
        )
        expected, seen = sharpen(look[:, channel], play.beat), sharpen(seen, play.beat)
        judge(expected, seen, np.clip(2 * np.abs(expected) - 0.2, 0, 1.5) * (np.abs(look[:, channel]) > 0))
    length = picture.fps / 6
    for expected, seen in zip(travel.T, (picture.look[:, 0] - look[:, 0], picture.forward), strict=True):
        if expected.any():
            # A key that meets a wall shows no motion, which is evidence of nothing.
            seen = smooth(seen, length)
            weight = np.minimum(np.abs(expected) / np.abs(expected).max() * 2, np.abs(seen) / (0.4 * NOISE))
            judge(np.sign(expected), np.sign(seen), 0.3 * np.clip(weight, 0, 1))
    return Consistency(np.append(0, agreed.cumsum()), np.append(0, judged.cumsum()))
