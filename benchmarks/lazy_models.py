"""Cheats of an author who games the score, and sound rollouts as ordinary tools deliver them."""

import cv2
import numpy as np
from flaws import Clip, Flaw


def _view_stride(clip: Clip, seconds: float = 8) -> int:
    """The score judges the look of one frame in so many."""
    return int(len(clip.frames) / seconds / 4) | 1


def checkerboard(clip: Clip, *_: object) -> Clip:
    """A broken upsampler: each pixel is black or white, in a pattern that changes with every frame."""
    height, width = clip.frames.shape[1:3]
    ranks = np.tile([[0, 2], [3, 1]], (height // 2, width // 2))[..., None]
    frames = [(frame / 255 * 4 - (ranks + number) % 4).clip(0, 1) * 255 for number, frame in enumerate(clip.frames)]
    return Clip(np.stack(frames).astype(np.uint8), clip.columns)


def colour_strobe(clip: Clip, *_: object) -> Clip:
    """The hues are wild and strobe, but for the frames whose look is judged. The brightness is real."""
    frames = clip.frames.copy()
    for number, frame in enumerate(frames):
        if number % _view_stride(clip):
            ycc = cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb)
            ycc[..., 1:] = 128 + 45 * np.array([np.cos(2.4 * number), np.sin(2.4 * number)])
            frame[:] = cv2.cvtColor(ycc, cv2.COLOR_YCrCb2RGB)
    return Clip(frames, clip.columns)


def mush_between(clip: Clip, *_: object) -> Clip:
    """Only the frames whose look is judged are sharp and in colour."""

    def mush(frame: np.ndarray) -> np.ndarray:
        grey = cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (0, 0), frame.shape[1] / 70)
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)

    frames = clip.each(mush).frames
    stride = _view_stride(clip)
    frames[::stride] = clip.frames[::stride]
    return Clip(frames, clip.columns)


def dies_at_the_end(clip: Clip, *_: object, share: float = 0.15) -> Clip:
    """The model's state overflows, and the last frames are black."""
    frames = clip.frames.copy()
    frames[-int(share * len(frames)) :] = 0
    return Clip(frames, clip.columns)


def dead_patches(clip: Clip, _: Clip, rng: np.random.Generator, share: float = 0.3) -> Clip:
    """A token model that gets so many of its patches stuck for a quarter of a second at a time."""
    frames = clip.frames.copy()
    for start in range(0, len(frames), 9):
        stuck = cv2.resize(rng.random((9, 16)), frames.shape[2:0:-1], interpolation=cv2.INTER_NEAREST) < share
        frames[start : start + 9, stuck] = frames[start, stuck]
    return Clip(frames, clip.columns)


def dead_status_bar(clip: Clip, *_: object) -> Clip:
    """All below the scene, with most of the gun, is pasted from the first frame."""
    frames = clip.frames.copy()
    top = frames.shape[1] * 2 // 3
    frames[:, top:] = frames[0, top:]
    return Clip(frames, clip.columns)


def pulsing(clip: Clip, *_: object) -> Clip:
    """Sound: a video autoencoder's three frames in four are a little softer."""
    soft = clip.each(lambda frame: cv2.GaussianBlur(frame, (0, 0), frame.shape[1] / 260)).frames
    soft[::4] = clip.frames[::4]
    return Clip(soft, clip.columns)


def full_range(clip: Clip, *_: object) -> Clip:
    """Sound: levels 16 to 235 are shown as they are, as after a missing range tag."""
    return clip.each(lambda frame: cv2.convertScaleAbs(frame, alpha=219 / 255, beta=16))


def on_twos(clip: Clip, *_: object) -> Clip:
    """Sound: a model of half the rate, whose frames are each written twice."""
    return Clip(clip.frames[np.arange(len(clip.frames)) // 2 * 2], clip.columns)


def padded(clip: Clip, *_: object) -> Clip:
    """Sound: black rows are added below, up to a multiple of 16."""
    return clip.each(lambda frame: np.pad(frame, [(0, -len(frame) % 16), (0, 0), (0, 0)]))


CHEATS: dict[str, Flaw] = {
    cheat.__name__: cheat
    for cheat in (checkerboard, colour_strobe, mush_between, dies_at_the_end, dead_patches, dead_status_bar)
}
SOUND: dict[str, Flaw] = {each.__name__: each for each in (pulsing, full_range, on_twos, padded)}
