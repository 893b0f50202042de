"""The plain folder: each kept stretch as a recording of its own, with its log repaired."""

import csv
import io
import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import numpy as np

from playmill._dataset.index import Entry
from playmill._episode.controls import names_control
from playmill._formats.folder import FOLDER_META
from playmill._write.batch import Batch
from playmill._write.clips import quality
from playmill._write.layout import Layout, Part, Target
from playmill._write.remux import PIECE_FRAMES, Joiner, encode_piece
from playmill._write.stretches import Piece, description, heads, joined, lengths, lost_cameras, pictures, pieces


class _Made(NamedTuple):
    mp4: bytes
    fps: Fraction
    times: np.ndarray | None  # from the stretch's start; None if the rate was set
    rows: bytes


class Plain(Layout):
    def parts(self, chosen: dict[str, list[Batch]]) -> list[Part]:
        parts: list[Part] = []
        taken: set[str] = set()
        for split, recordings in chosen.items():
            for batch in recordings:
                spans = joined(batch)
                for span, total in zip(spans, lengths(batch, spans, self.output), strict=True):
                    stem = _stem(f"{split}/{batch.case.recording.id}", f"-{span[0]:07d}" * (len(spans) > 1), taken)
                    paths = [stem + suffix for suffix in (".mp4", ".csv", ".json")]
                    parts.append(Part(split, paths, pieces(batch, span, total, PIECE_FRAMES)))
        return parts

    def samples(self, part: Part) -> Iterator[Entry]:
        (head,), video = heads(part.batches), part.paths[0]
        key, episode = video.removesuffix(".mp4"), head.case.recording.id
        yield Entry(part.split, video, key, episode, *head.span, head.total, head.rate(self.output))

    def make(self, piece: Piece) -> _Made:
        output, video, (index, timeline) = self.output, piece.case.recording.video, piece.open()
        assert video is not None
        (numbers,), size = piece.picks(output), piece.size(output)
        fps = Fraction(output.fps).limit_denominator(1001) if output.fps else index.fps
        settings = quality(output, piece.sources.bytes_per_frame, size[0] * size[1], PIECE_FRAMES // 2, fps)
        mp4 = encode_piece(pictures(video, index, numbers[:-1]), fps, size, output.preset, *settings)
        times = None if output.fps else timeline.times[numbers[:-1]] - timeline.times[piece.span[0]]
        inputs = timeline.inputs(piece.repair, numbers)
        return _Made(
            mp4, fps, times, csv_rows([piece.first + np.arange(piece.frames), *inputs.actions.T, *inputs.state.T])
        )

    def write(self, part: Part, made: Iterator[_Made], target: Target) -> None:
        (head,), (video, log, about) = heads(part.batches), part.paths
        result = head.case.result
        # In a short stretch, a position named `x` could be taken for the key.
        names = ["frame", *result.controls, *(f"state_{n}" if names_control(n) else n for n in result.state)]
        header, renamed = csv_head(names)
        # First, so that no video is ever there without its provenance.
        content = description(head, self.output, **renamed)
        target.write(about, content, split=part.split)
        first = next(made)
        with (
            target.file(video, split=part.split) as video_file,
            target.file(log, split=part.split) as log_file,
            Joiner(video_file, first.fps) as joiner,
            log_file.open("wb") as table,
        ):
            table.write(header)
            for piece in chain([first], made):
                joiner.add(piece.mp4, piece.times)
                table.write(piece.rows)

    def losses(self, parts: list[Part]) -> list[str]:
        stretches = [head for part in parts for head in heads(part.batches)]
        return lost_cameras(stretches, "A plain folder has one video for each log")


def csv_head(names: list[str]) -> tuple[bytes, dict[str, dict[str, str]]]:
    """The first line, and what the description must then say of it."""
    # A spreadsheet would run a name that starts like a formula, as the key `=` does.
    header, line = ["'" * name.startswith(("=", "+", "-", "@")) + name for name in names], io.StringIO()
    renamed = {written: name for written, name in zip(header, names, strict=True) if written != name}
    csv.writer(line, lineterminator="\n").writerow(header)
    return line.getvalue().encode(), {"columns": renamed} if renamed else {}


def csv_rows(columns: list[np.ndarray]) -> bytes:
    """Each number with the fewest digits that give it back, and NaN as an empty cell."""
    import pyarrow as pa
    import pyarrow.csv

    file = io.BytesIO()
    table = pa.table({str(place): pa.array(values, mask=np.isnan(values)) for place, values in enumerate(columns)})
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
    return file.getvalue()


def _stem(wanted: str, ending: str, taken: set[str]) -> str:
    """A path that any system can hold, and that differs from the others even where letter case does not count."""
    short = (name.encode()[:200].decode(errors="ignore") for name in wanted.split("/"))
    safe = "/".join(re.sub(r'[\\:*?"<>|\x00-\x1f]|^\.|[. ]$|^$', "_", name) for name in short) + ending
    stem, number = safe, 1
    while stem.casefold() in taken or f"{stem}.json".casefold().endswith(f"/{FOLDER_META}"):
        stem = f"{safe}~{(number := number + 1)}"
    taken.add(stem.casefold())
    return stem
