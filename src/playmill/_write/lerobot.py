"""LeRobot v3.0: each kept shot as an episode, several to a file."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from playmill._audit.findings import count
from playmill._dataset.format import SPLITS
from playmill._dataset.index import Entry
from playmill._errors import PlaymillError
from playmill._motion.record import Motion
from playmill._write import lerobot_stats as stats
from playmill._write.batch import Batch, Output, even
from playmill._write.clips import expected_bytes, quality
from playmill._write.layout import Layout, Part, Receipt, Target
from playmill._write.lerobot_meta import (
    CHUNK_FILES,
    DATA,
    EPISODES,
    VIDEO,
    Shape,
    frames_table,
    info,
    parquet,
    tasks_table,
)
from playmill._write.remux import PIECE_FRAMES, Joiner, encode_piece
from playmill._write.stretches import Piece, divided, heads, joined, lengths, listed, lost_cameras, pictures, pieces

# LeRobot finds a frame by a float32 time, which must be within 0.1 ms. Up to here, rounding moves it by 0.03 ms.
_SECONDS = 600
_KEYFRAMES = "keyint=10"  # its trainers read single frames at random
_SAMPLED = 32  # one frame in so many counts towards the pictures' statistics
_UNSPECIFIED = 2  # as a colour tag


@dataclass(frozen=True)
class _Facts:
    shape: Shape
    chunk: int
    file: int
    first_episode: int
    first_index: int
    tasks: list[int]  # for each episode


class _Made(NamedTuple):
    videos: list[bytes]  # for each camera
    histograms: np.ndarray  # (cameras, 3, 256)
    actions: np.ndarray
    state: np.ndarray
    times: np.ndarray


class LeRobot(Layout):
    def parts(self, chosen: dict[str, list[Batch]]) -> list[Part]:
        shape = _shape([batch for recordings in chosen.values() for batch in recordings], self.output)
        parts: list[Part] = []
        tasks: dict[str, int] = {}
        place = episodes = frames = 0
        for split, recordings in chosen.items():
            place += -place % CHUNK_FILES  # a split has chunks of its own, so that a pattern can name its files
            for batches in self._files(recordings, shape):
                own = [tasks.setdefault(_task(head), len(tasks)) for head in heads(batches)]
                chunk, file = divmod(place, CHUNK_FILES)
                paths = [template.format(chunk_index=chunk, file_index=file) for template in (DATA, EPISODES)]
                paths += [VIDEO.format(video_key=key, chunk_index=chunk, file_index=file) for key in shape.keys]
                parts.append(Part(split, paths, batches, _Facts(shape, chunk, file, episodes, frames, own)))
                place, episodes, frames = place + 1, episodes + len(own), frames + sum(b.frames for b in batches)
        return parts

    def _files(self, recordings: list[Batch], shape: Shape) -> Iterator[list[Batch]]:
        batches: list[Batch] = []
        size, frames, views = 0.0, 0, dict(list(shape.views.items())[1:])
        for batch in recordings:
            most = int(_SECONDS * (batch.case.result.fps or shape.fps))
            spans = [span for shot in joined(batch, _cuts(batch)) for span in divided(shot, max(most, 1))]
            for span, total in zip(spans, lengths(batch, spans, self.output), strict=True):
                if batches and (size >= self.output.file_bytes or frames + total > _SECONDS * shape.fps):
                    yield batches
                    batches, size, frames = [], 0.0, 0
                batches += pieces(batch, span, total, PIECE_FRAMES, views)
                size, frames = size + total * expected_bytes(batch, self.output), frames + total
        if batches:
            yield batches

    def samples(self, part: Part) -> Iterator[Entry]:
        for number, head in enumerate(heads(part.batches), part.facts.first_episode):
            key, episode = f"episode_{number:06d}", head.case.recording.id
            yield Entry(part.split, part.paths[0], key, episode, *head.span, head.total, float(part.facts.shape.fps))

    def make(self, piece: Piece) -> _Made:
        output, recording, (index, timeline) = self.output, piece.case.recording, piece.open()
        assert recording.video is not None
        (numbers,), fps = piece.picks(output), Fraction(round(piece.rate(output)))
        views = [(recording.video, index, piece.size(output))]
        views += [(recording.cameras[n], Motion(piece.sources.cameras[n]).index, s) for n, s in piece.views.items()]
        videos, histograms = [], np.zeros((len(views), 3, 256), np.int64)
        for (video, own_index, size), histogram in zip(views, histograms, strict=True):
            crf, x264 = quality(output, None, size[0] * size[1], piece.frames, fps)
            frames = _alike(pictures(video, own_index, numbers[:-1]), size, histogram)
            videos.append(encode_piece(frames, fps, size, output.preset, crf, f"{x264}:{_KEYFRAMES}"))
        inputs = timeline.inputs(piece.repair, numbers)
        times = timeline.times[numbers[:-1]]
        return _Made(videos, histograms, piece.actions(output, inputs.actions), inputs.state, times)

    def write(self, part: Part, made: Iterator[_Made], target: Target) -> dict[str, Any]:
        import pyarrow as pa

        facts: _Facts = part.facts
        shape, tables, rows, all_stats, before = facts.shape, [], [], [], 0
        uneven = empty = 0
        with ExitStack() as stack:
            files = [stack.enter_context(target.file(path, split=part.split)) for path in part.paths[2:]]
            joiners = [stack.enter_context(Joiner(file, Fraction(shape.fps))) for file in files]
            for number, head in enumerate(heads(part.batches)):
                episode = _gathered(made, head.total, joiners)
                columns = _columns(facts, number, before, head, episode)
                own = {name: stats.of_numbers(values) for name, values in columns.items()}
                for key, histogram in zip(shape.keys, episode.histograms, strict=True):
                    own[key] = stats.of_pictures(histogram, head.total)
                tables.append(frames_table(columns))
                rows.append(_episode_row(facts, number, before, head, own))
                all_stats.append(own)
                before += head.total
                if self.output.fps is None:
                    uneven += int(np.sum(np.abs(np.diff(episode.times) * head.rate(self.output) - 1) > 0.25))
                empty += int(np.isnan(columns.get("observation.state", 0)).sum())
        target.write(part.paths[0], parquet(tables), split=part.split)
        target.write(part.paths[1], parquet([pa.Table.from_pylist(rows)]), split=part.split)
        return {"stats": _merged(all_stats), "uneven": uneven, "empty": empty}

    def index_files(self, manifest: dict[str, Any], parts: list[Part], receipts: list[Receipt]) -> dict[str, bytes]:
        episodes = [head for part in parts for head in heads(part.batches)]
        tasks, frames = list(dict.fromkeys(map(_task, episodes))), sum(head.total for head in episodes)
        counts = {split: manifest["splits"][split]["samples"] for split in SPLITS}
        described = info(parts[0].facts.shape, self.output.controls, counts, frames, len(tasks))
        return {
            "meta/info.json": json.dumps(described, indent=1).encode(),
            "meta/stats.json": json.dumps(_merged([receipt.notes["stats"] for receipt in receipts])).encode(),
            "meta/tasks.parquet": parquet([tasks_table(tasks)]),
        }

    def state(self, parts: list[Part]) -> list[str]:
        return parts[0].facts.shape.state

    def losses(self, parts: list[Part]) -> list[str]:
        shape, episodes = parts[0].facts.shape, [head for part in parts for head in heads(part.batches)]
        losses = lost_cameras(episodes, "All LeRobot episodes have the same cameras")
        if lost := sorted({name for head in episodes for name in head.case.result.state} - set(shape.state)):
            losses.append(f"State that only some recordings have is not written: {listed(lost)}.")
        rate = max((head.rate(self.output) for head in episodes), key=lambda rate: abs(rate - shape.fps))
        if (error := abs(rate / shape.fps - 1)) > 1e-4:
            losses.append(
                f"LeRobot's rate is a whole number, so {rate:.5g} frames a second are labelled {shape.fps}, and times "
                f"are off by {error:.2%}. No frame is added or dropped."
            )
        return losses

    def measured_losses(self, receipts: list[Receipt]) -> list[str]:
        uneven, empty = (sum(receipt.notes[name] for receipt in receipts) for name in ("uneven", "empty"))
        losses = {
            f"LeRobot spaces frames evenly, and {count(uneven, 'step')} of the source differed from that by more than "
            "a quarter. Set fps to pick frames by their times.": uneven,
            f"The logs lack {count(empty, 'value')} of the state, which observation.state has as NaN.": empty,
        }
        return [loss for loss, found in losses.items() if found]


def _shape(recordings: list[Batch], output: Output) -> Shape:
    rates = sorted({output.fps or batch.case.result.fps or 0.0 for batch in recordings})
    fps = max(round(rates[0]), 1)
    if any(round(rate) != fps or abs(rate / fps - 1) > 0.01 for rate in rates):
        raise PlaymillError(
            "A LeRobot dataset has one frame rate, a whole number, and these recordings have "
            f"{listed(list(dict.fromkeys(f'{rate:.4g}' for rate in rates)))}. Set `fps`."
        )
    further = [name for name in recordings[0].sources.cameras if all(name in b.sources.cameras for b in recordings)]
    main = _shared(recordings, "camera")
    main = main if main and main.isidentifier() and main not in further else "main"
    while main in further:
        main += "_"
    sizes = {main: {batch.size(output) for batch in recordings}}
    for name in further:
        indexes = (Motion(batch.sources.cameras[name]).index for batch in recordings)
        sizes[name] = {output.size} if output.size else {even(index.width, index.height) for index in indexes}
    for name, own in sizes.items():
        if len(own) > 1:
            found = listed([f"{width}x{height}" for width, height in sorted(own)])
            raise PlaymillError(f"A LeRobot camera has one size, and the {name} camera has {found}. Set `size`.")
    having = Counter(name for batch in recordings for name in batch.case.result.state)
    state = [name for name in output.state if having[name] == len(recordings)]
    # With "playmill", a reader knows that the names are ours.
    is_robot = all(name.startswith("action_") for name in output.controls)
    robot = (is_robot and _shared(recordings, "title")) or "playmill"
    return Shape(fps, robot, state, {name: own.pop() for name, own in sizes.items()})


def _shared(recordings: list[Batch], name: str) -> str | None:
    values = {batch.case.recording.text(name) for batch in recordings}
    return values.pop() if len(values) == 1 else None


def _cuts(batch: Batch) -> list[int]:
    return [finding.start_frame for finding in batch.case.result.findings if finding.kind == "cut"]


def _task(batch: Batch) -> str:
    """LeRobot needs one for each frame."""
    recording = batch.case.recording
    return (recording.text("task") or recording.text("title") or "unspecified").encode(errors="replace").decode()


def _alike(frames: Iterator[av.VideoFrame], size: tuple[int, int], histogram: np.ndarray) -> Iterator[av.VideoFrame]:
    """A file has one set of colour tags for all its recordings, so each is converted. Some frames are counted."""
    reformatter, shrinker = VideoReformatter(), VideoReformatter()
    for number, source in enumerate(frames):
        frame = reformatter.reformat(
            source,
            *size,
            "yuv420p",
            interpolation="AREA",
            threads=1,
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
        )
        frame.color_primaries = frame.color_trc = _UNSPECIFIED
        if not number % _SAMPLED:
            colours = shrinker.reformat(frame, format="rgb24", threads=1).to_ndarray()[::4, ::4].reshape(-1, 3).T
            histogram += [np.bincount(levels, minlength=256) for levels in colours]
        yield frame


def _gathered(made: Iterator[_Made], frames: int, joiners: list[Joiner]) -> _Made:
    """The next episode's numbers. Its pictures go to the files as they come."""
    own = []
    while frames:
        piece = next(made)
        for joiner, video in zip(joiners, piece.videos, strict=True):
            joiner.add(video)
        own.append(piece[1:])
        frames -= len(piece.times)
    histograms, actions, state, times = zip(*own, strict=True)
    return _Made([], np.sum(histograms, 0), np.concatenate(actions), np.concatenate(state), np.concatenate(times))


