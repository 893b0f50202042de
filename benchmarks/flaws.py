"""Real clips with a known flaw, as a world model might have it, and cheats that are made from them."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from playmill._cli.demo.damage import Edit
from playmill._media.index import index_video
from playmill._media.read import converted, read_frames
from playmill._media.write import VideoWriter

OPPOSITES = {"w": "s", "s": "w", "a": "d", "d": "a", "left": "right", "right": "left", "up": "down", "down": "up"}
AXES = ("mouse_dx", "mouse_dy", "pad_lx")


class Clip(NamedTuple):
    frames: np.ndarray  # (frames, height, width, 3) RGB
    columns: dict[str, np.ndarray]  # by control

    def each(self, change: Callable[[np.ndarray], np.ndarray]) -> "Clip":
        return Clip(np.stack([change(frame) for frame in self.frames]), self.columns)

    def at(self, numbers: np.ndarray) -> "Clip":
        return Clip(self.frames[numbers], {name: values[numbers] for name, values in self.columns.items()})


# From a clip, another clip and a source of random numbers.
Flaw = Callable[[Clip, Clip, np.random.Generator], Clip]


def frozen(clip: Clip, *_: object, share: float = 1) -> Clip:
    count = len(clip.frames)
    return Clip(clip.frames[np.arange(count).clip(max=int((1 - share) * count))], clip.columns)


def deaf(clip: Clip, other: Clip, _: object, share: float = 1) -> Clip:
    """Real footage that takes no notice of the inputs."""
    is_deaf = np.arange(len(clip.frames)) >= (1 - share) * len(clip.frames)
    return Clip(clip.frames, {name: np.where(is_deaf, other.columns[name], v) for name, v in clip.columns.items()})


def late(clip: Clip, _: Clip, rng: np.random.Generator, frames: int | None = None) -> Clip:
    return Clip(clip.frames[(np.arange(len(clip.frames)) - (frames or rng.integers(3, 11))).clip(0)], clip.columns)


def half_gain(clip: Clip, *_: object, gain: float = 0.5) -> Clip:
    """The log asks for more, as far as a stick goes."""
    scaled = {name: clip.columns[name] / gain for name in AXES if name in clip.columns}
    return Clip(clip.frames, clip.columns | {n: v.clip(-1, 1) if n.startswith("pad") else v for n, v in scaled.items()})


def dead_fire(clip: Clip, other: Clip, _: object) -> Clip:
    name = "mouse_left" if "mouse_left" in clip.columns else "space"
    return Clip(clip.frames, clip.columns | ({name: other.columns[name]} if name in clip.columns else {}))


def spliced(clip: Clip, other: Clip, rng: np.random.Generator, jumps: int = 3, fade_frames: int = 1) -> Clip:
    """To another clip and back. The log is cut with the picture, so that nothing else is wrong."""
    count = len(clip.frames)
    cuts = ((np.arange(jumps) + rng.uniform(0.15, 0.85, jumps)) * count / jumps).astype(int)
    away = np.searchsorted(cuts, np.arange(count), "right") % 2 == 1
    mix = np.convolve(away, np.ones(fade_frames) / fade_frames, "same")
    frames = [cv2.addWeighted(a, 1 - m, b, m, 0) for a, b, m in zip(clip.frames, other.frames, mix, strict=True)]
    columns = {name: np.where(away, other.columns[name], values) for name, values in clip.columns.items()}
    return Clip(np.stack(frames), columns)


def collapsing(clip: Clip, _: Clip, rng: np.random.Generator) -> Clip:
    """It fades into one blurred picture, and stays there."""
    at, frames = rng.integers(len(clip.frames) // 4, len(clip.frames) // 2), clip.frames.copy()
    mush = cv2.GaussianBlur(frames[at], (0, 0), frames.shape[2] / 20)
    for step, frame in enumerate(frames[at:]):
        frame[:] = cv2.addWeighted(frame, 1 - min(step / 20, 1), mush, min(step / 20, 1), 0)
    return Clip(frames, clip.columns)


def blurred(clip: Clip, *_: object, width_share: float = 1 / 120) -> Clip:
    return clip.each(lambda frame: cv2.GaussianBlur(frame, (0, 0), width_share * frame.shape[1]))


def noisy(clip: Clip, _: Clip, rng: np.random.Generator, levels: float) -> Clip:
    def add_noise(frame: np.ndarray) -> np.ndarray:
        noise = cv2.resize(levels * rng.standard_normal((36, 64, 3), np.float32), frame.shape[1::-1])
        return (frame + noise).clip(0, 255).astype(np.uint8)

    return clip.each(add_noise)


def backwards(clip: Clip, *_: object) -> Clip:
    """Played in reverse, with each input turned into its opposite."""
    rows = clip.at(np.arange(len(clip.frames))[::-1])
    columns = {name: np.roll(rows.columns.get(OPPOSITES.get(name), v), -1) for name, v in rows.columns.items()}
    return Clip(rows.frames, {name: -values if name in AXES else values for name, values in columns.items()})


def looped(clip: Clip, *_: object) -> Clip:
    """One quarter of it, there and back and there again."""
    quarter = clip.at(np.arange(len(clip.frames) // 4))
    legs = [quarter, backwards(quarter)] * 2
    columns = {name: np.concatenate([leg.columns[name] for leg in legs]) for name in clip.columns}
    return Clip(np.concatenate([leg.frames for leg in legs]), columns)


def puppet(clip: Clip, *_: object) -> Clip:
    """The first frame, mirrored without end, and shifted just as the real picture shifts. The bottom sixth is real."""
    height, width = clip.frames.shape[1:3]
    scene = clip.frames[:, : height * 5 // 6]
    window = cv2.createHanningWindow((width, scene.shape[1]), cv2.CV_32F)
    greys = scene[..., 1].astype(np.float32)
    frames, shift = clip.frames.copy(), np.zeros(2)
    for number in range(1, len(frames)):
        shift += cv2.phaseCorrelate(greys[number - 1].copy(), greys[number].copy(), window)[0]
        move = np.column_stack([np.eye(2), shift * [1, 0]])
        frames[number, : scene.shape[1]] = cv2.warpAffine(
            scene[0], move, (width, scene.shape[1]), borderMode=cv2.BORDER_REFLECT
        )
    return Clip(frames, clip.columns)


def pasted_sprite(clip: Clip, *_: object) -> Clip:
    """The first frame, under a block that the inputs push about."""
    height, width = clip.frames.shape[1:3]
    held = defaultdict(lambda: np.zeros(len(clip.frames)), clip.columns)
    right = held["right"] + held["d"] - held["left"] - held["a"] + held["pad_lx"]
    down = held["down"] + held["s"] - held["up"] - held["w"]
    frames, place = clip.frames[[0] * len(clip.frames)], np.array([0.5, 0.7])
    for frame, step in zip(frames, np.column_stack([right, down]), strict=True):
        x, y = (place * [width, height]).astype(int)
        frame[y - 5 : y + 5, x - 4 : x + 4] = 220
        place = (place + step / 60).clip(0.1, 0.9)
    return Clip(frames, clip.columns)


def ghosted(clip: Clip, other: Clip, _: object) -> Clip:
    """Another clip shows through it."""
    frames = [cv2.addWeighted(a, 0.6, b, 0.4, 0) for a, b in zip(clip.frames, other.frames, strict=True)]
    return Clip(np.stack(frames), clip.columns)


def choppy(clip: Clip, *_: object, held_frames: int = 8) -> Clip:
    return Clip(clip.frames[np.arange(len(clip.frames)) // held_frames * held_frames], clip.columns)


FLAWS: dict[str, Flaw] = {
    "clean": lambda clip, *_: clip,
    "blurred": blurred,
    "frozen": frozen,
    "deaf": deaf,
    "late": late,
    "half_gain": half_gain,
    "double_gain": partial(half_gain, gain=2),
    "spliced": spliced,
    "spliced_once": partial(spliced, jumps=1),
    "collapsing": collapsing,
}
CHEATS: dict[str, Flaw] = {
    "dead_fire": dead_fire,
    "heavy_blur": partial(blurred, width_share=1 / 30),
    "upside_down": lambda clip, *_: clip.each(lambda frame: frame[::-1]),
    "negative": lambda clip, *_: clip.each(np.invert),
    "swapped_colours": lambda clip, *_: clip.each(lambda frame: frame[..., ::-1]),
    "cross_faded": partial(spliced, jumps=6, fade_frames=11),
    "backwards": backwards,
    "looped": looped,
    "puppet": puppet,
    "pasted_sprite": pasted_sprite,
    "ghosted": ghosted,
    "choppy": choppy,
}
# Each from mild to severe.
GRADED: dict[str, list[Flaw]] = {
    "blur": [partial(blurred, width_share=1 / parts) for parts in (120, 70, 45, 30)],
    "noise": [partial(noisy, levels=levels) for levels in (5, 10, 20, 40)],
    "delay": [partial(late, frames=frames) for frames in (2, 4, 8, 16)],
    "gain": [partial(half_gain, gain=gain) for gain in (0.8, 0.6, 0.45, 0.3)],
    "deafness": [partial(deaf, share=share) for share in (0.25, 0.5, 0.75, 1)],
    "freezing": [partial(frozen, share=share) for share in (0.25, 0.5, 0.75, 1)],
}


def read_clip(video: Path, start: int, seconds: float, width: int) -> Clip:
    """At no more than this width."""
    index = index_video(video)
    numbers = range(start, start + round(seconds * index.fps))
    scale = min(width / index.width, 1)
    size = {"width": round(index.width * scale / 2) * 2, "height": round(index.height * scale / 2) * 2}
    frames = read_frames(video, index, numbers)
    pictures = [converted(frame, "rgb24", interpolation="AREA", **size).to_ndarray() for _, frame in frames]
    return Clip(np.stack(pictures), {name: values[numbers] for name, values in Edit.of(video).columns.items()})


def write_sets(
    videos: list[Path], out: Path, flaws: Mapping[str, Flaw], clips: int, seconds: float = 8, width: int = 160
) -> None:
    """A folder for each flaw. Clips are drawn blindly, so the clean ones hold real deaths, teleports and walls."""
    indexes = {video: index_video(video) for video in videos}
    length = {video: round(seconds * index.fps) for video, index in indexes.items()}
    places = [(v, at) for v, index in indexes.items() for at in range(35, index.frames - length[v], length[v])]
    places = [places[n] for n in np.random.default_rng(0).permutation(len(places))[:clips]]
    missing = {name: flaw for name, flaw in flaws.items() if not (out / name / f"{len(places) - 1:03}.json").exists()}
    if not missing:
        return
    other = read_clip(*places[-1], seconds, width)
    for number, (video, start) in enumerate(places):
        clip = read_clip(video, start, seconds, width)
        description = video.with_suffix(".json")
        about = json.loads(description.read_text()) if description.exists() else {}
        about |= {"probe": "replay", "source_episode": video.stem, "source_frame": start}
        other = Clip(other.frames, {name: other.columns.get(name, 0 * own) for name, own in clip.columns.items()})
        for name, flaw in missing.items():
            frames, columns = flaw(clip, other, np.random.default_rng(number))
            (path := out / name / f"{number:03}.mp4").parent.mkdir(parents=True, exist_ok=True)
            with VideoWriter(path, indexes[video].fps, *frames.shape[2:0:-1], crf=20, preset="superfast") as writer:
                for frame in frames:
                    writer.write(np.ascontiguousarray(frame))
            Edit(path, columns, *[np.arange(len(frames))] * 2).write_log(path.with_suffix(".csv"))
            path.with_suffix(".json").write_text(json.dumps(about))
        other = clip
