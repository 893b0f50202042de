"""OWL Control: a folder with recording.mp4, a CSV of input events on the Unix clock, and metadata.json."""

import csv
import hashlib
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

from playmill._core.errors import PlaymillError
from playmill._core.words import plain_name
from playmill._episode.episode import Episode, LogFile, Reading
from playmill._episode.log import Log
from playmill._formats.file_kinds import LOGS, VIDEOS
from playmill._formats.folder import Folder
from playmill._formats.logs.builder import broken_off
from playmill._formats.logs.delimited import SHEET_ERROR
from playmill._formats.logs.fast_mouse import MouseMerger
from playmill._formats.logs.limits import CHUNK, HEADER_WITHIN
from playmill._formats.logs.numbers import to_numbers
from playmill._formats.logs.reader import check_clock
from playmill._formats.logs.text import Lines, is_ended, open_text
from playmill._formats.meta import Meta, read_object
from playmill._formats.owl.events import LATEST_SECONDS, MARKS, OwlEvents
from playmill._formats.owl.moves import SplitBlock, split_block
from playmill._formats.parsing import MALFORMED
from playmill._media.index import VideoIndex
from playmill._media.source import Video

_KNOWN = {"format": "owl"}
_COLUMNS = ("timestamp", "event_type", "event_args")
_MOST_COLUMNS = 32
_MOST_ROUNDED_ROWS = 20  # more rows than this do not all fall on a full second by chance


def find(folder: Folder) -> Iterator[Episode]:
    names = {name.lower() for name in folder.files}
    is_plain = any(f"inputs{suffix}" in names for suffix in VIDEOS)
    if is_plain or "inputs.csv" not in names:
        return
    logged = {path.stem.lower() for path in folder.ending(*LOGS)}
    videos = [path for path in folder.ending(*VIDEOS) if path.stem.lower() not in logged]
    usual = [path for path in videos if path.stem.lower() == "recording"]
    if not usual and "metadata.json" not in names:
        return
    log = folder.take("inputs.csv")
    assert log is not None
    videos = usual[:1] or videos
    video = folder.take(videos[0].name) if len(videos) == 1 else None
    known = dict(_KNOWN)
    problem = None
    try:
        known |= _read_metadata(folder.take("metadata.json"))
    except PlaymillError as error:
        problem = str(error)
    remarks = [] if "contributor" in known else ["No metadata.json names the machine, so it gives no contributor."]
    if any((folder.path / mark).exists() for mark in (".invalid", ".server_invalid")):
        remarks.append("OWL Control marked this recording as invalid.")
    yield folder.episode(
        "",
        Video(video) if video else None,
        OwlLog(log),
        known,
        problem=problem,
        remarks=remarks,
        lacks=None if video else f"{log.name} has no recording.mp4 beside it.",
    )


def _read_metadata(path: Path | None) -> Meta:
    """Window names and hardware are private, so only these two fields are taken."""
    about = {plain_name(name): value for name, value in read_object(path).items()} if path else {}
    known = {}
    if game := str(about.get("game_exe") or "").strip():
        known["title"] = PureWindowsPath(game.lower()).name.removesuffix(".exe")
    if machine := str(about.get("hardware_id") or "").strip():
        known["contributor"] = "owl-" + hashlib.sha256(ascii(machine.lower()).encode()).hexdigest()[:10]
    return known


def begins_log(head: str) -> bool:
    """Whether a file under any name starts as these logs do."""
    return head.startswith(",".join(_COLUMNS))


class OwlLog(LogFile):
    def read(self, meta: Meta, index: VideoIndex) -> Reading:
        remarks: list[str] = []
        events = _read_events(self.path, meta, index, remarks)
        start = _video_start(events, meta, remarks)
        event_log = events.finish(start, remarks)
        log: Log = event_log
        if "END" not in events.marks and "VIDEO_END" not in events.marks:
            end = events.last_time - start
            remarks.append(f"it has no END, so inputs are known for the first {end:.1f} s only.")
            log = broken_off(event_log, end, index)
        check_clock(log, index.frames, max(float(index.times[-1]), events.marks.get("END", start) - start))
        return Reading(log, remarks, dict(_KNOWN))