def _columns(facts: _Facts, number: int, before: int, head: Piece, episode: _Made) -> dict[str, np.ndarray]:
    frames, state = np.arange(head.total, dtype=np.int64), [head.case.result.state.index(n) for n in facts.shape.state]
    return {
        "action": episode.actions,
        **({"observation.state": episode.state[:, state].astype(np.float32)} if state else {}),
        "timestamp": (frames / facts.shape.fps).astype(np.float32),
        "frame_index": frames,
        "episode_index": np.full_like(frames, facts.first_episode + number),
        "index": facts.first_index + before + frames,
        "task_index": np.full_like(frames, facts.tasks[number]),
    }


def _episode_row(facts: _Facts, number: int, before: int, head: Piece, own: dict[str, stats.Stats]) -> dict[str, Any]:
    """`before` counts the frames that precede it in its file. Adding up durations instead would miss frames."""
    row: dict[str, Any] = {"episode_index": facts.first_episode + number, "tasks": [_task(head)], "length": head.total}
    first, recording = facts.first_index + before, head.case.recording
    row |= {"dataset_from_index": first, "dataset_to_index": first + head.total}
    for folder in ("data", "meta/episodes", *(f"videos/{key}" for key in facts.shape.keys)):
        row |= {f"{folder}/chunk_index": facts.chunk, f"{folder}/file_index": facts.file}
    for key in facts.shape.keys:
        row[f"videos/{key}/from_timestamp"] = before / facts.shape.fps
        row[f"videos/{key}/to_timestamp"] = (before + head.total) / facts.shape.fps
    source = zip(("episode", "start_frame", "end_frame"), (recording.id, *head.span), strict=True)
    row |= {f"source/{name}": value for name, value in source} | {"source/provenance": recording.provenance}
    return row | {f"stats/{key}/{name}": value for key, found in own.items() for name, value in found.items()}


def _merged(parts: list[dict[str, stats.Stats]]) -> dict[str, stats.Stats]:
    return {key: stats.merged([part[key] for part in parts]) for key in parts[0]}