def _read_events(path: Path, meta: Meta, index: VideoIndex, remarks: list[str]) -> OwlEvents:
    events = OwlEvents()
    with open_text(path) as file:
        lines = Lines(file)
        splitter = _read_header(lines)

        def add(number: int, line: str) -> None:
            try:
                if row := splitter.split(line):
                    events.add(*row)
            except (*MALFORMED, csv.Error):
                if is_ended(line) or "END" in events.marks:
                    raise PlaymillError(
                        f"line {number} is not a time, an event and its arguments as OWL Control writes them: "
                        f"{line.strip()[:80]!r}. Mend or remove the line."
                    ) from None
                remarks.append(f"its last line, {number}, is cut off and is not read.")

        for line in lines:
            add(lines.count, line)
            # A short log is not worth Arrow's start-up. In a long one, the video's start is known by now.
            if lines.count >= CHUNK and splitter.is_as_recorded and not lines.has_returned:
                start = meta.get("video_start", events.marks.get("VIDEO_START", events.marks.get("START", 0)))
                merger = MouseMerger(index, start)
                for before, block in _blocks(lines):
                    events.add_moves(block.moves, merger)
                    for place, other_line in block.other_lines.items():
                        add(before + place, other_line)
    return events


def _blocks(lines: Lines) -> Iterator[tuple[int, SplitBlock]]:
    """Each with the number of the line before it, up to the first that is not plain, which is put back."""
    while text := lines.block():
        block = split_block(text)
        if block is None:
            lines.put_back(text)
            return
        yield lines.count, block
        lines.count += block.lines


def _video_start(events: OwlEvents, meta: Meta, remarks: list[str]) -> float:
    if events.rows > _MOST_ROUNDED_ROWS and not events.has_fractions:
        raise PlaymillError("has only whole seconds, as after saving in a spreadsheet. Copy the recorder's own file.")
    if "video_start" in meta:
        return meta["video_start"]
    if "VIDEO_START" in events.marks:
        return events.marks["VIDEO_START"]
    if "START" not in events.marks:
        raise PlaymillError('has no START event. Give the first frame\'s Unix time as "video_start" in playmill.json.')
    remarks.append("it has no VIDEO_START, so the video is taken to begin at START, which comes a moment earlier.")
    return events.marks["START"]


def _read_header(lines: Iterator[str]) -> "_LineSplitter":
    for line in islice(lines, HEADER_WITHIN):
        for separator in ",;\t|":
            names = [plain_name(cell.strip("\"'# \r\n")) for cell in line.split(separator, _MOST_COLUMNS)]
            if set(_COLUMNS) <= set(names):
                return _LineSplitter(line, names, separator)
    raise PlaymillError(
        f"has no header `{','.join(_COLUMNS)}`. Save it as UTF-8 with that header; if it is not from "
        "OWL Control, give it its video's name."
    )


class _LineSplitter:
    """The recorder does not double the quotes inside its quoted JSON, so no CSV reader can split its lines."""

    def __init__(self, header: str, names: list[str], separator: str) -> None:
        self._header = header
        self._separator = separator
        self._width = len(names)
        self._time, self._kind, self._arguments = map(names.index, _COLUMNS)
        self._is_first = True
        self.is_as_recorded = separator == "," and tuple(names) == _COLUMNS

    def split(self, line: str) -> tuple[float, str, Any] | None:
        """An event's time, kind and arguments. None for an empty row, a comment, a row of units or the header again."""
        is_units = self._is_first and not re.search(r"\d", line)
        self._is_first = False
        is_comment = line.startswith("#") and not SHEET_ERROR.match(line)
        if is_units or is_comment or line == self._header or not line.strip(',;|" \t\r\n'):
            return None
        cells = self._cells(line.rstrip("\r\n"))
        time = cells[self._time].strip("\"' ")
        kind = cells[self._kind].strip("\"' ").upper()
        try:
            seconds = float(time)
        except ValueError:
            # No Unix time is below a thousand, so a single comma can only be the decimal mark.
            seconds = float(to_numbers([time], "," if time.count(",") == 1 else ".")[0][0])
        if not abs(seconds) < LATEST_SECONDS:
            raise ValueError("not a time")
        try:
            return seconds, kind, json.loads(cells[self._arguments].strip("\"' ").replace('""', '"'))
        except ValueError:
            if kind in MARKS:  # whose JSON does not survive a spreadsheet
                return seconds, kind, None
            raise

    def _cells(self, line: str) -> list[str]:
        if line.startswith('"'):  # saved again by a program that quotes correctly
            return next(csv.reader([line], delimiter=self._separator, skipinitialspace=True))
        *cells, rest = line.split(self._separator, self._arguments)
        return cells + rest.rsplit(self._separator, self._width - self._arguments - 1)
